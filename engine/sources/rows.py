"""The rows of CSV, JSON and Parquet files, as text."""

import csv
import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ...schemas.sources import Columns
from .decoding import tidy
from .limits import MAX_COLUMNS, MAX_DEPTH, MAX_EXPANDED_BYTES, MAX_ROWS, too_large
from .script import Unreadable
from .tables import HEADER_ROWS, Row, header_row

_SEPARATORS = ",\t;|"
_SPACE = re.compile(r"\s*")


def csv_rows(text: str, columns: Columns) -> list[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    separator = find_separator(text, columns) or max(_SEPARATORS, key=text[:2000].count)
    rows: list[Row] = []
    try:
        rows.extend(_split(text, separator, strict=True))
    except csv.Error:
        if separator != "\t":
            raise Unreadable(
                "a quotation mark opens a cell and does not close it; "
                'put the cell in quotes and double ("") those inside it',
                _row_after(text, separator),
            ) from None
        # Tab-separated files are often written with no quoting at all.
        rows = list(_split(text, separator, quoting=csv.QUOTE_NONE))
    if (start := header_row(rows, columns)) is not None:
        width = len(rows[start][1])
        for line, cells in rows[start:]:
            if any(map(str.strip, cells[width:])):
                raise Unreadable(
                    f"this row has {len(cells)} cells and the header {width}; "
                    f"put quotes around a cell that holds {separator!r}",
                    line,
                )
    return rows


def find_separator(text: str, columns: Columns) -> str | None:
    """The separator under which the text has a header."""
    for separator in _SEPARATORS:
        head = list(islice(_split(text[:20_000], separator), HEADER_ROWS))
        if header_row(head, columns) is not None:
            return separator
    return None


def json_values(text: str) -> list[tuple[int, Any]]:
    """Each top-level value with its line: one for JSON, many for JSON Lines."""
    decoder = json.JSONDecoder(strict=False)
    values, line, counted, end = [], 1, 0, 0
    while (space := _SPACE.match(text, end)) and (start := space.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise Unreadable(
                f"this is not valid JSON: {error.msg}; mend it", error.lineno
            ) from None
        except (RecursionError, ValueError):
            raise Unreadable(
                "this JSON is nested too deeply or holds a huge number", line
            ) from None
        values.append((line, value))
    return values


def json_rows(values: list[tuple[int, Any]]) -> list[Row]:
    """Objects at any depth are rows, and inherit the plain fields of those around them."""
    records: list[tuple[int, dict[str, str]]] = []
    for line, value in values:
        if isinstance(value, list) and value and all(isinstance(row, list) for row in value):
            return [(number, list(map(cell, row))) for number, row in enumerate(value, 1)]
        for record in _records(value, {}, 0):
            records.append((line if len(values) > 1 else len(records) + 1, record))
    names = list(dict.fromkeys(name for _, record in records for name in record))
    if len(names) > MAX_COLUMNS:
        raise too_large(f"{len(names)} different keys", f"{MAX_COLUMNS}")
    return [(1, names), *((line, [row.get(name, "") for name in names]) for line, row in records)]


def parquet_rows(content: bytes) -> list[Row]:
    try:
        file = pq.ParquetFile(io.BytesIO(content))
        about = file.metadata
        size = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
        if size > MAX_EXPANDED_BYTES or about.num_rows > MAX_ROWS:
            raise too_large(
                f"{about.num_rows:,} rows in {size >> 20} MB",
                f"{MAX_ROWS:,} rows in {MAX_EXPANDED_BYTES >> 20} MB",
            )
        return json_rows([(1, file.read().to_pylist())])
    except (pa.ArrowException, OSError, ValueError) as error:
        raise Unreadable(f"this is not a whole Parquet file ({error}); write it again") from None


def cell(value: object) -> str:
    """A number reads the same whether it was stored as 2 or as 2.0."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    return "" if value is None else tidy(str(value))


def _records(value: Any, outer: dict[str, str], depth: int) -> Iterator[dict[str, str]]:
    if depth > MAX_DEPTH:
        raise too_large("JSON nested deeper", f"{MAX_DEPTH} levels")
    if isinstance(value, list):
        for item in value:
            yield from _records(item, outer, depth + 1)
    elif isinstance(value, dict):
        fields, nested = dict(outer), []
        for key, item in value.items():
            name = cell(key).strip().casefold()
            if isinstance(item, list) and all(isinstance(part, str) for part in item):
                fields[name] = " ".join(map(cell, item))
            elif isinstance(item, list | dict):
                nested.append(item)
            else:
                fields[name] = cell(item)
        # An object beside a row's own fields is its metadata; a list of objects holds rows.
        is_row = header_row([(0, list(fields))], Columns()) is not None if nested else True
        if is_row or not any(map(_holds_rows, nested)):
            yield fields
        else:
            yield from _records(nested, fields, depth + 1)


def _holds_rows(value: Any) -> bool:
    return isinstance(value, list) or any(isinstance(item, list | dict) for item in value.values())


def _split(text: str, separator: str, **dialect: Any) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, **dialect)
    line = 1
    for cells in reader:
        yield line, cells
        line = reader.line_num + 1


def _row_after(text: str, separator: str) -> int:
    """The line on which the first malformed row starts."""
    line = 1
    with suppress(csv.Error):
        for start, cells in _split(text, separator, strict=True):
            line = start + 1 + sum(each.count("\n") for each in cells)
    return line
