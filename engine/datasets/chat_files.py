"""Reading a file of rows as Arrow tables with one schema, so that `filter` can write them out."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import orjson
import pyarrow as pa

from ..ready_made.row_files import is_parquet, numbered_rows, parquet_batches, parquet_schema
from ..ready_made.turns import Row

ROWS_PER_BATCH = 5000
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
            return parquet_batches(self.path, ROWS_PER_BATCH)
        return map(self._to_table, _row_batches(self.path))

    def _to_table(self, rows: list[Row]) -> pa.Table:
        columns = []
        for name in self.schema.names:
            values = [row.get(name) for row in rows]
            columns.append(list(map(_to_json_text, values)) if name in self.as_json else values)
        return pa.table(columns, schema=self.schema)


def open_chat_file(path: Path) -> ChatFile:
    """Find a file's schema. JSON is read to its end for that, so a bad line is reported at once."""
    if is_parquet(path):
        return ChatFile(path, is_parquet=True, schema=parquet_schema(path))
    types = _infer_field_types(path)
    as_json = tuple(name for name in types if types[name] is None)
    schema = pa.schema(types | dict.fromkeys(as_json, pa.string()))
    return ChatFile(path, is_parquet=False, schema=schema, as_json=as_json)


def _row_batches(path: Path) -> Iterator[list[Row]]:
    rows = (row for _, row in numbered_rows(path))
    while batch := list(islice(rows, ROWS_PER_BATCH)):
        yield batch


def _infer_field_types(path: Path) -> _FieldTypes:
    """Find a type for each field of a JSON file that holds its values in all rows."""
    types, widened = _unify_batch_types(path)
    # A type that suits two batches' types may still not suit their values: 2**60 is no double.
    if widened:
        for rows in _row_batches(path):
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
    for rows in _row_batches(path):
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
