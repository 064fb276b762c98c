"""What is asked of a model, and what comes back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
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
    added_tokens: int = 0
    """The part of `max_tokens` that is room for reasoning, or if negative, what was taken off it to
    fit the context. The journal's key leaves it out."""
    failed_before: bool = False
    """Whether an earlier run stored a failure for it."""
    wants_loss: bool = False
    """Ask a local model for no new turn, but for its loss on the last one. The reply's text is
    then a number: the nats of that turn's tokens, without the one that ends it."""
    fallbacks: Sequence["Request"] = field(default=(), compare=False)
    """The same request as each of the model's fallbacks is to be sent it."""


@dataclass(frozen=True, slots=True)
class Reply:
    """A model's answer to a request, or a failure of that one request.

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
    reasoning_tokens: int = 0
    """For a reply that was cut off: the reasoning that the provider reports, or returns apart."""
    rank: int = field(default=0, compare=False)
    """For a reply that has just been bought: 0 if the model gave it, 1 if its first fallback did,
    and so on."""
