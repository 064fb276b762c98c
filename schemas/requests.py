"""What is asked of a model, and what comes back."""

from dataclasses import dataclass
from typing import Any, Literal

from .records import Message

Finish = Literal["stop", "length", "filtered", "error"]


@dataclass(frozen=True, slots=True)
class Request:
    """A logical request, before any adapting to an endpoint.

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
    """A model's answer, or with `finish="error"` a permanent fault of this one request.

    `error` is then a reject reason such as `too_long`, and `text` the explanation.
    """

    text: str
    finish: Finish = "stop"
    input_tokens: int = 0
    output_tokens: int = 0
    usd: float = 0.0
    error: str | None = None
