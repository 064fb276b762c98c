"""Reading a user's JSON Lines, JSON or Parquet file, as rows or as tables with one schema."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from ...schemas.errors import BadInput
from ..sources.limits import MAX_EXPANDED_BYTES
from ..sources.parquet_size import check_expanded_size
from ..text.encoding import UnreadableContent
from ..text.json_lines import InvalidJson, read_json_lines
from .chat_rows import Row

ROWS_PER_BATCH = 5000
_PARQUET_MAGIC = b"PAR1"
# A data set is streamed, and so may be large. Real ones expand far less than this many times.
_MAX_EXPANSION = 1000
_CONVERSION_ERRORS = (pa.ArrowException, OverflowError, TypeError)

_FieldTypes = dict[str, pa.DataType | None]
"""Each field's Arrow type, or None if no one type holds all its values."""


@dataclass(frozen=True)
class ChatFile:
    """A file of rows whose schema is known, and which can be streamed more than once."""

    path: Path
    is_parquet: bool
    schema: pa.Schema
    as_json: tuple[str, ...] = ()
    """Fields whose type varies from row to row, which Parquet can hold only as JSON text."""

    def batches(self) -> Iterator[pa.Table]:
        """Stream the rows as tables of at most `ROWS_PER_BATCH`."""
        if self.is_parquet:
            return _parquet_batches(self.path)
        return map(self._to_table, _json_batches(self.path))

    def _to_table(self, rows: list[Row]) -> pa.Table:
        columns = []
        for name in self.schema.names:
            values = [row.get(name) for row in rows]
            columns.append(list(map(_to_json_text, values)) if name in self.as_json else values)
        return pa.table(columns, schema=self.schema)


def open_chat_file(path: Path) -> ChatFile:
    """Find a file's schema. JSON is read to its end for that, so a bad line is reported at once."""
    if _is_parquet(path):
        return _open_parquet(path)
    types = _infer_field_types(path)
    as_json = tuple(name for name in types if types[name] is None)
    schema = pa.schema(types | dict.fromkeys(as_json, pa.string()))
    return ChatFile(path, is_parquet=False, schema=schema, as_json=as_json)


def numbered_rows(path: Path) -> Iterator[tuple[int, Row]]:
    """Stream the rows as they are written, each with a number from 1 for messages.

    The number is the row's line in JSON Lines, and its position in a JSON array or Parquet file.
    """
    if not _is_parquet(path):
        return _json_rows(path)
    batches = open_chat_file(path).batches()
    return enumerate((row for batch in batches for row in batch.to_pylist()), 1)


def _is_parquet(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(len(_PARQUET_MAGIC)) == _PARQUET_MAGIC
    except OSError as error:
        raise BadInput(
            f"{path}: cannot read it ({error.strerror}); name one JSON Lines or Parquet file"
        ) from None


def _open_parquet(path: Path) -> ChatFile:
    limit = max(MAX_EXPANDED_BYTES, _MAX_EXPANSION * path.stat().st_size)
    try:
        with path.open("rb") as file:
            check_expanded_size(file, limit)
        return ChatFile(path, is_parquet=True, schema=pq.read_schema(path))
    except UnreadableContent as error:
        raise BadInput(f"{path}: {error}") from None
    except (pa.ArrowException, OSError) as error:
        raise _broken_parquet_error(path, error) from None


def _parquet_batches(path: Path) -> Iterator[pa.Table]:
    try:
        with pq.ParquetFile(path) as file:
            for batch in file.iter_batches(ROWS_PER_BATCH):
                yield pa.Table.from_batches([batch])
    except (pa.ArrowException, OSError) as error:
        raise _broken_parquet_error(path, error) from None


def _broken_parquet_error(path: Path, error: Exception) -> BadInput:
    return BadInput(f"{path}: not a whole Parquet file ({error}); write it again")


def _json_batches(path: Path) -> Iterator[list[Row]]:
    rows = (row for _, row in _json_rows(path))
    while batch := list(islice(rows, ROWS_PER_BATCH)):
        yield batch


def _json_rows(path: Path) -> Iterator[tuple[int, Row]]:
    with path.open("rb") as file:
        head = _read_to_first_content(file)
        first_content = head[-1].removeprefix(codecs.BOM_UTF8) if head else b""
        # Alpaca sets mostly come as one JSON array, which has to be read whole.
        if first_content.lstrip().startswith(b"["):
            yield from _json_array_rows(path, first_content + file.read(), first_line=len(head))
            return
        try:
            for line, value in read_json_lines(chain(head, file)):
                yield line, _require_object(value, path, line)
        except InvalidJson as error:
            raise _invalid_json_error(path, error.line, error.reason) from None


def _read_to_first_content(file: BinaryIO) -> list[bytes]:
    """Read the leading blank lines, and the first line that is not blank."""
    lines = []
    for line in file:
        lines.append(line)
        if line.removeprefix(codecs.BOM_UTF8).strip():
            break
    return lines


def _json_array_rows(path: Path, content: bytes, first_line: int) -> Iterator[tuple[int, Row]]:
    try:
        values = orjson.loads(content)
    except orjson.JSONDecodeError as error:
        raise _invalid_json_error(path, first_line + error.lineno - 1, error.msg) from None
    rows = (_require_object(value, path, first_line) for value in values)
    return enumerate(rows, 1)


def _require_object(value: Any, path: Path, line: int) -> Row:
    if not isinstance(value, dict):
        raise BadInput(
            f'{path}:{line}: a row is not a JSON object; write each as {{"messages": [...]}}'
        )
    return value


def _invalid_json_error(path: Path, line: int | None, reason: str) -> BadInput:
    return BadInput(
        f"{path}:{line}: not valid JSON ({reason}); "
        "the file must be UTF-8 with one object a line, or Parquet"
    )


def _infer_field_types(path: Path) -> _FieldTypes:
    """Find a type for each field of a JSON file that holds its values in all rows."""
    types, widened = _unify_batch_types(path)
    # A type that suits two batches' types may still not suit their values: 2**60 is no double.
    if widened:
        for rows in _json_batches(path):
            for name in widened:
                if types[name] is not None and not _values_fit(rows, name, types[name]):
                    types[name] = None
    for name, data_type in types.items():
        if data_type is not None and not _parquet_can_store(data_type):
            types[name] = None
    return types


def _unify_batch_types(path: Path) -> tuple[_FieldTypes, set[str]]:
    """Return each field's common type, and the fields whose type differed between batches."""
    types: _FieldTypes = {}
    widened: set[str] = set()
    for rows in _json_batches(path):
        for name in dict.fromkeys(name for row in rows for name in row):
            type_so_far = types.get(name, pa.null())
            if type_so_far is None:
                continue
            try:
                batch_type = pa.array([row.get(name) for row in rows]).type
                schemas = [pa.schema({name: type_so_far}), pa.schema({name: batch_type})]
                types[name] = pa.unify_schemas(schemas, promote_options="permissive").field(0).type
            except _CONVERSION_ERRORS:
                types[name] = None
                continue
            if type_so_far not in (batch_type, pa.null()):
                widened.add(name)
    return types, widened


def _values_fit(rows: list[Row], name: str, data_type: pa.DataType) -> bool:
    try:
        pa.array([row.get(name) for row in rows], data_type)
    except _CONVERSION_ERRORS:
        return False
    return True


def _parquet_can_store(data_type: pa.DataType) -> bool:
    """Return False for a type that holds an empty struct, since Parquet cannot write `{}`."""
    if pa.types.is_struct(data_type) and data_type.num_fields == 0:
        return False
    children = (data_type.field(index).type for index in range(data_type.num_fields))
    return all(map(_parquet_can_store, children))


def _to_json_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return orjson.dumps(value).decode()
