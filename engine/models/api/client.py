"""A worker's client of one endpoint and key: its queue, its money, and whether it is up."""

import asyncio
import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from ....schemas.errors import BadInput, StoppedEarly
from ....schemas.models import ModelSpec
from ....schemas.requests import Reply, Request
from ..backend import ModelStopped, RequestGroup
from .admission import AdmissionQueue, QueuedRequest, QuotaClient
from .budget import WorkerBudget
from .dialect import Dialect
from .endpoint import Endpoint, Refused
from .errors import Failure, FailureCause
from .health import FailureHistory
from .protocol import Amounts, ConfiguredLimits
from .rate_limit_headers import header_limits
from .send_loop import REWORDED, ChatSender

_MAX_BACKOFF_SECONDS = 30
_MAX_BACKOFF_SHARE_OF_TIMEOUT = 0.25
_OUTAGE_PAUSE_SECONDS = 1.0
"""How long the whole queue pauses after each failure during an outage."""

_PROBE_SHARE_OF_DOWNTIME = 0.1
_MIN_PROBE_SECONDS = 1.0
_MAX_PROBE_SECONDS = 60.0

_GIVEN_UP = Failure(FailureCause.TRANSIENT, "the endpoint is given up", retry_after=0)


class EndpointClient:
    """Makes the attempts that its queue has admitted, and learns from them whether it is up."""

    def __init__(self, endpoint: Endpoint, exchange: QuotaClient) -> None:
        spec = endpoint.spec
        self.endpoint = endpoint
        self.max_backoff = min(_MAX_BACKOFF_SECONDS, spec.timeout * _MAX_BACKOFF_SHARE_OF_TIMEOUT)
        self.error: Refused | ModelStopped | None = None
        """Why it is given up, unless a probe succeeds. In a short outage it is down without one."""
        self.next_probe_at = math.inf
        """While it is down: when a request should find out whether it is back."""
        self._down_since: float | None = None
        self._trouble = ""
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
            key_variable=endpoint.key_variable,
        )
        self.queue = AdmissionQueue(limits, exchange, self._budget, self._dialect.notices)

    @property
    def is_up(self) -> bool:
        """Whether it is neither in an outage nor given up."""
        return self._down_since is None

    def entry(self, request: Request, group: RequestGroup, position: int) -> QueuedRequest:
        """Return a request's entry for this client's queue."""
        return QueuedRequest(position, group, self._dialect.measure(self._version_of(request)))

    async def attempt(
        self, request: Request, queued: QueuedRequest, history: FailureHistory
    ) -> Reply | Failure:
        """Send an admitted request once. What concerns only this endpoint is not raised."""
        sent_at = self._clock()
        try:
            outcome = await self._sender.attempt(
                self._version_of(request),
                queued.size,
                history,
                partial(self._record_outcome, queued),
            )
        except asyncio.CancelledError:
            self._pay_for_lost_reply(queued)
            raise
        except (Refused, ModelStopped) as error:
            self.error = error
            self._mark_down()
            return _GIVEN_UP
        except (BadInput, StoppedEarly) as error:
            self.queue.stop(error)
            raise
        if isinstance(outcome, Reply):
            return self._accept(outcome, sent_at)
        is_fault = outcome is not REWORDED and outcome.cause is not FailureCause.RATE_LIMIT
        if is_fault and self._sender.health.in_outage:
            self.queue.pause(min(_OUTAGE_PAUSE_SECONDS, self.max_backoff))
            self._mark_down()
        return outcome

    def mark_up(self) -> None:
        """Take it to be working, until it fails again."""
        self.error = None
        self._down_since = None
        self.next_probe_at = math.inf

    def schedule_probe(self) -> None:
        """If it is down, set the time of its next probe: the longer the outage, the later."""
        if self._down_since is not None:
            now = self._clock()
            seconds = (now - self._down_since) * _PROBE_SHARE_OF_DOWNTIME
            self.next_probe_at = now + min(max(seconds, _MIN_PROBE_SECONDS), _MAX_PROBE_SECONDS)

    def announce_replacement(self) -> None:
        """Have the user told, when the run ends, that others answered in its place."""
        self._dialect.notices.add(
            f"{self.endpoint.label} {self._trouble}, so requests went to other keys or fallbacks."
        )

    async def close(self) -> None:
        """Settle with the quota server, and close the connections."""
        await self.queue.close()
        await self._sender.close()

    def _version_of(self, request: Request) -> Request:
        rank = self.endpoint.rank
        return request.fallbacks[rank - 1] if rank else request

    def _accept(self, reply: Reply, sent_at: float) -> Reply:
        if self._sender.completions.fatal_error:
            self.queue.stop(self._sender.completions.fatal_error)
        # A reply that was under way when the credit ran out says nothing of the present.
        is_news = self._down_since is not None and (not self.error or sent_at > self._down_since)
        if is_news and reply.finish != "error":
            self.mark_up()
        return replace(reply, rank=self.endpoint.rank) if self.endpoint.rank else reply

    def _mark_down(self) -> None:
        if self._down_since is None:
            self._down_since = self._clock()
            self.schedule_probe()

    def _record_outcome(
        self,
        queued: QueuedRequest,
        outcome: Reply | Failure,
        headers: Mapping[str, str],
        seconds: float,
    ) -> None:
        """Charge an attempt to the budget, and note it for the next report to the quota server."""
        self.queue.header_limits.update(header_limits(headers))
        if isinstance(outcome, Reply):
            self.queue.traffic.latencies.append(seconds)
            if self._budget:
                self._budget.pay(outcome, queued.size)
                if self._budget.frozen:
                    self.queue.report_now()
            return
        self._trouble = _describe_trouble(outcome.cause)
        if queued.group.on_error:
            queued.group.on_error(self.endpoint.spec.model)
        if outcome.maybe_billed:
            self._pay_for_lost_reply(queued)
        if outcome.cause is FailureCause.RATE_LIMIT:
            self.queue.record_429(queued, outcome.retry_after or 0.0)
        elif outcome.cause is FailureCause.TIMEOUT:
            self.queue.traffic.timeouts += 1

    def _pay_for_lost_reply(self, queued: QueuedRequest) -> None:
        if self._budget:
            self._budget.pay_for_lost_reply(queued.size)


def _describe_trouble(cause: FailureCause) -> str:
    """The provider's own words would differ from worker to worker, and repeat the notice."""
    if cause is FailureCause.NO_CREDIT:
        return "ran out of credit"
    if cause in (FailureCause.TRANSIENT, FailureCause.TIMEOUT):
        return "was down"
    return "refused requests"


def _limits_per_minute(spec: ModelSpec) -> Amounts:
    limits: Amounts = {}
    if spec.rpm:
        limits["requests"] = spec.rpm
    if spec.tpm:
        limits["tokens"] = spec.tpm
    return limits
