"""The journal: every paid reply, stored before it is used.

A reply is stored under its request's key, which `engine/models/journal_key.py` computes.
A partition (one character and recipe) is a folder of append-only JSON Lines segments, which
`storage/segments.py` writes. A segment has one writer for life, and three kinds of line:

- The header comes first. It gives the format's version, and the run, model and source of all the
  segment's replies. In version 1 each record names its model and source, and there is no run.
- A record is an object with a reply. It can be read without any other line.
- A prompt line, described in `prompt_lines.py`, is an array. A replay does not parse it.
"""

import asyncio
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, get_args

import orjson

from ...schemas.errors import StoppedEarly
from ...schemas.requests import Finish, Reply, Request
from ..hashing import digest
from .prompt_lines import PromptEncoder
from .storage.segments import PROMPT_LINE_START
from .storage.storage_path import StoragePath
from .versioned import check_version

VERSION = 2
_VERSION_KEY = "rolecast_journal"
_REQUIRED_FIELDS = frozenset({"key", "text", "input_tokens", "output_tokens", "usd"})
_FIELD_TYPES: dict[str, Any] = {
    "key": str,
    "text": str,
    "input_tokens": int,
    "output_tokens": int,
    "usd": int | float,
    "finish": str,
    "error": str | None,
    "token_bounds": list,
    "reasoning_tokens": int,
    "added_tokens": int,
    "model": str,
    "source": str,
}
"""Every field that a record may have."""
_FINISHES = get_args(Finish)
_KEY_DIGITS_IN_CALL_ID = 16


class CallIds:
    """Makes the ids of one partition's replies, which depend on no run and no time."""

    def __init__(self, folder: StoragePath) -> None:
        self._prefix = digest(folder.parent.name, folder.name, size=6)

    def of(self, key: str, number: int = 1) -> str:
        """Return the id of a key's first record in the journal's order, or of a later one."""
        call_id = self._prefix + key[:_KEY_DIGITS_IN_CALL_ID]
        return call_id if number == 1 else f"{call_id}-{number}"


class _Replies:
    """A partition's replies by key.

    Of several the first is used, unless it failed, or was cut off and a later one had more room.
    """

    def __init__(self, folder: StoragePath, run_id: str) -> None:
        self.used: dict[str, Reply] = {}
        self.models: dict[str, str] = {}
        """The name of the model that gave each used reply."""
        self.repeated: dict[str, list[Reply]] = {}
        """All the replies, in order, of each key that has more than one."""
        self.added_tokens: dict[str, int] = {}
        """The room for reasoning that each used reply was bought with, if it had any."""
        self.exhausted_tokens: dict[str, int] = {}
        """The most room for reasoning with which a key's reply was still cut off."""
        self.failed_in_run: set[str] = set()
        for record in read_records(folder):
            added_tokens = record.get("added_tokens", 0)
            in_run = record["run"] == run_id
            self.add(record["key"], _reply_of(record), record["model"], added_tokens, in_run)

    def add(self, key: str, reply: Reply, model: str, added_tokens: int, in_run: bool) -> None:
        if in_run and reply.finish == "error":
            self.failed_in_run.add(key)
        if reply.finish == "length" and added_tokens > self.exhausted_tokens.get(key, 0):
            self.exhausted_tokens[key] = added_tokens
        used = self.used.get(key)
        if used:
            self.repeated.setdefault(key, [used]).append(reply)
            earlier_tokens = self.added_tokens.get(key, 0)
            had_less_room = used.finish == "length" and earlier_tokens < added_tokens
            if used.finish != "error" and not had_less_room:
                return
        self.used[key] = reply
        self.models[key] = model
        if added_tokens or used:
            self.added_tokens[key] = added_tokens


class Journal:
    """One partition, with new segments for the replies that the run `run_id` adds.

    It is read into memory on first use. `get_or_claim` does that without blocking the event loop.
    """

    def __init__(self, folder: StoragePath, run_id: str = "") -> None:
        self._folder = folder
        self._run_id = run_id
        self._call_ids = CallIds(folder)
        self._is_read = False
        self._read_lock = asyncio.Lock()
        self._claims: dict[str, asyncio.Event] = {}
        """The keys whose replies are being bought. An event is set when its claim is released."""
        self._segments: dict[tuple[str, str], _OpenSegment] = {}
        """By model and source."""

    def get(self, key: str) -> Reply | None:
        """Look a reply up."""
        return self._replies.used.get(key)

    def model(self, key: str) -> str:
        """Return the name of the model whose reply `get` gives, or "" if it was not recorded."""
        return self._replies.models.get(key, "")

    def added_tokens(self, key: str) -> int:
        """Return the room for reasoning that the reply which `get` gives was bought with."""
        return self._replies.added_tokens.get(key, 0)

    def exhausted_tokens(self, key: str) -> int:
        """Return the most room for reasoning with which a reply to the key was still cut off."""
        return self._replies.exhausted_tokens.get(key, 0)

    def failed_earlier(self, key: str) -> bool:
        """Whether the key's reply is a failure that this run should try again.

        Its cause may have been mended since, unless it is the provider's verdict on the prompt.
        """
        reply = self.get(key)
        if reply is None or reply.finish != "error" or reply.error == "filtered":
            return False
        return key not in self._replies.failed_in_run

    def holds(self, key: str, reply: Reply, added_tokens: int) -> bool:
        """Whether this very reply is stored under the key, even if another is used."""
        # A refusal, or reasoning that was cut off, may look the same whatever its room was.
        if reply.finish != "stop" and added_tokens != self.added_tokens(key):
            return False
        if reply.finish == "error" and self.failed_earlier(key):
            return False
        return reply in self._replies.repeated.get(key, [self.get(key)])

    def call_id(self, key: str) -> str:
        """Return the id of the reply that `get` gives for a stored key."""
        repeated = self._replies.repeated.get(key)
        if repeated:
            return self._call_ids.of(key, repeated.index(self._replies.used[key]) + 1)
        return self._call_ids.of(key)

    async def get_or_claim(self, key: str) -> Reply | None:
        """Return the stored reply, or else None, and claim the key for the caller to buy.

        The caller must then `release` it. Until then, others who ask for the key wait here, so no
        key is bought twice. If no reply was stored meanwhile, one of them gets the claim.
        """
        if not self._is_read:
            await self._read_in_thread()
        while key in self._claims:
            await self._claims[key].wait()
        stored = self.get(key)
        if stored is None:
            self.claim(key)
        return stored

    def claim(self, key: str) -> None:
        """Claim a key whose reply `get_or_claim` has just returned, to buy a better one."""
        self._claims[key] = asyncio.Event()

    def release(self, key: str) -> None:
        """End a claim, whether or not the reply was bought, and wake those who wait for it."""
        self._claims.pop(key).set()

    def put(
        self, key: str, reply: Reply, *, model: str, source: str, request: Request | None = None
    ) -> None:
        """Add a reply, and its request. It is safe from a kill once `commit` or `close` returns."""
        replies = self._replies  # Read first, or this reply would be added twice.
        segment = self._segments.get((model, source))
        if segment is None:
            header = {_VERSION_KEY: VERSION, "run": self._run_id, "model": model, "source": source}
            segment = _OpenSegment(self._folder, header)
            self._segments[model, source] = segment
        segment.append(key, reply, request)
        replies.add(key, reply, model, request.added_tokens if request else 0, in_run=True)

    async def commit(self) -> None:
        """Wait until all replies added so far are stored."""
        for segment in list(self._segments.values()):
            await segment.writer.commit()

    def close(self) -> None:
        """Store the remaining replies and end the segments."""
        while self._segments:
            _, segment = self._segments.popitem()
            segment.writer.close()

    async def aclose(self) -> None:
        """Close without blocking the event loop on the disk or S3."""
        failure = None
        while self._segments:
            _, segment = self._segments.popitem()
            try:
                await segment.writer.aclose()
            except StoppedEarly as error:
                failure = error
        if failure:
            raise failure

    @cached_property
    def _replies(self) -> _Replies:
        return _Replies(self._folder, self._run_id)

    async def _read_in_thread(self) -> None:
        async with self._read_lock:
            if not self._is_read:
                self._replies = await asyncio.to_thread(_Replies, self._folder, self._run_id)
                self._is_read = True


def read_records(folder: StoragePath) -> Iterator[dict[str, Any]]:
    """Yield a partition's records, oldest segment first, as `parse_records` gives them."""
    for path, lines in folder.read_segments():
        yield from parse_records(path, lines)


def parse_records(path: StoragePath, lines: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    """Yield the records among one file's lines, with all their fields. Damaged ones are skipped."""
    defaults = {"finish": "stop", "error": None, "run": "", "model": "", "source": ""}
    for line in lines:
        if line.startswith(PROMPT_LINE_START):
            continue
        try:
            record = orjson.loads(line)
        except orjson.JSONDecodeError:
            continue
        if not isinstance(record, dict):
            continue
        if _is_intact(record):
            yield defaults | record
        elif isinstance(record.get(_VERSION_KEY), int):
            check_version(path, record.pop(_VERSION_KEY), VERSION)
            defaults |= record


def _is_intact(record: dict[str, Any]) -> bool:
    """Whether a record has its fields and no others. A misspelt `finish` would hide a failure."""
    return (
        record.keys() >= _REQUIRED_FIELDS
        and all(isinstance(value, _FIELD_TYPES.get(name, ())) for name, value in record.items())
        and record.get("finish", "stop") in _FINISHES
    )


class _OpenSegment:
    """A segment that is being written, and the turns of prompts that it already holds."""

    def __init__(self, folder: StoragePath, header: dict[str, Any]) -> None:
        self.writer = folder.new_segment(orjson.dumps(header, option=orjson.OPT_APPEND_NEWLINE))
        self._prompts = PromptEncoder()

    def append(self, key: str, reply: Reply, request: Request | None) -> None:
        record = {
            "key": key,
            "text": reply.text,
            "input_tokens": reply.input_tokens,
            "output_tokens": reply.output_tokens,
            "usd": reply.usd,
        }
        if reply.finish != "stop" or reply.error:
            record["finish"] = reply.finish
            record["error"] = reply.error
        if reply.token_bounds:
            record["token_bounds"] = reply.token_bounds
        if reply.reasoning_tokens:
            record["reasoning_tokens"] = reply.reasoning_tokens
        if request and request.added_tokens:
            record["added_tokens"] = request.added_tokens
        lines = orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE)
        if request:
            lines = self._prompts.encode(key, request) + lines
        try:
            self.writer.append(lines)
        except StoppedEarly:
            self._prompts = PromptEncoder()  # The writer goes on in a new segment.
            raise


def _reply_of(record: dict[str, Any]) -> Reply:
    return Reply(
        text=record["text"],
        finish=record["finish"],
        input_tokens=record["input_tokens"],
        output_tokens=record["output_tokens"],
        usd=record["usd"],
        error=record["error"],
        reasoning_tokens=record.get("reasoning_tokens", 0),
        token_bounds=tuple(record["token_bounds"]) if "token_bounds" in record else None,
    )
