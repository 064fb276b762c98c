"""Starting a run's API models, and the actor that holds their rate limits and the budget."""

import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ..engine.execution.executor import require_price
from ..engine.models.api.backend import ApiBackend
from ..engine.models.api.endpoint import Endpoint
from ..engine.models.api.preflight import check_endpoints
from ..engine.models.api.protocol import QuotaGrant, WorkerReport
from ..engine.models.api.quota import QuotaServer
from ..engine.models.backend import Backend
from ..engine.progress import log
from ..engine.store.ledger import Ledger, spent_usd
from ..engine.store.output import Output, new_run_id
from ..schemas.models import ModelSpec

_NOTICES_TIMEOUT_SECONDS = 5


class ApiModels:
    """The API models of one run, which share one `QuotaActor` and so one budget."""

    def __init__(self, output: Output, budget_usd: float | None) -> None:
        self._output = output
        self._budget_usd = budget_usd
        self._quota_actor: Any = None

    def start(self, spec: ModelSpec) -> "ApiModelHandle":
        """Check the model's prices, keys and URLs, which costs nothing, and return its handle."""
        require_price(spec, self._budget_usd)
        endpoints = check_endpoints(spec)
        self.start_quota_actor()
        return ApiModelHandle(endpoints, self._quota_actor)

    def close(self) -> None:
        """Log the quota actor's notices, and stop it."""
        actor = self._quota_actor
        if actor is None:
            return
        self._quota_actor = None
        with suppress(RayError):
            for notice in ray.get(actor.notices.remote(), timeout=_NOTICES_TIMEOUT_SECONDS):
                log(notice)
        ray.kill(actor)

    def start_quota_actor(self) -> None:
        """Start the actor, which reads the ledger, unless it is running."""
        if self._quota_actor is not None:
            return
        # Reading the ledger here reports a damaged one, rather than an actor that fails to start.
        spent_usd(self._output)
        # On the driver's node, it outlives the death of any other node.
        driver_node_id = ray.get_runtime_context().get_node_id()
        on_driver_node = NodeAffinitySchedulingStrategy(driver_node_id, soft=False)
        actor_class = QuotaActor.options(scheduling_strategy=on_driver_node)
        self._quota_actor = actor_class.remote(self._output, new_run_id(), self._budget_usd)


@dataclass(frozen=True)
class ApiModelHandle:
    """The `ModelHandle` of an API model. It carries the keys, so workers need no variables."""

    endpoints: list[Endpoint]
    quota_actor: Any

    def backend(self) -> Backend:
        """Create a worker's backend, which gets its quota from the actor."""
        return ApiBackend(self.endpoints, self._exchange)

    def stop(self) -> None:
        """Do nothing, since an endpoint holds nothing of its own on the cluster."""

    async def _exchange(self, report: WorkerReport) -> QuotaGrant:
        return await self.quota_actor.exchange.remote(report)


@ray.remote(num_cpus=0, max_restarts=-1, max_task_retries=-1)
class QuotaActor:
    """A `QuotaServer` that all workers can reach.

    If it is killed, Ray starts another, which reads the ledger and learns the limits again.
    """

    def __init__(self, output: Output, run_id: str, budget_usd: float | None) -> None:
        self._server = QuotaServer(Ledger(output, run_id), budget_usd, time.monotonic())

    def exchange(self, report: WorkerReport) -> QuotaGrant:
        """Take a worker's report, and grant it its share of the rate limits and the budget."""
        return self._server.exchange(report, time.monotonic())

    def notices(self) -> list[str]:
        """Return what the user should be told at the end of the run."""
        return self._server.notices()
