"""Trying the user's templates, recipes and filters out, so that a mistake in one costs nothing."""

import json
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, get_args

from ...schemas.filters import Filters
from ...schemas.models import ModelSpec
from ...schemas.recipe_options import CustomRecipeOptions
from ...schemas.records import Character
from ...schemas.requests import Reply, Request
from ..execution.shard import RunShards, Shard, ShardContext
from ..models.backend import RequestGroup
from ..store.output import Output
from .pipeline import GenerationPipeline
from .pools import PoolKey

# Enough for a recipe that takes turns between templates to reach each of them.
_SAMPLES = 15
_BUILT_IN_FILTERS = get_args(get_args(Filters.model_fields["off"].annotation)[0])


def dry_run(pipeline: GenerationPipeline, replay: RunShards) -> None:
    """Run each step for one character a language, on made-up replies. Raises `BadInput`."""
    job = pipeline.inputs.job
    all_options = pipeline.inputs.recipes.values()
    has_own_recipe = any(isinstance(options, CustomRecipeOptions) for options in all_options)
    if job.prompts or job.filters.custom or has_own_recipe:
        replay(list(_dry_run_shards(pipeline)), "")


@dataclass(frozen=True)
class _DryRunShard:
    """Runs another shard against a throwaway output, and raises whatever stops it."""

    shard: Shard[object]
    made_up_replies: bool = True
    """If not, the shard runs only as far as its first requests."""
    models: Sequence[ModelSpec] = ()
    size: int = 1

    async def run(self, context: ShardContext) -> None:
        # A made-up reply must never reach the real journal or pins.
        output = Output(context.output.scratch / "dry-run" / uuid.uuid4().hex)
        backend = _StubBackend()
        backends = (lambda _: backend) if self.made_up_replies else None
        result = await ShardContext(output, backends).run(self.shard)
        if result.stop:
            raise result.stop


class _StubBackend:
    """A backend whose replies have the shape asked for, and all differ."""

    def __init__(self) -> None:
        self._numbers = count(1)

    async def complete(self, request: Request, group: RequestGroup) -> Reply:
        value = self._made_up(request.schema or {})
        return Reply(json.dumps(value) if request.schema else value)

    def halt(self) -> None:
        """Nothing is ever in flight."""

    async def close(self) -> None:
        """Nothing is held."""

    def _made_up(self, schema: dict[str, Any]) -> Any:
        match schema:
            case {"enum": [first, *_]} | {"const": first}:
                return first
            case {"properties": fields}:
                return {name: self._made_up(field) for name, field in fields.items()}
            case {"items": item}:
                return [self._made_up(item) for _ in range(schema.get("minItems", 1))]
            case {"type": "boolean"}:
                return True
            case {"type": "integer" | "number"}:
                return schema.get("minimum", 0)
        return f"This is made-up reply {next(self._numbers)}. It tries the job out for nothing."


def _dry_run_shards(pipeline: GenerationPipeline) -> Iterator[_DryRunShard]:
    inputs = pipeline.inputs
    if inputs.cast.attribution:
        yield _DryRunShard(inputs.cast.attribution[0])
    first_by_language: dict[str, Character] = {}
    for character in pipeline.characters:
        first_by_language.setdefault(character.language, character)
    for character in first_by_language.values():
        profiled = pipeline.profiled.get(character)
        if profiled is None:
            yield _DryRunShard(inputs.profile_shard(character))
            profiled = _with_made_up_profile(character)
        yield from _recipe_shards(pipeline, profiled)


def _recipe_shards(pipeline: GenerationPipeline, character: Character) -> Iterator[_DryRunShard]:
    inputs = pipeline.inputs
    pools = pipeline.pools
    # The built-in filters would reject the made-up replies before the user's own saw them.
    filters = inputs.config.filters.model_copy(update={"off": list(_BUILT_IN_FILTERS)})
    config = replace(inputs.config, filters=filters)
    for recipe, options in inputs.recipes.items():
        # A user's own recipe may rightly fail on a reply that makes no sense.
        made_up_replies = not isinstance(options, CustomRecipeOptions)
        key = PoolKey(recipe, character.language)
        shard = inputs.recipe_shard(
            character, recipe, _SAMPLES, pools.questions_or_made_up(key, _SAMPLES)
        )
        yield _DryRunShard(replace(shard, config=config), made_up_replies)
        if pools.can_grow(recipe):
            yield _DryRunShard(replace(pools.shard(key, 1), config=config), made_up_replies)


def _with_made_up_profile(character: Character) -> Character:
    return replace(
        character,
        description=character.description or "You are a character.",
        catchphrases=character.catchphrases or ("Indeed.",),
        machine=bool(character.machine),
    )
