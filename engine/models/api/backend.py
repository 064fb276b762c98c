"""A worker's backend for an API model: the choice among its keys and fallbacks, and the retries.

Requests go to all the keys that are up of the first model that has one. If none is up, they go on
trying those that are not given up, and when none is left the model has stopped. Now and then a
request is sent as a probe to a key that is down, and its success brings the others back there.
"""

import asyncio
import itertools
import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from ....schemas.errors import BadInput
from ....schemas.requests import Reply, Request
from ..backend import ModelStopped, ReplyUnavailable, RequestGroup
from .admission import Admission, QuotaClient, acquire
from .client import EndpointClient
from .endpoint import Endpoint, Refused
from .errors import MAX_RETRY_AFTER_SECONDS, Failure, FailureCause
from .health import FailureHistory
from .send_loop import retry_after_failure

_BASE_BACKOFF_SECONDS = 0.1
_MAX_BACKOFF_DOUBLINGS = 10
_MIN_JITTER = 0.5
"""A backoff is shortened at random to as little as this share, so that retries spread out."""
_STOP_POLL_SECONDS = 0.25
"""How often a request that waits to be retried checks for a halt or a closed group."""
_MAX_PROBE_WAIT_SECONDS = 3.0
"""A request that a key which is down has not admitted by then goes back to the others."""


@dataclass(frozen=True, slots=True)
class _OpenRequest:
    """What all the attempts at one request have in common."""

    request: Request
    group: RequestGroup
    position: int
    history: FailureHistory = field(default_factory=FailureHistory)


class ApiBackend:
    """The `Backend` of an API model. Create it inside the event loop that will use it.

    `endpoints` are those of its keys and its fallbacks' keys, in order of rank.
    """

    def __init__(self, endpoints: Sequence[Endpoint], exchange: QuotaClient) -> None:
        self._loop = asyncio.get_running_loop()
        self._clients = [EndpointClient(endpoint, exchange) for endpoint in endpoints]
        self._in_use = self._choose_clients()
        self._positions = itertools.count()
        self._waiting: dict[int, Admission] = {}
        """The requests that are in a queue, by position."""

    async def complete(self, request: Request, group: RequestGroup) -> Reply:
        """Wait for admission and get the reply, retrying transient failures."""
        call = _OpenRequest(request, group, next(self._positions))
        outcome = await self._attempt(call)
        if isinstance(outcome, Reply):
            return outcome
        return await retry_after_failure(
            outcome,
            attempt=partial(self._attempt, call),
            backoff=self._backoff,
            sleep=partial(self._sleep, group),
        )

    def halt(self) -> None:
        """Send nothing more. Requests in flight finish, and the rest raise `ReplyUnavailable`."""
        self._stop(ReplyUnavailable())

    async def close(self) -> None:
        """Settle with the quota server, and close the connections."""
        for client in self._clients:
            await client.close()

    async def _attempt(self, call: _OpenRequest) -> Reply | Failure:
        outcome = None
        while outcome is None:
            self._raise_if_stopped(call.group)
            # A request that an earlier run gave up says nothing about an endpoint.
            client = None if call.request.failed_before else self._client_to_probe()
            if client:
                outcome = await self._probe(client, call)
            else:
                outcome = await self._send(self._in_use, call, self._loop.create_future())
        return outcome

    async def _probe(self, client: EndpointClient, call: _OpenRequest) -> Reply | None:
        """Try a client that is down. Its failure does not count against the request."""
        client.next_probe_at = math.inf
        admission = self._loop.create_future()
        timer = self._loop.call_later(_MAX_PROBE_WAIT_SECONDS, _call_back, admission)
        try:
            outcome = await self._send([client], replace(call, history=FailureHistory()), admission)
        finally:
            timer.cancel()
            client.schedule_probe()
        return outcome if isinstance(outcome, Reply) else None

    async def _send(
        self, clients: Sequence[EndpointClient], call: _OpenRequest, admission: Admission
    ) -> Reply | Failure | None:
        """Make an attempt at the first client to admit the request. None if it is called back."""
        entries = {
            client.queue: client.entry(call.request, call.group, call.position)
            for client in clients
        }
        self._waiting[call.position] = admission
        try:
            queue = await acquire(entries, admission)
        finally:
            del self._waiting[call.position]
        if queue is None:
            return None
        client = next(client for client in clients if client.queue is queue)
        try:
            outcome = await client.attempt(call.request, entries[queue], call.history)
            # This comes before the release, which would admit the next request here.
            self._update_choice()
            return self._without_needless_wait(outcome, client)
        finally:
            queue.release(entries[queue])

    def _choose_clients(self) -> list[EndpointClient]:
        up = [client for client in self._clients if client.is_up]
        if up:
            return [client for client in up if client.endpoint.rank == up[0].endpoint.rank]
        return [client for client in self._clients if client.error is None]

    def _update_choice(self) -> None:
        """Move the waiting requests if a client has gone down or come back, or one to a probe."""
        chosen = self._choose_clients()
        if not chosen or self._is_set_up_wrongly():
            self._stop(self._stop_error())
        elif chosen != self._in_use:
            self._switch_to(chosen)
        elif self._waiting and self._client_to_probe():
            _call_back(next(reversed(self._waiting.values())))

    def _switch_to(self, chosen: list[EndpointClient]) -> None:
        self._in_use = chosen
        for admission in self._waiting.values():
            _call_back(admission)
        if not chosen[0].is_up:
            return
        for client in self._clients:
            if client.endpoint.rank > chosen[0].endpoint.rank:
                client.mark_up()  # It may be back by the time that it is needed again.
            elif not client.is_up:
                client.announce_replacement()

    def _client_to_probe(self) -> EndpointClient | None:
        """Return a client that is due a probe, and would be used if it were back."""
        now = self._loop.time()
        first = self._in_use[0]
        for client in self._clients:
            is_wanted = not first.is_up or client.endpoint.rank <= first.endpoint.rank
            if client.next_probe_at <= now and is_wanted and client not in self._in_use:
                return client
        return None

    def _without_needless_wait(
        self, outcome: Reply | Failure, client: EndpointClient
    ) -> Reply | Failure:
        """A retry that another client can take need not wait for the one that failed."""
        if isinstance(outcome, Reply) or not self._in_use[0].is_up or self._in_use == [client]:
            return outcome
        # After a 429, the client's own queue keeps the pause that the provider asked for.
        if client not in self._in_use or outcome.cause is FailureCause.RATE_LIMIT:
            return replace(outcome, retry_after=0)
        return outcome

    def _stop_error(self) -> BadInput | ModelStopped:
        """Build the error that gives every client's reason."""
        clients = self._clients
        message = "\n".join(dict.fromkeys(str(client.error) for client in clients if client.error))
        return BadInput(message) if self._is_set_up_wrongly() else ModelStopped(message)

    def _is_set_up_wrongly(self) -> bool:
        """Whether the model has refused all its keys from the start. No fallback may hide that."""
        return all(
            isinstance(client.error, Refused) and not client.queue.has_answered
            for client in self._clients
            if client.endpoint.rank == 0
        )

    def _stop(self, error: Exception) -> None:
        for client in self._clients:
            client.queue.stop(error)

    def _raise_if_stopped(self, group: RequestGroup) -> None:
        for client in self._clients:
            client.queue.raise_if_stopped(group)

    def _backoff(self, failure: Failure, attempts: int) -> float:
        """The wait that the provider asks for, or else exponential backoff with jitter."""
        if failure.retry_after is not None:
            return min(failure.retry_after, MAX_RETRY_AFTER_SECONDS)
        seconds = _BASE_BACKOFF_SECONDS * 2 ** min(attempts, _MAX_BACKOFF_DOUBLINGS)
        return min(seconds, self._in_use[0].max_backoff) * random.uniform(_MIN_JITTER, 1)

    async def _sleep(self, group: RequestGroup, seconds: float) -> None:
        """Sleep, but raise soon after a halt, and wake soon after other clients come into use."""
        in_use = self._in_use
        wake_at = self._loop.time() + seconds
        remaining = seconds
        while remaining > 0 and self._in_use is in_use:
            self._raise_if_stopped(group)
            await asyncio.sleep(min(remaining, _STOP_POLL_SECONDS))
            remaining = wake_at - self._loop.time()


def _call_back(admission: Admission) -> None:
    """Take a waiting request out of its queues, so that it chooses its clients again."""
    if not admission.done():
        admission.set_result(None)
