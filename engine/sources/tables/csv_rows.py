"""Splitting CSV text into rows, whatever its separator."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from ....schemas.sources import Columns
from ...text.encoding import UnreadableContent
from .characters import characters_header_row
from .header import MAX_HEADER_ROW, Row, header_row

_SEPARATORS = ",\t;|"
# R's `write.table` puts quotes around each name, and spaces between them.
_SPACED_HEADER = re.compile(r'\s*"[^"\n]*"(?: "[^"\n]*")+ *\n')


def csv_rows(text: str, columns: Columns) -> list[Row]:
    """Split text into rows. Bad quoting, and a row wider than the header, are refused."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    separator = find_separator(text, columns) or max(_SEPARATORS, key=text[:2000].count)
    try:
        rows = list(_split_rows(text, separator, strict=True))
    except csv.Error:
        if separator != "\t":
            raise UnreadableContent(
                "a quotation mark opens a cell and does not close it; "
                'put the cell in quotes and double ("") those inside it',
                _first_malformed_line(text, separator),
            ) from None
        # Tab-separated files are often written with no quoting at all.
        rows = list(_split_rows(text, separator, quoting=csv.QUOTE_NONE))
    rows = _with_row_names_headed(rows)
    _check_widths(rows, columns, separator)
    return rows


def find_separator(text: str, columns: Columns) -> str | None:
    """Return the separator under which the text has a header, if there is one."""
    separators = " " if _SPACED_HEADER.match(text) else _SEPARATORS
    for separator in separators:
        first_rows = list(islice(_split_rows(text[:20_000], separator), MAX_HEADER_ROW))
        if _any_header_row(first_rows, columns) is not None:
            return separator
    return None


def _any_header_row(rows: list[Row], columns: Columns) -> int | None:
    """Return the index of the header of a table of speeches, or else of one of characters."""
    index = header_row(rows, columns)
    return characters_header_row(rows) if index is None else index


def _split_rows(text: str, separator: str, **dialect: Any) -> Iterator[Row]:
    if separator == " ":
        dialect["escapechar"] = "\\"
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, **dialect)
    line = 1
    for cells in reader:
        yield line, cells
        line = reader.line_num + 1


def _with_row_names_headed(rows: list[Row]) -> list[Row]:
    """Give the header a cell for the row numbers, which R writes without one."""
    filled = [row for row in rows if row[1]]
    if len(filled) < 2:
        return rows
    (line, names), *body = filled
    if all(len(cells) == len(names) + 1 and cells[0].isdigit() and cells[-1] for _, cells in body):
        return [(line, ["", *names]), *body]
    return rows


def _check_widths(rows: list[Row], columns: Columns, separator: str) -> None:
    header_index = _any_header_row(rows, columns)
    if header_index is None:
        return
    _, names = rows[header_index]
    for line, cells in rows[header_index:]:
        if any(map(str.strip, cells[len(names) :])):
            raise UnreadableContent(
                f"this row has {len(cells)} cells and the header {len(names)}; "
                f"put quotes around a cell that holds {separator!r}",
                line,
            )


def _first_malformed_line(text: str, separator: str) -> int:
    next_line = 1
    with suppress(csv.Error):
        for line, cells in _split_rows(text, separator, strict=True):
            next_line = line + 1 + sum(cell.count("\n") for cell in cells)
    return next_line
