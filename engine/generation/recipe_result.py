"""The result of one character's shard of one recipe."""

from collections import Counter
from dataclasses import dataclass

from ..shard_stats import ShardStats
from .scheduler import Ending

_MIN_SHARE_OF_POOL_USED = 0.1


@dataclass(frozen=True)
class RecipeResult:
    """What a recipe shard tells the driver. Its rows are in its file."""

    kept: int
    items: int
    """The candidates and batches that it took from the recipe."""
    ending: Ending
    reasons: Counter[str]
    """Its rejects, by reason."""
    build_id: str | None
    """New each time that its file is written. None if it has no file."""
    pool_name: str | None
    """The name of the pool's content that it was run with."""
    review_stats: ShardStats | None = None
    """The part of the shard's counts that its reviews make up."""

    def uses_pool_of(self, size: int) -> bool:
        """Return whether the recipe made items of enough of its pool for a larger one to help.

        For a recipe that passes over its pool, the pool would otherwise grow without end.
        """
        return self.items >= _MIN_SHARE_OF_POOL_USED * size
