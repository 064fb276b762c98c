"""What a filter is given, and what a filter is."""

from collections.abc import Callable
from dataclasses import dataclass

from ...schemas.records import Character, Rejection


@dataclass(frozen=True, slots=True)
class Draft:
    """One cleaned reply that may become a sample."""

    character: Character
    recipe: str
    question: str
    reply: str
    prompt: str = ""
    """The teacher's system text."""
    examples: tuple[str, ...] = ()
    """The retrieved lines of the character that the teacher was shown."""


Filter = Callable[[Draft], Rejection | None]
