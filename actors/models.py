"""The models that a run has started."""

from collections.abc import Iterable
from itertools import count

from ..engine.progress import say
from ..engine.store.output import Output
from ..schemas.models import ModelSpec
from .api_service import ApiServices
from .local_teacher import start_local
from .worker import Services


class Models:
    """Starts each when first needed. Local ones take turns: one that is not needed is stopped."""

    def __init__(self, output: Output, budget_usd: float | None) -> None:
        self._apis = ApiServices(output, budget_usd)
        self._started: Services = {}
        self._local: set[str] = set()
        self._starts = count()

    def check(self, models: Iterable[ModelSpec]) -> None:
        """Start the APIs among them, which is free."""
        for model in models:
            if model.kind == "api" and model.key not in self._started:
                self._started[model.key] = next(self._starts), self._apis.start(model)

    def serve(self, models: Iterable[ModelSpec]) -> Services:
        needed = {model.key: model for model in models}
        self.check(needed.values())
        for key in self._local - needed.keys():
            self._stop(key)
        for key, model in needed.items():
            if key not in self._started:
                say(f"Loading {model.model}" + (" and its adapter" if model.adapter else ""))
                self._started[key] = next(self._starts), start_local(model)
                self._local.add(key)
        return {key: self._started[key] for key in needed}

    def close(self) -> None:
        for key in list(self._started):
            self._stop(key)
        self._apis.close()

    def _stop(self, key: str) -> None:
        self._local.discard(key)
        self._started.pop(key)[1].stop()
