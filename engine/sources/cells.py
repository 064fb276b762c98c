"""The text of a table's cell, whatever type its file gave it."""

from ..text.encoding import clean_text


def cell_text(value: object) -> str:
    """Return any value as a cell's text. A number reads the same as 2 and as 2.0."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    return "" if value is None else clean_text(str(value))
