"""The client through which recipes and judges call a model. It journals every reply."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from ...schemas.errors import BadInput, StoppedEarly
from ...schemas.models import ModelSpec
from ...schemas.records import Message, Rejection
from ...schemas.requests import Reply, Request
from ...schemas.sampling import Sampling
from ..shard_stats import MissingRequests, ShardStats
from ..store.journal import Journal
from ..text.words import estimate_tokens
from .answers import AnswerReader
from .attempt_offset import attempt_offset
from .backend import ReplyUnavailable
from .call_log import Call, log_call
from .fallbacks import FallbackChain
from .journal_key import model_identity, request_key
from .reasoning_room import USABLE_SHARE_OF_CONTEXT, ReasoningRoom, reserved_for_reply
from .structured import Shape, parse_all, schema_of

_TOO_LARGE = ("too_long", "over_token_limit")
"""The failures that a request may escape with less room for reasoning."""


class Rejected(Exception):
    """Raised for a reply that cannot be used.

    `text` is what the model wrote. `final` means that another attempt would fail in the same way.
    """

    def __init__(self, rejection: Rejection, text: str = "", final: bool = False) -> None:
        super().__init__(rejection, text, final)
        self.rejection = rejection
        self.text = text
        self.final = final


class Teacher:
    """A model's client, which returns the journal's reply to a request or else buys and stores one.

    `slot` and `attempt` tell apart several draws of one prompt: the same pair is never bought
    twice. `max_tokens` is a step's own cap, which the job file's `sampling.max_tokens` replaces.
    A model's reasoning has room of its own, and is taken out of every reply. A request that failed
    is tried again by the next run that needs it.
    """

    def __init__(
        self,
        model: ModelSpec,
        sampling: Sampling | None,
        journal: Journal,
        room_of: Callable[[ModelSpec], ReasoningRoom],
        buy: Callable[[Request], Awaitable[Reply]],
        stats: ShardStats,
        halt: Callable[[BadInput | StoppedEarly], None],
    ) -> None:
        self.model = model
        self._helper: Teacher | None = None
        self._is_helper = False
        self._sampling = model.sampling_with(sampling)
        self._identity = model_identity(model)
        self._journal = journal
        self._chain = FallbackChain(model, sampling, room_of)
        self._buy = buy
        self._stats = stats
        self._halt = halt

    @property
    def helper(self) -> "Teacher":
        """The client for questions and players: the recipe's `helper`, or else this one."""
        return self._helper or self

    def use_helper(self, helper: "Teacher") -> None:
        """Set `helper` to another model's client, whose requests are then counted apart."""
        self._helper = helper
        helper._is_helper = True

    def room(self, max_tokens: int) -> int:
        """Return how many estimated tokens a prompt may take, beside a reply of this length."""
        cap = self._sampling.get("max_tokens", max_tokens)
        reply_tokens = reserved_for_reply(self.model, cap, max_tokens)
        return int((self.model.context - reply_tokens) * USABLE_SHARE_OF_CONTEXT)

    async def ask(
        self, messages: list[Message], *, slot: str = "", attempt: int = 0, max_tokens: int = 256
    ) -> str:
        """Return the reply's text. Raises `Rejected` if it failed, was cut off or is empty."""
        reply = await self.reply(messages, slot=slot, attempt=attempt, max_tokens=max_tokens)
        return _complete_text(reply)

    async def ask_json(
        self,
        messages: list[Message],
        shape: type[Shape],
        *,
        slot: str = "",
        attempt: int = 0,
        max_tokens: int = 512,
    ) -> Shape:
        """Parse the reply into a pydantic model. Raises `Rejected`, also if it holds none."""
        items = await self.ask_list(
            messages, shape, most=1, slot=slot, attempt=attempt, max_tokens=max_tokens
        )
        return items[0]

    async def ask_list(
        self,
        messages: list[Message],
        shape: type[Shape],
        *,
        most: int,
        slot: str = "",
        attempt: int = 0,
        max_tokens: int = 1024,
    ) -> list[Shape]:
        """Parse the reply into one to `most` pydantic models. Raises `Rejected` as `ask_json` does.

        They are asked for as `{"items": [...]}`, or as a bare object if `most` is 1.
        """
        schema = schema_of(shape, most if most > 1 else None)
        reply = await self.reply(
            messages, slot=slot, attempt=attempt, max_tokens=max_tokens, schema=schema
        )
        items = parse_all(_complete_text(reply), shape)
        if not items:
            fields = ", ".join(shape.model_fields)
            raise Rejected(Rejection("malformed", f"no JSON object with {fields}"), reply.text)
        return items[:most]

    async def reply(
        self,
        messages: list[Message],
        *,
        slot: str = "",
        attempt: int = 0,
        max_tokens: int = 256,
        schema: dict[str, Any] | None = None,
        keeps_thoughts: bool = False,
    ) -> Reply:
        """Return the reply without its reasoning, however it finished.

        `<thought>` passages stay if the prompt names that tag, or with `keeps_thoughts`. Raises
        `ReplyUnavailable` if the reply is not in the journal and cannot be bought now.
        """
        sampling = {"max_tokens": max_tokens} | self._sampling
        request = Request(messages, sampling, schema, slot, attempt + attempt_offset())
        key = request_key(self._identity, request)
        reader = AnswerReader(request, keeps_thoughts, self.model.kind != "local")
        stored = await self._journal.get_or_claim(key)
        if stored and stored.finish == "stop" and not self._journal.added_tokens(key):
            self._count_replayed(stored)
            reply = reader.answer(stored, 0)
        else:
            if stored:
                self._journal.claim(key)
            try:
                reply = await self._final_reply(key, reader, stored, max_tokens)
            finally:
                self._journal.release(key)
        call_id = self._journal.call_id(key)
        log_call(Call(call_id, reply.output_tokens, self._answered_by(key), self._is_helper))
        return reply

    async def loss(self, messages: list[Message]) -> float:
        """Return a local model's loss on the last turn, in nats. It is journalled like a reply.

        Raises `Rejected` if the request failed, and `ReplyUnavailable` as `reply` does.
        """
        request = Request(messages, {"max_tokens": 0}, wants_loss=True)
        key = request_key(self._identity, request)
        reply = await self._journal.get_or_claim(key)
        if reply and not self._journal.failed_earlier(key):
            self._count_replayed(reply)
        else:
            if reply:
                self._journal.claim(key)
            try:
                reply = await self._buy_and_store(key, [request])
            finally:
                self._journal.release(key)
        if reply.finish == "error":
            raise rejection_error(reply)
        return float(reply.text)

    async def _final_reply(
        self, key: str, reader: AnswerReader, reply: Reply | None, step_cap: int
    ) -> Reply:
        """Buy the reply if need be, and again while its room for reasoning is what spoils it."""
        request = reader.request
        requests = None
        if reply is None or self._journal.failed_earlier(key):
            first = replace(request, failed_before=True) if reply else request
            tried = self._journal.added_tokens(key)
            requests = await self._chain.first_requests(first, step_cap, tried)
            reply = await self._buy_and_store(key, requests)
        while True:
            if requests:
                model = self._chain.models[reply.rank]
                added = requests[reply.rank].added_tokens
            else:
                model = self._chain.named(self._journal.model(key))
                added = self._journal.added_tokens(key)
            reasoning = model.reasoning
            ran_out = reader.ran_out_in_reasoning(reply, added)
            if (ran_out or added > 0) and reader.shows_reasoning(reply):
                await reasoning.note_reasoning()
            resized = None
            if ran_out:
                resized = reasoning.larger_request(model.version_of(request), step_cap, added)
            elif reply.error in _TOO_LARGE:
                exhausted = self._journal.exhausted_tokens(key)
                resized = reasoning.smaller_request(model.version_of(request), added, exhausted)
            if resized is None:
                break
            requests = self._chain.resized_requests(request, model, resized)
            reply = await self._buy_and_store(key, requests)

        sent = requests[reply.rank] if requests else None
        if sent is None:
            self._count_replayed(reply)
        elif reply.finish != "error" and (alarm := reasoning.count(sent, ran_out=ran_out)):
            self._halt(alarm)
        if ran_out or reply.finish == "error":
            self._stats.retryable += 1
        if ran_out:
            return replace(reply, text="")
        return reader.answer(reply, added)

    def _answered_by(self, key: str) -> str:
        # A local model keeps its replies when its folder is moved, and then has today's name.
        stored_name = self._journal.model(key) if self.model.kind == "api" else ""
        return stored_name or self.model.model

    def _count_replayed(self, reply: Reply) -> None:
        self._stats.replayed += 1
        self._stats.replayed_output_tokens += reply.output_tokens

    async def _buy_and_store(self, key: str, requests: list[Request]) -> Reply:
        """Buy one reply. `requests` are the model's own and then its fallbacks'."""
        stats = self._stats
        request, *fallbacks = requests
        if fallbacks:
            request = replace(request, fallbacks=fallbacks)
        try:
            reply = await self._buy(request)
        except ReplyUnavailable:
            input_tokens = sum(estimate_tokens(turn["content"]) for turn in request.messages)
            output_cap = request.sampling["max_tokens"] - request.added_tokens
            missing = MissingRequests(1, input_tokens, output_cap)
            stats.count_missing(missing, "helper" if self._is_helper else "main")
            raise
        model = self._chain.models[reply.rank]
        name = model.spec.model
        stats.count_bought(reply, name)
        try:
            sent = requests[reply.rank]
            self._journal.put(key, reply, model=name, source=model.source, request=sent)
            await self._journal.commit()
        except StoppedEarly as cause:
            # Nothing more is bought, and a reply that is not stored is not used.
            self._halt(cause)
            stats.count_missing(MissingRequests(1))
            raise ReplyUnavailable from None
        return reply


def rejection_error(reply: Reply) -> Rejected:
    """Build the error for a reply that failed, was cut off, was filtered or has no text."""
    if reply.finish == "error":
        return Rejected(Rejection(reply.error or "error", reply.text), final=True)
    if reply.finish == "length" and not reply.text.strip():
        detail = "reasoning left no room for the reply; raise the model's reasoning_tokens"
        return Rejected(Rejection("truncated", detail), final=True)
    if reply.finish == "length":
        return Rejected(Rejection("truncated", "cut off at sampling.max_tokens"), reply.text)
    if reply.finish == "filtered":
        return Rejected(Rejection("filtered", "stopped by the provider's filter"), reply.text)
    return Rejected(Rejection("empty"))


def _complete_text(reply: Reply) -> str:
    if reply.finish == "stop" and reply.text.strip():
        return reply.text
    raise rejection_error(reply)
