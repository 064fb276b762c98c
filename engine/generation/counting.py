"""Entering a generation's shards in the counts that `status` shows."""

from ..cast.attribution import PARTITION as ATTRIBUTION_STEP
from ..cast.profiles import PARTITION as PROFILE_STEP
from ..cast.profiles import ProfileShard
from ..execution.shard import Shard, ShardResult
from ..history.run_counts import RunCounts, SampleCounts
from ..shard_stats import ShardStats
from .pool_shard import PoolShard
from .recipe_result import RecipeResult
from .recipe_shard import RecipeShard


def count_result(counts: RunCounts, shard: RecipeShard, result: ShardResult[RecipeResult]) -> None:
    """Enter what a recipe shard has after a run of it, live or replayed."""
    value = result.value
    if value is None:
        return
    key = shard.character.character_id, shard.recipe
    target = counts.of_shard(key).target
    awaiting_redo = 0 if result.finished else len(shard.redo)
    samples = min(max(value.kept - awaiting_redo, 0), target)
    ended_short = result.finished and value.kept < shard.target
    to_make = 0 if ended_short else target - samples
    counts.set_shard(key, SampleCounts(target, samples, value.reasons.total(), to_make))


def count_live(counts: RunCounts, shard: Shard[object], stats: ShardStats, *, ended: bool) -> None:
    """Enter the latest report of a shard that is buying replies."""
    counts.count_purchases(id(shard), _step_of(shard), stats, ended=ended)
    if not isinstance(shard, RecipeShard):
        return
    key = shard.character.character_id, shard.recipe
    before = counts.of_shard(key)
    # It starts by counting its kept samples again.
    samples = min(max(stats.done, before.samples), before.target)
    ended_short = ended and not stats.missing and samples < shard.size
    to_make = 0 if ended_short else before.target - samples
    rejects = max(stats.rejected, stats.failed.total(), before.rejects)
    counts.made += samples - before.samples
    counts.set_shard(key, SampleCounts(before.target, samples, rejects, to_make))


def _step_of(shard: Shard[object]) -> str:
    """Return the name under which the journal stores a shard's replies."""
    if isinstance(shard, RecipeShard):
        return shard.recipe
    if isinstance(shard, PoolShard):
        return shard.step
    return PROFILE_STEP if isinstance(shard, ProfileShard) else ATTRIBUTION_STEP
