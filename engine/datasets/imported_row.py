"""The record that the readers of chat files and of RoleBench both make of a row."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...schemas.records import Message, Rejection, Split


@dataclass(frozen=True, slots=True)
class RowSpeaker:
    """What a file says about the character who replies. What it does not say is empty."""

    name: str
    work: str = ""
    language: str = ""
    description: str = ""
    profile: Path | None = None
    """A RoleBench file of their dialogues."""


@dataclass(frozen=True, slots=True)
class ImportedRow:
    """A row of a data set, before it is given a character, an id and its final split."""

    path: Path
    line: int
    speaker: RowSpeaker
    recipe: str
    turns: list[Message]
    system: str = ""
    split: Split | None = None
    group: str = ""
    references: list[str] = field(default_factory=list)
    plain_answer: str | None = None
    teacher: str = ""
    meta: dict[str, Any] = field(default_factory=dict)
    masked: frozenset[int] = frozenset()
    """The indexes in `turns` of the replies that are not to be learnt."""
    fault: Rejection | None = None

    @property
    def where(self) -> str:
        """The row's file and line, for messages."""
        return f"{self.path}:{self.line}"
