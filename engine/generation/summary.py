"""What a run of `generate` made, and what the user should know about it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import polars as pl

from ...schemas.errors import BadInput
from ...schemas.tables import TABLES
from ..shard_stats import ShardStats
from ..store.output import Output
from ..store.storage.storage_path import StoragePath
from ..store.tables import scan_table
from .inputs import GENERATED_TABLES
from .pipeline import GenerationPipeline, ShardKey

_MAX_SHORTFALLS_SHOWN = 10
_MAX_REASONS_SHOWN = 3
_STOPPED = "the run stopped first"


@dataclass(frozen=True)
class Shortfall:
    """A character and recipe with fewer published samples than its target, and the cause."""

    work: str
    character: str
    recipe: str
    kept: int
    target: int
    reason: str
    remedy: str = ""
    rejects: dict[str, int] = field(default_factory=dict, hash=False)
    """Its commonest rejects, where they help to explain it."""

    @property
    def cause(self) -> str:
        """The reason, the rejects and the remedy as one message."""
        counts = f" ({_format_counts(self.rejects)})" if self.rejects else ""
        remedy = f"; {self.remedy}" if self.remedy else ""
        return f"{self.reason}{counts}{remedy}"


@dataclass(frozen=True)
class GenerateResult:
    """Counts of the published tables. `requests` and `usd` are what this run bought."""

    output: Output = field(repr=False)
    samples: StoragePath
    characters: int
    kept: int
    by_recipe: dict[str, int]
    by_split: dict[str, int]
    rejects: dict[str, int]
    requests: int
    usd: float
    shortfalls: list[Shortfall]
    warnings: list[str]
    attributed: int = 0
    """The quotations whose speakers the teacher named."""
    unfinished: bool = False
    """Whether these are the tables under `unfinished/`, beside an earlier run's."""
    by_teacher: dict[str, int] = field(default_factory=dict)
    """The samples by their `teacher`, without those that no model took part in."""

    def table(self, name: str) -> pl.LazyFrame:
        """Open a table of its output, such as `samples`. The next run may replace the files."""
        if name not in TABLES:
            raise BadInput(f"there is no table '{name}'; choose among {', '.join(TABLES)}")
        # A preview or an unfinished run has only these tables of its own.
        output = self.output if name in GENERATED_TABLES else Output(self.output.root)
        return scan_table(output, name)

    def __str__(self) -> str:
        cost = f", ${self.usd:,.4f}" if self.usd else ""
        lines = [
            f"{self.kept:,} samples of {self.characters:,} characters in {self.samples}",
            f"  recipes:  {_format_counts(self.by_recipe)}",
            f"  splits:   {_format_counts(self.by_split)}",
            f"  rejects:  {_format_counts(self.rejects)}",
            f"  bought:   {self.requests:,} replies{cost}",
        ]
        if len(self.by_teacher) > 1:
            lines.append(f"  teachers: {_format_counts(self.by_teacher)}")
        if self.attributed:
            lines.append(f"  speakers: the teacher named those of {self.attributed:,} quotations")
        for short in self.shortfalls[:_MAX_SHORTFALLS_SHOWN]:
            lines.append(
                f"Short: {short.character} ({short.work}), {short.recipe}: "
                f"{short.kept:,} of {short.target:,}; {short.cause}"
            )
        if len(self.shortfalls) > _MAX_SHORTFALLS_SHOWN:
            lines.append(f"Short: {len(self.shortfalls) - _MAX_SHORTFALLS_SHOWN:,} more")
            lines += _shortfalls_by_cause(self.shortfalls)
        lines += [f"Warning: {warning}" for warning in self.warnings]
        return "\n".join(lines)


def summarise(pipeline: GenerationPipeline, spent: ShardStats, output: Output) -> GenerateResult:
    """Count the tables that have just been published, and compare them with the targets."""
    samples = scan_table(output, "samples")
    counted = samples.group_by("character_id", "recipe").len().collect()
    by_shard = Counter({(owner, recipe): count for owner, recipe, count in counted.iter_rows()})
    return GenerateResult(
        output=output,
        samples=output.table("samples"),
        characters=counted["character_id"].n_unique(),
        kept=by_shard.total(),
        by_recipe=_count_values(samples, "recipe"),
        by_split=_count_values(samples, "split"),
        rejects=_count_values(scan_table(output, "rejects"), "reason"),
        requests=spent.bought,
        usd=spent.usd,
        shortfalls=_shortfalls(pipeline, by_shard),
        warnings=[
            *pipeline.inputs.imported.warnings,
            *pipeline.inputs.decisions.warnings(output),
            *_failed_profiles(pipeline),
            *_not_redone(pipeline, samples),
        ],
        attributed=pipeline.inputs.cast.attributed,
        unfinished=output.unfinished,
        by_teacher=_count_values(samples.filter(pl.col("teacher") != ""), "teacher"),
    )


def _not_redone(pipeline: GenerationPipeline, samples: pl.LazyFrame) -> list[str]:
    ids = pipeline.selected.redo_ids if pipeline.selected else []
    unchanged = samples.select(pl.col("id").is_in(ids).sum()).collect().item() if ids else 0
    if not unchanged:
        return []
    cause = _STOPPED
    if pipeline.finished:
        cause = "their new replies were rejected, or were the same"
    return [f"{unchanged:,} of the {len(ids):,} samples to redo are as before: {cause}."]


def _shortfalls(
    pipeline: GenerationPipeline, by_shard: Counter[tuple[str, str]]
) -> list[Shortfall]:
    """Return the shortfalls, the worst first."""
    shortfalls = []
    for key, target in pipeline.targets.items():
        kept = by_shard[key.name]
        if kept < target and not _made_all_there_is(pipeline, key):
            shortfalls.append(_shortfall(pipeline, key, kept))
    return sorted(shortfalls, key=lambda short: short.kept / short.target)


def _made_all_there_is(pipeline: GenerationPipeline, key: ShardKey) -> bool:
    """Whether a recipe whose `samples` is only a limit has used up the character's material."""
    run = pipeline.runs.get(key)
    value = run.finished_value if run else None
    if value is None or value.ending != "exhausted" or not value.kept:
        return False
    return pipeline.has_limit(key)


def _shortfalls_by_cause(shortfalls: list[Shortfall]) -> Iterator[str]:
    """Yield a line for each recipe and cause, so that the summary of a large cast omits none."""
    grouped: dict[tuple[str, str], list[Shortfall]] = defaultdict(list)
    for short in shortfalls:
        grouped[short.recipe, replace(short, rejects={}).cause].append(short)
    for (recipe, cause), shorts in sorted(grouped.items(), key=lambda group: -len(group[1])):
        lacking = sum(short.target - short.kept for short in shorts)
        yield f"In all, {len(shorts):,} characters lack {lacking:,} samples of {recipe}: {cause}"


def _failed_profiles(pipeline: GenerationPipeline) -> Iterator[str]:
    """Yield a warning if characters went on with the user's description for want of a draft."""
    failed = {
        character: result.value
        for character, result in pipeline.profile_results.items()
        if result.value and character in pipeline.profiled
    }
    if failed:
        yield (
            f"the teacher could not complete the profiles of {len(failed):,} characters, such as "
            f"{next(iter(failed)).name} ({_format_counts(Counter(failed.values()))}). "
            "They have your descriptions as you wrote them."
        )


def _shortfall(pipeline: GenerationPipeline, key: ShardKey, kept: int) -> Shortfall:
    character = key.character
    target = pipeline.targets[key]
    short = partial(Shortfall, character.work, character.name, key.recipe, kept, target)
    profile = pipeline.profile_results.get(character)
    if character not in pipeline.profiled and profile and profile.value:
        return short(f"no profile ({profile.value})", "give a description under cast.characters")
    run = pipeline.runs.get(key)
    value = run.finished_value if run else None
    if value is None:
        return short(_STOPPED)
    if value.ending == "target":
        return short("some were dropped at publishing, as test_leak or shared_reply")
    rejects = dict(value.reasons.most_common(_MAX_REASONS_SHOWN))
    if value.ending == "rejected":
        return short(
            "the recipe ended on an unusable reply to a request of its own",
            "see `rejects`, and have it catch `Rejected` or ask inside a `Batch`",
            rejects,
        )
    if value.ending == "patience":
        return short("too many rejects", "see `rejects`, or raise the recipe's `patience`", rejects)
    state = pipeline.pools.states.get(key.pool_key)
    pool = pipeline.inputs.traits[key.recipe].pool
    if pool and (state is None or state.exhausted):
        return short(pool.exhausted_message, pool.exhausted_remedy, rejects)
    if state and value.uses_pool_of(state.size):
        return short(_STOPPED)
    more = "more " if value.kept or rejects else ""
    return short(f"the recipe has no {more}material", rejects=rejects)


def _count_values(rows: pl.LazyFrame, column: str) -> dict[str, int]:
    """Count the rows by the values of a column, the commonest first."""
    counted = rows.group_by(column).len().sort("len", column, descending=[True, False])
    return dict(counted.collect().iter_rows())


def _format_counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items()) or "none"
