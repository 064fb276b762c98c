"""A transformers model as Ray actors, one a replica. The driver imports no torch for it."""

import math
import os
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ..engine.teachers.backend import Backend, Service
from ..engine.teachers.local.cpu import DECODING_ENVIRONMENT
from ..engine.teachers.local.replica import Replica
from ..engine.teachers.local.routing import LocalBackend
from ..engine.training.allocator import KEEP_FREED_MEMORY
from ..schemas.errors import BadInput, StoppedEarly
from ..schemas.models import ModelSpec
from ..schemas.requests import Reply, Request

# A replica computes on all its node's cores but reserves next to none, since shard workers and
# other models mostly wait, and must still be placed.
_RESERVED_CPUS = 0.01
_RESTARTS = 3
_PLACING_SECONDS = 120


def start_local(spec: ModelSpec) -> Service:
    """Start the model's replicas, and return once all have loaded it."""
    nodes = [node for node in ray.nodes() if node["Alive"]]
    gpus, seats = plan_replicas(spec, nodes)
    rows = math.ceil(spec.concurrency / len(seats)) if spec.concurrency else None
    tuning = {} if gpus else DECODING_ENVIRONMENT | KEEP_FREED_MEMORY
    actor: Any = ray.remote(Replica)
    replicas = [
        actor.options(
            num_cpus=_RESERVED_CPUS,
            num_gpus=gpus,
            runtime_env={"env_vars": {key: os.getenv(key, value) for key, value in tuning.items()}},
            max_restarts=_RESTARTS,
            max_task_retries=_RESTARTS,
            # Every queued request is an open call, and must not keep `withdraw` out.
            max_concurrency=1_000_000,
            scheduling_strategy=(
                "DEFAULT" if gpus else NodeAffinitySchedulingStrategy(seat.node_id, soft=True)
            ),
        ).remote(spec.model_copy(update={"gpus": gpus}), seat.threads, rows, gpus)
        for seat in seats
    ]
    try:
        return LocalService(spec.model, replicas, _wait_until_loaded(spec, replicas))
    except BaseException:
        LocalService(spec.model, replicas, 0).stop()
        raise


@dataclass(frozen=True, slots=True)
class LocalService:
    model: str
    replicas: list[Any]
    rows: int
    """Requests that one replica answers at once."""

    def backend(self) -> Backend:
        return LocalBackend([_Link(self.model, replica) for replica in self.replicas], self.rows)

    def stop(self) -> None:
        for replica in self.replicas:
            ray.kill(replica, no_restart=True)


@dataclass(frozen=True, slots=True)
class Seat:
    node_id: str
    threads: int


def plan_replicas(spec: ModelSpec, nodes: list[dict[str, Any]]) -> tuple[float, list[Seat]]:
    """The GPUs of each replica, and where each runs, given the entries of `ray.nodes()`."""
    cpus = {node["NodeID"]: node["Resources"].get("CPU", 0) for node in nodes}
    cards = {node["NodeID"]: node["Resources"].get("GPU", 0) for node in nodes}
    gpus = spec.gpus if spec.gpus is not None else float(any(cards.values()))
    if gpus > 1 and gpus != int(gpus):
        raise BadInput(f"{spec.model}: gpus is {gpus:g}; above one it must be a whole number.")
    usable = [node for node in sorted(cpus, key=lambda node: (-cpus[node], node)) if cpus[node]]
    if not usable:
        raise BadInput(f"{spec.model} needs a node with a CPU, and the cluster has none. Add one.")
    if gpus:
        # A share of a GPU cannot straddle two cards.
        room = {n: cards[n] // gpus if gpus >= 1 else cards[n] * int(1 / gpus) for n in usable}
        places = [node for node in usable for _ in range(int(room[node]))]
        if len(places) < (spec.replicas or 1):
            raise BadInput(
                f"{spec.model} asks for {spec.replicas or 1} replica(s) with {gpus:g} GPU(s) each, "
                f"but the cluster's {sum(cards.values()):g} GPU(s) hold {len(places)}. "
                "Lower `replicas` or `gpus`, or set gpus: 0 to run on CPUs."
            )
        places = places[: spec.replicas]
    else:
        places = [usable[index % len(usable)] for index in range(spec.replicas or 1)]
    return gpus, [Seat(node, max(1, int(cpus[node] / places.count(node)))) for node in places]


def _wait_until_loaded(spec: ModelSpec, replicas: list[Any]) -> int:
    try:
        # `load` answers as soon as the actor is placed; downloading may then take any time.
        ray.get([replica.load.remote() for replica in replicas], timeout=_PLACING_SECONDS)
        return min(ray.get([replica.ready.remote() for replica in replicas]))
    except GetTimeoutError:
        raise BadInput(
            f"{spec.model} found no room in {_PLACING_SECONDS} s: other work holds the cluster's "
            "GPUs or CPUs. Free them, or share them out between models with `gpus` and `replicas`."
        ) from None
    except RayError as error:
        raise _explained(spec.model, error) from None


@dataclass(frozen=True, slots=True)
class _Link:
    model: str
    replica: Any

    async def load(self) -> int:
        return await self._result(self.replica.load.remote())

    async def complete(self, ticket: str, request: Request) -> Reply | None:
        return await self._result(self.replica.complete.remote(ticket, request))

    async def withdraw(self, tickets: list[str]) -> None:
        await self._result(self.replica.withdraw.remote(tickets))

    async def _result(self, call: Any) -> Any:
        try:
            return await call
        except RayError as error:
            raise _explained(self.model, error) from None


def _explained(model: str, error: RayError) -> BaseException:
    if isinstance(error, RayTaskError):
        return error.cause if isinstance(error.cause, BadInput | StoppedEarly) else error
    return StoppedEarly(
        f"the model {model} keeps dying ({type(error).__name__}), most likely for lack of memory. "
        "Use a smaller model, or lower `concurrency` or `context`, and run again."
    )
