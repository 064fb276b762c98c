"""The room that a model gets for its reasoning, on top of the output cap for its reply.

No list says which models reason. A request is first sent with the reply's cap alone. If reasoning
uses that up, it is sent again with more room, and the model's later requests start with room. One
that is refused as too large is sent again with less. The room is no part of a journal key, so
finding this out changes no prompt and loses no stored reply.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from ...schemas.errors import BadInput, StoppedEarly
from ...schemas.models import ModelSpec
from ...schemas.requests import Request
from ..store.output import Output
from ..store.storage.storage_path import StoragePath
from ..text.words import estimate_tokens
from .journal_key import model_identity

USABLE_SHARE_OF_CONTEXT = 0.8
"""Token counts are estimated, so a prompt leaves a margin for the estimate's error."""

# The first fits beside any built-in prompt in the default context, and in most providers' limits.
FIRST_ROOM = 4096
_ROOMS = (FIRST_ROOM, 16384)
_MIN_GROWTH = 1.5
"""A reply is paid for again only if its cap can be this many times what it was."""
_MIN_CASES = 5
_CAP_FIELDS = frozenset({"max_tokens", "max_completion_tokens"})


@dataclass(slots=True)
class _Findings:
    """What one process has seen of one model in one run."""

    reasons: bool = False
    bought: int = 0
    past_first_room: int = 0
    """The bought requests that needed more than the first room."""
    ran_out: int = 0
    """The bought requests whose reasoning used up all the room that they could get."""

    def is_most(self, count: int) -> bool:
        """Whether this is at least half of the bought requests, and more than a few."""
        return count >= max(_MIN_CASES, self.bought / 2)


@lru_cache(maxsize=32)
def _findings(_output: Output, _run_id: str, _model_key: str) -> _Findings:
    return _Findings()


class ReasoningRoom:
    """Chooses the whole output cap of each request that one shard sends to one model.

    That a model reasons is noted under `pins/`, for the other workers and for later runs.
    """

    def __init__(self, output: Output, model: ModelSpec) -> None:
        self._model = model
        self._findings = _findings(output, output.run_id, model.key)
        self._note = output.pins / "reasoning" / model_identity(model)
        self._note_read = False
        self._note_lock = asyncio.Lock()

    async def first_request(self, request: Request, step_cap: int, tried: int = 0) -> Request:
        """Return the request with the room to start from. `tried` was added to it last time."""
        if not self._note_read:
            await self._read_note()
        rooms = self._rooms(request)
        if rooms and self._model.reasoning_tokens is not None:
            return self._with_room(request, step_cap, rooms[0])
        findings = self._findings
        if rooms and (findings.reasons or tried > 0):
            needs_most = tried > rooms[0] or findings.is_most(findings.past_first_room)
            return self._with_room(request, step_cap, rooms[-1] if needs_most else rooms[0])
        return self._with_room(request, step_cap, 0)

    def larger_request(self, request: Request, step_cap: int, tried: int) -> Request | None:
        """Return the request with more room than the `tried` tokens, or None if there is none."""
        tried_cap = request.sampling["max_tokens"] + tried
        least = tried_cap * _MIN_GROWTH if self._model.reasoning_tokens is None else tried_cap + 1
        for room in self._rooms(request):
            larger = self._with_room(request, step_cap, room)
            if larger.sampling["max_tokens"] >= least:
                return larger
        return None

    def smaller_request(self, request: Request, refused: int, exhausted: int) -> Request | None:
        """Return the request with less room than the `refused` tokens, or None if that is no use.

        With `exhausted` tokens of room, its reply has been cut off already.
        """
        if refused <= 0 or self._model.reasoning_tokens is not None:
            return None
        cap = request.sampling["max_tokens"]
        # The next lower power of two, as most providers' limits are.
        whole_cap = 2 ** ((cap + refused - 1).bit_length() - 1)
        if whole_cap < (cap + exhausted) * _MIN_GROWTH:
            return None
        return with_cap(request, whole_cap)

    async def note_reasoning(self) -> None:
        """Give the model's requests room from now on."""
        if self._findings.reasons:
            return
        self._findings.reasons = True
        # Without the note, others only find it out for themselves.
        with suppress(OSError, BadInput, StoppedEarly):
            await asyncio.to_thread(self._note.write_atomic, self._model.model.encode())

    def count(self, last: Request, *, ran_out: bool) -> BadInput | None:
        """Count a bought request by its last try. Return the alarm, if reasoning spoils most."""
        findings = self._findings
        findings.bought += 1
        if last.added_tokens > FIRST_ROOM:
            findings.past_first_room += 1
        if not ran_out:
            return None
        findings.ran_out += 1
        if not findings.is_most(findings.ran_out):
            return None
        return BadInput(
            f"{self._model.model} spends its output cap of {last.sampling['max_tokens']:,} tokens "
            f"on reasoning, and no answer is left. {self._remedy(last)}, or have it reason less in "
            "`extra_body`."
        )

    def _remedy(self, request: Request) -> str:
        if not self._rooms(request):
            return "Raise the cap in `extra_body`"
        if _context_is_known(self._model):
            return "Give the model a higher `reasoning_tokens` and a `context` that holds them"
        return "Give the model a higher `reasoning_tokens`"

    def _rooms(self, request: Request) -> tuple[int, ...]:
        """The rooms to try, in order. A cap in `extra_body` would override any."""
        if not _CAP_FIELDS.isdisjoint(request.sampling.get("extra_body") or ()):
            return ()
        chosen = self._model.reasoning_tokens
        return _ROOMS if chosen is None else (chosen,)

    def _with_room(self, request: Request, step_cap: int, room: int) -> Request:
        """Raise the request's cap by the room, as far as the context holds it."""
        cap = request.sampling["max_tokens"]
        if not room and cap <= step_cap:
            return request
        if self._model.reasoning_tokens is None:
            # What the user's cap has beyond the step's own is room for reasoning already.
            whole_cap = max(cap, min(cap, step_cap) + room)
        else:
            whole_cap = cap + room
        least = reserved_for_reply(self._model, cap, step_cap)
        if whole_cap > least and _context_is_known(self._model):
            prompt = sum(estimate_tokens(message["content"]) for message in request.messages)
            free = self._model.context - int(prompt / USABLE_SHARE_OF_CONTEXT)
            whole_cap = min(whole_cap, max(free, least))
        return request if whole_cap == cap else with_cap(request, whole_cap)

    async def _read_note(self) -> None:
        async with self._note_lock:
            if not self._note_read and not self._findings.reasons:
                noted = await _exists(self._note)
                self._findings.reasons |= noted
            self._note_read = True


def with_cap(request: Request, whole_cap: int) -> Request:
    """Return the request with this output cap, which the journal's key leaves out."""
    added_tokens = whole_cap - request.sampling["max_tokens"]
    sampling = request.sampling | {"max_tokens": whole_cap}
    return replace(request, sampling=sampling, added_tokens=added_tokens)


async def _exists(path: StoragePath) -> bool:
    return path.exists() if isinstance(path, Path) else await asyncio.to_thread(path.exists)


def reserved_for_reply(model: ModelSpec, cap: int, step_cap: int) -> int:
    """Return the tokens of the context that a prompt leaves free for the output.

    However high the user's cap and `reasoning_tokens` are, the prompt keeps half of the context.
    """
    if _context_is_known(model):
        cap += model.reasoning_tokens or 0
    return min(cap, max(step_cap, model.context // 2))


def _context_is_known(model: ModelSpec) -> bool:
    """An API's default `context` only sizes the prompts: the server may have far more."""
    return model.kind != "api" or "context" in model.model_fields_set
