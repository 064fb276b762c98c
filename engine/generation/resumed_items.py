"""The items that an earlier release had begun to buy, which a shard finishes before any new one.

Their replies are stored, or ordered, under prompts that today's recipes no longer make.
"""

from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import orjson

from ...schemas.records import Line
from ..characters.passages import Passage
from ..models.teacher import Teacher
from ..recipes.context_instruct import triplet_batch
from ..recipes.interface import Batch, Candidate, Role
from ..store.storage.storage_path import StoragePath
from ..store.versioned import read_versioned

_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class ResumedItem:
    """A request as it was made, and what a sample needs beside its reply."""

    slot: str
    messages: list[Any]
    """Each is a `Message`, a type that pydantic cannot read before Python 3.12."""
    max_tokens: int
    group: str | None
    evidence: list[str]
    triplets: int = 0
    """How many questions with answers it asks for. If none, it asks for an answer to `question`."""
    question: str = ""
    plain_answer: str | None = None
    examples: tuple[str, ...] = ()
    references: int = 1


@dataclass(frozen=True)
class _ResumedFile:
    """The content of a shard's file of items."""

    items: Sequence[ResumedItem]
    format: int = _VERSION


def write_resumed(path: StoragePath, items: Sequence[ResumedItem]) -> None:
    """Store a shard's items."""
    path.write_atomic(orjson.dumps(_ResumedFile(items)))


async def resumed_first(
    path: StoragePath, role: Role, teacher: Teacher | None, recipe: AsyncIterator[Candidate | Batch]
) -> AsyncIterator[Candidate | Batch]:
    """Yield the items of the file, if there is one, and then the recipe's others."""
    slots = set()
    if teacher and (items := _read_resumed(path)):
        lines = {line.line_id: line for line in role.script}
        for item in items:
            # Since then, a line may have left the source or the character's knowledge.
            if all(line_id in lines for line_id in item.evidence):
                slots.add(item.slot)
                yield _batch(item, teacher, lines) if item.triplets else _candidate(item, teacher)
    async for new in recipe:
        # Only built-in recipes have such items, and a user's may yield what has no slot.
        if not slots or new.slot not in slots:
            yield new


def _read_resumed(path: StoragePath) -> Sequence[ResumedItem]:
    if_damaged = "this list of requests is damaged. Restore it, or delete it to go on without them."
    try:
        return read_versioned(path, _ResumedFile, _VERSION, if_damaged=if_damaged).items
    except FileNotFoundError:
        return []


def _batch(item: ResumedItem, teacher: Teacher, lines: Mapping[str, Line]) -> Batch:
    shown = [lines[line_id] for line_id in item.evidence]
    passage = Passage(item.group, shown, text="") if item.group else None
    return triplet_batch(teacher, item.slot, item.triplets, item.messages, passage)


def _candidate(item: ResumedItem, teacher: Teacher) -> Candidate:
    async def answer(attempt: int) -> str:
        return await teacher.ask(
            item.messages, slot=item.slot, attempt=attempt, max_tokens=item.max_tokens
        )

    return Candidate(
        item.slot,
        item.question,
        answer,
        group=item.group,
        references=item.references,
        plain_answer=item.plain_answer,
        evidence=item.evidence,
        prompt=item.messages[0]["content"],
        examples=item.examples,
        distinct=True,
    )
