"""The records that all stages share. Most are a row of a table, with a field for each column."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

Split = Literal["train", "test", "unseen"]
LineSplit = Literal["train", "test", "canon"]
FactKind = Literal["identity", "goal", "relationship", "event"]


class Message(TypedDict):
    """One turn of a chat. `role` is `system`, `user` or `assistant`."""

    role: str
    content: str


@dataclass(frozen=True, slots=True)
class Line:
    """A row of `lines`: one speech, or narration or a stage direction if `speaker` is None."""

    line_id: str
    work: str
    scene: str
    position: int
    speaker: str | None
    text: str
    file: str
    file_line: int
    stretch: str | None = None
    """The run of consecutive lines that it shares its `split` with."""
    split: LineSplit = "train"
    held_out: bool = False
    """Whether it is a real line kept for likeness, which nothing but judging may see."""
    chapter: int | None = None


@dataclass(frozen=True, slots=True)
class Fact:
    """Something that the source tells of a character, and the lines that tell it."""

    kind: FactKind
    text: str
    line_ids: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Character:
    """A row of `characters`: one member of the cast, in one language.

    `description` and `machine` are None until the job file or the teacher gives them.
    """

    character_id: str
    name: str
    work: str
    language: str
    aliases: tuple[str, ...] = ()
    speeches: int = 0
    description: str | None = None
    catchphrases: tuple[str, ...] = ()
    machine: bool | None = None
    style: str | None = None
    habits: str | None = None
    facts: tuple[Fact, ...] = ()
    source_id: str | None = None
    tags: tuple[str, ...] = ()
    meta: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """The other columns of their row in a table of characters."""
    as_of: int | None = None
    """The last chapter that they know of, if the job file fixes them at one."""


@dataclass(frozen=True, slots=True)
class Rejection:
    """Why a sample was rejected: a short fixed `reason`, and the evidence for it as `detail`."""

    reason: str
    detail: str = ""


@dataclass(frozen=True, slots=True)
class Sample:
    """A row of `samples`, or with a `reason` a row of `rejects`."""

    id: str
    character_id: str
    character: str
    work: str
    language: str
    recipe: str
    split: Split
    group: str
    slot: str
    attempt: int
    messages: list[Message]
    references: list[str]
    plain_answer: str | None
    evidence: list[str]
    teacher: str
    meta: str
    reason: str | None = None
    detail: str | None = None
    call_ids: Sequence[str] | None = None
    run: str | None = None
    source_id: str | None = None
    tags: Sequence[str] = ()
