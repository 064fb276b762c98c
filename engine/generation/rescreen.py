"""Screening a shard's kept rows under today's source, splits and filters, and adding new ones.

No kept row is ever deleted. One that does not count today is only left out of the tables, so it
comes back when the user undoes their change.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

from ...schemas.records import Message, Rejection
from ..execution.concurrent import map_concurrently
from ..filters.duplicates import NearDuplicates
from ..models.backend import ReplyUnavailable
from ..recipes.interface import Batch, Candidate
from ..store.output import Output
from ..text.reasoning import THOUGHT_TAG, strip_reasoning
from ..text.words import words
from .cited_sources import CitedSources
from .exclusions import EXCLUDED
from .kept_rows import AWAITS_REVIEW, KeptRow, KeptRows
from .reviewed_rows import ReviewedRows
from .sample_builder import SampleBuilder

_MAX_REVIEWS_AT_ONCE = 256
# A row does not know its request's cap. A longer reply that was within it is derived again from
# the journal, at no cost.
_MAX_REPLY_CHARS = 32_000


class Rescreening:
    """One run's screening of a shard's kept rows, which finds those that still count."""

    def __init__(
        self,
        stored: KeptRows,
        reviewed: ReviewedRows,
        builder: SampleBuilder,
        output: Output,
        *,
        is_built_in: bool,
    ) -> None:
        self.counted: list[KeptRow] = []
        """After `screen`: the samples that count towards the target."""
        self.barred: list[KeptRow] = []
        """The samples that are excluded, withheld or overused. Their questions are not repeated."""
        self._rows = [
            replace(row, current=False, current_reason=None, current_detail=None)
            for row in stored.rows
        ]
        self._builder = builder
        self._sources = CitedSources(
            builder.role,
            output,
            {**reviewed.stored.line_texts, **stored.line_texts},
            written_by_model=builder.screen.written_by_model,
        )
        self._reviewed = {row.id: row for row in reviewed.decided(builder, self._sources)}
        self._phrases_uncounted: list[tuple[int, KeptRow]] = []
        """The reviewed samples that the overuse filter has yet to see, by index, the next last."""
        self._is_built_in = is_built_in
        self._settled: dict[str, set[str]] = {}
        """By slot: the questions that have a sample, or whose sample is in `barred`."""
        self._asked = NearDuplicates(builder.similarity)
        self._similarity_is_stricter = any(
            row.similarity and row.similarity > builder.similarity for row in stored.rows
        )

    async def screen(self, target: int) -> None:
        """Go through the rows in order, until `target` samples have passed or none is left."""
        self._take_reviewed()
        indices = self._passing_indices()
        last = -1
        while len(self.counted) < target:
            chunk = list(islice(indices, target - len(self.counted)))
            if not chunk:
                self._count_reviewed_phrases(before=len(self._rows))
                return
            await self._review(chunk)
            self._count(chunk)
            last = chunk[-1]
        # The rejects among the last samples are shown too, and rejected references follow theirs.
        end = max([last, *(index for index, _ in self._phrases_uncounted)])
        for index in range(last + 1, len(self._rows)):
            row = self._rows[index]
            if index > end and (not row.reason or row.slot != self._rows[end].slot):
                break
            if row.reason:
                self._bring_up_to_date(index)

    def skips(self, item: Candidate | Batch) -> bool:
        """Return whether a recipe's item is one that a kept row came from, and so needs no work.

        Each row stands for one item only, so a recipe that repeats itself still loses patience.
        """
        if isinstance(item, Batch) and item.slot in self._used_up_batches:
            self._builder.count_skipped_batch(self._used_up_batches.pop(item.slot))
            return True
        questions = self._settled.get(item.slot)
        if not questions:
            return False
        if isinstance(item, Batch):
            # A larger batch may hold candidates that were never needed.
            matched = next(iter(questions)) if item.most == 1 else None
        else:
            question = self._builder.role.chinese.convert(item.question)
            matched = next((known for known in (question, "") if known in questions), None)
            # No duplicate check would stop a real line whose punctuation is now read better.
            if matched is None and not self._builder.screen.written_by_model:
                same = (known for known in questions if words(known) == words(question))
                matched = min(same, default=None)
        if matched is None:
            return False
        questions.remove(matched)
        return True

    def merged_with(self, new_rows: Sequence[KeptRow]) -> KeptRows:
        """Return all the rows, with the new ones last. One that was derived again stays once."""
        rows = list(self._rows)
        stored_at = {row.identity: index for index, row in enumerate(rows)}
        for new in new_rows:
            index = stored_at.pop(new.identity, None)
            if index is None:
                rows.append(new)
            else:
                rows[index] = _reconciled(rows[index], new)
        rows = self._with_reviewed(rows)
        return KeptRows(rows, self._sources.line_texts_of(rows))

    def _with_reviewed(self, rows: Sequence[KeptRow]) -> list[KeptRow]:
        """Put each reviewed row in its original's place, or first if other settings made it."""
        unplaced = dict(self._reviewed)
        merged = []
        for row in rows:
            if row.id in unplaced:
                merged.append(unplaced.pop(row.id))
            merged.append(replace(row, current=False) if row.id in self._reviewed else row)
        return [*unplaced.values(), *merged]

    def _take_reviewed(self) -> None:
        """Count the reviewed samples, whatever the target, and settle every reviewed question."""
        for row in self._reviewed.values():
            self._settled.setdefault(row.slot, set()).add(row.question)
            (self.barred if row.rejected_as else self.counted).append(row)
        positions = {row.id: index for index, row in enumerate(self._rows)}
        placed = [(positions.get(row.id, -1), row) for row in self.counted]
        self._phrases_uncounted = sorted(placed, key=lambda pair: pair[0], reverse=True)

    def _count_reviewed_phrases(self, before: int) -> None:
        """Each counts in its place, so that an approval changes no other sample's fate."""
        while self._phrases_uncounted and self._phrases_uncounted[-1][0] < before:
            self._builder.check_overuse(self._phrases_uncounted.pop()[1])

    @cached_property
    def _used_up_batches(self) -> dict[str, list[KeptRow]]:
        """By slot: the samples of each batch whose candidates all became one.

        A candidate's slot is `BATCH.NUMBER`. The last batch may hold some that were never needed.
        """
        unsettled = [row for row in self._rows if not row.current or row.rejected_as]
        still_open = {row.slot.rpartition(".")[0] for row in [*unsettled, *self.counted[-1:]]}
        batches: dict[str, list[KeptRow]] = {}
        for row in self.counted:
            batch = row.slot.rpartition(".")[0]
            if batch and batch not in still_open and row.id not in self._reviewed:
                batches.setdefault(batch, []).append(row)
        return batches

    def _passing_indices(self) -> Iterator[int]:
        """Yield each sample that passes all but the review, and mark the other rows on the way."""
        for index in range(len(self._rows)):
            if self._rows[index].id in self._reviewed:
                continue
            row = self._bring_up_to_date(index)
            if not row.current or row.reason:
                continue
            is_answered = row.question in self._settled.get(row.slot, ())
            if is_answered or (row.lacks_references and row.split != "train"):
                self._rows[index] = replace(row, current=False)
                continue
            rejection = self._check(row)
            if rejection:
                self._reject(index, rejection)
            if rejection == EXCLUDED:
                self.barred.append(row)
            if rejection in (None, EXCLUDED):
                self._settled.setdefault(row.slot, set()).add(row.question)
            if rejection is None:
                yield index

    def _bring_up_to_date(self, index: int) -> KeptRow:
        """Make a row current, with today's names, prompt and split, if all it rests on is there."""
        row = self._rows[index]
        evidence = self._sources.evidence_today(row)
        if evidence is not None and self._sources.has_lore_of(row):
            row = self._builder.brought_up_to_date(row, evidence)
            self._rows[index] = row
        return row

    def _check(self, row: KeptRow) -> Rejection | None:
        builder = self._builder
        if row.id in builder.exclude:
            return EXCLUDED
        by_model = builder.screen.written_by_model
        replies = [row.messages[-1]["content"], *row.references]
        if by_model and max(map(len, replies)) > _MAX_REPLY_CHARS:
            return Rejection("truncated", "far longer than sampling.max_tokens allows")
        if by_model and self._holds_reasoning(row):
            # Its reply is still in the journal, and is derived again without the reasoning.
            return Rejection("reasoning", "it holds the teacher's reasoning")
        screen = builder.screen
        rejection = screen.check(row.turns, row.prompt, row.examples, row.evidence)
        for reference in row.references if row.split != "train" else ():
            turns = [*row.turns[:-1], Message(role="assistant", content=reference)]
            rejection = rejection or screen.check(turns, row.prompt, row.examples, row.evidence)
        if rejection or not self._similarity_is_stricter or row.similarity is None:
            return rejection
        earlier = self._asked.match(row.question)
        if earlier:
            return Rejection("duplicate", earlier)
        self._asked.add(row.question)
        return None

    def _holds_reasoning(self, row: KeptRow) -> bool:
        """Our own recipes ask for a character's thoughts only in scenes."""
        has_thoughts = not self._is_built_in or row.scene is not None or "<thought>" in row.prompt
        keep = (THOUGHT_TAG,) if has_thoughts else ()
        replies = [turn["content"] for turn in row.messages if turn["role"] == "assistant"]
        return any(strip_reasoning(reply, keep) != reply for reply in [*replies, *row.references])

    async def _review(self, indices: Sequence[int]) -> None:
        """Reject the samples that fail the review, asking it only about those it has not seen."""
        review = self._builder.review

        async def review_row(index: int) -> None:
            row = self._rows[index]
            assert review
            try:
                rejection = await review.check(row, row.turns)
            except ReplyUnavailable:
                # As in the scheduler, it counts as kept, but it is not published yet.
                self._rows[index] = replace(row, current=False, current_detail=AWAITS_REVIEW)
                return
            if rejection:
                self._reject(index, rejection)
                self._settled[row.slot].remove(row.question)
            else:
                self._rows[index] = replace(row, review=review.settings_digest)

        if review:
            unseen = [
                index for index in indices if self._rows[index].review != review.settings_digest
            ]
            await map_concurrently(review_row, unseen, limit=_MAX_REVIEWS_AT_ONCE)

    def _count(self, indices: Sequence[int]) -> None:
        """Count the samples that have passed so far, unless they overuse a phrase."""
        for index in indices:
            row = self._rows[index]
            if row.rejected_as:
                continue
            self._count_reviewed_phrases(before=index)
            if rejection := self._builder.check_overuse(row):
                self._reject(index, rejection)
                self.barred.append(row)
            else:
                self.counted.append(row)

    def _reject(self, index: int, rejection: Rejection) -> None:
        self._rows[index] = replace(
            self._rows[index], current_reason=rejection.reason, current_detail=rejection.detail
        )


def _reconciled(stored: KeptRow, new: KeptRow) -> KeptRow:
    """Return what to keep of a row that is stored, and that the recipe has just derived again."""
    if new.provisional:
        return stored
    if new.reason and not stored.reason:
        # It stays a sample, for the day that the filter is taken off again.
        if stored.current:
            return stored
        return replace(stored, current=True, current_reason=new.reason, current_detail=new.detail)
    if stored.reason and new.reason and stored.current:
        if new.reason == stored.reason:
            return stored
        return replace(stored, reason=new.reason, detail=new.detail)
    return replace(new, run=stored.run)
