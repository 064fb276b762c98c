"""Turning candidates into rows: the duplicate check, and the record of each attempt."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import orjson

from ...schemas.records import Message, Rejection
from ..filters.duplicates import NearDuplicates, reply_hash
from ..filters.overused_phrases import OverusedPhrases
from ..filters.screen import ConversationScreen
from ..hashing import digest
from ..models.backend import ReplyUnavailable
from ..models.call_log import Call
from ..models.teacher import Rejected
from ..recipes.interface import LORE_IDS, Candidate, Role, TurnByTurn
from ..review.marks import read_mark
from ..shard_stats import ShardStats
from ..text.words import estimate_tokens, question_group, words
from .attempts import Answerer, Attempt, BestOf, as_turns
from .exclusions import EXCLUDED
from .kept_rows import KeptRow, first_question
from .sample_review import SampleReview
from .turn_by_turn import answer_turn_by_turn


class Excluded(Exception):
    """The candidate passed, but the user has listed it under `exclude`. That costs no patience."""


class SampleBuilder:
    """Builds the rows of one shard. Every unusable reply becomes a row with its reason.

    A `position` is a place in the recipe's sequence, by which the rows are ordered.
    """

    def __init__(
        self,
        role: Role,
        screen: ConversationScreen,
        *,
        system_prompt: str,
        teacher_name: str,
        tries: int,
        similarity: float,
        run_id: str,
        stats: ShardStats,
        review: SampleReview | None = None,
        best_of: BestOf | None = None,
        overuse: OverusedPhrases | None = None,
        exclude: frozenset[str] = frozenset(),
    ) -> None:
        self.role = role
        self.screen = screen
        self.similarity = similarity
        self.asked = NearDuplicates(similarity)
        self.review = review
        self.exclude = exclude
        self.answerer = Answerer(
            screen=screen, tries=tries, stats=stats, review=review, best_of=best_of
        )
        self._recipe = screen.recipe
        self._system_prompt = system_prompt
        self._teacher_name = teacher_name
        self._run_id = run_id
        self._stats = stats
        self._overuse = overuse
        self._unchecked: dict[int, int] = {}
        """By position: the index of a sample that has still to be checked for overuse."""
        self._excluded_seen: set[str] = set()
        self._reviewed_ids: set[str] = set()
        self._lacking_references: list[int] = []
        self._rows: list[tuple[int, KeptRow]] = []

    def rows(self, provisional_from: int | None) -> list[KeptRow]:
        """Return the new samples and rejects in order, marking those from a position on.

        What follows a missing reply is not final, since that reply could make it a duplicate.
        Nor is a sample that still lacks a reference.
        """
        positions = [*self._lacking_references, provisional_from]
        provisional_from = min((at for at in positions if at is not None), default=None)
        rows = []
        for position, row in sorted(self._rows, key=lambda entry: (entry[0], entry[1].attempt)):
            is_final = provisional_from is None or position < provisional_from
            rows.append(row if is_final else replace(row, provisional=True))
        return rows

    def count_kept(self, samples: Sequence[KeptRow]) -> None:
        """Add kept samples to the shard's counts, as if their replies had been replayed."""
        stats = self._stats
        stats.done += len(samples)
        stats.passed[self._recipe] += len(samples)
        stats.replayed += sum(row.answer_replies for row in samples)
        stats.replayed_output_tokens += sum(row.answer_tokens for row in samples)

    def count_skipped_batch(self, samples: Sequence[KeptRow]) -> None:
        """Count the reply that these kept samples came from as replayed, at its likely length."""
        self._stats.replayed += 1
        for row in samples:
            answer = "" if row.answer_replies else row.messages[-1]["content"]
            self._stats.replayed_output_tokens += estimate_tokens(row.question + answer)

    def continue_from(self, samples: Sequence[KeptRow], barred: Sequence[KeptRow]) -> None:
        """Take kept rows as already made, so that no new candidate repeats one."""
        for row in [*samples, *barred]:
            if row.similarity is not None:
                self.asked.add(row.question)
        self._excluded_seen.update(row.id for row in barred)
        self._reviewed_ids = {row.id for row in [*samples, *barred] if read_mark(row.meta)}

    def brought_up_to_date(self, row: KeptRow, evidence: list[str]) -> KeptRow:
        """Return a kept row as a current one, with today's names, split and system prompt."""
        character = self.role.character
        return replace(
            row,
            current=True,
            character=character.name,
            work=character.work,
            split=self.role.split(row.group, evidence),
            messages=self._with_system_prompt(row.turns),
            evidence=evidence,
        )

    def check_question(self, position: int, candidate: Candidate, origin: Sequence[Call]) -> bool:
        """Return whether its answer is worth buying. Call it in the order of the sequence.

        `origin` holds the replies that the candidate itself came from, here and below.
        """
        rejection = (
            candidate.rejection
            or self.role.knowledge.find_unknown(candidate.question)
            or self._check_duplicate(candidate)
        )
        if rejection:
            answer = candidate.answer
            if callable(answer) or isinstance(answer, TurnByTurn):
                answer = ""
            turns = as_turns(candidate.question, answer)
            self._reject(position, candidate, origin, Attempt(0, turns, rejection))
        return rejection is None

    async def answer(self, position: int, candidate: Candidate, origin: Sequence[Call]) -> bool:
        """Get and screen a candidate's answer, and return whether it became a sample.

        The first answer to pass, or with `best_of` the best, is the sample's. For a held-out
        candidate, later ones are further references. Raises `ReplyUnavailable` or `Excluded`.
        """
        held_out = self.role.split(_group_of(candidate), candidate.evidence) != "train"
        wanted = candidate.references if held_out else 1
        if isinstance(candidate.answer, TurnByTurn):
            attempts = await answer_turn_by_turn(self.answerer, candidate, candidate.answer)
        else:
            attempts = await self.answerer.answer(candidate, wanted)
        for attempt in attempts.rejected:
            self._reject(position, candidate, origin, attempt)
        if not attempts.passed:
            if attempts.complete:
                return False
            raise ReplyUnavailable
        if not attempts.complete:
            self._lacking_references.append(position)
        row = self._row(candidate, origin, attempts.passed, attempts.spare)
        if row.id in self._reviewed_ids:
            return False
        if row.id not in self.exclude:
            self._unchecked[position] = len(self._rows)
            self._rows.append((position, row))
            return True
        # The question goes too: it may be what the user objects to.
        row = replace(row, current_reason=EXCLUDED.reason, current_detail=EXCLUDED.detail)
        self._rows.append((position, row))
        self._stats.rejected += 1
        # A repeat counts as lost, or a teacher that repeats the sample would be paid without end.
        if row.id in self._excluded_seen:
            return False
        self._excluded_seen.add(row.id)
        raise Excluded

    def check_overuse(self, row: KeptRow) -> Rejection | None:
        """Count a sample's phrases, unless one is overused. Call it in the order of the rows."""
        if self._overuse is None or row.split != "train":
            return None
        return self._overuse.admit(row.messages)

    def reject_if_overused(self, position: int) -> bool:
        """Check the new sample at a position, if there is one, and return whether it is rejected.

        It stays a finished row, so it comes back for nothing if the filter is turned off.
        """
        index = self._unchecked.pop(position, None)
        if index is None:
            return False
        _, row = self._rows[index]
        rejection = self.check_overuse(row)
        if rejection:
            row = replace(row, current_reason=rejection.reason, current_detail=rejection.detail)
            self._rows[index] = position, row
            self._stats.rejected += 1
        return rejection is not None

    def record_failure(
        self, position: int, slot: str, attempt: int, rejected: Rejected, calls: Sequence[Call]
    ) -> None:
        """Record an unusable reply that belongs to no candidate, such as a batch's."""
        candidate = Candidate(slot, "", rejected.text, group=slot)
        turns = as_turns("", rejected.text)
        self._reject(position, candidate, calls, Attempt(attempt, turns, rejected.rejection))
        self._stats.fail(self._recipe, rejected.rejection, rejected.text)

    def _check_duplicate(self, candidate: Candidate) -> Rejection | None:
        if candidate.distinct:
            return None
        if not words(candidate.question):
            return Rejection("empty", "the question is empty")
        earlier = self.asked.match(candidate.question)
        if earlier:
            return Rejection("duplicate", earlier)
        self.asked.add(candidate.question)
        return None

    def _reject(
        self, position: int, candidate: Candidate, origin: Sequence[Call], attempt: Attempt
    ) -> None:
        self._stats.rejected += 1
        self._rows.append((position, self._row(candidate, origin, [attempt])))

    def _row(
        self,
        candidate: Candidate,
        origin: Sequence[Call],
        attempts: Sequence[Attempt],
        outranked: Sequence[Attempt] = (),
    ) -> KeptRow:
        """Make the row of the first attempt. Any others have passed, and are its references.

        Those that `best_of` ranked below them, and single turns, count only towards its cost.
        """
        character = self.role.character
        number, turns, rejection, *_ = attempts[0]
        group = _group_of(candidate)
        split = self.role.split(group, candidate.evidence)
        question = self.role.chinese.convert(candidate.question)
        replies = dict.fromkeys(attempt.turns[-1]["content"] for attempt in attempts)
        answer_calls = [call for attempt in (*attempts, *outranked) for call in attempt.calls]
        review_calls = [call for attempt in attempts for call in attempt.review_calls]
        call_ids = dict.fromkeys(call.call_id for call in (*origin, *answer_calls, *review_calls))
        by_model = self.screen.written_by_model
        written_in = attempts[0].calls or answer_calls
        return KeptRow(
            id=digest(character.character_id, self._recipe, turns, size=12),
            character_id=character.character_id,
            character=character.name,
            work=character.work,
            language=character.language,
            recipe=self._recipe,
            split=split,
            group=group,
            slot=candidate.slot,
            attempt=number,
            messages=self._with_system_prompt(turns),
            references=list(replies)[1:],
            plain_answer=candidate.plain_answer,
            evidence=list(candidate.evidence),
            teacher=self._teacher_of(written_in, origin) if by_model or origin else "",
            meta=orjson.dumps(self._meta(candidate, turns)).decode(),
            reason=rejection.reason if rejection else None,
            detail=rejection.detail if rejection else None,
            call_ids=list(call_ids),
            run=self._run_id,
            own_question=None if question == first_question(turns) else question,
            scene=turns[0]["content"] if turns and turns[0]["role"] == "system" else None,
            prompt=candidate.prompt,
            examples=candidate.examples,
            lacks_references=split == "train"
            and candidate.references > 1
            and callable(candidate.answer),
            similarity=None if candidate.distinct else self.similarity,
            review=self.review.settings_digest if self.review else None,
            answer_replies=len(answer_calls),
            answer_tokens=sum(call.output_tokens for call in answer_calls),
            reply_hash=reply_hash(turns[-1]["content"]) if by_model and not rejection else None,
        )

    def _teacher_of(self, written_in: Sequence[Call], origin: Sequence[Call]) -> str:
        """Name the models that wrote an answer, or else those that its candidate came from."""
        calls = written_in or origin
        by_teachers = [call for call in calls if not call.by_helper] or calls
        names = ", ".join(sorted({call.model for call in by_teachers}))
        return (names or self._teacher_name) if self._teacher_name else ""

    def _meta(self, candidate: Candidate, turns: list[Message]) -> dict[str, Any]:
        """Return a candidate's `meta`, with the ids of the lore that its turns bring up."""
        retrieved = self.role.knowledge.retrieve(turns) if self.screen.written_by_model else ()
        ids = {entry.id for entries in retrieved for entry in entries}
        if not ids:
            return candidate.meta
        return candidate.meta | {LORE_IDS: sorted(ids.union(candidate.meta.get(LORE_IDS, ())))}

    def _with_system_prompt(self, turns: list[Message]) -> list[Message]:
        if turns and turns[0]["role"] == "system":
            with_scene = f"{self._system_prompt}\n{turns[0]['content']}"
            return [Message(role="system", content=with_scene), *turns[1:]]
        return [Message(role="system", content=self._system_prompt), *turns]


def _group_of(candidate: Candidate) -> str:
    return candidate.group or question_group(candidate.question)
