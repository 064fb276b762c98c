"""A worker's backend for an OpenAI-compatible endpoint: the send loop, under quota and budget."""

import asyncio
import itertools
import random
from collections.abc import Mapping
from functools import partial

from ....schemas.errors import BadInput, StoppedEarly
from ....schemas.models import ModelSpec
from ....schemas.requests import Reply, Request
from ..backend import ReplyUnavailable, RequestGroup
from .admission import AdmissionQueue, QueuedRequest, QuotaClient
from .budget import WorkerBudget
from .dialect import Dialect
from .endpoint import Endpoint
from .errors import MAX_RETRY_AFTER_SECONDS, Failure, FailureCause
from .health import FailureHistory
from .protocol import Amounts, ConfiguredLimits
from .rate_limit_headers import header_limits
from .send_loop import REWORDED, ChatSender, retry_after_failure

_BASE_BACKOFF_SECONDS = 0.1
_MAX_BACKOFF_DOUBLINGS = 10
_MAX_BACKOFF_SECONDS = 30
_MAX_BACKOFF_SHARE_OF_TIMEOUT = 0.25
_MIN_JITTER = 0.5
"""A backoff is shortened at random to as little as this share, so that retries spread out."""
_OUTAGE_PAUSE_SECONDS = 1.0
"""How long the whole queue pauses after each failure during an outage."""
_STOP_POLL_SECONDS = 0.25
"""How often a request that waits to be retried checks for a halt or a closed group."""


class ApiBackend:
    """The `Backend` of an API model. Create it inside the event loop that will use it."""

    def __init__(self, endpoint: Endpoint, exchange: QuotaClient) -> None:
        spec = endpoint.spec
        self._clock = asyncio.get_running_loop().time
        self._dialect = Dialect(spec, endpoint.program)
        self._sender = ChatSender(endpoint, self._dialect, self._clock)
        self._budget = WorkerBudget.of(endpoint, self._dialect.notices)
        limits = ConfiguredLimits(
            endpoint_name=endpoint.name,
            per_minute=_limits_per_minute(spec),
            concurrency=spec.concurrency,
            timeout=spec.timeout,
            hosted=spec.base_url.startswith("https:"),
        )
        self._queue = AdmissionQueue(limits, exchange, self._budget, self._dialect.notices)
        self._positions = itertools.count()
        self._max_backoff = min(_MAX_BACKOFF_SECONDS, spec.timeout * _MAX_BACKOFF_SHARE_OF_TIMEOUT)

    async def complete(self, request: Request, group: RequestGroup) -> Reply:
        """Wait for admission and get the reply, retrying transient failures."""
        queued = QueuedRequest(next(self._positions), group, self._dialect.measure(request))
        history = FailureHistory()
        outcome = await self._attempt(request, queued, history)
        if isinstance(outcome, Reply):
            return outcome
        return await retry_after_failure(
            outcome,
            attempt=partial(self._attempt, request, queued, history),
            backoff=self._backoff,
            sleep=partial(self._sleep, group),
        )

    def halt(self) -> None:
        """Send nothing more. Requests in flight finish, and the rest raise `ReplyUnavailable`."""
        self._queue.stop(ReplyUnavailable())

    async def close(self) -> None:
        """Settle with the quota server, and close the connections."""
        await self._queue.close()
        await self._sender.close()

    async def _attempt(
        self, request: Request, queued: QueuedRequest, history: FailureHistory
    ) -> Reply | Failure:
        await self._queue.acquire(queued)
        try:
            outcome = await self._sender.attempt(
                request, queued.size, history, partial(self._record_outcome, queued)
            )
            if isinstance(outcome, Reply):
                if self._sender.completions.fatal_error:
                    self._queue.stop(self._sender.completions.fatal_error)
            elif outcome is REWORDED:
                queued.size = self._dialect.measure(request)
            elif self._sender.health.in_outage and outcome.cause is not FailureCause.RATE_LIMIT:
                self._queue.pause(min(_OUTAGE_PAUSE_SECONDS, self._max_backoff))
            return outcome
        except asyncio.CancelledError:
            self._pay_for_lost_reply(queued)
            raise
        except (BadInput, StoppedEarly) as error:
            self._queue.stop(error)
            raise
        finally:
            self._queue.release(queued)

    def _record_outcome(
        self,
        queued: QueuedRequest,
        outcome: Reply | Failure,
        headers: Mapping[str, str],
        seconds: float,
    ) -> None:
        """Charge an attempt to the budget, and note it for the next report to the quota server."""
        self._queue.header_limits.update(header_limits(headers))
        if isinstance(outcome, Reply):
            self._queue.traffic.latencies.append(seconds)
            if self._budget:
                self._budget.pay(outcome, queued.size)
                if self._budget.frozen:
                    self._queue.report_now()
            return
        if outcome.maybe_billed:
            self._pay_for_lost_reply(queued)
        if outcome.cause is FailureCause.RATE_LIMIT:
            self._queue.record_429(queued, outcome.retry_after or 0.0)
        elif outcome.cause is FailureCause.TIMEOUT:
            self._queue.traffic.timeouts += 1

    def _pay_for_lost_reply(self, queued: QueuedRequest) -> None:
        if self._budget:
            self._budget.pay_for_lost_reply(queued.size)

    def _backoff(self, failure: Failure, attempts: int) -> float:
        """The wait that the provider asks for, or else exponential backoff with jitter."""
        if failure.retry_after is not None:
            return min(failure.retry_after, MAX_RETRY_AFTER_SECONDS)
        seconds = _BASE_BACKOFF_SECONDS * 2 ** min(attempts, _MAX_BACKOFF_DOUBLINGS)
        return min(seconds, self._max_backoff) * random.uniform(_MIN_JITTER, 1)

    async def _sleep(self, group: RequestGroup, seconds: float) -> None:
        """Sleep, but raise soon after a halt or the closing of the group."""
        wake_at = self._clock() + seconds
        remaining = seconds
        while remaining > 0:
            self._queue.raise_if_stopped(group)
            await asyncio.sleep(min(remaining, _STOP_POLL_SECONDS))
            remaining = wake_at - self._clock()


def _limits_per_minute(spec: ModelSpec) -> Amounts:
    limits: Amounts = {}
    if spec.rpm:
        limits["requests"] = spec.rpm
    if spec.tpm:
        limits["tokens"] = spec.tpm
    return limits
