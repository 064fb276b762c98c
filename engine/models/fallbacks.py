"""Preparing a request for each model that may answer it: the job's own, and its fallbacks.

All of them answer under the journal key of the job's own model. So a reply is bought once whoever
gives it, and the list of fallbacks can change at no cost.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from ...schemas.models import ModelSpec
from ...schemas.requests import Request
from ...schemas.sampling import Sampling
from .reasoning_room import ReasoningRoom, with_cap


@dataclass(frozen=True, slots=True)
class ChainModel:
    """One of the models that may answer a teacher's requests."""

    spec: ModelSpec
    reasoning: ReasoningRoom
    sampling: dict[str, Any] | None = None
    """For a fallback: the keys that replace those of the request."""

    @property
    def source(self) -> str:
        """Where its replies come from, as the journal records it."""
        return self.spec.base_url if self.spec.kind == "api" else self.spec.kind

    def version_of(self, request: Request) -> Request:
        """Return the request with this model's sampling."""
        if self.sampling is None:
            return request
        return replace(request, sampling=_without_extra_body(request.sampling) | self.sampling)


class FallbackChain:
    """A model and its fallbacks, in order of rank."""

    def __init__(
        self,
        model: ModelSpec,
        override: Sampling | None,
        room_of: Callable[[ModelSpec], ReasoningRoom],
    ) -> None:
        shared = _without_extra_body(override.given()) if override else {}
        self.models = [ChainModel(model, room_of(model))]
        for spec in model.with_fallbacks()[1:]:
            self.models.append(ChainModel(spec, room_of(spec), spec.sampling_with() | shared))

    def named(self, name: str) -> ChainModel:
        """Return the model that the journal knows by this name, or else the first."""
        return next((model for model in self.models if model.spec.model == name), self.models[0])

    async def first_requests(self, request: Request, step_cap: int, tried: int) -> list[Request]:
        """Return each model's request, with the room for reasoning that it starts from."""
        return [
            await model.reasoning.first_request(model.version_of(request), step_cap, tried)
            for model in self.models
        ]

    def resized_requests(
        self, request: Request, answered: ChainModel, resized: Request
    ) -> list[Request]:
        """Return each model's request, after the one that answered has had its room changed.

        All get that room, since the journal replaces a cut-off reply only by one that had more.
        """
        requests = []
        for model in self.models:
            version = model.version_of(request)
            whole_cap = version.sampling["max_tokens"] + max(resized.added_tokens, 0)
            requests.append(resized if model is answered else with_cap(version, whole_cap))
        return requests


def _without_extra_body(sampling: dict[str, Any]) -> dict[str, Any]:
    """`extra_body` is written for one provider, and may hold a secret that is only for it."""
    return {key: value for key, value in sampling.items() if key != "extra_body"}
