"""The models that a run has started on the cluster."""

from collections.abc import Iterable

from ..engine.execution.worker import StartedModel, StartedModels
from ..engine.progress import log
from ..engine.store.output import Output
from ..schemas.models import ModelSpec
from .api_models import ApiModels
from .cuda import gpus_for_torch
from .placement import Placement
from .replicas import place_on_cluster, start_replicas


class ModelPool:
    """Starts each model when it is first needed.

    Local and served models compete for the GPUs, so one that a step does not need is stopped.
    """

    def __init__(self, output: Output, budget_usd: float | None) -> None:
        self._api_models = ApiModels(output, budget_usd)
        self._started: StartedModels = {}
        self._placements: dict[str, Placement] = {}
        """Of the local and served models that are running, by `ModelSpec.key`."""

    def warm_up(self) -> None:
        """Start what all API models share, without waiting for it."""
        self._api_models.start_quota_actor()

    def check(self, specs: Iterable[ModelSpec]) -> None:
        """Start the API models, which is free, and check that each other model could be placed."""
        specs_by_key = {spec.key: spec for spec in specs}
        for key, spec in specs_by_key.items():
            if key in self._started:
                continue
            if spec.kind == "api":
                self._started[key] = StartedModel(self._api_models.start(spec))
            else:
                _place([spec])

    def start(self, specs: Iterable[ModelSpec]) -> StartedModels:
        """Return these models, running. Any other local or served model is stopped first."""
        needed = {spec.key: spec for spec in specs}
        self.check(needed.values())
        local_specs = {key: needed[key] for key in sorted(needed) if needed[key].kind != "api"}
        if local_specs.keys() != self._placements.keys():
            self._swap_local_models(local_specs)
        return {key: self._started[key] for key in needed}

    def close(self) -> None:
        """Stop all the models. The pool can start them again."""
        for key in list(self._started):
            self._stop(key)
        self._api_models.close()

    def _swap_local_models(self, specs: dict[str, ModelSpec]) -> None:
        """Run exactly these models. One that is running is kept if its placement is unchanged."""
        placements = _place(specs.values()) if specs else []
        planned = dict(zip(specs, placements, strict=True))
        for key, placement in list(self._placements.items()):
            if planned.get(key) != placement:
                self._stop(key)
        for key, placement in planned.items():
            if key not in self._started:
                _log_loading(specs[key], placement)
                self._started[key] = StartedModel(start_replicas(specs[key], placement))
                self._placements[key] = placement

    def _stop(self, key: str) -> None:
        self._placements.pop(key, None)
        self._started.pop(key).handle.stop()


def _place(specs: Iterable[ModelSpec]) -> list[Placement]:
    placeable = []
    for spec in specs:
        gpus = gpus_for_torch(spec.model, spec.gpus) if spec.kind == "local" else spec.gpus
        placeable.append(spec.model_copy(update={"gpus": gpus}))
    return place_on_cluster(placeable)


def _log_loading(spec: ModelSpec, placement: Placement) -> None:
    adapter = " and its adapter" if spec.adapter else ""
    gpus = placement.gpus_per_replica
    hardware = f"{gpus:.2g} GPU(s) each" if gpus else "CPUs"
    log(f"Loading {spec.model}{adapter}: {len(placement.replicas)} replica(s) on {hardware}")
