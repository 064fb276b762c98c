"""Replying as a character. `chat` and `serve` both ask here, and judging takes these defaults."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from secrets import token_hex
from typing import Any

from jinja2 import TemplateError

from ...schemas.records import Message
from ...schemas.requests import Finish, Reply, Request
from ...schemas.sampling import Sampling
from ..models.local.replica import Replica
from ..models.local.streaming import stream_reply
from .chat_prompt import PromptTooLong, fit_prompt
from .loaded_models import LoadedModels
from .student_cast import ChatPersona
from .visible_text import VisibleText

ANSWER_TOKENS = 256
"""The default output cap of a character's answer, in a chat and when it is judged."""
CHAT_SAMPLING = {"temperature": 0.7, "dry_multiplier": 0.8}
"""How a local model answers by default, in a chat and when it is judged."""
MAX_MODELS = 2
"""The models that stay loaded by default: a student and its base."""

ChunkCallback = Callable[[str], Awaitable[None]]


@dataclass(frozen=True)
class ChatRequest:
    """A chat so far, without the character's prompt, and how to draw the next turn."""

    messages: Sequence[Message]
    sampling: Mapping[str, Any] = field(default_factory=dict)
    """Keys that take precedence over the job's."""
    stop: Sequence[str] = ()
    seed: int | None = None
    schema: dict[str, Any] | None = None


class ChatService:
    """Answers any number of chats at once, and keeps none of them.

    A player sees no reasoning. Nor do they see a student's `<thought>` passages, which may hold
    what the character would never say, unless `shows_thoughts` is set.
    """

    def __init__(
        self,
        sampling: Sampling,
        cache_tokens: int,
        max_models: int = MAX_MODELS,
        *,
        shows_thoughts: bool = False,
    ) -> None:
        self._models = LoadedModels(max_models, cache_tokens)
        self._sampling = {"max_tokens": ANSWER_TOKENS} | CHAT_SAMPLING | sampling.given()
        self._shows_thoughts = shows_thoughts

    async def load(self, persona: ChatPersona) -> None:
        """Load a persona's model ahead of its first chat."""
        async with self._models.use(persona.model):
            pass

    async def reply(
        self, persona: ChatPersona, chat: ChatRequest, on_chunk: ChunkCallback
    ) -> Reply:
        """Pass the visible text to `on_chunk` as it comes, and return the whole of it.

        A fault of the request is an error reply. One of the model raises `BadInput` or
        `StoppedEarly`.
        """
        # In a model that has not learnt the tag, `<thought>` is reasoning.
        shows_thoughts = self._shows_thoughts and not persona.is_base
        visible = VisibleText(chat.stop, shows_thoughts=shows_thoughts)

        async def show(text: str, finish: Finish | None = None) -> bool:
            if chunk := visible.update(text, finish):
                await on_chunk(chunk)
            return not visible.has_stopped

        async with self._models.use(persona.model) as replica:
            try:
                request = await self._request(replica, persona, chat)
            except PromptTooLong as error:
                return Reply(str(error), "error", error="too_long")
            except (TemplateError, ValueError) as error:
                return Reply(f"the model cannot take this: {error}", "error", error="bad_request")
            reply = await stream_reply(replica, request, show)
        if reply.finish == "error":
            return reply
        await show(reply.text, reply.finish)
        finish = "stop" if visible.has_stopped else reply.finish
        return replace(reply, text=visible.text, finish=finish)

    async def aclose(self) -> None:
        """Free the models."""
        await self._models.close()

    async def _request(self, replica: Replica, persona: ChatPersona, chat: ChatRequest) -> Request:
        sampling = self._sampling | dict(chat.sampling)

        def fit(engine: Any) -> list[Message]:
            context = engine.context_length
            for_reply = min(sampling["max_tokens"], context // 2)
            try:
                return fit_prompt(persona, chat.messages, engine.tokenizer, context - for_reply)
            except PromptTooLong:
                if for_reply <= ANSWER_TOKENS:
                    raise
            # Front ends often send a cap of thousands, which is no reason to refuse a turn.
            return fit_prompt(persona, chat.messages, engine.tokenizer, context - ANSWER_TOKENS)

        # The slot is part of the seed, so without one the same chat gets a new reply each time.
        slot = token_hex(8) if chat.seed is None else str(chat.seed)
        return Request(await replica.between_steps(fit), sampling, chat.schema, slot)
