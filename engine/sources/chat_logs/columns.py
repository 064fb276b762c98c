"""Reading a log that is a table, by the names of its exporter's columns."""

from ....schemas.sources import Columns
from ..cells import column_key
from ..tables.header import Row, header_row
from .log import check_length


def records_of(rows: list[Row], columns: Columns) -> list[tuple[int, dict[str, str]]]:
    """Return each row below the header that has these columns, with its cells by `column_key`."""
    check_length(len(rows))
    index = header_row(rows, columns)
    if index is None:
        return []
    _, names = rows[index]
    keys = list(map(column_key, names))
    return [
        (line, dict(zip(keys, cells, strict=False)))
        for line, cells in rows[index + 1 :]
        if cells != names and any(map(str.strip, cells))
    ]


def first_filled(record: dict[str, str], *keys: str) -> str:
    """Return the first of a row's cells that is there and is not blank."""
    return next(filter(None, (record.get(key, "").strip() for key in keys)), "")
