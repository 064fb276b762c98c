"""The counts that a shard reports to the driver, which never sees its rows."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from ..schemas.records import Rejection
from ..schemas.requests import Reply

MIN_FAILURES_AT_END = 5
"""For `failure_message` once a run has ended: a small job never gives more evidence than this."""
MISSING_COUNTS = (
    "missing",
    "missing_input_tokens",
    "missing_output_cap",
    "helper_missing",
    "helper_input_tokens",
    "helper_output_cap",
)
"""The fields that `ShardStats.count_missing` adds to."""

_MIN_FAILURES = 40
_MIN_PASS_RATE = 0.05
_MAX_EXAMPLES = 3
_EXAMPLE_LENGTH = 200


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
    missing: int = 0
    """Requests that were neither stored nor bought."""
    missing_input_tokens: int = 0
    missing_output_cap: int = 0
    helper_missing: int = 0
    """The part of `missing` that a recipe would ask of its helper, and below, of the tokens."""
    helper_input_tokens: int = 0
    helper_output_cap: int = 0
    retryable: int = 0
    """Requests that failed or ran out of room, and that a later run may therefore answer."""
    passed: Counter[str] = field(default_factory=Counter)
    """The teacher's usable replies, by step."""
    failed: Counter[str] = field(default_factory=Counter)
    """The teacher's unusable replies, by step."""
    examples: dict[str, list[str]] = field(default_factory=dict)
    """A few of the unusable replies, by step."""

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
            if name not in ("examples", "usd_by_teacher") and (amount := getattr(other, name)):
                setattr(self, name, getattr(self, name) + amount)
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

    def count_missing(self, input_tokens: int, output_cap: int, by_helper: bool) -> None:
        """Count a request that was neither stored nor bought."""
        self.missing += 1
        self.missing_input_tokens += input_tokens
        self.missing_output_cap += output_cap
        if by_helper:
            self.helper_missing += 1
            self.helper_input_tokens += input_tokens
            self.helper_output_cap += output_cap

    def helpers_part(self) -> "ShardStats":
        """Return the missing requests that a recipe would ask of its helper."""
        return ShardStats(
            missing=self.helper_missing,
            missing_input_tokens=self.helper_input_tokens,
            missing_output_cap=self.helper_output_cap,
        )

    def count_provider_error(self, teacher: str) -> None:
        """Count an attempt that a model's provider failed."""
        self.provider_errors[teacher] += 1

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
        )

    def without_requests_of(self, part: "ShardStats") -> "ShardStats":
        """Return these counts less the replayed and missing requests of a part of the work."""
        return replace(
            self,
            replayed=self.replayed - part.replayed,
            replayed_output_tokens=self.replayed_output_tokens - part.replayed_output_tokens,
            missing=self.missing - part.missing,
            missing_input_tokens=self.missing_input_tokens - part.missing_input_tokens,
            missing_output_cap=self.missing_output_cap - part.missing_output_cap,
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
