"""Working through a recipe's sequence, many requests at a time, until enough candidates pass.

What is bought does not depend on the order in which replies arrive. An item starts only once it
would be needed however the items before it turn out: even if all that are pending pass, the target
is not met; and even if they all fail, patience is not used up.
"""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Coroutine, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from ...schemas.errors import BadInput
from ..execution.shard import ShardContext
from ..models.backend import ReplyUnavailable
from ..models.call_log import Call, record_calls
from ..models.teacher import Rejected
from ..recipes.interface import Batch, Candidate
from .expected_requests import count_as_missing
from .rescreen import Rescreening
from .sample_builder import Excluded, SampleBuilder

FREE_LOSSES = 20
"""The candidates that a shard may lose on top of `patience` for each one that it has kept."""

_AFTER_ALL_CANDIDATES = 2**62

Ending = Literal["target", "exhausted", "patience", "rejected"]
"""Why a shard ended: it met its target, its recipe ran out, too many candidates were lost, or its
recipe did not catch the `Rejected` of a request in its own body."""


class _QueuedCandidate(NamedTuple):
    """A candidate, and the replies that it came from."""

    candidate: Candidate
    origin: Sequence[Call]


@dataclass(slots=True)
class _QueuedBatch:
    """A batch that keeps its place in the queue while it is being fetched."""

    batch: Batch
    origin: list[Call]
    """The replies that it came from, and once it is fetched those that its candidates did."""
    failures: list[tuple[Rejected, Sequence[Call]]] = field(default_factory=list)
    candidates: Sequence[Candidate] | None = None
    """None until the fetch has ended."""
    unavailable: bool = False
    """It needed a reply that was neither stored nor bought."""


class CandidateScheduler:
    """Takes items from a recipe, fetches its batches, and has its candidates answered.

    A candidate whose reply is unavailable counts as kept. So a replay goes on to meet each request
    that a live run would make if all went well, which is what `plan` counts.
    """

    def __init__(
        self,
        context: ShardContext,
        builder: SampleBuilder,
        kept: Rescreening,
        *,
        target: int,
        tries: int,
        patience: float,
    ) -> None:
        self.position = 0
        """The number of candidates and batches taken from the queue. It orders the rows."""
        self.first_unavailable: int | None = None
        """The first position whose reply was neither stored nor bought."""
        self._context = context
        self._builder = builder
        self._kept_samples = kept
        self._target = target
        self._tries = tries
        self._patience = patience
        self._queue: deque[_QueuedCandidate | _QueuedBatch] = deque()
        self._unsettled: deque[int] = deque()
        """The positions of the started candidates, from the first that is still being answered."""
        self._answered: set[int] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._task_ended = asyncio.Event()
        self._recipes_calls: Sequence[Call] = ()
        """The latest replies that the recipe asked for in its own body."""
        self._error: BaseException | None = None
        self._recipe_rejected = False
        # Counts of candidates. A batch that is not fetched yet counts as its `most`.
        self._queued = 0
        self._answering = 0
        self._kept = len(kept.counted)
        self._lost = 0
        self._excluded = len(kept.barred)
        self._unfetched = 0

    @property
    def unfetched(self) -> int:
        """After a run: the candidates that it needs from batches which it could not buy."""
        surplus = max(self._kept - self._target, 0)
        return max(self._unfetched - surplus, 0)

    async def run(self, items: AsyncIterator[Candidate | Batch]) -> Ending:
        """Work until the target is met or cannot be, and leave no request in flight."""
        exhausted = False
        while True:
            self._task_ended.clear()
            self._start_queued()
            if not exhausted and self._wants_more():
                exhausted = not await self._enqueue_next(items)
            elif self._tasks:
                await self._task_ended.wait()
            else:
                break
        if self._error:
            raise self._error
        if self._kept >= self._target:
            return "target"
        if self._recipe_rejected:
            return "rejected"
        return "exhausted" if exhausted else "patience"

    def _wants_more(self) -> bool:
        pending = self._answering + self._queued
        allowed_losses = FREE_LOSSES + self._patience * (self._kept + self._excluded)
        return (
            self._error is None
            # A batch is one request, however many candidates it may bring.
            and self._answering + len(self._queue) < self._context.max_pending
            and self._kept + pending < self._target
            and self._lost + pending < allowed_losses
        )

    async def _enqueue_next(self, items: AsyncIterator[Candidate | Batch]) -> bool:
        """Queue the recipe's next item. Return False if its sequence has ended."""
        with record_calls() as calls:
            try:
                item = await anext(items)
                self._recipes_calls = calls or self._recipes_calls
                self._enqueue(item)
                return True
            except (StopAsyncIteration, ReplyUnavailable):
                pass
            except Rejected as rejected:
                self._recipe_rejected = True
                self._builder.record_failure(_AFTER_ALL_CANDIDATES, "", 0, rejected, calls)
            except Exception as error:
                self._fail(error)
        return False

    def _enqueue(self, item: object) -> None:
        if isinstance(item, Batch):
            if self._kept_samples.skips(item):
                self.position += 1
                return
            queued = _QueuedBatch(item, list(self._recipes_calls))
            self._queue.append(queued)
            self._queued += item.most
            self._start_task(self._fetch(queued))
        elif isinstance(item, Candidate):
            self._queue.append(_QueuedCandidate(item, self._recipes_calls))
            self._queued += 1
        else:
            raise BadInput(f"a recipe yields Candidate or Batch, not {type(item).__name__}")

    def _start_queued(self) -> None:
        """Take items from the queue in order, as far as the first batch that is still fetching."""
        while self._queue and self._error is None:
            head = self._queue[0]
            if isinstance(head, _QueuedBatch):
                if head.candidates is None:
                    return
                self._queue.popleft()
                self._unpack(head, head.candidates)
            elif self._answering < min(self._target - self._kept, self._context.max_pending):
                self._queue.popleft()
                self._start_candidate(*head)
            else:
                return

    def _start_candidate(self, candidate: Candidate, origin: Sequence[Call]) -> None:
        self._queued -= 1
        self.position += 1
        if self._kept_samples.skips(candidate):
            return
        if self._builder.check_question(self.position, candidate, origin):
            self._answering += 1
            self._unsettled.append(self.position)
            self._start_task(self._answer(self.position, candidate, origin))
        else:
            self._lost += 1

    def _unpack(self, queued: _QueuedBatch, candidates: Sequence[Candidate]) -> None:
        """Put a fetched batch's candidates in its place at the head of the queue."""
        self.position += 1
        for attempt, (rejected, calls) in enumerate(queued.failures):
            self._builder.record_failure(self.position, queued.batch.slot, attempt, rejected, calls)
        for candidate in reversed(candidates):
            self._queue.appendleft(_QueuedCandidate(candidate, queued.origin))
        shortfall = queued.batch.most - len(candidates)
        self._queued -= shortfall
        if queued.unavailable:
            self._note_unavailable(self.position)
            self._kept += shortfall
            self._unfetched += shortfall
        else:
            self._lost += shortfall

    async def _fetch(self, queued: _QueuedBatch) -> None:
        fetched = await self._fetch_with_retries(queued)
        candidates = list(fetched) if isinstance(fetched, Iterable) else [fetched]
        if not all(isinstance(candidate, Candidate) for candidate in candidates):
            raise BadInput(f"the batch '{queued.batch.slot}' must fetch a list of Candidates")
        queued.candidates = candidates[: queued.batch.most]

    async def _fetch_with_retries(self, queued: _QueuedBatch) -> Sequence[Candidate]:
        batch = queued.batch
        stats = self._context.stats
        for attempt in range(self._tries):
            with record_calls() as calls:
                try:
                    candidates = await batch.fetch(attempt)
                    queued.origin += calls
                    return candidates
                except Rejected as rejected:
                    queued.failures.append((rejected, calls))
                    if rejected.final:
                        break
                except ReplyUnavailable:
                    queued.unavailable = True
                    count_as_missing(stats, batch.follow_ups[len(calls) :])
                    for _ in range(self._builder.answerer.answers_bought()):
                        count_as_missing(stats, batch.answer_requests)
                    break
        return ()

    async def _answer(self, position: int, candidate: Candidate, origin: Sequence[Call]) -> None:
        try:
            if await self._builder.answer(position, candidate, origin):
                self._kept += 1
                self._context.stats.done += 1
            else:
                self._lost += 1
        except ReplyUnavailable:
            self._note_unavailable(position)
            self._kept += 1
        except Excluded:
            self._excluded += 1
        self._answering -= 1
        self._answered.add(position)
        self._check_overuse_in_order()

    def _check_overuse_in_order(self) -> None:
        """Check each sample against those before it, as soon as all of those are known.

        Nothing waits for this. Until then a sample counts as kept, as a pending one does, and an
        overused one costs no patience, so the same items start whenever it is found out.
        """
        while self._unsettled and self._unsettled[0] in self._answered:
            position = self._unsettled.popleft()
            self._answered.remove(position)
            if self._builder.reject_if_overused(position):
                self._kept -= 1
                self._excluded += 1
                self._context.stats.done -= 1

    def _note_unavailable(self, position: int) -> None:
        if self.first_unavailable is None or position < self.first_unavailable:
            self.first_unavailable = position

    def _start_task(self, coroutine: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._on_task_end)

    def _on_task_end(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        error = None if task.cancelled() else task.exception()
        if error:
            self._fail(error)
        self._task_ended.set()

    def _fail(self, error: BaseException) -> None:
        """Requests in flight are paid for, so they finish before the error is raised."""
        self._error = self._error or error
        self._context.halt()
