"""`--redo`: buying new replies to the questions of some kept samples.

A new sample is stored before the one that it replaces. Screening takes the first sample for a
question, so the old one leaves the tables and stays in the file. Each redo of a question has a
range of attempts of its own, so it meets no earlier reply, and repeats no purchase after a kill.
"""

from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import orjson

from ..execution.concurrent import map_concurrently
from ..execution.shard import ShardContext
from ..models.attempt_offset import attempts_from
from ..models.backend import ReplyUnavailable
from ..models.call_log import Call, record_calls
from ..models.teacher import Rejected, Teacher
from ..recipes.answer_again import answer_again
from ..recipes.interface import Batch, Candidate, Role, TurnByTurn
from .kept_rows import KeptRow, KeptRows, first_question
from .sample_builder import Excluded, SampleBuilder

_ATTEMPTS_PER_REDO = 1000
# Some of a recipe's items leave no row.
_EXTRA_ITEMS_SEARCHED = 100

_Question = tuple[str, str]
"""A row's slot and question."""
_Found = dict[_Question, tuple[Candidate, Sequence[Call]]]
"""The recipe's candidates, each with the replies that it came from."""


@dataclass(frozen=True)
class Redo:
    """Redoes samples of one shard."""

    context: ShardContext
    role: Role
    teacher: Teacher
    start_recipe: Callable[[], AsyncIterator[Candidate | Batch]]
    new_builder: Callable[[], SampleBuilder]
    tries: int

    async def apply(self, stored: KeptRows, ids: Collection[str]) -> KeptRows:
        """Return the rows with new ones before the samples that have these ids.

        A sample stays in use if its new reply is unavailable, or every try at one is rejected.
        """
        offsets = self._next_offsets(stored.rows)
        due = [
            row
            for row in _samples_in_use(stored.rows)
            if row.id in ids and _question(row) in offsets
        ]
        if not due:
            return stored
        most_items = len(stored.rows) + len(self.role.pool) + _EXTRA_ITEMS_SEARCHED
        with self.context.stored_replies_only():
            found = await self._find_candidates({_question(row) for row in due}, most_items)
        new_rows: dict[tuple[str, str, int], list[KeptRow]] = {}

        async def redo(row: KeptRow) -> None:
            candidate, origin = found.get(_question(row)) or (self._from_row(row), ())
            new_rows[row.identity] = await self._answer(
                row, candidate, origin, offsets[_question(row)]
            )

        await map_concurrently(redo, due, limit=self.context.max_pending)
        rows = [row for old in stored.rows for row in (*new_rows.pop(old.identity, ()), old)]
        return replace(stored, rows=rows)

    def _next_offsets(self, rows: Sequence[KeptRow]) -> dict[_Question, int]:
        """Return where each question's next attempts start, unless this run has redone it."""
        offsets: dict[_Question, int] = {}
        redone = set()
        for row in rows:
            following = (row.attempt // _ATTEMPTS_PER_REDO + 1) * _ATTEMPTS_PER_REDO
            offsets[_question(row)] = max(offsets.get(_question(row), 0), following)
            if row.attempt >= _ATTEMPTS_PER_REDO and row.run == self.context.output.run_id:
                redone.add(_question(row))
        return {question: offset for question, offset in offsets.items() if question not in redone}

    async def _find_candidates(self, wanted: set[_Question], most_items: int) -> _Found:
        """Go through the recipe again, for the candidates that can buy an answer by themselves."""
        found: _Found = {}
        items = self.start_recipe()
        origin: Sequence[Call] = ()
        with suppress(StopAsyncIteration, ReplyUnavailable, Rejected):
            for _ in range(most_items):
                with record_calls() as calls:
                    item = await anext(items)
                origin = calls or origin
                candidates, batch_calls = await self._unpack(item)
                for candidate in candidates:
                    question = candidate.slot, self.role.chinese.convert(candidate.question)
                    can_buy = callable(candidate.answer) or isinstance(candidate.answer, TurnByTurn)
                    if question in wanted and can_buy and not candidate.rejection:
                        found.setdefault(question, (candidate, [*origin, *batch_calls]))
                    wanted.discard(question)
                if not wanted:
                    break
        return found

    async def _unpack(self, item: Candidate | Batch) -> tuple[Sequence[Candidate], Sequence[Call]]:
        if isinstance(item, Candidate):
            return [item], ()
        for attempt in range(self.tries):
            with record_calls() as calls, suppress(Rejected, ReplyUnavailable):
                return await item.fetch(attempt), calls
        return (), ()

    def _from_row(self, row: KeptRow) -> Candidate:
        """For an answer that came with its question, or a question that the recipe has dropped."""
        candidate = Candidate(
            row.slot,
            row.question,
            row.turns,
            group=row.group,
            references=len(row.references) + 1,
            plain_answer=row.plain_answer,
            evidence=row.evidence,
            meta=orjson.loads(row.meta),
            distinct=row.similarity is None,
        )
        return answer_again(self.role, self.teacher, candidate, row.turns)

    async def _answer(
        self, old: KeptRow, candidate: Candidate, origin: Sequence[Call], offset: int
    ) -> list[KeptRow]:
        """Return the rejected tries and any new sample, or nothing while a reply is missing."""
        builder = self.new_builder()
        with attempts_from(offset):
            try:
                await builder.answer(0, _with_opening_of(old, candidate), origin)
            except (ReplyUnavailable, Excluded):
                return []
        rows = builder.rows(provisional_from=None)
        if any(row.provisional for row in rows):
            return []
        return [
            replace(
                row,
                attempt=offset + row.attempt,
                own_question=None if old.question == first_question(row.messages) else old.question,
            )
            for row in rows
        ]


def _question(row: KeptRow) -> _Question:
    return row.slot, row.question


def _samples_in_use(rows: Sequence[KeptRow]) -> list[KeptRow]:
    """Return the first sample for each question. An earlier redo has replaced any others."""
    first: dict[_Question, KeptRow] = {}
    for row in rows:
        if not row.rejected_as:
            first.setdefault(_question(row), row)
    return list(first.values())


def _with_opening_of(row: KeptRow, candidate: Candidate) -> Candidate:
    """Keep a chat up to its first question. The later ones must follow from the new replies."""
    roles = [turn["role"] for turn in row.turns]
    if not isinstance(candidate.answer, TurnByTurn) or "user" not in roles:
        return candidate
    opening = row.turns[: roles.index("user") + 1]
    later = candidate.answer.turns[len(opening) :]
    return replace(candidate, answer=TurnByTurn([*opening, *later])) if later else candidate
