"""Screening a shard's kept rows under today's source, splits and filters, and adding new ones.

No kept row is ever deleted. One that does not count today is only left out of the tables, so it
comes back when the user undoes their change.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

import orjson

from ...schemas.records import Message, Rejection
from ..execution.concurrent import map_concurrently
from ..filters.duplicates import NearDuplicates
from ..hashing import digest
from ..models.backend import ReplyUnavailable
from ..recipes.interface import LORE_IDS, Batch, Candidate
from ..store.output import Output
from ..text.reasoning import THOUGHT_TAG, strip_reasoning
from .exclusions import EXCLUDED
from .kept_rows import AWAITS_REVIEW, KeptRow, KeptRows
from .reread_lines import reread_line_ids
from .sample_builder import SampleBuilder

_MAX_REVIEWS_AT_ONCE = 256
# A row does not know its request's cap. A longer reply that was within it is derived again from
# the journal, at no cost.
_MAX_REPLY_CHARS = 32_000


class Rescreening:
    """One run's screening of a shard's kept rows, which finds those that still count."""

    def __init__(
        self, stored: KeptRows, builder: SampleBuilder, output: Output, *, is_built_in: bool
    ) -> None:
        self.counted: list[KeptRow] = []
        """After `screen`: the samples that count towards the target."""
        self.excluded: list[KeptRow] = []
        """The samples that are excluded or overused. Their questions are not asked again."""
        self._rows = [
            replace(row, current=False, current_reason=None, current_detail=None)
            for row in stored.rows
        ]
        self._line_texts = stored.line_texts
        self._builder = builder
        self._output = output
        self._is_built_in = is_built_in
        self._settled: dict[str, set[str]] = {}
        """By slot: the questions that have a sample, or whose sample is in `excluded`."""
        self._asked = NearDuplicates(builder.similarity)
        self._similarity_is_stricter = any(
            row.similarity and row.similarity > builder.similarity for row in stored.rows
        )

    async def screen(self, target: int) -> None:
        """Go through the rows in order, until `target` samples have passed or none is left."""
        indices = self._passing_indices()
        last = -1
        while len(self.counted) < target:
            chunk = list(islice(indices, target - len(self.counted)))
            if not chunk:
                return
            await self._review(chunk)
            self._count(chunk)
            last = chunk[-1]
        # The rejected references of the last sample stand after it.
        for index in range(last + 1, len(self._rows)):
            if not self._rows[index].reason or self._rows[index].slot != self._rows[last].slot:
                break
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
        cited = {line_id for row in rows for line_id in row.evidence}
        line_texts = {
            line_id: self._line_texts.get(line_id) or digest(self._texts_by_id[line_id])
            for line_id in sorted(cited)
            if line_id in self._line_texts or line_id in self._texts_by_id
        }
        return KeptRows(rows, line_texts)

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
            if batch and batch not in still_open:
                batches.setdefault(batch, []).append(row)
        return batches

    def _passing_indices(self) -> Iterator[int]:
        """Yield each sample that passes all but the review, and mark the other rows on the way."""
        for index in range(len(self._rows)):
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
                self.excluded.append(row)
            if rejection in (None, EXCLUDED):
                self._settled.setdefault(row.slot, set()).add(row.question)
            if rejection is None:
                yield index

    def _bring_up_to_date(self, index: int) -> KeptRow:
        """Make a row current, with today's names, prompt and split, if all it rests on is there."""
        row = self._rows[index]
        evidence = self._evidence_today(row)
        if evidence is not None and self._has_its_lore(row):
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
            if rejection := self._builder.check_overuse(row):
                self._reject(index, rejection)
                self.excluded.append(row)
            else:
                self.counted.append(row)

    def _reject(self, index: int, rejection: Rejection) -> None:
        self._rows[index] = replace(
            self._rows[index], current_reason=rejection.reason, current_detail=rejection.detail
        )

    def _has_its_lore(self, row: KeptRow) -> bool:
        ids = orjson.loads(row.meta).get(LORE_IDS, ()) if LORE_IDS in row.meta else ()
        return self._builder.role.knowledge.ids.issuperset(ids)

    def _evidence_today(self, row: KeptRow) -> list[str] | None:
        """Return the ids that the cited lines have now, or None if the text of one has gone.

        An id also hashes the speaker and, for a short line, the line before it.
        """
        evidence = []
        for line_id in row.evidence:
            if line_id in self._builder.role.left_out:
                # A teacher's own words stay when a character that it was shown becomes unseen.
                if not self._builder.screen.written_by_model:
                    return None
            # A user's recipe may cite something that never was a line.
            elif line_id not in self._texts_by_id and line_id in self._line_texts:
                same_text = self._ids_by_text.get(self._line_texts[line_id])
                line_id = same_text or self._reread_ids.get(line_id)
                # A row that no teacher wrote is the lines themselves, so their speakers matter.
                if line_id is None or not self._builder.screen.written_by_model:
                    return None
            evidence.append(line_id)
        return evidence

    @cached_property
    def _texts_by_id(self) -> dict[str, str]:
        return {line.line_id: line.text for line in self._builder.role.script}

    @cached_property
    def _reread_ids(self) -> dict[str, str]:
        return reread_line_ids(self._output, self._builder.role.script)

    @cached_property
    def _ids_by_text(self) -> dict[str, str]:
        return {digest(text): line_id for line_id, text in reversed(self._texts_by_id.items())}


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
