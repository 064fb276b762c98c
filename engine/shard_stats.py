"""The counts that a shard reports to the driver, which never sees its rows."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Literal

from ..schemas.records import Rejection
from ..schemas.requests import Reply

MIN_FAILURES_AT_END = 5
"""For `failure_message` once a run has ended: a small job never gives more evidence than this."""

_MIN_FAILURES = 40
_MIN_PASS_RATE = 0.05
_MAX_EXAMPLES = 3
_EXAMPLE_LENGTH = 200
_MERGED_BY_KEY = ("missing_by_model", "usd_by_teacher", "examples")

AskedModel = Literal["main", "helper"]
"""Whom a request is for: a recipe's `helper`, or the model that does the step's other work."""


@dataclass(frozen=True, slots=True)
class MissingRequests:
    """A count of requests that were neither stored nor bought, and the sums of their tokens."""

    requests: int = 0
    input_tokens: int = 0
    output_cap: int = 0

    def __add__(self, other: "MissingRequests") -> "MissingRequests":
        return MissingRequests(
            self.requests + other.requests,
            self.input_tokens + other.input_tokens,
            self.output_cap + other.output_cap,
        )

    def __sub__(self, other: "MissingRequests") -> "MissingRequests":
        return MissingRequests(
            self.requests - other.requests,
            self.input_tokens - other.input_tokens,
            self.output_cap - other.output_cap,
        )


@dataclass(slots=True)
class ShardStats:
    """Counts of progress, and of the replies that were bought, replayed or missing."""

    done: int = 0
    """Progress, in the units of a shard's `size`."""
    rejected: int = 0
    bought: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    usd: float = 0.0
    bought_by_teacher: Counter[str] = field(default_factory=Counter)
    """By the name of the model that answered, be it a teacher, a fallback or a helper."""
    usd_by_teacher: dict[str, float] = field(default_factory=dict)
    provider_errors: Counter[str] = field(default_factory=Counter)
    """The attempts that failed, 429s included, by the model's name."""
    replayed: int = 0
    replayed_output_tokens: int = 0
    missing_by_model: Mapping[AskedModel, MissingRequests] = field(default_factory=dict)
    """It is replaced and never changed in place, so copies of these counts may share it."""
    retryable: int = 0
    """Requests that failed or ran out of room, and that a later run may therefore answer."""
    passed: Counter[str] = field(default_factory=Counter)
    """The teacher's usable replies, by step."""
    failed: Counter[str] = field(default_factory=Counter)
    """The teacher's unusable replies, by step."""
    examples: dict[str, list[str]] = field(default_factory=dict)
    """A few of the unusable replies, by step."""
    open_conversations: Counter[int] = field(default_factory=Counter)
    """The conversations that are being bought, by the number of turns that they still need."""
    timed_turns: int = 0
    turn_seconds: float = 0.0
    """With `timed_turns`: the turns that were bought, and the sum of the time that each took."""

    @property
    def all_missing(self) -> MissingRequests:
        """The missing requests of all models together."""
        return sum(self.missing_by_model.values(), MissingRequests())

    @property
    def missing(self) -> int:
        """The number of requests that were neither stored nor bought."""
        return sum(missing.requests for missing in self.missing_by_model.values())

    @classmethod
    def of(cls, parts: Iterable["ShardStats"]) -> "ShardStats":
        """Return the sum of several shards' counts."""
        total = cls()
        for part in parts:
            total.add(part)
        return total

    def add(self, other: "ShardStats") -> None:
        """Add another shard's counts to these."""
        for name in self.__slots__:
            if name not in _MERGED_BY_KEY and (amount := getattr(other, name)):
                setattr(self, name, getattr(self, name) + amount)
        for model, missing in other.missing_by_model.items():
            self.count_missing(missing, model)
        for teacher, usd in other.usd_by_teacher.items():
            self.usd_by_teacher[teacher] = self.usd_by_teacher.get(teacher, 0.0) + usd
        for step, examples in other.examples.items():
            self.examples[step] = (self.examples.get(step, []) + examples)[:_MAX_EXAMPLES]

    def count_bought(self, reply: Reply, teacher: str) -> None:
        """Count a reply that was bought, with its tokens and cost."""
        self.bought += 1
        self.input_tokens += reply.input_tokens
        self.output_tokens += reply.output_tokens
        self.usd += reply.usd
        self.bought_by_teacher[teacher] += 1
        self.usd_by_teacher[teacher] = self.usd_by_teacher.get(teacher, 0.0) + reply.usd

    def count_missing(self, missing: MissingRequests, model: AskedModel = "main") -> None:
        """Count requests that were neither stored nor bought."""
        so_far = self.missing_by_model.get(model, MissingRequests())
        self.missing_by_model = {**self.missing_by_model, model: so_far + missing}

    def helpers_part(self) -> "ShardStats":
        """Return the missing requests that a recipe would ask of its helper."""
        missing = self.missing_by_model.get("helper", MissingRequests())
        return ShardStats(missing_by_model={"helper": missing})

    def count_provider_error(self, teacher: str) -> None:
        """Count an attempt that a model's provider failed."""
        self.provider_errors[teacher] += 1

    @contextmanager
    def awaiting_turn(self, turns_left: int) -> Iterator[None]:
        """Count a conversation as open during the block, which gets the first of its turns left."""
        began = time.monotonic()
        bought_before = self.bought
        self.open_conversations[turns_left] += 1
        try:
            yield
        finally:
            self.open_conversations[turns_left] -= 1
        # A turn that comes from the journal says nothing of the teacher's speed.
        if self.bought > bought_before:
            self.timed_turns += 1
            self.turn_seconds += time.monotonic() - began

    def spending(self) -> "ShardStats":
        """Return only the counts of what was bought."""
        return ShardStats(
            bought=self.bought,
            input_tokens=self.input_tokens,
            output_tokens=self.output_tokens,
            usd=self.usd,
            bought_by_teacher=self.bought_by_teacher.copy(),
            usd_by_teacher=self.usd_by_teacher.copy(),
        )

    def as_replayed(self) -> "ShardStats":
        """Return the counts that a replay of the same work would give."""
        return replace(
            self,
            replayed=self.replayed + self.bought,
            replayed_output_tokens=self.replayed_output_tokens + self.output_tokens,
            bought=0,
            input_tokens=0,
            output_tokens=0,
            usd=0.0,
            bought_by_teacher=Counter(),
            usd_by_teacher={},
            provider_errors=Counter(),
            open_conversations=Counter(),
            timed_turns=0,
            turn_seconds=0.0,
        )

    def without_requests_of(self, part: "ShardStats") -> "ShardStats":
        """Return these counts less the replayed and missing requests of a part of the work."""
        return replace(
            self,
            replayed=self.replayed - part.replayed,
            replayed_output_tokens=self.replayed_output_tokens - part.replayed_output_tokens,
            missing_by_model={
                model: missing - part.missing_by_model.get(model, MissingRequests())
                for model, missing in self.missing_by_model.items()
            },
        )

    def fail(self, step: str, rejection: Rejection, text: str) -> None:
        """Count an unusable reply of the teacher's."""
        self.failed[step] += 1
        examples = self.examples.setdefault(step, [])
        if len(examples) < _MAX_EXAMPLES:
            detail = f" ({rejection.detail[:_EXAMPLE_LENGTH]})" if rejection.detail else ""
            examples.append(f"{rejection.reason}{detail}: {text[:_EXAMPLE_LENGTH]!r}")

    def failure_message(self, min_failures: int = _MIN_FAILURES) -> str | None:
        """Return a message with examples if nearly every reply of some step is being rejected."""
        for step, failed in sorted(self.failed.items()):
            total = failed + self.passed[step]
            if failed >= min_failures and self.passed[step] < _MIN_PASS_RATE * total:
                shown = "".join(f"\n  {example}" for example in self.examples[step])
                return (
                    f"{step}: {failed} of {total} replies were rejected, such as:"
                    f"{shown}\nName a stronger model, or mend the setting that these point to."
                )
        return None
