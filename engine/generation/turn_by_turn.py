"""Buying a conversation one turn at a time, so that nothing is built on a bad turn."""

from collections.abc import Sequence
from dataclasses import replace

from ...schemas.records import Message
from ..recipes.interface import Candidate, NextTurn, TurnByTurn
from .attempts import Answerer, Attempt, Attempts
from .expected_requests import count_as_missing

_FEWEST_EXCHANGES = 2


async def answer_turn_by_turn(
    answerer: Answerer, candidate: Candidate, conversation: TurnByTurn
) -> Attempts:
    """Treat each turn as an answer, with its own tries and `best_of`. Review only the whole.

    A turn that fails every try ends the conversation at the character's last good reply.
    """
    attempts = Attempts()
    steps: list[Attempt] = []
    turns: list[Message] = []
    for index, planned in enumerate(conversation.turns):
        turns_left = sum(isinstance(turn, NextTurn) for turn in conversation.turns[index:])
        with answerer.stats.awaiting_turn(turns_left):
            step = _step(candidate, turns, planned)
            of_turn = await _answerer_for(answerer, planned).answer(step, 1)
        attempts.rejected += of_turn.rejected
        if not of_turn.complete:
            _expect(answerer, candidate, conversation.turns[index + 1 :])
            attempts.complete = False
            return attempts
        if not of_turn.passed:
            break
        steps += [*of_turn.spare, *of_turn.passed]
        turns = of_turn.passed[0].turns
    exchanges = _whole_exchanges(turns)
    is_finished = len(exchanges) == len(conversation.turns)
    if is_finished or sum(turn["role"] == "user" for turn in exchanges) >= _FEWEST_EXCHANGES:
        bought = [step for step in steps if step.calls]
        attempts.spare = [Attempt(0, exchanges), *bought]
        await answerer.review_best(candidate, 1, attempts)
    return attempts


def _answerer_for(answerer: Answerer, planned: Message | NextTurn) -> Answerer:
    is_reply = isinstance(planned, NextTurn) and planned.role == "assistant"
    best_of = answerer.best_of if is_reply else None
    return replace(answerer, review=None, best_of=best_of, adds_one_turn=True)


def _step(candidate: Candidate, turns: list[Message], planned: Message | NextTurn) -> Candidate:
    """Return a candidate whose answer is the conversation with one more turn."""
    if not isinstance(planned, NextTurn):
        return replace(candidate, answer=[*turns, planned])

    async def answer(attempt: int) -> list[Message]:
        return [*turns, Message(role=planned.role, content=await planned.write(turns, attempt))]

    question = turns[-1]["content"] if turns else ""
    return replace(candidate, question=question, answer=answer, follow_ups=planned.requests[1:])


def _expect(answerer: Answerer, candidate: Candidate, later: Sequence[Message | NextTurn]) -> None:
    """Count, for `plan`, the requests that wait on a missing reply."""
    for planned in later:
        if isinstance(planned, NextTurn):
            copies = _answerer_for(answerer, planned).answers_bought()
            count_as_missing(answerer.stats, [*planned.requests] * copies)
    if answerer.review:
        answerer.review.expect(candidate)


def _whole_exchanges(turns: list[Message]) -> list[Message]:
    replies = [index for index, turn in enumerate(turns) if turn["role"] == "assistant"]
    return turns[: replies[-1] + 1] if replies else []
