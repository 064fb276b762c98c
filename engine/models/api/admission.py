"""A worker's queue, where requests wait in order for a slot, money and rate-limit credit.

The queue admits requests from what the worker already holds, so no request waits for a call to the
quota server. A background task reports to that server a few times a second, and at once when the
queue runs out of money or credit, or gets a 429. Each answer is a lease: if no new one arrives
within `LEASE_SECONDS`, nothing more is sent, because the server gives the slots to other workers.

Each key has a queue. A request waits in those of all its keys, and the first to admit it sends it.
So every key works at its own limit, and none holds requests that another could send.
"""

import asyncio
import heapq
import math
import uuid
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from ..backend import ReplyUnavailable, RequestGroup
from .budget import WorkerBudget
from .connection import max_connections
from .dialect import BYTES_PER_TOKEN, RequestSize
from .protocol import (
    LEASE_SECONDS,
    Amounts,
    BudgetRequest,
    ConfiguredLimits,
    QuotaGrant,
    Traffic,
    WorkerReport,
)

QuotaClient = Callable[[WorkerReport], Awaitable[QuotaGrant]]
"""A function that delivers a report to the cluster's `QuotaServer`, and returns its answer."""
Admission = asyncio.Future["AdmissionQueue | None"]
"""Gets the queue that admits a request, or None to call the request back from all of them."""

_CREDIT_TOLERANCE = 1e-6
"""Credit that was granted to match a cost may fall short of it by rounding."""
_CLOCK_TICK_SECONDS = 0.001
"""A timer may fire this much early."""


@dataclass(slots=True)
class QueuedRequest:
    """One request's entry in a queue. A retry keeps its position."""

    position: int
    group: RequestGroup
    size: RequestSize
    reserved_usd: float = 0.0
    epoch: float | None = None
    """The rate limiter's epoch when the request was last admitted."""
    admitted: Admission = field(init=False)

    @property
    def cost(self) -> Amounts:
        """What the request counts as against a rate limit."""
        # Providers charge the limit on arrival, with an estimate like this one.
        tokens = self.size.prompt_bytes // BYTES_PER_TOKEN + self.size.max_tokens
        return {"requests": 1, "tokens": tokens}


class AdmissionQueue:
    """Admits one worker's requests in order of arrival, within its share of the quota."""

    def __init__(
        self,
        limits: ConfiguredLimits,
        exchange: QuotaClient,
        budget: WorkerBudget | None,
        notices: set[str],
    ) -> None:
        self.traffic = Traffic()
        """What the next report will say. The sender adds latencies and timeouts to it."""
        self.header_limits: Amounts = {}
        """Likewise, the limits in the latest response's headers."""
        self.has_answered = False
        """Whether the model has answered any worker, as of the latest grant."""

        self._limits = limits
        self._exchange = exchange
        self._budget = budget
        self._notices = notices
        self._loop = asyncio.get_running_loop()
        self._worker_id = uuid.uuid4().hex[:12]

        self._waiting: list[tuple[int, int, QueuedRequest]] = []
        """A heap, ordered by position. The entry's id breaks a tie with an abandoned one."""
        self._in_flight = 0
        self._peak_demand = 0
        """The most requests waiting or in flight since the last report."""
        self._paused_until = -math.inf
        self._error: Exception | None = None

        self._slots = 0
        self._max_slots = max_connections()
        """The most slots that this process has sockets for."""
        self._lease_expires_at = -math.inf
        self._epoch: float | None = None
        self._credit: Amounts = {}
        self._needs_credit = False
        self._pending_credit: Amounts | None = None
        """Credit that was granted, and may be used from `_pending_credit_at`."""
        self._pending_credit_at = 0.0
        self._pending_credit_timer: asyncio.TimerHandle | None = None

        self._reporter: asyncio.Task[None] | None = None
        self._report_due = asyncio.Event()

    def add(self, request: QueuedRequest) -> None:
        """Put a request in its place. `acquire` waits for its admission."""
        heapq.heappush(self._waiting, (request.position, id(request), request))
        self._peak_demand = max(self._peak_demand, self._in_flight + len(self._waiting))
        if self._reporter is None:
            self._reporter = asyncio.create_task(self._report_while_busy())
        self._admit_waiting()

    def release(self, request: QueuedRequest) -> None:
        """Free an admitted request's slot and reserved money."""
        self._in_flight -= 1
        if self._budget:
            self._budget.release(request.reserved_usd)
        self._admit_waiting()

    def raise_if_stopped(self, group: RequestGroup) -> None:
        """Raise if the queue was stopped or the group was closed."""
        if self._error:
            raise type(self._error)(*self._error.args)
        if not group.open:
            raise ReplyUnavailable

    def record_429(self, request: QueuedRequest, retry_after: float) -> None:
        """Record that a request was rate-limited. Nothing is sent until the server has answered."""
        self.traffic.requests -= 1
        self.traffic.tokens -= int(request.cost["tokens"])
        self.traffic.rate_limited_epochs.append(request.epoch)
        self.traffic.retry_after = max(self.traffic.retry_after, retry_after)
        self._report_due.set()

    def report_now(self) -> None:
        """Send the next report without waiting for its time."""
        self._report_due.set()

    def pause(self, seconds: float) -> None:
        """Admit nothing for at least this long."""
        self._paused_until = max(self._paused_until, self._loop.time() + seconds)

    def stop(self, error: Exception) -> None:
        """Fail the waiting requests, and all later ones, with the first error given."""
        self._error = self._error or error
        self._remove_abandoned()

    async def close(self) -> None:
        """Stop, and wait for the last report, which settles the money and frees the slots."""
        self.stop(ReplyUnavailable())
        if self._reporter and not self._in_flight:
            self._report_due.set()
            await asyncio.wait([self._reporter], timeout=LEASE_SECONDS)
        if self._reporter:
            self._reporter.cancel()

    def _admit_waiting(self) -> None:
        """Admit requests from the front of the queue, until one has to wait."""
        now = self._loop.time()
        self._needs_credit = False
        if self._pending_credit and now >= self._pending_credit_at:
            for unit, amount in self._pending_credit.items():
                self._credit[unit] = self._credit.get(unit, 0) + amount
            self._pending_credit = None
        while self._waiting:
            request = self._waiting[0][-1]
            if not (self._is_abandoned(request) or self._try_admit(request, now)):
                return
            heapq.heappop(self._waiting)

    def _try_admit(self, request: QueuedRequest, now: float) -> bool:
        """Admit the request if a slot, money and credit are at hand, or ask for what is missing."""
        if self._in_flight >= self._slots:
            self.traffic.waited_for_slot = self._slots < self._max_slots
            return False
        if self.traffic.rate_limited_epochs or request.group.lease.expired:
            return False
        if now < self._paused_until or now >= self._lease_expires_at:
            return False
        if self._budget:
            request.reserved_usd = self._budget.max_cost(request.size)
            if not self._budget.can_afford(request.reserved_usd):
                if not self._budget.scarce:
                    self._report_due.set()
                return False
        cost = request.cost
        for unit, credit in self._credit.items():
            if cost[unit] > credit + _CREDIT_TOLERANCE:
                self._needs_credit = self._pending_credit is None
                if self._needs_credit:
                    self._report_due.set()
                return False

        for unit in self._credit:
            self._credit[unit] -= cost[unit]
        if self._budget:
            self._budget.reserve(request.reserved_usd)
        request.epoch = self._epoch
        self._in_flight += 1
        self.traffic.requests += 1
        self.traffic.tokens += int(cost["tokens"])
        request.admitted.set_result(self)
        return True

    def _is_abandoned(self, request: QueuedRequest) -> bool:
        """Whether the request no longer waits. One whose queue or group has stopped fails here."""
        if not request.admitted.done():
            try:
                self.raise_if_stopped(request.group)
            except Exception as error:
                request.admitted.set_exception(error)
        return request.admitted.done()

    def _remove_abandoned(self) -> None:
        self._waiting = [entry for entry in self._waiting if not self._is_abandoned(entry[-1])]
        heapq.heapify(self._waiting)

    async def _report_while_busy(self) -> None:
        """Exchange reports for grants while there is demand. The last report says there is none."""
        try:
            while True:
                report = self._build_report()
                sent_at = self._loop.time()
                grant = await self._exchange(report)
                self._apply_grant(grant, sent_at)
                if not (report.demand or self._peak_demand):
                    return
                timer = self._loop.call_later(grant.report_interval, self._report_due.set)
                if self._in_flight or not self._error:
                    await self._report_due.wait()
                timer.cancel()
        except Exception as error:
            self.stop(error)
        finally:
            self._reporter = None

    def _build_report(self) -> WorkerReport:
        """Describe the time since the last report, and start counting anew."""
        self._remove_abandoned()
        self._admit_waiting()
        self._report_due.clear()
        self._max_slots = max_connections()
        demand = min(self._peak_demand, self._max_slots)
        if not demand:
            self._slots = 0
        if self.traffic.rate_limited_epochs:
            # The traffic is reset below, so ending the lease is what keeps requests back.
            self._lease_expires_at = -math.inf
        next_request = self._waiting[0][-1] if self._waiting else None
        report = WorkerReport(
            worker=self._worker_id,
            limits=self._limits,
            header_limits=self.header_limits,
            demand=demand,
            slots=max(self._slots, self._in_flight),
            credit=dict(self._credit),
            next_request_cost=next_request.cost if next_request and self._needs_credit else None,
            traffic=self.traffic,
            budget=self._build_budget_request(next_request, busy=demand > 0),
            notices=frozenset(self._notices),
        )
        self._peak_demand = self._in_flight + len(self._waiting)
        self.traffic = Traffic()
        self.header_limits = {}
        return report

    def _build_budget_request(
        self, next_request: QueuedRequest | None, busy: bool
    ) -> BudgetRequest | None:
        if not self._budget:
            return None
        needed = self._budget.max_cost(next_request.size) if next_request else 0.0
        return self._budget.build_request(needed, busy)

    def _apply_grant(self, grant: QuotaGrant, sent_at: float) -> None:
        self._slots = min(grant.slots, self._max_slots)
        self._lease_expires_at = sent_at + LEASE_SECONDS
        self.has_answered = grant.has_answered
        self._apply_credit(grant)
        if self._budget and grant.budget:
            self._budget.apply_grant(grant.budget)
            if grant.budget.error:
                self.stop(grant.budget.error)
        # What was asked for while this report was under way has been answered, or is asked again.
        if not self.traffic.rate_limited_epochs:
            self._report_due.clear()
        self._admit_waiting()

    def _apply_credit(self, grant: QuotaGrant) -> None:
        if grant.epoch != self._epoch:
            self._epoch = grant.epoch
            self._credit = {}
            self._pending_credit = None
        self._credit = {unit: self._credit.get(unit, 0.0) for unit in grant.limited_units}
        if grant.credit:
            self._pending_credit = grant.credit
            self._pending_credit_at = self._loop.time() + grant.delay
            if self._pending_credit_timer:
                self._pending_credit_timer.cancel()
            self._pending_credit_timer = self._loop.call_later(
                grant.delay + _CLOCK_TICK_SECONDS, self._admit_waiting
            )
        elif not grant.limited_units:
            # With no known limit, requests need no credit, so withholding it would not delay them.
            self.pause(grant.delay)


async def acquire(
    entries: Mapping[AdmissionQueue, QueuedRequest], admitted: Admission
) -> AdmissionQueue | None:
    """Wait until one queue admits the request, and return it. Its `release` must follow."""
    for queue, request in entries.items():
        queue.raise_if_stopped(request.group)
    for queue, request in entries.items():
        request.admitted = admitted
        if not admitted.done():
            queue.add(request)
    try:
        if queue := await admitted:
            queue.raise_if_stopped(entries[queue].group)
        return queue
    except BaseException:
        if not admitted.cancelled() and not admitted.exception() and (queue := admitted.result()):
            queue.release(entries[queue])
        raise
