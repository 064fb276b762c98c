"""The workers of a run, on whichever nodes the cluster has at the moment."""

import gc
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.exceptions import RayError

from ..engine.execution.shard import StopReason
from ..engine.execution.worker import Worker
from ..engine.garbage import ALLOCATIONS_PER_COLLECTION
from ..engine.progress import log
from ..engine.shard_stats import ShardStats
from ..engine.store.output import Output
from .nodes import Node, NodeCheck, live_nodes

# Load is counted in requests. A worker has work for a thousand or so at once, and a shard on a
# full one keeps at most 256 open.
_MIN_SHARD_LOAD = 4
_MAX_SHARD_LOAD = 256
_MAX_WORKER_LOAD = 1024
_DEFAULT_MAX_WORKERS = 32
# The cast is not known by then, and a small one would leave more of them idle.
_WORKERS_WARMED_UP = 2
_NODE_REFRESH_SECONDS = 1
_RELEASE_TIMEOUT_SECONDS = 10


class WorkerProcess(Worker):
    """A worker that has its process to itself, and so may tune the garbage collector."""

    def __init__(self, output: Output) -> None:
        super().__init__(output)
        gc.set_threshold(ALLOCATIONS_PER_COLLECTION)

    async def load(self, shard_type: type) -> None:
        """Do nothing more, since receiving the class has imported its code."""


# Workers mostly wait. Reserving nothing, they are placed at once, even on a node that is full.
_WorkerActor: Any = ray.remote(num_cpus=0)(WorkerProcess)


@dataclass(eq=False)
class WorkerHandle:
    """The driver's record of one worker actor, and of the shards that it is running."""

    actor: Any
    node: Node
    load: int = 0
    """The sum of `shard_loads`."""
    shard_loads: dict[int, int] = field(default_factory=dict)
    """By shard index."""
    shard_stats: dict[int, ShardStats] = field(default_factory=dict)
    """The counts in its latest report, by shard index."""
    pending_report: Any = None
    """The Ray call for its next report."""

    def assign(self, index: int, size: int) -> None:
        """Add a shard to the worker's load."""
        self.shard_loads[index] = min(max(size, _MIN_SHARD_LOAD), _MAX_SHARD_LOAD)
        self.load += self.shard_loads[index]

    def finish(self, index: int) -> None:
        """Remove a shard from the worker's load."""
        self.load -= self.shard_loads.pop(index)


class WorkerPool:
    """Starts workers as shards need them. A node is checked before its first worker starts.

    Without `max_workers`, there is at most one worker per CPU.
    """

    def __init__(self, output: Output, max_workers: int | None) -> None:
        self._output = output
        self._max_workers = max_workers
        self._workers: list[WorkerHandle] = []
        self._node_check = NodeCheck(output)
        nodes = live_nodes()
        other_nodes = [node for node in nodes if not node.is_driver]
        self._driver_node = next(node for node in nodes if node.is_driver)
        self._usable_nodes = {self._driver_node, *self._node_check.require(other_nodes)}
        self._rejected_nodes: set[Node] = set()
        self._pending_checks: dict[Node, Any] = {}
        self._refreshed_at = time.monotonic()
        self._next_node = self._choose_next_node()

    def require(self, node_check: NodeCheck) -> None:
        """Raise unless the other nodes in use pass this check, and apply it to those that join."""
        node_check.require([node for node in self._usable_nodes if not node.is_driver])
        self._node_check = node_check

    def warm_up(self, shard_type: type) -> None:
        """Have the first workers start, and import a shard's code, without waiting for them."""
        while self._next_node and len(self._workers) < _WORKERS_WARMED_UP:
            self._start_worker(self._next_node).actor.load.remote(shard_type)

    def least_loaded(self) -> WorkerHandle | None:
        """Return the worker for the next shard, or None if all are full.

        If no worker is idle and there is room for another, it starts one.
        """
        worker = min(self._workers, key=lambda worker: worker.load, default=None)
        is_idle = worker is not None and not worker.shard_loads
        if not is_idle and self._next_node:
            worker = self._start_worker(self._next_node)
        if worker is None or worker.load >= _MAX_WORKER_LOAD:
            return None
        return worker

    def remove_lost(self, worker: WorkerHandle) -> None:
        """Give up a worker. Its node is out of use until it passes the check again."""
        if worker not in self._workers:
            return
        if worker.shard_loads:
            log(f"Lost a worker on {worker.node.name}. Its shards go on from the journal.")
        ray.kill(worker.actor)
        self._workers.remove(worker)
        if not worker.node.is_driver:
            self._usable_nodes.discard(worker.node)
        self._next_node = self._choose_next_node()

    def refresh_nodes(self) -> None:
        """Check the nodes that have joined and drop those that have left, at most once a second."""
        if time.monotonic() - self._refreshed_at < _NODE_REFRESH_SECONDS:
            return
        self._refreshed_at = time.monotonic()
        nodes = {self._driver_node, *live_nodes()}
        self._usable_nodes &= nodes
        for worker in list(self._workers):
            if worker.node not in nodes:
                self.remove_lost(worker)
        known_nodes = self._usable_nodes | self._rejected_nodes | self._pending_checks.keys()
        for node in nodes - known_nodes:
            self._pending_checks[node] = self._node_check.start(node)
        for node, call in list(self._pending_checks.items()):
            if _has_ended(call):
                del self._pending_checks[node]
                self._admit_or_reject(node, self._node_check.problems(call))
        self._next_node = self._choose_next_node()

    def poll(self) -> tuple[dict[int, ShardStats], StopReason | None]:
        """Return the running shards' counts by index, and any reason to stop, without waiting."""
        stats = {}
        first_reason = None
        for worker in self._workers:
            if worker.pending_report and _has_ended(worker.pending_report):
                with suppress(RayError):
                    worker.shard_stats, reason = ray.get(worker.pending_report)
                    first_reason = first_reason or reason
                worker.pending_report = None
            if worker.pending_report is None:
                worker.pending_report = worker.actor.report.remote()
            for index in worker.shard_stats.keys() & worker.shard_loads.keys():
                stats[index] = worker.shard_stats[index]
        return stats, first_reason

    def halt(self) -> None:
        """Tell the workers to send no more requests, without waiting for them."""
        for worker in self._workers:
            worker.actor.halt.remote()

    def release(self) -> None:
        """Have the workers hand back the quota and money that they hold."""
        for worker in self._workers:
            worker.shard_stats = {}
            worker.pending_report = None
        calls = [worker.actor.release.remote() for worker in self._workers]
        if calls:
            ray.wait(calls, num_returns=len(calls), timeout=_RELEASE_TIMEOUT_SECONDS)

    def shutdown(self) -> None:
        """Kill the workers."""
        while self._workers:
            ray.kill(self._workers.pop().actor)

    def _start_worker(self, node: Node) -> WorkerHandle:
        actor_class = _WorkerActor.options(scheduling_strategy=node.scheduling_strategy)
        worker = WorkerHandle(actor_class.remote(self._output), node)
        self._workers.append(worker)
        self._next_node = self._choose_next_node()
        return worker

    def _admit_or_reject(self, node: Node, problems: list[str] | None) -> None:
        if problems is None:
            return  # It died during the check.
        if problems:
            self._rejected_nodes.add(node)
            for problem in problems:
                log(f"Warning: {node.name} gets no shards: {problem}")
        else:
            self._usable_nodes.add(node)
            log(f"Joined: {node.name}.")

    def _choose_next_node(self) -> Node | None:
        """Pick the node with the fewest workers per CPU, or None if no more workers may start."""
        # A head that offers no CPU stands in while there is no other node, so a run never hangs.
        candidates = [node for node in self._usable_nodes if node.cpus] or [self._driver_node]
        worker_counts = Counter(worker.node for worker in self._workers)

        def preference(node: Node) -> tuple[float, bool, str]:
            workers_per_cpu = worker_counts[node] / max(node.cpus, 1)
            return workers_per_cpu, not node.is_driver, node.id

        node = min(candidates, key=preference)
        if self._max_workers:
            return node if len(self._workers) < self._max_workers else None
        if worker_counts[node] == 0:
            return node
        has_room = worker_counts[node] < node.cpus and len(self._workers) < _DEFAULT_MAX_WORKERS
        return node if has_room else None


def _has_ended(call: Any) -> bool:
    ended, _ = ray.wait([call], timeout=0)
    return bool(ended)
