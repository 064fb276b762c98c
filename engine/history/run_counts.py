"""A run's counts by recipe, kept up to date as its shards report."""

import threading
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import NamedTuple

from ..shard_stats import ShardStats
from .run_progress import StepProgress

ShardName = tuple[str, str]
"""A character's id, and a recipe."""


class SampleCounts(NamedTuple):
    """Where one shard stands."""

    target: int = 0
    samples: int = 0
    rejects: int = 0
    to_make: int = 0
    """The samples still expected, which is none once it has ended short of its target."""


class RunCounts:
    """Sums that each report changes in constant time. Another thread may read them."""

    def __init__(self) -> None:
        self.made = 0
        """The samples that shards have gained while they ran live."""
        self.to_make = 0
        self._lock = threading.Lock()
        self._shards: dict[ShardName, SampleCounts] = {}
        self._purchases: dict[Hashable, tuple[int, float]] = {}
        """The replies and USD of each running shard, as last reported."""
        self._steps: dict[str, StepProgress] = {}

    def set_targets(self, targets: Mapping[ShardName, int]) -> None:
        """Start again with these shards, none of which has a sample yet."""
        for key in list(self._shards):
            self.set_shard(key, SampleCounts())
        for key, target in targets.items():
            self.set_shard(key, SampleCounts(target, to_make=target))

    def of_shard(self, key: ShardName) -> SampleCounts:
        """Return what was last set for a shard."""
        return self._shards.get(key, SampleCounts())

    def set_shard(self, key: ShardName, counts: SampleCounts) -> None:
        """Replace a shard's part of its recipe's sums."""
        _, recipe = key
        before = self.of_shard(key)
        self._shards[key] = counts
        self.to_make += counts.to_make - before.to_make
        self._add(
            recipe,
            target=counts.target - before.target,
            samples=counts.samples - before.samples,
            rejects=counts.rejects - before.rejects,
        )

    def count_purchases(self, key: Hashable, step: str, stats: ShardStats, *, ended: bool) -> None:
        """Add what a running shard has bought since its last report."""
        replies, usd = self._purchases.pop(key, (0, 0.0))
        if not ended:
            self._purchases[key] = stats.bought, stats.usd
        # A shard counts from zero again if its worker is lost.
        self._add(step, replies=max(stats.bought - replies, 0), usd=max(stats.usd - usd, 0.0))

    def by_step(self) -> dict[str, StepProgress]:
        """Return the sums so far."""
        with self._lock:
            return {step: replace(sums) for step, sums in self._steps.items()}

    def _add(self, step: str, **changes: float) -> None:
        with self._lock:
            sums = self._steps.setdefault(step, StepProgress())
            for name, change in changes.items():
                setattr(sums, name, getattr(sums, name) + change)
