"""Answering several questions with one reply, where a small teacher would not be shown them."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from ..models.teacher import Rejected
from .interface import Batch, Candidate

QUESTIONS_PER_REPLY = 3


def sharing_a_reply(
    slot: str, buy: Callable[[int], Awaitable[str]], candidates: Sequence[Candidate]
) -> Batch:
    """Return candidates whose answers all call `buy`, as a batch, so that `plan` counts it once."""

    async def fetch(_attempt: int) -> Sequence[Candidate]:
        # Each candidate meets the same failure, and has its own tries.
        with suppress(Rejected):
            await buy(0)
        return candidates

    return Batch(slot, len(candidates), fetch)
