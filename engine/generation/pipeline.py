"""The generation pipeline: attribute speakers, draft profiles, grow the pools, write samples."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

from ...schemas.errors import BadInput
from ...schemas.records import Character
from ..cast.attribution import AttributedSpeakers
from ..cast.profiles import PARTITION as PROFILE_STEP
from ..execution.shard import RunShards, ShardResult
from ..history.run_counts import RunCounts, SampleCounts, ShardName
from ..shard_stats import ShardStats
from ..store.storage.storage_path import in_parallel
from .counting import count_result
from .inputs import GenerationInputs
from .pools import PoolKey, SharedPools
from .recipe_result import RecipeResult
from .recipe_shard import RecipeShard
from .selection import Selected, Selection

TargetScale = Callable[[int], int]
"""Lowers a shard's target for one pass."""


class ShardKey(NamedTuple):
    """Names a recipe shard. The character is as the cast has them, without a drafted profile."""

    character: Character
    recipe: str

    @property
    def name(self) -> ShardName:
        return self.character.character_id, self.recipe

    @property
    def pool_key(self) -> PoolKey:
        return PoolKey(self.recipe, self.character.language)


class ShardRun(NamedTuple):
    """A recipe shard, and the result of its latest run."""

    shard: RecipeShard
    result: ShardResult[RecipeResult]

    @property
    def finished_value(self) -> RecipeResult | None:
        """Its result, if it got every reply that it asked for."""
        return self.result.value if self.result.finished else None


class GenerationPipeline:
    """The driver's record of every shard of a job, and the order in which they run.

    `run_pass` may be called again and again, replaying or live. It repeats nothing that is
    finished. `max_samples` caps every target, for a preview. `prepare` is given each recipe shard
    once, before any kept rows are read. `counts` follows the shards' results. With a
    `selection`, only the chosen shards have `targets`.
    """

    def __init__(
        self,
        inputs: GenerationInputs,
        max_samples: int | None = None,
        prepare: Callable[[Sequence[RecipeShard]], None] = lambda shards: None,
        counts: RunCounts | None = None,
        selection: Selection | None = None,
    ) -> None:
        self._selection = selection
        self.selected: Selected | None = None
        self.job_samples = 0
        """The sum of the whole job's targets, selected or not."""
        self.counts = counts or RunCounts()
        self._prepare = prepare
        self.inputs = inputs
        self.pools = SharedPools(inputs)
        self._max_samples = max_samples
        self.attributions: list[ShardResult[AttributedSpeakers]] = []
        self.targets = self._compute_targets()
        self.profile_results: dict[Character, ShardResult[str | None]] = {}
        self.profiled: dict[Character, Character] = {}
        """For each character of the cast whose profile is there: the same with that profile."""
        self.runs: dict[ShardKey, ShardRun] = {}
        self.material: dict[ShardKey, int] = {}
        """For targets that are only limits: the samples that the source holds, once counted."""
        self._checked_keys: set[ShardKey] = set()

    @property
    def finished(self) -> bool:
        """Whether no shard that has run lacks a reply."""
        return all(result.finished for result in self._results())

    @property
    def attributed(self) -> bool:
        """Whether the teacher has said who speaks, wherever the job asks it to."""
        return self.inputs.cast.attribution_finished

    @property
    def characters(self) -> list[Character]:
        """The characters that have a target."""
        return list(dict.fromkeys(key.character for key in self.targets))

    def stats(self) -> ShardStats:
        """Return the sum of the counts of each shard's latest run."""
        stats = ShardStats.of(result.stats for result in self._results())
        # Only failed drafts are replayed, and alone they would make any teacher seem to fail.
        stats.passed[PROFILE_STEP] = len(self.profiled)
        return stats

    def kept(self) -> int:
        """Return the number of samples that the shards have kept so far."""
        return sum(run.result.value.kept for run in self.runs.values() if run.result.value)

    def expected_samples(self, key: ShardKey) -> int:
        """Return a shard's target, or less if the source has too few real lines for it."""
        target = self.targets[key]
        run = self.runs.get(key)
        value = run.result.value if run else None
        if value and value.ending == "exhausted" and self.inputs.traits[key.recipe].real_lines:
            return value.kept if run and run.result.finished else min(value.items, target)
        return min(target, self.material.get(key, target))

    def has_limit(self, key: ShardKey) -> bool:
        """Return whether a shard's target is only a limit, which it need not reach."""
        return self.inputs.recipes[key.recipe].samples_are_a_limit

    def set_material(self, key: ShardKey, samples: int) -> None:
        """Measure a shard's progress against the samples that the source holds for it."""
        self.material[key] = samples
        self.counts.set_shard(key.name, SampleCounts(samples, to_make=samples))

    def ids_to_redo(self, key: ShardKey) -> frozenset[str]:
        """Return the ids of a shard's samples that are to get new replies."""
        return self.selected.redo.get(key.name, frozenset()) if self.selected else frozenset()

    def run_pass(
        self,
        run: RunShards,
        scale: TargetScale = lambda target: target,
        *,
        max_shards: int | None = None,
    ) -> None:
        """Take every step as far as `run` can, towards each shard's scaled target.

        With `max_shards`, only the first so many recipe shards run.
        """
        self.attribute(run)
        if not self.attributed:
            return  # The lines go into every prompt, so anything bought now would be bought again.
        self._draft_profiles(run)
        keys = list(islice(self.targets, max_shards))
        self._load_stored_results(keys)
        pooled = [key for key in keys if self.pools.can_grow(key.recipe)]
        self.pools.grow(self._pool_sizes_for_targets(pooled, scale), run)
        self._write_samples(keys, run, scale)
        while self.pools.grow(self._pool_sizes_after_rejects(pooled), run):
            self._write_samples(pooled, run, scale)
        self._drop_unneeded_pool_runs(pooled)

    def samples_to_rebuild(self, replay: RunShards) -> int:
        """Add up the targets of the shards that are new, or that an edit has touched."""
        self.attribute(replay)
        if self.attributed:
            for character in self.characters:
                self._load_profile(character)
            self._load_stored_results(self.targets)
        return sum(target for key, target in self.targets.items() if key not in self.runs)

    def attribute(self, run: RunShards) -> None:
        """Ask the teacher who speaks the quotations, and read the cast again with its answers."""
        if not self.attributed:
            self.attributions = run(self.inputs.cast.attribution, "Speakers")
            self.inputs.read_cast(self.attributions)
            self.targets = self._compute_targets()

    def _results(self) -> Iterator[ShardResult[object]]:
        yield from self.attributions
        yield from self.profile_results.values()
        yield from (state.result for state in self.pools.states.values() if state.result)
        yield from (run.result for run in self.runs.values())

    def _compute_targets(self) -> dict[ShardKey, int]:
        inputs = self.inputs
        # A work's characters go together, so that a worker reads its script once.
        by_work: dict[str, list[Character]] = defaultdict(list)
        for character in inputs.roster.chosen:
            by_work[character.work].append(character)
        targets = {}
        for character in chain(*by_work.values()):
            for recipe in inputs.recipes:
                target = inputs.target(character, recipe)
                if target:
                    targets[ShardKey(character, recipe)] = min(target, self._max_samples or target)
        if not targets and self.attributed and not inputs.job.datasets:
            raise BadInput(
                f"{inputs.job.file or 'the job'}: asks for no samples; give a recipe `samples` "
                "above 0, and a character a `weight` above 0"
            )
        self.job_samples = sum(targets.values())
        if self._selection:
            self.selected = self._selection.apply(inputs, [key.name for key in targets])
            targets = {key: targets[key] for key in targets if key.name in self.selected.shards}
        self.counts.set_targets({key.name: target for key, target in targets.items()})
        return targets

    def _draft_profiles(self, run: RunShards) -> None:
        undrafted = []
        for character in self.characters:
            self._load_profile(character)
            result = self.profile_results.get(character)
            if character not in self.profiled and not (result and result.finished):
                undrafted.append(character)
        shards = [self.inputs.profile_shard(character) for character in undrafted]
        for character, result in zip(undrafted, run(shards, "Profiles"), strict=True):
            self.profile_results[character] = result
            self._load_profile(character)

    def _load_profile(self, character: Character) -> None:
        if character in self.profiled:
            return
        profiled = self.inputs.with_profile(character)
        result = self.profile_results.get(character)
        if profiled:
            self.profiled[character] = profiled
        elif result and result.value and character.description:
            # The draft failed, but the user's description will do.
            self.profiled[character] = character

    def _load_stored_results(self, wanted: Iterable[ShardKey]) -> None:
        """Take over the results of the shards that nothing has touched since an earlier run."""
        inputs = self.inputs
        keys = [
            key
            for key in wanted
            if key not in self._checked_keys and key.character in self.profiled
        ]
        self._checked_keys.update(keys)
        if not keys or not inputs.output.kept.exists():
            return
        shards = [
            inputs.recipe_shard(self.profiled[key.character], key.recipe, self.targets[key], None)
            for key in keys
        ]
        self._prepare(shards)
        results = in_parallel(lambda shard: shard.stored_result(inputs.output), shards)
        for key, shard, result in zip(keys, shards, results, strict=True):
            if result and not self.ids_to_redo(key):
                self._record(key, replace(shard, writes_to="kept"), result)

    def _write_samples(self, keys: Iterable[ShardKey], run: RunShards, scale: TargetScale) -> None:
        due = {}
        for key in keys:
            if key.character not in self.profiled or self.pools.awaits_first_question(key.pool_key):
                continue
            shard = self.inputs.recipe_shard(
                self.profiled[key.character],
                key.recipe,
                scale(self.targets[key]),
                self.pools.questions(key.pool_key),
            )
            if key not in self.runs or not _is_up_to_date(self.runs[key], shard):
                redo = self.ids_to_redo(key)
                due[key] = replace(shard, redo=redo, material=self.material.get(key))
        for key, result in zip(due, run(list(due.values()), "Samples"), strict=True):
            self._record(key, due[key], result)

    def _record(self, key: ShardKey, shard: RecipeShard, result: ShardResult[RecipeResult]) -> None:
        self.runs[key] = ShardRun(shard, result)
        if self.has_limit(key) and result.value and result.value.ending == "exhausted":
            self.set_material(key, self.expected_samples(key))
        count_result(self.counts, shard, result)

    def _pool_sizes_for_targets(
        self, pooled: Iterable[ShardKey], scale: TargetScale
    ) -> dict[PoolKey, int]:
        sizes: dict[PoolKey, int] = defaultdict(int)
        for key in pooled:
            size = scale(self.targets[key])
            value = self.runs[key].finished_value if key in self.runs else None
            if value is None or value.kept < size:
                sizes[key.pool_key] = max(sizes[key.pool_key], size)
        return sizes

    def _pool_sizes_after_rejects(self, pooled: Iterable[ShardKey]) -> dict[PoolKey, int]:
        """Return the sizes that would make up for the shards that ran out of questions."""
        sizes: dict[PoolKey, int] = defaultdict(int)
        for key in pooled:
            run = self.runs.get(key)
            value = run.finished_value if run else None
            if run is None or value is None or value.ending != "exhausted":
                continue
            size = self.pools.size(key.pool_key)
            if value.uses_pool_of(size):
                more = math.ceil((run.shard.target - value.kept) * size / max(value.kept, 1))
                sizes[key.pool_key] = max(sizes[key.pool_key], size + more)
        return sizes

    def _drop_unneeded_pool_runs(self, pooled: Iterable[ShardKey]) -> None:
        """A pool that is already long enough for every shard has nothing left to buy."""
        needed = {key.pool_key for key in pooled if self._may_need_more_questions(key)}
        for pool_key, state in self.pools.states.items():
            if state.unfinished and pool_key not in needed:
                state.shard = None
                state.result = None

    def _may_need_more_questions(self, key: ShardKey) -> bool:
        run = self.runs.get(key)
        if run is None or run.result.value is None or run.shard.target < self.targets[key]:
            return True
        return run.result.value.ending == "exhausted"


def _is_up_to_date(earlier: ShardRun, shard: RecipeShard) -> bool:
    """Return whether running `shard` could add nothing to what its earlier run found."""
    value = earlier.finished_value
    if value is None:
        return False
    if value.kept >= shard.target or value.ending in ("patience", "rejected"):
        return True
    pool_name = shard.pool.path.name if shard.pool else None
    return value.ending == "exhausted" and value.pool_name == pool_name
