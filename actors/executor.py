"""The executor that runs shards on a pool of Ray actors."""

import time
from collections import Counter, deque
from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from ..cluster.connect import is_listening
from ..engine.execution.executor import POLL_SECONDS, Executor
from ..engine.execution.shard import Shard, ShardResult, Value
from ..engine.execution.worker import StartedModels
from ..engine.progress import Metric, ProgressBar
from ..engine.shard_stats import ShardStats
from ..engine.store.output import Output
from ..schemas.errors import BadInput, StoppedEarly
from ..schemas.models import ModelSpec
from .metrics import RayMetrics
from .model_pool import ModelPool
from .nodes import NodeCheck, require_keys
from .worker_pool import WorkerHandle, WorkerPool

_MAX_DEATHS_PER_SHARD = 5
_WORKER_EXIT_SECONDS = 5

_RunningCalls = dict[Any, tuple[WorkerHandle, int]]
"""For each Ray call that has not been collected: its worker, and the index of its shard."""


class RayExecutor(Executor):
    """Hands shards to workers on the connected cluster, and a lost worker's shards to others."""

    def __init__(self, output: Output, workers: int | None, budget_usd: float | None) -> None:
        super().__init__()
        self._output = output
        self._workers = WorkerPool(output, workers)
        self._models = ModelPool(output, budget_usd)
        self._metrics = RayMetrics()
        self._head_address = ray.get_runtime_context().gcs_address

    def warm_up(self, shard_type: type) -> None:
        """Start in the background the processes that the first request would wait for.

        Under a budget, that would read the ledger before it is brought up to date.
        """
        self._workers.warm_up(shard_type)
        self._models.warm_up()

    def check_models(self, specs: Sequence[ModelSpec]) -> None:
        require_keys(specs)
        if any(spec.kind != "api" for spec in specs):
            self._workers.require(NodeCheck(self._output, specs))
        self._models.check(specs)

    def record_metrics(self, metrics: Iterable[Metric]) -> None:
        self._metrics.record(metrics)

    def lower_budget(self, budget_usd: float) -> None:
        self._models.close()
        self._models = ModelPool(self._output, budget_usd)

    def stop_models(self) -> None:
        if not self._signal_ended_cluster():
            self._models.close()

    def close(self) -> None:
        if self._signal_ended_cluster():
            return
        self._workers.release()
        self._models.close()
        self._workers.shutdown()

    def _start_models(self, specs: Sequence[ModelSpec]) -> StartedModels:
        return self._models.start(specs)

    def _halt_workers(self) -> None:
        self._workers.halt()

    def _run_shards(
        self,
        shards: Sequence[Shard[Value]],
        models: StartedModels | None,
        progress: ProgressBar | None,
    ) -> list[ShardResult[Value]]:
        waiting = deque(range(len(shards)))
        running: _RunningCalls = {}
        results: dict[int, ShardResult[Value]] = {}
        deaths = Counter[int]()
        finished = ShardStats()
        polled_at = time.monotonic()
        try:
            while waiting or running:
                self._halt_if_stopped()
                if self._signal_ended_cluster():
                    return self._finish_without_cluster(shards, running, results)
                if not self._interrupted:
                    self._workers.refresh_nodes()
                self._submit(shards, waiting, running, models)
                ended = _wait_for_some(running)
                if self._signal_ended_cluster():
                    continue
                for call in ended:
                    worker, index = running.pop(call)
                    result = self._collect(call, worker, index)
                    if result:
                        results[index] = result
                        finished.add(result.stats)
                        if progress:
                            self.on_shard_counts(shards[index], result.stats, ended=True)
                    else:
                        waiting.appendleft(index)
                        deaths[index] += 1
                        _check_deaths(deaths[index], worker)
                if isinstance(self.stopped, BadInput):
                    waiting.clear()
                if progress and time.monotonic() - polled_at >= POLL_SECONDS:
                    self._poll_workers(shards, finished, progress)
                    polled_at = time.monotonic()
        except Exception:
            # An error here or in one shard must not lose the replies that others have paid for.
            self.stop(StoppedEarly("a worker failed"))
            self._halt_if_stopped()
            ray.wait(list(running), num_returns=len(running))
            raise
        if isinstance(self.stopped, BadInput):
            raise self.stopped
        if progress:
            progress.show(finished)
            self._workers.release()
        return [results[index] for index in range(len(shards))]

    def _signal_ended_cluster(self) -> bool:
        """A cluster that rolecast did not start may get the stop signal too, as under `scancel`."""
        return self._interrupted and not is_listening(self._head_address)

    def _finish_without_cluster(
        self,
        shards: Sequence[Shard[Value]],
        running: _RunningCalls,
        results: dict[int, ShardResult[Value]],
    ) -> list[ShardResult[Value]]:
        """Replay here the shards that have no result, so that what is stored can be published."""
        from ..engine.execution.inline import InlineExecutor

        if running:
            time.sleep(_WORKER_EXIT_SECONDS)  # No worker may still be writing a shard's files.
        for worker, index in running.values():
            self.spent.add(worker.shard_stats.get(index, ShardStats()).spending())
        missing = [index for index in range(len(shards)) if index not in results]
        with closing(InlineExecutor(self._output)) as inline:
            replayed = inline.replay([shards[index] for index in missing])
        results.update(zip(missing, replayed, strict=True))
        return [results[index] for index in range(len(shards))]

    def _submit(
        self,
        shards: Sequence[Shard[Any]],
        waiting: deque[int],
        running: _RunningCalls,
        models: StartedModels | None,
    ) -> None:
        """Move shards from `waiting` to `running`, until every worker is full."""
        while waiting:
            worker = self._workers.least_loaded()
            if worker is None:
                return
            index = waiting.popleft()
            worker.assign(index, shards[index].size)
            live_models = models if self._may_buy(shards[index]) else None
            call = worker.actor.run_shard.remote(index, shards[index], live_models)
            running[call] = worker, index

    def _collect(self, call: Any, worker: WorkerHandle, index: int) -> ShardResult[Any] | None:
        """Return the result of a call that has ended, or None if its worker was lost."""
        try:
            result: Any = ray.get(call)
        except RayTaskError as error:
            if isinstance(error.cause, OSError):
                # Ray's wrapper has no `errno`, by which a full disk is told from a bug.
                raise error.cause from error
            raise
        except RayError:
            self._workers.remove_lost(worker)
            # The next try will count these replies as replayed, but this run paid for them.
            self.spent.add(worker.shard_stats.get(index, ShardStats()).spending())
            return None
        finally:
            worker.finish(index)
        if isinstance(result.stop, BadInput) and not worker.node.is_driver:
            self.stop(BadInput(f"{worker.node.name}: {result.stop}"))
        else:
            self.stop(result.stop)
        return result

    def _poll_workers(
        self, shards: Sequence[Shard[Any]], finished: ShardStats, progress: ProgressBar
    ) -> None:
        running, reason = self._workers.poll()
        for index, stats in running.items():
            self.on_shard_counts(shards[index], stats, ended=False)
        self.stop(reason)
        self._show_progress(ShardStats.of([finished, *running.values()]), progress)


def _wait_for_some(running: _RunningCalls) -> list[Any]:
    """A wait costs time for every open call, so it should return many that have ended."""
    wanted = len(running) // 8 + 1
    ended, _ = ray.wait(list(running), num_returns=wanted, timeout=POLL_SECONDS)
    return ended


def _check_deaths(deaths: int, worker: WorkerHandle) -> None:
    if deaths == _MAX_DEATHS_PER_SHARD:
        raise StoppedEarly(
            f"workers died {deaths} times on one shard, last on {worker.node.name}. If memory ran "
            "out, lower `workers`. Stored replies are safe; run again to go on from them."
        )
