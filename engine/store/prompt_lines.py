"""How a journal segment stores the request and the time of each reply.

Most turns of a prompt recur within a partition, so a segment numbers its distinct turns and holds
each once. A prompt line is a JSON array of:

1. the start of the reply's key;
2. the time, in milliseconds since the epoch;
3. the sampling;
4. the number of the first turn that is new to the segment;
5. the new turns, each as a role and a content;
6. the numbers of all the prompt's turns.

If a line is damaged, the prompts that need its turns are unknown, and no reply is lost.
"""

import time
from collections.abc import Iterable
from typing import Any

import orjson
from pydantic import TypeAdapter, ValidationError

from ...schemas.requests import Request

_KEY_DIGITS = 12
"""Enough of a key to find its record within one segment."""
_Turn = tuple[str, str]
_TurnNumbers = tuple[int, ...]
_PROMPT_LINE = TypeAdapter(tuple[str, int, dict[str, Any], int, list[_Turn], _TurnNumbers])


class PromptEncoder:
    """Makes the prompt lines of one segment."""

    def __init__(self) -> None:
        self._turn_numbers: dict[int, int] = {}
        """By the turn's hash, so that prompts are not kept in memory."""

    def encode(self, key: str, request: Request) -> bytes:
        """Return the line for a request whose reply has just arrived."""
        known = self._turn_numbers
        first_new = len(known)
        new_turns = []
        numbers = []
        for message in request.messages:
            turn = message["role"], message["content"]
            turn_hash = hash(turn)
            number = known.get(turn_hash)
            if number is None:
                number = len(known)
                known[turn_hash] = number
                new_turns.append(turn)
            numbers.append(number)
        now_ms = time.time_ns() // 1_000_000
        fields = key[:_KEY_DIGITS], now_ms, request.sampling, first_new, new_turns, numbers
        return orjson.dumps(fields, option=orjson.OPT_APPEND_NEWLINE)


class SegmentPrompts:
    """The prompt lines of one segment."""

    def __init__(self, lines: Iterable[bytes]) -> None:
        self._by_key: dict[str, tuple[int, str, _TurnNumbers]] = {}
        self._turns: dict[int, _Turn] = {}
        for line in lines:
            try:
                fields = _PROMPT_LINE.validator.validate_json(line, strict=True)
            except ValidationError:
                continue
            key, time_ms, sampling, first_new, new_turns, numbers = fields
            sampling = orjson.dumps(sampling, option=orjson.OPT_SORT_KEYS).decode()
            self._by_key[key] = time_ms, sampling, numbers
            self._turns.update(enumerate(new_turns, first_new))

    def columns(self, key: str) -> dict[str, Any]:
        """Return a key's `time`, `sampling` and `messages` for `calls`, if they are known."""
        line = self._by_key.get(key[:_KEY_DIGITS])
        if line is None:
            return {}
        time_ms, sampling, numbers = line
        turns = list(map(self._turns.get, numbers))
        return {"time": time_ms, "sampling": sampling, "messages": turns if all(turns) else None}
