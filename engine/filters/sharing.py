"""When two characters have given the same reply, which is then in nobody's own voice."""

from ..text import words
from .reading import fold

# Two characters may well both say "I do not know".
_FEWEST_WORDS = 8


def reply_mark(reply: str) -> int | None:
    """Equal for replies that differ only in case, punctuation or Chinese script.

    It is None for one too short to count. It fits 64 bits, and holds only within one process.
    """
    found = words(fold(reply))
    return hash(" ".join(found)) if len(found) >= _FEWEST_WORDS else None
