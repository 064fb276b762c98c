"""`review.jsonl`, which holds one decision a line and is only ever appended to.

A line is `{"id": ..., "action": "approve"}`, or `reject`, or `edit` with `messages`, or `clear`,
which takes a decision back. The last line for an id wins.
"""

import codecs
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, cast, get_args

import orjson

from ...schemas.errors import BadInput
from ...schemas.job import Job
from ...schemas.records import Message
from ..store.storage.local_path import LocalPath
from ..store.versioned import check_version

Action = Literal["approve", "reject", "edit", "clear"]

_FORMAT = 1
_ACTIONS = get_args(Action)
_ROLES = ("system", "user", "assistant")
_MAX_FAULTS_NAMED = 10
_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


class InvalidDecision(ValueError):
    """A record that is no decision. The message says what it lacks."""


@dataclass(frozen=True, slots=True)
class Decision:
    """What the user has decided about one sample."""

    id: str
    action: Action
    messages: list[Message] | None = None
    """For an edit: the turns after the system prompt."""

    @classmethod
    def parse(cls, record: Any) -> "Decision":
        """Read a line's JSON value. Raises `InvalidDecision`."""
        if not isinstance(record, dict) or not isinstance(record.get("id"), str):
            raise InvalidDecision("it needs an `id` in quotes")
        action = record.get("action")
        if action not in _ACTIONS:
            raise InvalidDecision(f"its `action` must be one of {', '.join(_ACTIONS)}")
        messages = _edited_turns(record.get("messages")) if action == "edit" else None
        return cls(record["id"].strip(), cast(Action, action), messages)


@dataclass
class Decisions:
    """The decisions that stand, and the lines that could not be read."""

    by_id: dict[str, Decision] = field(default_factory=dict)
    edits: dict[str, list[Message]] = field(default_factory=dict)
    """The turns of each edited sample, by its id."""
    counts: Counter[str] = field(default_factory=Counter)
    """By action."""
    faults: list[str] = field(default_factory=list)

    def add(self, decision: Decision) -> None:
        """Put a decision in the place of any earlier one on its sample."""
        if earlier := self.by_id.pop(decision.id, None):
            self.counts[earlier.action] -= 1
            self.edits.pop(decision.id, None)
        if decision.action != "clear":
            self.by_id[decision.id] = decision
            self.counts[decision.action] += 1
        if decision.messages:
            self.edits[decision.id] = decision.messages

    def warnings(self) -> list[str]:
        """Name the damaged lines."""
        unnamed = len(self.faults) - _MAX_FAULTS_NAMED
        rest = [f"{unnamed:,} more lines of that file are ignored."] if unnamed > 0 else []
        return [*self.faults[:_MAX_FAULTS_NAMED], *rest]


class DecisionFile:
    """A job's file of decisions, which other programs and the user may write to as well."""

    def __init__(self, job: Job) -> None:
        self.path = Path(job.review)
        self._decisions = Decisions()
        self._read_at: tuple[int, int] | None = None

    def read(self) -> Decisions:
        """Return the decisions as the file has them now. A missing file has none."""
        try:
            state = _size_and_time(self.path.stat())
            if state != self._read_at:
                with self.path.open("rb") as file:
                    self._decisions = self._parse(file)
                self._read_at = state
        except FileNotFoundError:
            self._decisions = Decisions()
            self._read_at = None
        except OSError as error:
            raise BadInput(f"{self.path}: cannot read the decisions ({error.strerror})") from None
        return self._decisions

    def append(self, decisions: Iterable[Decision]) -> None:
        """Add decisions, and return once they would survive a power cut."""
        decisions = list(decisions)
        time = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        lines = b"".join(_encode(decision, time) for decision in decisions)
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a+b") as file:
                before = _size_and_time(os.fstat(file.fileno()))
                size, _ = before
                file.seek(max(size - 1, 0))
                if file.read(1) not in (b"", b"\n"):
                    # A line that was typed by hand, or cut off by a kill, must not swallow ours.
                    lines = b"\n" + lines
                file.write(lines)
                file.flush()
                os.fsync(file.fileno())
                after = _size_and_time(os.fstat(file.fileno()))
            if not size:
                LocalPath(self.path.parent).sync_folder()
        except OSError as error:
            raise BadInput(f"{self.path}: cannot save the decision ({error.strerror})") from None
        if before == self._read_at and after[0] == size + len(lines):
            # Nobody else has written, so a long file need not be read again.
            for decision in decisions:
                self._decisions.add(decision)
            self._read_at = after

    def _parse(self, lines: Iterable[bytes]) -> Decisions:
        decisions = Decisions()
        for number, line in enumerate(lines, 1):
            if number == 1 and line.startswith(_UTF16_MARKS):
                # No line of it would count, and an editor would garble those that we add.
                raise BadInput(f"{self.path}: this is UTF-16 text; save it as UTF-8")
            content = line.removeprefix(codecs.BOM_UTF8).strip()
            if not content:
                continue
            try:
                record = orjson.loads(content)
                if isinstance(record, dict) and isinstance(record.get("format"), int):
                    check_version(self.path, record["format"], _FORMAT)
                decisions.add(Decision.parse(record))
            except (orjson.JSONDecodeError, InvalidDecision) as error:
                cause = error if isinstance(error, InvalidDecision) else _why_unreadable(content)
                decisions.faults.append(f"{self.path}:{number}: this line is ignored: {cause}.")
        return decisions


def read_decisions(job: Job) -> Decisions:
    """Read a job's decisions once."""
    return DecisionFile(job).read()


def ids_with(decisions: Mapping[str, Decision], *actions: Action) -> list[str]:
    """List the samples on which one of these actions stands."""
    return [decision.id for decision in decisions.values() if decision.action in actions]


def _why_unreadable(line: bytes) -> str:
    # Windows PowerShell appends UTF-16, which is full of NULs.
    is_utf8 = b"\0" not in line and line.decode(errors="ignore").encode() == line
    return "it is not valid JSON" if is_utf8 else "it is not UTF-8 text"


def _edited_turns(messages: Any) -> list[Message]:
    """A copied row's system prompt is dropped, since each run renders it from the profile."""
    if not isinstance(messages, list) or not all(map(_is_turn, messages)):
        raise InvalidDecision("an edit needs `messages`, a list of {role, content}")
    if not messages or messages[-1]["role"] != "assistant" or not messages[-1]["content"].strip():
        raise InvalidDecision("an edit's `messages` must end with the character's reply")
    turns = messages[1:] if messages[0]["role"] == "system" else messages
    return [Message(role=turn["role"], content=turn["content"]) for turn in turns]


def _is_turn(turn: Any) -> bool:
    if not isinstance(turn, dict):
        return False
    return turn.get("role") in _ROLES and isinstance(turn.get("content"), str)


def _encode(decision: Decision, time: str) -> bytes:
    record: dict[str, Any] = {"id": decision.id, "action": decision.action}
    if decision.messages:
        record["messages"] = decision.messages
    return orjson.dumps(record | {"time": time, "format": _FORMAT}) + b"\n"


def _size_and_time(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns
