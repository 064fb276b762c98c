"""Buying a candidate's answer: retries, further references, `best_of`, and the review."""

import asyncio
import inspect
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, TypeVar

from ...schemas.errors import BadInput
from ...schemas.records import Message, Rejection
from ..filters.ranking import ReplyRanking
from ..filters.review import UNREVIEWED
from ..filters.screen import ConversationScreen
from ..models.backend import ReplyUnavailable
from ..models.call_log import Call, record_calls
from ..models.teacher import Rejected
from ..recipes.interface import Answer, Candidate, TurnByTurn
from ..shard_stats import ShardStats
from .expected_requests import count_as_missing
from .sample_review import SampleReview

_Item = TypeVar("_Item")


class Attempt(NamedTuple):
    """One attempt at a candidate's answer."""

    number: int
    turns: list[Message]
    rejection: Rejection | None = None
    final: bool = False
    """Whether another attempt would be rejected too."""
    calls: Sequence[Call] = ()
    """The replies that writing it took."""
    review_calls: Sequence[Call] = ()


@dataclass(slots=True)
class Attempts:
    """All the attempts at one candidate's answer, by what became of them."""

    passed: list[Attempt] = field(default_factory=list)
    rejected: list[Attempt] = field(default_factory=list)
    spare: list[Attempt] = field(default_factory=list)
    """Those that passed the rules and are not reviewed, the best first.

    For a conversation that was bought turn by turn, they are its turns.
    """
    complete: bool = True
    """False if a reply that was needed is unavailable."""


class BestOf(NamedTuple):
    """How many answers are bought for each sample, and what chooses among them."""

    answers: int
    ranking: ReplyRanking


@dataclass(frozen=True, kw_only=True)
class Answerer:
    """Makes attempts at the answers of one shard's candidates."""

    screen: ConversationScreen
    tries: int
    stats: ShardStats
    review: SampleReview | None = None
    best_of: BestOf | None = None
    adds_one_turn: bool = False
    """Whether an answer is a conversation in progress, in which only the last turn is new."""

    async def answer(self, candidate: Candidate, wanted: int) -> Attempts:
        """Make attempts until `wanted` have passed, or no more are allowed.

        They are numbered alike whatever `best_of` is, so raising it buys only the added ones.
        """
        choices = self.answers_bought()
        allowed = max(self.tries + wanted - 1, choices) if callable(candidate.answer) else 1
        attempts = Attempts()
        made = 0
        while attempts.complete and (needed := wanted - len(attempts.passed)):
            if not attempts.spare:
                is_hopeless = made >= self.tries and not attempts.passed
                if made >= allowed or is_hopeless or any(one.final for one in attempts.rejected):
                    break
                count = min(max(needed, choices - made), allowed - made)
                await self._write_round(candidate, range(made, made + count), needed, attempts)
                made += count
            await self.review_best(candidate, needed, attempts)
        return attempts

    def answers_bought(self) -> int:
        """Return how many answers a sample takes if all goes well."""
        return self.best_of.answers if self.best_of else 1

    async def _write_round(
        self, candidate: Candidate, numbers: range, needed: int, attempts: Attempts
    ) -> None:
        written = await _run_together(partial(self._write, candidate), numbers)
        rejected = [attempt for attempt in written if attempt.rejection]
        self._count(rejected if self.review else written)
        attempts.rejected += rejected
        attempts.spare = [attempt for attempt in written if not attempt.rejection]
        missing = len(numbers) - len(written)
        if self.best_of and missing and numbers.start == 0:
            # The best may be among the missing, so nothing is chosen, or reviewed, until they come.
            attempts.spare = []
            missing = needed
        elif self.best_of:
            score = self.best_of.ranking.score
            attempts.spare.sort(key=lambda attempt: -score(attempt.turns))
        attempts.complete = not missing
        if self.review:
            for _ in range(missing):
                self.review.expect(candidate)

    async def review_best(self, candidate: Candidate, needed: int, attempts: Attempts) -> None:
        """Review only as many as are needed, so that `best_of` multiplies no reviews."""
        best = attempts.spare[:needed]
        del attempts.spare[:needed]
        if not self.review:
            attempts.passed += best
            return
        reviewed = await _run_together(partial(_reviewed, self.review, candidate), best)
        self._count(reviewed)
        attempts.rejected += [attempt for attempt in reviewed if attempt.rejection]
        attempts.passed += [attempt for attempt in reviewed if not attempt.rejection]
        if len(reviewed) < len(best):
            attempts.complete = False

    def _count(self, attempts: Sequence[Attempt]) -> None:
        """Count each at once, so that a teacher who only fails is stopped before any retries."""
        recipe = self.screen.recipe
        for attempt in attempts:
            is_scripted_turn = self.adds_one_turn and not attempt.calls
            if attempt.rejection:
                self.stats.fail(recipe, attempt.rejection, attempt.turns[-1]["content"])
            elif not is_scripted_turn:
                self.stats.passed[recipe] += 1

    async def _write(self, candidate: Candidate, number: int) -> Attempt | None:
        """Get, clean and filter one answer. Return None if a reply that it needs is unavailable."""
        with record_calls() as calls:
            try:
                answer = await _get_answer(candidate, number)
            except Rejected as rejected:
                turns = as_turns(candidate.question, rejected.text)
                return Attempt(number, turns, rejected.rejection, rejected.final, calls)
            except ReplyUnavailable:
                count_as_missing(self.stats, candidate.follow_ups[len(calls) :])
                return None
        turns = self.screen.clean(as_turns(candidate.question, answer))
        if not self.adds_one_turn and (not turns or turns[-1]["role"] != "assistant"):
            rejection = Rejection("malformed", "the conversation does not end on the character")
            turns = turns or as_turns(candidate.question, "")
            return Attempt(number, turns, rejection, calls=calls)
        start = len(turns) - 1 if self.adds_one_turn else 0
        rejection = self.screen.check(
            turns, candidate.prompt, candidate.examples, candidate.evidence, start=start
        )
        return Attempt(number, turns, rejection, calls=calls)


def as_turns(question: str, answer: Answer) -> list[Message]:
    """Return a recipe's answer as a conversation. Raises `BadInput` if it has another form."""
    if isinstance(answer, str):
        return [Message(role="user", content=question), Message(role="assistant", content=answer)]
    if not isinstance(answer, list) or not all(map(_is_turn, answer)):
        raise BadInput(
            f"a recipe answered '{question[:60]}' with {repr(answer)[:60]}; "
            "an answer is a text, or a list of {role, content}"
        )
    return answer


async def _reviewed(review: SampleReview, candidate: Candidate, attempt: Attempt) -> Attempt | None:
    with record_calls() as calls:
        try:
            rejection = await review.check(candidate, attempt.turns)
        except ReplyUnavailable:
            return None
    # Another answer would not mend a reviewer that gives no verdicts.
    no_verdict = rejection is not None and rejection.reason == UNREVIEWED
    return attempt._replace(rejection=rejection, final=no_verdict, review_calls=calls)


async def _run_together(
    step: Callable[[_Item], Coroutine[Any, Any, Attempt | None]], items: Sequence[_Item]
) -> list[Attempt]:
    """Run a step on each item, and leave out those whose replies are unavailable."""
    if len(items) > 1:
        # Sent together, a prompt's attempts share a provider's or a local model's cache.
        tasks = [asyncio.create_task(step(item)) for item in items]
        await asyncio.wait(tasks)
        results = [task.result() for task in tasks]
    else:
        results = [await step(item) for item in items]
    return [attempt for attempt in results if attempt]


async def _get_answer(candidate: Candidate, attempt: int) -> Answer:
    assert not isinstance(candidate.answer, TurnByTurn)
    answer = candidate.answer(attempt) if callable(candidate.answer) else candidate.answer
    return await answer if inspect.isawaitable(answer) else answer


def _is_turn(turn: object) -> bool:
    if not isinstance(turn, dict):
        return False
    return isinstance(turn.get("role"), str) and isinstance(turn.get("content"), str)
