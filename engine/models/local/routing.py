"""Routing a worker's requests to the replicas of a local or served model."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable
from uuid import uuid4

from ....schemas.errors import BadInput, StoppedEarly
from ....schemas.requests import Reply, Request
from ...hashing import uniform_hash
from ..backend import ReplyUnavailable, RequestGroup

MAX_RESTARTS = 3
"""How often one replica, or its server, is restarted while a model is in use."""

# How many batches of one worker's requests may queue at a replica; further ones wait here.
_MAX_QUEUED_BATCHES = 8
_POLL_SECONDS = 0.1
_POLLS_PER_STATUS_CHECK = 5


class ReplicaUnavailable(Exception):
    """The replica has died, and may yet come back."""


# The monitor ignores these, since a replica's failure reaches callers through their own requests.
_REPLICA_ERRORS = (ReplicaUnavailable, BadInput, StoppedEarly)


class ReplicaLink(Protocol):
    """The calls of a `Replica` in another process.

    They raise `ReplicaUnavailable` while it is down, and `StoppedEarly` once it has gone for good.
    """

    async def ready(self) -> int: ...
    async def load(self) -> int: ...
    async def complete(self, request_id: str, request: Request, /) -> Reply | None: ...
    async def withdraw(self, request_ids: list[str], /) -> None: ...


@runtime_checkable
class CountsTokens(Protocol):
    """A `ModelHandle` that can show progress long before its first reply ends."""

    def computed_tokens(self) -> int:
        """Return how many tokens of prompts and replies have gone through the model, at once."""
        ...


@dataclass(eq=False, slots=True)
class _ReplicaState:
    """What this worker knows about one replica."""

    link: ReplicaLink
    in_flight: dict[str, RequestGroup] = field(default_factory=dict)
    """The group of each request that this worker has there, by request id."""
    other_workers_load: int = 0
    """How many requests other workers had there at the last check."""
    restarting: bool = False
    failure: Exception | None = None
    """Why it will never answer again."""

    @property
    def load(self) -> int:
        return len(self.in_flight) + self.other_workers_load

    @property
    def is_up(self) -> bool:
        return not self.restarting and self.failure is None


class LocalBackend:
    """Sends a character's requests to the replica that has its prompt cached, unless that is full.

    Requests queue at the replica, so that its batch refills at once. One counts as sent only when
    the model begins it: until then, a halt or a closed group withdraws it. A dead replica's
    requests go to the others. It is given up if it has not come back after `restart_timeout`
    seconds and no other is up.
    """

    def __init__(
        self, links: Sequence[ReplicaLink], max_batch_size: int, restart_timeout: float
    ) -> None:
        self._replicas = [_ReplicaState(link) for link in links]
        self._max_batch_size = max_batch_size
        self._restart_timeout = restart_timeout
        self._in_flight_limit = asyncio.Semaphore(_MAX_QUEUED_BATCHES * max_batch_size * len(links))
        self._halted = False
        self._monitors: list[asyncio.Task[None]] = []

    async def complete(self, request: Request, group: RequestGroup) -> Reply:
        """Get the reply from a replica, and try another if that one dies."""
        if not self._monitors:
            self._monitors = [
                asyncio.create_task(self._monitor(replica)) for replica in self._replicas
            ]
        if self._is_cancelled(group):
            raise ReplyUnavailable
        async with self._in_flight_limit:
            reply = await self._send(request, group)
        if reply is None:
            raise ReplyUnavailable
        return reply

    def halt(self) -> None:
        """Send nothing more, and withdraw what the replicas have not begun."""
        self._halted = True

    async def close(self) -> None:
        """Stop monitoring the replicas. They belong to the driver, and keep running."""
        for monitor in self._monitors:
            monitor.cancel()
        await asyncio.gather(*self._monitors, return_exceptions=True)

    def _is_cancelled(self, group: RequestGroup) -> bool:
        return self._halted or not group.open

    async def _send(self, request: Request, group: RequestGroup) -> Reply | None:
        """Return the reply, or None if the request was cancelled before a model began it."""
        while not self._is_cancelled(group):
            replica = self._choose_replica(group.character_id)
            if replica is None or group.lease.expired:
                await asyncio.sleep(_POLL_SECONDS)
                continue
            request_id = uuid4().hex
            replica.in_flight[request_id] = group
            try:
                return await replica.link.complete(request_id, request)
            except ReplicaUnavailable:
                replica.restarting = True
            except StoppedEarly as error:
                replica.failure = error
            finally:
                del replica.in_flight[request_id]
        return None

    def _choose_replica(self, character_id: str) -> _ReplicaState | None:
        """Pick the character's usual replica, unless it is a whole batch busier than another.

        Returns None while all the replicas that are left are restarting.
        """
        if all(replica.failure for replica in self._replicas):
            raise StoppedEarly(str(self._replicas[0].failure))
        available = [replica for replica in self._replicas if replica.is_up]
        if not available:
            return None
        preferred = self._replicas[int(uniform_hash(character_id) * len(self._replicas))]
        if not preferred.is_up:
            # A second hash spreads that replica's characters over all the others.
            preferred = available[int(uniform_hash(character_id, "away") * len(available))]
        least_loaded = min(available, key=lambda replica: replica.load)
        if preferred.load < least_loaded.load + self._max_batch_size:
            return preferred
        return least_loaded

    async def _monitor(self, replica: _ReplicaState) -> None:
        """Track a replica's health and load, and poll for groups, which close without notice."""
        while not replica.failure:
            if replica.restarting:
                await self._wait_for_restart(replica)
            await self._refresh_load(replica)
            for _ in range(_POLLS_PER_STATUS_CHECK):
                await asyncio.sleep(_POLL_SECONDS)
                await self._withdraw_cancelled(replica)

    async def _refresh_load(self, replica: _ReplicaState) -> None:
        is_busy = any(other.in_flight for other in self._replicas)
        if len(self._replicas) > 1 and is_busy:
            own_load = len(replica.in_flight)
            with suppress(*_REPLICA_ERRORS):
                total_load = await replica.link.load()
                replica.other_workers_load = max(0, total_load - own_load)

    async def _withdraw_cancelled(self, replica: _ReplicaState) -> None:
        request_ids = [
            request_id
            for request_id, group in replica.in_flight.items()
            if self._is_cancelled(group)
        ]
        if request_ids:
            with suppress(*_REPLICA_ERRORS):
                await replica.link.withdraw(request_ids)

    async def _wait_for_restart(self, replica: _ReplicaState) -> None:
        deadline = time.monotonic() + self._restart_timeout
        while replica.restarting and not replica.failure:
            try:
                await replica.link.ready()
                replica.restarting = False
            except ReplicaUnavailable as error:
                none_is_up = not any(other.is_up for other in self._replicas)
                if none_is_up and time.monotonic() > deadline:
                    replica.failure = error
                await asyncio.sleep(_POLL_SECONDS * _POLLS_PER_STATUS_CHECK)
            except Exception as error:
                # Whatever it is, the requests that wait for this replica must hear of it.
                replica.failure = error
