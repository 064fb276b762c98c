"""A worker's way to the replicas of a local model."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol
from uuid import uuid4

from ....schemas.errors import BadInput, StoppedEarly
from ....schemas.requests import Reply, Request
from ...hashing import draw
from ..backend import Lane, NotBought

# How many batches of one worker's requests may queue at a replica; further ones wait here.
_BATCHES_SENT = 8
_WATCH_SECONDS = 0.1
_WATCHES_A_SURVEY = 5


class ReplicaLink(Protocol):
    """The calls of a `Replica`, wherever it runs."""

    async def load(self) -> int: ...
    async def complete(self, ticket: str, request: Request) -> Reply | None: ...
    async def withdraw(self, tickets: list[str]) -> None: ...


@dataclass(eq=False, slots=True)
class _Queue:
    """What this worker has at one replica, and how much other workers last had there."""

    link: ReplicaLink
    lanes: dict[str, Lane] = field(default_factory=dict)
    others: int = 0

    @property
    def load(self) -> int:
        return len(self.lanes) + self.others


class LocalBackend:
    """Sends a character's requests to the replica that has its prompt cached, unless it is full.

    Requests queue at the replica, so that its batch refills at once. One counts as sent only when
    the model begins it: until then, a halt or a closed lane takes it back.
    """

    def __init__(self, links: Sequence[ReplicaLink], rows: int) -> None:
        self._queues = [_Queue(link) for link in links]
        self._rows = rows
        self._turns = asyncio.Semaphore(_BATCHES_SENT * rows * len(links))
        self._halted = False
        self._watchers: list[asyncio.Task[None]] = []

    async def complete(self, request: Request, lane: Lane) -> Reply:
        if not self._watchers:
            self._watchers = [asyncio.create_task(self._watch(queue)) for queue in self._queues]
        self._check(lane)
        async with self._turns:
            self._check(lane)
            queue, ticket = self._choose(lane.character_id), uuid4().hex
            queue.lanes[ticket] = lane
            try:
                reply = await queue.link.complete(ticket, request)
            finally:
                del queue.lanes[ticket]
        if reply is None:
            raise NotBought
        return reply

    def halt(self) -> None:
        self._halted = True

    async def close(self) -> None:
        for watcher in self._watchers:
            watcher.cancel()
        await asyncio.gather(*self._watchers, return_exceptions=True)

    def _check(self, lane: Lane) -> None:
        if self._halted or not lane.open:
            raise NotBought

    def _choose(self, character_id: str) -> _Queue:
        home = self._queues[int(draw(character_id) * len(self._queues))]
        idlest = min(self._queues, key=lambda queue: queue.load)
        return home if home.load < idlest.load + self._rows else idlest

    async def _watch(self, queue: _Queue) -> None:
        """A lane closes without notice, so it is polled."""
        while True:
            # A replica's failure reaches the callers through their own requests.
            with suppress(BadInput, StoppedEarly):
                if len(self._queues) > 1 and any(each.lanes for each in self._queues):
                    mine = len(queue.lanes)
                    queue.others = max(0, await queue.link.load() - mine)
            for _ in range(_WATCHES_A_SURVEY):
                await asyncio.sleep(_WATCH_SECONDS)
                unwanted = [t for t, lane in queue.lanes.items() if self._halted or not lane.open]
                if unwanted:
                    with suppress(BadInput, StoppedEarly):
                        await queue.link.withdraw(unwanted)
