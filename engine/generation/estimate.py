"""What a job has still to spend, from a replay that counts each request it would have made."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ...schemas.models import ModelSpec
from ..cast.attribution import PARTITION as ATTRIBUTION_STEP
from ..cast.profiles import PARTITION as PROFILE_STEP
from ..execution.shard import RunShards, ShardResult
from ..models.cost import Cost
from ..models.expected_reasoning import ExpectedReasoning
from ..shard_stats import ShardStats
from .pipeline import GenerationPipeline, ShardKey, ShardRun
from .recipe_shard import RecipeShard

_TYPICAL_DESCRIPTION = "word " * 80


def estimate(
    pipeline: GenerationPipeline, replay: RunShards, *, live: bool = False
) -> dict[str, Cost]:
    """Return each step's cost, for a pipeline that has been replayed.

    If `live`, the prices are the full ones, even for a teacher with `batch`.
    """
    totals: dict[str, ShardStats] = defaultdict(ShardStats)
    models: dict[str, ModelSpec] = {}
    for step, model, stats in _steps(pipeline, replay):
        totals[step].add(stats)
        models[step] = model
    for step, stats in totals.items():
        # A question that is turned down has to be replaced, just as a bad answer has.
        stats.failed = Counter({step: max(stats.failed.total(), stats.rejected)})
    reasoning = ExpectedReasoning(pipeline.inputs.output)
    return {
        step: Cost.of(models[step], stats, live, reasoning.of(models[step]))
        for step, stats in totals.items()
    }


def _steps(
    pipeline: GenerationPipeline, replay: RunShards
) -> Iterator[tuple[str, ModelSpec, ShardStats]]:
    """Yield the step, model and counts of every shard."""
    job = pipeline.inputs.job
    for result in pipeline.attributions:
        yield ATTRIBUTION_STEP, job.required_teacher, result.stats
    for result in _profile_results(pipeline, replay):
        yield PROFILE_STEP, job.required_teacher, result.stats
    for state in pipeline.pools.states.values():
        if state.shard and state.result:
            yield state.shard.step, state.shard.model, state.result.stats
    runs = dict(pipeline.runs)
    placeholders = dict(_placeholder_shards(pipeline))
    for key, result in zip(placeholders, replay(list(placeholders.values()), ""), strict=True):
        runs[key] = ShardRun(placeholders[key], result)
    for shard, result in runs.values():
        yield from shard.steps(result)


def _profile_results(
    pipeline: GenerationPipeline, replay: RunShards
) -> Iterable[ShardResult[str | None]]:
    """Before attribution has finished, no profile shard has run, so they are replayed here."""
    if pipeline.attributed:
        return pipeline.profile_results.values()
    inputs = pipeline.inputs
    undrafted = [
        character for character in pipeline.characters if not inputs.with_profile(character)
    ]
    return replay([inputs.profile_shard(character) for character in undrafted], "")


def _placeholder_shards(pipeline: GenerationPipeline) -> Iterator[tuple[ShardKey, RecipeShard]]:
    """Yield the shards that wait on a profile or a pool, with stand-ins of typical length."""
    inputs = pipeline.inputs
    pools = pipeline.pools
    padded = {
        pool_key: pools.padded(pool_key, state.shortfall)
        for pool_key, state in pools.states.items()
        if state.unfinished
    }
    for key, target in pipeline.targets.items():
        character = key.character
        if character in pipeline.profiled:
            waits = key.pool_key in padded
        else:
            # A profile whose shard has finished without one has failed, and nothing will be bought.
            result = pipeline.profile_results.get(character)
            waits = not (result and result.finished)
        if not waits:
            continue
        profiled = (
            pipeline.profiled.get(character)
            or inputs.with_profile(character)
            or replace(character, description=character.description or _TYPICAL_DESCRIPTION)
        )
        pool = padded.get(key.pool_key) or pools.questions_or_made_up(key.pool_key, target)
        shard = inputs.recipe_shard(profiled, key.recipe, target, pool)
        yield key, replace(shard, writes_to=None)
