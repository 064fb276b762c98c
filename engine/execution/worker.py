"""The worker that runs shards: a Ray actor under `RayExecutor`, a plain object when inline."""

import time
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from uuid import uuid4

from ...schemas.models import ModelSpec
from ..models.backend import Backend, DriverLease, ModelHandle, ModelStopped
from ..shard_stats import ShardStats
from ..store.output import Output
from .shard import Shard, ShardContext, ShardResult, StopReason

_DRIVER_LEASE_SECONDS = 1.5
"""How long a worker goes on sending requests after it last heard from its driver."""


@dataclass(frozen=True)
class StartedModel:
    """A model that is ready for requests."""

    handle: ModelHandle
    start_id: str = field(default_factory=lambda: uuid4().hex)
    """Differs each time that a model is started, so that no worker reuses an old backend."""


StartedModels = dict[str, StartedModel]
"""By `ModelSpec.key`."""


class Worker:
    """Runs many shards at once on one event loop, with one backend for each model.

    Each call brings all that it needs, so another worker can repeat it if this one dies.
    It buys only while the driver keeps calling `run_shard` or `report`.
    """

    def __init__(self, output: Output) -> None:
        self._output = output
        self._backends: dict[str, Backend] = {}
        self._running: dict[int, ShardContext] = {}
        self._halted = False
        self._lease = DriverLease()

    async def run_shard(
        self, index: int, shard: Shard[Any], models: StartedModels | None
    ) -> ShardResult[Any]:
        """Run a shard. Without `models`, or after `halt`, it is replayed from the journal."""
        self._renew_lease()
        backends = None
        if models is not None and not self._halted:
            backends = partial(self._backend, models)
        context = ShardContext(self._output, backends, self._lease)
        # On a full disk, all that the other shards buy before the driver hears of it is lost.
        context.on_stop = self._halt
        context.count_running_shards = lambda: len(self._running)
        self._running[index] = context
        try:
            return await context.run(shard)
        finally:
            del self._running[index]

    async def report(self) -> tuple[dict[int, ShardStats], StopReason | None]:
        """Return the running shards' counts by index, and any reason to stop that one has met."""
        self._renew_lease()
        stats = {index: context.stats for index, context in self._running.items()}
        reasons = (context.stop for context in self._running.values() if context.stop)
        # A model's stop must not hide a reason to stop the whole run.
        return stats, min(reasons, key=lambda stop: isinstance(stop, ModelStopped), default=None)

    async def halt(self) -> None:
        """Send no more requests. Those in flight finish and are stored."""
        self._halt()

    async def release(self) -> None:
        """Close the backends, which hands back the quota and money that they hold."""
        while self._backends:
            _, backend = self._backends.popitem()
            await backend.close()

    def _halt(self) -> None:
        if self._halted:
            return
        self._halted = True
        for context in self._running.values():
            context.halt()
        for backend in self._backends.values():
            backend.halt()

    def _renew_lease(self) -> None:
        self._lease.expires_at = time.monotonic() + _DRIVER_LEASE_SECONDS

    def _backend(self, models: StartedModels, spec: ModelSpec) -> Backend:
        model = models[spec.key]
        if model.start_id not in self._backends:
            self._backends[model.start_id] = model.handle.backend()
        return self._backends[model.start_id]
