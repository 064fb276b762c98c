"""Reading a user's JSON Lines, JSON, Parquet, CSV or Excel file as numbered rows.

The content tells the format. Parquet, and JSON Lines in UTF-8, are streamed.
"""

import codecs
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any, BinaryIO

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from ...schemas.errors import BadInput
from ...schemas.sources import Columns
from ..sources.documents import workbook_sheets
from ..sources.limits import MAX_EXPANDED_BYTES
from ..sources.parquet_size import check_expanded_size
from ..sources.tables.csv_rows import csv_rows
from ..sources.tables.header import Row as TableRow
from ..text.encoding import UnreadableContent, read_text
from ..text.json_lines import InvalidJson, read_json_lines
from .chat_rows import CONVERSATION_FIELDS
from .turns import Row

NumberedRows = Iterator[tuple[int, Row]]
"""Rows, each with its line from 1, or with its position in a JSON array or a Parquet file."""

_PARQUET_MAGIC = b"PAR1"
_ZIP_MAGIC = b"PK\3\4"
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_JSON_START = re.compile(r'\s*(?:\[\s*)?\{\s*"')
_CELL_SEPARATOR = re.compile(r"[,;|\t\r]")
# An escaped backslash or a surrogate pair, both of which stay, or else half of a pair.
_LONE_SURROGATE = re.compile(rb"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w", re.IGNORECASE)
_HEAD_BYTES = 4096
_BYTES_PER_READ = 1 << 20
_PARQUET_ROWS_PER_READ = 5000
# A data set is streamed, and so may be large. Real ones expand far less than this many times.
_MAX_EXPANSION = 1000


def numbered_rows(path: Path) -> NumberedRows:
    """Stream a file's rows as they are written. Raises `BadInput` at the first fault."""
    head = _read_head(path)
    if head.startswith(_PARQUET_MAGIC):
        parquet_schema(path)
        batches = parquet_batches(path, _PARQUET_ROWS_PER_READ)
        return enumerate((row for batch in batches for row in batch.to_pylist()), 1)
    if head.startswith(_ZIP_MAGIC):
        return _workbook_rows(path)
    if _is_json(path, head.decode("utf-8-sig", "ignore")) and _is_utf8(path):
        return _json_rows(path, path.open("rb"))
    rows = text_rows(path, read_text(path, "data"))
    if rows is None:
        raise BadInput(
            f"{path}: no conversation found; name a file of JSON Lines or Parquet, or a table "
            "under a header such as `instruction,output`"
        )
    return rows


def text_rows(path: Path, text: str) -> NumberedRows | None:
    """Return the rows of a decoded file, or None if it is neither JSON nor a table of data."""
    if _is_json(path, text):
        return _json_rows(path, io.BytesIO(text.encode()))
    first_line = text.lstrip().partition("\n")[0]
    if not _is_header(_CELL_SEPARATOR.split(first_line)):
        return None
    try:
        return _table_rows(path, csv_rows(text, Columns()))
    except UnreadableContent as error:
        raise BadInput(f"{path}:{error.line}: {error}") from None


def is_parquet(path: Path) -> bool:
    """Tell a Parquet file by its content."""
    return _read_head(path).startswith(_PARQUET_MAGIC)


def is_text(path: Path) -> bool:
    """Tell whether a file is neither Parquet nor a workbook."""
    return not _read_head(path).startswith((_PARQUET_MAGIC, _ZIP_MAGIC))


def parquet_schema(path: Path) -> pa.Schema:
    """Return a Parquet file's schema, unless the file would expand past the limit."""
    limit = max(MAX_EXPANDED_BYTES, _MAX_EXPANSION * path.stat().st_size)
    try:
        with path.open("rb") as file:
            check_expanded_size(file, limit)
        return pq.read_schema(path)
    except UnreadableContent as error:
        raise BadInput(f"{path}: {error}") from None
    except (pa.ArrowException, OSError) as error:
        raise _broken_parquet_error(path, error) from None


def parquet_batches(path: Path, size: int) -> Iterator[pa.Table]:
    """Stream a Parquet file as tables of at most `size` rows."""
    try:
        with pq.ParquetFile(path) as file:
            for batch in file.iter_batches(size):
                yield pa.Table.from_batches([batch])
    except (pa.ArrowException, OSError) as error:
        raise _broken_parquet_error(path, error) from None


def _read_head(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(_HEAD_BYTES)
    except OSError as error:
        raise BadInput(f"{path}: cannot read it ({error.strerror}); name one file") from None


def _is_json(path: Path, text: str) -> bool:
    return path.suffix.lower() in _JSON_SUFFIXES or bool(_JSON_START.match(text))


def _is_utf8(path: Path) -> bool:
    with path.open("rb") as file:
        try:
            for _ in codecs.iterdecode(iter(partial(file.read, _BYTES_PER_READ), b""), "utf-8"):
                pass
        except UnicodeDecodeError:
            return False
    return True


def _is_header(cells: Iterable[str]) -> bool:
    return any(_field_name(cell) in CONVERSATION_FIELDS for cell in cells)


def _field_name(cell: str) -> str:
    return cell.strip(' "').lower()


def _workbook_rows(path: Path) -> NumberedRows:
    try:
        sheets = workbook_sheets(path.read_bytes())
    except UnreadableContent as error:
        raise BadInput(f"{path}: {error}") from None
    tables = [rows for rows in sheets.values() if rows and _is_header(rows[0][1])]
    if not tables:
        raise BadInput(f"{path}: no sheet has a header such as `instruction`, `output`; add one")
    return chain.from_iterable(_table_rows(path, rows) for rows in tables)


def _table_rows(path: Path, rows: list[TableRow]) -> NumberedRows:
    (_, header), *body = (row for row in rows if any(map(str.strip, row[1])))
    names = list(map(_field_name, header))
    for line, cells in body:
        if any(map(str.strip, cells[len(names) :])):
            raise BadInput(
                f"{path}:{line}: this row has {len(cells)} cells and the header {len(names)}; "
                "put quotes around a cell that holds a separator"
            )
        yield line, {name: cell for name, cell in zip_longest(names, cells, fillvalue="") if name}


def _json_rows(path: Path, file: BinaryIO) -> NumberedRows:
    with file:
        rows = _json_objects(path, file)
        first = next(rows, None)
        if first is None:
            return
        line, row = first
        if "chat_metadata" in row or {"mes", "is_user"} <= row.keys():
            yield line, _sillytavern_chat([row, *(message for _, message in rows)])
        else:
            yield first
            yield from rows


def _json_objects(path: Path, file: BinaryIO) -> NumberedRows:
    head = _read_to_first_content(file)
    first_content = head[-1].removeprefix(codecs.BOM_UTF8) if head else b""
    # Alpaca sets mostly come as one JSON array, which has to be read whole.
    if first_content.lstrip().startswith(b"["):
        content = _mark_lone_surrogates(first_content + file.read())
        yield from _json_array_rows(path, content, first_line=len(head))
        return
    try:
        for line, value in read_json_lines(map(_mark_lone_surrogates, chain(head, file))):
            yield line, _require_object(value, path, line)
    except InvalidJson as error:
        raise _invalid_json_error(path, error.line, error.reason) from None


def _mark_lone_surrogates(content: bytes) -> bytes:
    """Put U+FFFD for half an emoji, so that its row is rejected and not the whole file."""
    return _LONE_SURROGATE.sub(lambda escape: escape[1] or rb"\ufffd", content)


def _sillytavern_chat(lines: list[Row]) -> Row:
    """Make one row of a SillyTavern chat, which has a line for each message."""
    messages = [line for line in lines if "mes" in line and not line.get("is_system")]
    repliers = Counter(str(line.get("name")) for line in messages if not line.get("is_user"))
    users = (line.get("name") for line in messages if line.get("is_user"))
    return {
        "character": max(repliers, key=repliers.__getitem__, default=None),
        "user_name": next(users, None),
        "conversations": [{"from": line.get("name"), "value": line["mes"]} for line in messages],
    }


def _read_to_first_content(file: BinaryIO) -> list[bytes]:
    """Read the leading blank lines, and the first line that is not blank."""
    lines = []
    for line in file:
        lines.append(line)
        if line.removeprefix(codecs.BOM_UTF8).strip():
            break
    return lines


def _json_array_rows(path: Path, content: bytes, first_line: int) -> NumberedRows:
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
        f"{path}:{line}: not valid JSON ({reason}); write one object a line, or one array of them"
    )


def _broken_parquet_error(path: Path, error: Exception) -> BadInput:
    return BadInput(f"{path}: not a whole Parquet file ({error}); write it again")
