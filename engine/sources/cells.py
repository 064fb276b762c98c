"""The text of a table's cell, whatever type its file gave it, and the key of a column."""

import re

from ..text.encoding import clean_text

_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")


def cell_text(value: object) -> str:
    """Return any value as a cell's text. A number reads the same as 2 and as 2.0."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    return "" if value is None else clean_text(str(value))


def column_key(name: str) -> str:
    """Return what the spellings of a column's name share."""
    return _NOT_ALPHANUMERIC.sub("", name.casefold())
