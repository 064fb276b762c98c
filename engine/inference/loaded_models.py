"""Loading models as chats ask for them, and keeping a few."""

import asyncio
from collections import Counter, OrderedDict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from ...schemas.models import ModelSpec
from ..models.local.replica import Replica
from ..progress import log


class LoadedModels:
    """At most `max_models` replicas. The least recently used one that is idle makes room.

    Each takes the memory for `cache_tokens` of KV cache at its first request.
    """

    def __init__(self, max_models: int, cache_tokens: int) -> None:
        self._max_models = max_models
        self._cache_tokens = cache_tokens
        self._replicas: OrderedDict[str, Replica] = OrderedDict()
        self._users: Counter[str] = Counter()
        self._released = asyncio.Event()
        # Later chats wait behind one that needs room, or busy models would never let it in.
        self._admission = asyncio.Lock()

    @asynccontextmanager
    async def use(self, spec: ModelSpec) -> AsyncIterator[Replica]:
        """Keep a model loaded during the block. Raises `BadInput` if it cannot be loaded."""
        async with self._admission:
            if spec.key not in self._replicas or self._replicas[spec.key].has_failed:
                await self._start(spec)
            self._replicas.move_to_end(spec.key)
            replica = self._replicas[spec.key]
            self._users[spec.key] += 1
        try:
            await replica.ready()
            for notice in replica.take_notices():
                log(notice)
            yield replica
        finally:
            self._users[spec.key] -= 1
            self._released.set()

    async def close(self) -> None:
        """Free every model."""
        while self._replicas:
            _, replica = self._replicas.popitem()
            await replica.close()

    async def _start(self, spec: ModelSpec) -> None:
        for key, replica in list(self._replicas.items()):
            # transformers cannot load two models at once. Whoever asked for one hears its error.
            with suppress(Exception):
                await replica.ready()
            if replica.has_failed:
                await self._replicas.pop(key).close()
        while len(self._replicas) >= self._max_models:
            idle_key = next((key for key in self._replicas if not self._users[key]), None)
            if idle_key:
                await self._replicas.pop(idle_key).close()
            else:
                self._released.clear()
                await self._released.wait()
        sized = spec.model_copy(update={"context": min(spec.context, self._cache_tokens)})
        self._replicas[spec.key] = Replica(
            sized, threads=None, max_batch_size=None, gpus=0, reserved_slots=self._cache_tokens
        )
