"""The body of a request to `/v1/chat/completions`, as front ends really send it."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, field_validator

from ...schemas.records import Message
from .chat import ChatRequest

_MAX_STOP_STRINGS = 64
_MAX_STOP_CHARS = 256
_SAMPLING_KEYS = {
    "temperature",
    "top_p",
    "top_k",
    "min_p",
    "repetition_penalty",
    "presence_penalty",
    "frequency_penalty",
    "dry_multiplier",
}
# SillyTavern sends a card's example chats as system messages with these names.
_EXAMPLE_USER = "example_user"
_EXAMPLE_CHARACTER = "example_assistant"


class _Lenient(BaseModel):
    """Front ends send keys of their own, which are ignored."""

    model_config = ConfigDict(extra="ignore", allow_inf_nan=False)


class _Turn(_Lenient):
    """One of `messages`."""

    role: Literal["system", "developer", "user", "assistant"]
    content: str | None = None
    name: str | None = None

    @field_validator("content", mode="before")
    @classmethod
    def _join_parts(cls, content: Any) -> Any:
        if not isinstance(content, list):
            return content
        texts: list[Any] = [
            part.get("text") if isinstance(part, dict) else None for part in content
        ]
        if not all(isinstance(text, str) for text in texts):
            raise ValueError("a character reads only text")
        return "\n".join(texts)

    def message(self, character_name: str) -> Message:
        """Return the turn in one of the three roles that a student knows."""
        text = self.content or ""
        if self.role in ("user", "assistant"):
            return Message(role=self.role, content=text)
        speaker = {_EXAMPLE_USER: "User", _EXAMPLE_CHARACTER: character_name}.get(self.name or "")
        return Message(role="system", content=f"{speaker}: {text}" if speaker else text)


class _StreamOptions(_Lenient):
    """`stream_options`."""

    include_usage: bool | None = None


class _NamedSchema(_Lenient):
    """`response_format.json_schema`."""

    body: dict[str, Any] = Field(alias="schema")


class _ResponseFormat(_Lenient):
    """`response_format`."""

    type: Literal["text", "json_object", "json_schema"]
    json_schema: _NamedSchema | None = None

    def reply_schema(self) -> dict[str, Any] | None:
        """Return the JSON Schema that the reply must follow, if any."""
        if self.type == "text":
            return None
        return self.json_schema.body if self.json_schema else {"type": "object"}


class CompletionRequest(_Lenient):
    """The keys that are used. Null stands for the default, as does a negative cap or seed."""

    model: str | None = Field(default=None, max_length=500)
    messages: list[_Turn] = Field(min_length=1)
    stream: bool | None = None
    stream_options: _StreamOptions | None = None
    n: Literal[1] | None = None
    max_tokens: int | None = Field(default=None, lt=2**63)
    max_completion_tokens: int | None = Field(default=None, lt=2**63)
    temperature: float | None = Field(default=None, ge=0, le=10)
    top_p: float | None = Field(default=None, ge=0, le=1)
    top_k: int | None = Field(default=None, ge=-1, lt=2**63)
    min_p: float | None = Field(default=None, ge=0, le=1)
    repetition_penalty: float | None = Field(default=None, ge=0.1, le=10)
    presence_penalty: float | None = Field(default=None, ge=-2, le=2)
    frequency_penalty: float | None = Field(default=None, ge=-2, le=2)
    dry_multiplier: float | None = Field(default=None, ge=0, le=10)
    seed: int | None = None
    stop: list[Annotated[str, StringConstraints(max_length=_MAX_STOP_CHARS)]] | None = Field(
        default=None, max_length=_MAX_STOP_STRINGS
    )
    response_format: _ResponseFormat | None = None

    @field_validator("stop", mode="before")
    @classmethod
    def _one_or_many(cls, stop: Any) -> Any:
        return [stop] if isinstance(stop, str) else stop

    @field_validator("repetition_penalty", mode="before")
    @classmethod
    def _zero_is_off(cls, penalty: Any) -> Any:
        """Some front ends' sliders start at 0, which as a divisor means nothing."""
        return 1 if penalty == 0 else penalty

    @property
    def wants_usage_chunk(self) -> bool:
        """Whether a stream is to end with the counts of tokens."""
        return bool(self.stream_options and self.stream_options.include_usage)

    def chat(self, character_name: str) -> ChatRequest:
        """Return what is asked of the character."""
        sampling = self.model_dump(include=_SAMPLING_KEYS, exclude_none=True)
        if sampling.get("top_p") == 0:
            sampling["temperature"] = 0
        max_tokens = self.max_completion_tokens or self.max_tokens or 0
        if max_tokens > 0:
            sampling["max_tokens"] = max_tokens
        return ChatRequest(
            messages=[turn.message(character_name) for turn in self.messages],
            sampling=sampling,
            stop=[stop for stop in self.stop or () if stop],
            seed=self.seed if self.seed is not None and self.seed >= 0 else None,
            schema=self.response_format.reply_schema() if self.response_format else None,
        )
