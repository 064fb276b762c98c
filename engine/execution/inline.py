"""An executor that needs no Ray: one worker, the quotas and the models, all in this process."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass

from ...schemas.errors import BadInput, StoppedEarly
from ...schemas.models import ModelSpec
from ..models.api.backend import ApiBackend
from ..models.api.endpoint import Endpoint
from ..models.api.preflight import check_endpoints
from ..models.api.protocol import QuotaGrant, WorkerReport
from ..models.api.quota import QuotaServer
from ..models.backend import Backend, ModelHandle
from ..models.hf.loading import require_local_extra
from ..models.local.cpu import usable_cores
from ..models.local.replica import Replica
from ..models.local.routing import LocalBackend
from ..models.served.presets import find_program
from ..models.served.replica import ServedReplica
from ..progress import ProgressBar, log
from ..shard_stats import ShardStats
from ..store.ledger import Ledger
from ..store.output import Output, new_run_id
from .event_loop import EventLoopThread
from .executor import POLL_SECONDS, Executor, require_price
from .shard import Shard, ShardResult, Value
from .worker import StartedModel, StartedModels, Worker

# Each running shard holds its partition of the journal in memory.
_MAX_RUNNING_SHARDS = 64


class InlineExecutor(Executor):
    """Runs shards in this process, where a debugger can stop in a recipe or a filter.

    A local or served model gets one replica, and is stopped when a step does not need it.
    """

    def __init__(self, output: Output, budget_usd: float | None = None) -> None:
        super().__init__()
        self._output = output
        self._budget_usd = budget_usd
        self._loop = EventLoopThread()
        self._worker = Worker(output)
        self._quotas: QuotaServer | None = None
        self._api_models: StartedModels = {}
        self._local_models: StartedModels = {}
        self._halting: asyncio.Task[None] | None = None

    def check_models(self, specs: Sequence[ModelSpec]) -> None:
        for spec in specs:
            if spec.server:
                find_program(spec.server)
            elif spec.kind != "api":
                require_local_extra()
            elif spec.key not in self._api_models:
                self._api_models[spec.key] = StartedModel(self.start_model(spec))

    def start_model(self, spec: ModelSpec) -> ModelHandle:
        """Check an API endpoint, or load a local or served model."""
        if spec.kind != "api":
            return _LocalModel(spec, self._loop)
        require_price(spec, self._budget_usd)
        endpoints = check_endpoints(spec)
        if self._quotas is None:
            ledger = Ledger(self._output, new_run_id())
            self._quotas = QuotaServer(ledger, self._budget_usd, time.monotonic())
        return _ApiModel(endpoints, self._quotas)

    def lower_budget(self, budget_usd: float) -> None:
        self.stop_models()
        self._budget_usd = budget_usd

    def stop_models(self) -> None:
        for models in (self._api_models, self._local_models):
            while models:
                _, model = models.popitem()
                model.handle.stop()
        if self._quotas:
            for notice in self._quotas.notices():
                log(notice)
            self._quotas = None

    def close(self) -> None:
        try:
            self._loop.run(self._worker.release())
            self.stop_models()
        finally:
            self._loop.close()

    def _start_models(self, specs: Sequence[ModelSpec]) -> StartedModels:
        needed = {spec.key: spec for spec in specs if spec.kind != "api"}
        for key in self._local_models.keys() - needed.keys():
            self._local_models.pop(key).handle.stop()
        for key, spec in needed.items():
            if key not in self._local_models:
                self._local_models[key] = StartedModel(self.start_model(spec))
        return self._api_models | self._local_models

    def _run_shards(
        self,
        shards: Sequence[Shard[Value]],
        models: StartedModels | None,
        progress: ProgressBar | None,
    ) -> list[ShardResult[Value]]:
        results = self._loop.run(self._run_concurrently(shards, models, progress))
        if isinstance(self.stopped, BadInput):
            raise self.stopped
        return results

    def _halt_workers(self) -> None:
        self._halting = asyncio.create_task(self._worker.halt())

    async def _run_concurrently(
        self,
        shards: Sequence[Shard[Value]],
        models: StartedModels | None,
        progress: ProgressBar | None,
    ) -> list[ShardResult[Value]]:
        slots = asyncio.Semaphore(_MAX_RUNNING_SHARDS)
        finished = ShardStats()

        async def run_shard(index: int, shard: Shard[Value]) -> ShardResult[Value]:
            async with slots:
                if isinstance(self.stopped, BadInput):
                    raise self.stopped
                try:
                    result = await self._worker.run_shard(
                        index, shard, models if self._may_buy(shard) else None
                    )
                except Exception:
                    # The others finish first, so the replies that they have paid for are stored.
                    self.stop(StoppedEarly("a worker failed"))
                    self._halt_if_stopped()
                    raise
            self.stop(result.stop)
            self._halt_if_stopped()
            finished.add(result.stats)
            if progress:
                self.on_shard_counts(shard, result.stats, ended=True)
            return result

        tasks = [run_shard(index, shard) for index, shard in enumerate(shards)]
        gathered = asyncio.gather(*tasks, return_exceptions=True)
        # After a second Ctrl-C, asyncio would otherwise print that nobody saw it cancelled.
        gathered.add_done_callback(asyncio.Future.exception)
        try:
            while not gathered.done():
                await asyncio.wait([gathered], timeout=POLL_SECONDS)
                running, reason = await self._worker.report()
                self.stop(reason)
                if progress and not gathered.done():
                    for index, stats in running.items():
                        self.on_shard_counts(shards[index], stats, ended=False)
                    self._show_progress(ShardStats.of([finished, *running.values()]), progress)
                self._halt_if_stopped()
        except Exception:
            self.stop(StoppedEarly("the run failed"))
            self._halt_if_stopped()
            await gathered
            raise
        finally:
            gathered.cancel()
        if progress:
            progress.show(finished)
            await self._worker.release()
        return [_unwrap(result) for result in gathered.result()]


@dataclass(frozen=True)
class _ApiModel:
    """The `ModelHandle` of an API model, whose quota is an object in this process."""

    endpoints: list[Endpoint]
    quotas: QuotaServer

    def backend(self) -> Backend:
        return ApiBackend(self.endpoints, self._exchange)

    def stop(self) -> None:
        """An endpoint holds nothing on this machine."""

    async def _exchange(self, report: WorkerReport) -> QuotaGrant:
        return self.quotas.exchange(report, time.monotonic())


class _LocalModel:
    """The `ModelHandle` of a local or served model with one replica, which it loads."""

    def __init__(self, spec: ModelSpec, loop: EventLoopThread) -> None:
        log(f"Loading {spec.model}")
        self._loop = loop
        self._replica = loop.run(_create_replica(spec))
        try:
            self._batch_size = loop.run(self._replica.ready())
        except BaseException:
            self.stop()
            raise
        if isinstance(self._replica, Replica):
            for notice in self._replica.take_notices():
                log(notice)

    def backend(self) -> Backend:
        return LocalBackend([self._replica], self._batch_size, 0)

    def computed_tokens(self) -> int:
        return self._replica.computed_tokens() if isinstance(self._replica, Replica) else 0

    def stop(self) -> None:
        for notice in self._loop.run(self._replica.close()):
            log(notice)


async def _create_replica(spec: ModelSpec) -> Replica | ServedReplica:
    """It is a coroutine because a replica belongs to the event loop that it is made in."""
    replica_class = ServedReplica if spec.server else Replica
    return replica_class(spec, usable_cores(), spec.concurrency, spec.gpus or 0)


def _unwrap(result: ShardResult[Value] | BaseException) -> ShardResult[Value]:
    if isinstance(result, BaseException):
        raise result
    return result
