"""What every reader returns, before lines get their ids."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from .card_fields import Card


class RawLine(NamedTuple):
    """A speech under its speaker's name as written, or narration if `speaker` is None."""

    speaker: str | None
    text: str
    file_line: int
    scene: str = ""


@dataclass(frozen=True)
class Script:
    """The lines of one work in one file. Without a `title`, the work is named after the file."""

    lines: list[RawLine]
    title: str | None = None
    full_names: dict[str, str] = field(default_factory=dict)
    """The name that an abbreviated or shortened speaker stands for."""
    descriptions: dict[str, str] = field(default_factory=dict)
    """The characters that the file describes outright, by name. A description may be empty."""
    extras: frozenset[str] = frozenset()
    """Speakers who are not characters, such as the user in a card's example dialogue."""
    notes: tuple[str, ...] = ()
    """What the user should check."""
    quotations: dict[int, str] = field(default_factory=dict)
    """For each line, by index, that quotes an unknown speaker: the words without their tags."""
    card: Card | None = None
    """The card, or the row of a table of characters, that it was read from."""
    id_parts: Sequence[tuple[str | None, str]] = ()
    """The speaker and the text from which each line's id is made, if those are not its own."""
