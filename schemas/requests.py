"""What is asked of a model, and what comes back."""

from dataclasses import dataclass
from typing import Any, Literal

from .records import Message

Finish = Literal["stop", "length", "filtered", "error"]


@dataclass(frozen=True, slots=True)
class Request:
    """A request to a model, before it is adapted to what an endpoint accepts.

    `sampling` holds the keys of `Sampling` that are set, and always `max_tokens`. `schema` is a
    strict JSON Schema for the reply. `slot` and `attempt` tell apart draws of the same prompt.
    """

    messages: list[Message]
    sampling: dict[str, Any]
    schema: dict[str, Any] | None = None
    slot: str = ""
    attempt: int = 0


@dataclass(frozen=True, slots=True)
class Reply:
    """A model's answer to a request, or a permanent failure of that one request.

    A failure has `finish="error"`, a reject reason such as `too_long` in `error`, and the
    explanation in `text`.
    """

    text: str
    finish: Finish = "stop"
    input_tokens: int = 0
    output_tokens: int = 0
    usd: float = 0.0
    error: str | None = None
    token_bounds: tuple[int, int] | None = None
    """If the counts are estimates, the most input and output tokens that can have been billed."""
