"""Counting beforehand how much the source holds for a recipe whose `samples` is only a limit.

Most characters have far fewer scenes than the limit, which would be no measure of the work ahead.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...schemas.models import ModelSpec
from ..execution.shard import RunShards, ShardContext
from .pipeline import GenerationPipeline
from .recipe_shard import RecipeShard


def count_material(pipeline: GenerationPipeline, replay: RunShards) -> None:
    """Tell the pipeline what to expect of such shards as have not run, as for want of a profile."""
    if not pipeline.attributed:
        return
    shards = {}
    for key, target in pipeline.targets.items():
        if not pipeline.has_limit(key) or key in pipeline.runs or key in pipeline.material:
            continue
        if not key.character.speeches:
            pipeline.set_material(key, 0)
            continue
        character = replace(key.character, description=key.character.description or "")
        shard = pipeline.inputs.recipe_shard(character, key.recipe, target, None)
        shards[key] = _CountingShard(shard)
    if not shards:
        return
    for key, result in zip(shards, replay(list(shards.values()), ""), strict=True):
        if result.value is not None:
            pipeline.set_material(key, result.value)


@dataclass(frozen=True)
class _CountingShard:
    """Counts what a recipe shard has to work on, and asks for nothing."""

    shard: RecipeShard
    models: Sequence[ModelSpec] = ()
    size: int = 1

    async def run(self, context: ShardContext) -> int:
        return await self.shard.count_items(context.output)
