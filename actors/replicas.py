"""Running a local or served model as Ray actors, one per replica. The driver imports no torch."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import ActorDiedError, GetTimeoutError, RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ..cluster.ray_compat import autoscaler_max_resources
from ..engine.models.backend import Backend
from ..engine.models.local.cpu import cpu_environment
from ..engine.models.local.replica import Replica
from ..engine.models.local.routing import MAX_RESTARTS, LocalBackend, ReplicaUnavailable
from ..engine.models.served.replica import ServedReplica
from ..engine.progress import log
from ..schemas.errors import BadInput, StoppedEarly
from ..schemas.models import ModelSpec
from ..schemas.requests import Reply, Request
from .nodes import resources_by_node
from .placement import Placement, plan_placements

# A replica computes on all its node's cores but reserves next to none, since shard workers and
# other models mostly wait, and must still be placed.
_RESERVED_CPUS = 0.01
# Every queued request is an open call, and those must not keep `withdraw` out.
_MAX_OPEN_CALLS = 1_000_000
_SCHEDULING_TIMEOUT_SECONDS = 120
_AUTOSCALING_TIMEOUT_SECONDS = 1200
_CLOSE_TIMEOUT_SECONDS = 30


@dataclass(frozen=True, slots=True)
class LocalModelHandle:
    """The `ModelHandle` of a local or served model whose replicas are Ray actors."""

    model_name: str
    actors: list[Any]
    max_batch_size: int
    """How many requests one replica answers at once."""
    restart_timeout: float
    """How many seconds the last replica may take to find a new node."""
    token_counts: list["_TokenCount"]
    """One for each local replica. A server's tokens are known only when a reply ends."""

    def backend(self) -> Backend:
        """Create a worker's backend, which routes its requests among the replicas."""
        links = [_ActorLink(self.model_name, actor) for actor in self.actors]
        return LocalBackend(links, self.max_batch_size, self.restart_timeout)

    def computed_tokens(self) -> int:
        """Sum the tokens that the replicas last said they had computed."""
        return sum(count.latest() for count in self.token_counts)

    def stop(self) -> None:
        """Stop the replicas, which frees their GPUs."""
        _stop_actors(self.actors, _CLOSE_TIMEOUT_SECONDS)


def place_on_cluster(specs: Sequence[ModelSpec]) -> list[Placement]:
    """Plan where these models run together on the connected cluster, or raise `BadInput`."""
    return plan_placements(specs, resources_by_node(), _autoscaler_max_gpus())


def start_replicas(spec: ModelSpec, placement: Placement) -> LocalModelHandle:
    """Start a model's replicas, and return once all have loaded it."""
    actors = _create_actors(spec, placement)
    scheduled = False
    try:
        _wait_until_scheduled(spec.model, actors, placement.needs_new_nodes)
        scheduled = True
        batch_sizes = ray.get([actor.ready.remote() for actor in actors])
        local_actors = [] if spec.server else actors
        notices = ray.get([actor.take_notices.remote() for actor in local_actors])
    except BaseException as error:
        _stop_actors(actors, _CLOSE_TIMEOUT_SECONDS if scheduled else 0)
        if isinstance(error, RayError):
            raise _translate_error(spec.model, error) from None
        raise
    for notice in sorted(set().union(*notices)):
        log(notice)
    restart_timeout = _SCHEDULING_TIMEOUT_SECONDS
    if placement.gpus_per_replica and _autoscaler_max_gpus():
        restart_timeout = _AUTOSCALING_TIMEOUT_SECONDS
    return LocalModelHandle(
        model_name=spec.model,
        actors=actors,
        max_batch_size=min(batch_sizes),
        restart_timeout=restart_timeout,
        token_counts=[_TokenCount(actor) for actor in local_actors],
    )


def _autoscaler_max_gpus() -> float:
    return autoscaler_max_resources().get("GPU", 0)


def _create_actors(spec: ModelSpec, placement: Placement) -> list[Any]:
    gpus = placement.gpus_per_replica
    placed_spec = spec.model_copy(update={"gpus": gpus})
    batch_size = None
    if spec.concurrency:
        batch_size = math.ceil(spec.concurrency / len(placement.replicas))
    decodes_on_cpu = not gpus and not spec.server
    env_vars = cpu_environment() if decodes_on_cpu else {}
    actor_class: Any = ray.remote(ServedReplica if spec.server else Replica)

    actors = []
    for replica in placement.replicas:
        strategy = "DEFAULT"
        if replica.node_id:
            strategy = NodeAffinitySchedulingStrategy(replica.node_id, soft=True)
        configured_class = actor_class.options(
            num_cpus=_RESERVED_CPUS,
            num_gpus=gpus,
            runtime_env={"env_vars": env_vars},
            # Calls are not retried: Ray would hold them for ever if the replica found no new node.
            max_restarts=MAX_RESTARTS,
            max_concurrency=_MAX_OPEN_CALLS,
            scheduling_strategy=strategy,
        )
        actors.append(configured_class.remote(placed_spec, replica.threads, batch_size, gpus))
    return actors


def _wait_until_scheduled(model_name: str, actors: list[Any], needs_new_nodes: bool) -> None:
    if needs_new_nodes:
        log(f"Waiting for the cluster to add GPUs for {model_name}")
        timeout = _AUTOSCALING_TIMEOUT_SECONDS
        likely_cause = "no node with enough GPUs came"
    else:
        timeout = _SCHEDULING_TIMEOUT_SECONDS
        likely_cause = "other work holds the GPUs or CPUs"
    try:
        # `load` answers as soon as the actor is scheduled; downloading may then take any time.
        ray.get([actor.load.remote() for actor in actors], timeout=timeout)
    except GetTimeoutError:
        raise BadInput(
            f"{model_name} found no room in {timeout} s: {likely_cause}. "
            "`ray status` shows what is free; or lower `gpus` or `replicas`."
        ) from None


def _stop_actors(actors: list[Any], close_timeout: float) -> None:
    """Close the servers before killing the actors, since Ray reuses a dead actor's GPU at once."""
    notices: set[str] = set()
    try:
        calls = [actor.close.remote() for actor in actors]
        ended, _ = ray.wait(calls, num_returns=len(calls), timeout=close_timeout)
        for call in ended:
            with suppress(RayError):
                notices.update(ray.get(call))
    finally:
        for actor in actors:
            ray.kill(actor, no_restart=True)
    for notice in sorted(notices):
        log(notice)


class _TokenCount:
    """Polls one replica's count of tokens without waiting, since the replica may be restarting."""

    def __init__(self, actor: Any) -> None:
        self._actor = actor
        self._call: Any = None
        self._tokens: Any = 0

    def __reduce__(self) -> tuple[Any, ...]:
        """A handle is sent to the workers, which have no use for the driver's open call."""
        return _TokenCount, (self._actor,)

    def latest(self) -> int:
        if self._call is not None:
            answered, _ = ray.wait([self._call], timeout=0)
            if not answered:
                return self._tokens
            with suppress(RayError):
                self._tokens = ray.get(self._call)
        self._call = self._actor.computed_tokens.remote()
        return self._tokens


@dataclass(frozen=True, slots=True)
class _ActorLink:
    """The `ReplicaLink` to one actor. It turns Ray's errors into the engine's."""

    model_name: str
    actor: Any

    async def ready(self) -> int:
        return await self._result_of(self.actor.ready.remote())

    async def load(self) -> int:
        return await self._result_of(self.actor.load.remote())

    async def complete(self, request_id: str, request: Request) -> Reply | None:
        return await self._result_of(self.actor.complete.remote(request_id, request))

    async def withdraw(self, request_ids: list[str]) -> None:
        await self._result_of(self.actor.withdraw.remote(request_ids))

    async def _result_of(self, call: Any) -> Any:
        try:
            return await call
        except RayTaskError as error:
            raise _translate_error(self.model_name, error) from None
        except RayError as error:
            if isinstance(error, ActorDiedError) and await self._is_permanently_dead():
                raise _translate_error(self.model_name, error) from None
            raise ReplicaUnavailable(
                f"the model {self.model_name} lost its node, and found no room on another. "
                "Run again when the cluster has room: nothing is generated twice."
            ) from None

    async def _is_permanently_dead(self) -> bool:
        """Makes a new call, since one in flight fails alike whether or not Ray will restart it."""
        try:
            await self.actor.load.remote()
        except RayError as error:
            return isinstance(error, ActorDiedError)
        return False


def _translate_error(model_name: str, error: RayError) -> BaseException:
    """Unwrap an error that is meant for the user, or explain an actor's death."""
    if isinstance(error, RayTaskError):
        return error.cause if isinstance(error.cause, BadInput | StoppedEarly) else error
    return StoppedEarly(
        f"the model {model_name} keeps dying ({type(error).__name__}), most likely for lack of "
        "memory. Use a smaller model, or lower `concurrency` or `context`, and run again."
    )
