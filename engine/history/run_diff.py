"""The result of `diff`: what was added, removed and changed between two runs, and why."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields
from functools import partial

import polars as pl
from rich.cells import cell_len, set_cell_size

from ..store.manifest import read_manifest
from ..store.output import Output
from .causes import Causes, find_causes, plural
from .choose_runs import choose_runs, describe_run
from .run_record import RunRecord, run_file, run_records
from .sample_changes import ASPECTS, sample_changes
from .snapshot import Snapshot

_CHANGES = ("added", "removed", "changed")
_MAX_ROWS_SHOWN = 15


@dataclass(frozen=True)
class ShardChange:
    """The numbers of one character's and recipe's samples that differ."""

    character_id: str
    character: str
    recipe: str
    added: int
    removed: int
    changed: int


@dataclass(frozen=True, eq=False)
class RunDiff:
    """How the samples of two runs differ.

    A sample is changed if the same character and recipe have its question in both runs, with
    another answer, split or system prompt.
    """

    before: RunRecord
    after: RunRecord
    added: int
    removed: int
    changed: int
    unchanged: int
    changed_by: dict[str, int]
    """The changed samples with another `answer`, `split` and `system_prompt`. They may overlap."""
    rejected: dict[str, int]
    """The removed samples that are now rejects, by reason."""
    answers_rejected: dict[str, int]
    """The changed samples whose earlier answer is now a reject, by reason."""
    by_character: list[ShardChange]
    """For each character and recipe with a difference, the largest first."""
    causes: Causes
    samples: pl.DataFrame
    """A row for each sample that differs: its `change`, its `id` in the second run and its
    `previous_id` in the first, `character_id` and `recipe`, whether a changed one has another
    `answer`, `split` and `system_prompt`, and the `reason` if the earlier one is now a reject.
    """

    def json(self) -> str:
        """Return all of it as a JSON object."""
        content = {field.name: getattr(self, field.name) for field in fields(self)}
        content["samples"] = self.samples.to_dicts()
        return json.dumps(content, indent=2, default=asdict)

    def __str__(self) -> str:
        if self.before.id == self.after.id:
            return f"{describe_run(self.after)}\nNothing has changed since this run."
        lines = [f"From {describe_run(self.before)}", f"To   {describe_run(self.after)}", ""]
        lines += self._totals()
        if self.by_character:
            lines += ["", *self._table()]
        causes = list(self.causes.sentences())
        if self.by_character:
            no_cause = "the job, its files and the profiles are the same in both runs"
            lines += ["", "Why:", *(f"  {cause}" for cause in causes or [no_cause])]
        elif causes:
            lines += ["", "Other differences:", *(f"  {cause}" for cause in causes)]
        return "\n".join(lines)

    def _totals(self) -> Iterator[str]:
        if not self.by_character:
            yield "No sample was added, removed or changed."
            return
        yield (
            f"{self.added:,} added, {self.removed:,} removed, {self.changed:,} changed, "
            f"{self.unchanged:,} unchanged"
        )
        if self.rejected:
            yield f"  removed, and now rejects: {_format_counts(self.rejected)}"
        if self.changed:
            aspects = {name.replace("_", " "): count for name, count in self.changed_by.items()}
            yield f"  changed in: {_format_counts(aspects)}"
        if self.answers_rejected:
            yield f"  earlier answers that are now rejects: {_format_counts(self.answers_rejected)}"

    def _table(self) -> Iterator[str]:
        """Yield the largest differences, and all the others summed by recipe."""
        rows = [["character", "recipe", *_CHANGES]]
        for shard in self.by_character[:_MAX_ROWS_SHOWN]:
            rows.append([shard.character, shard.recipe, *_sums([shard])])
        others = self.by_character[_MAX_ROWS_SHOWN:]
        for recipe in sorted({shard.recipe for shard in others}):
            shards = [shard for shard in others if shard.recipe == recipe]
            rows.append([plural(len(shards), "other"), recipe, *_sums(shards)])
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
        for name, recipe, *counts in rows:
            labels = [set_cell_size(name, widths[0]), set_cell_size(recipe, widths[1])]
            yield "  ".join([*labels, *map(str.rjust, counts, widths[2:])])


def diff_runs(output: Output, before: str | None, after: str | None) -> RunDiff:
    """Compare two runs of an output, which are named as `choose_runs` takes them."""
    runs = choose_runs(run_records(output), before, after)
    old = _read_snapshot(output, runs[0])
    new = _read_snapshot(output, runs[1])
    samples = sample_changes(old, new)
    names = _display_names(pl.concat([old.characters, new.characters]))
    added, removed, changed = (samples.filter(change=change) for change in _CHANGES)
    return RunDiff(
        before=runs[0],
        after=runs[1],
        added=len(added),
        removed=len(removed),
        changed=len(changed),
        unchanged=len(new.samples) - len(added) - len(changed),
        changed_by={aspect: len(changed.filter(aspect)) for aspect in ASPECTS},
        rejected=_count_reasons(removed),
        answers_rejected=_count_reasons(changed),
        by_character=_count_by_shard(samples, names),
        causes=find_causes(runs, (old, new), names),
        samples=samples,
    )


def _read_snapshot(output: Output, record: RunRecord) -> Snapshot:
    assert record.snapshot
    return Snapshot.read(partial(run_file, output, read_manifest(output), record.snapshot.run))


def _display_names(characters: pl.DataFrame) -> dict[str, str]:
    """Return names by character id, with the work and language where they tell two apart."""
    name = pl.col("name")
    is_in_several_works = pl.col("work").n_unique().over("name") > 1
    has_several_languages = pl.col("language").n_unique().over("name", "work") > 1
    name = pl.when(is_in_several_works).then(pl.format("{}/{}", "work", name)).otherwise(name)
    name = (
        pl.when(has_several_languages).then(pl.format("{} ({})", name, "language")).otherwise(name)
    )
    latest = characters.unique("character_id", keep="last")
    return dict(latest.select("character_id", name).iter_rows())


def _count_reasons(samples: pl.DataFrame) -> dict[str, int]:
    return dict(Counter(samples["reason"].drop_nulls().sort()).most_common())


def _count_by_shard(samples: pl.DataFrame, names: dict[str, str]) -> list[ShardChange]:
    counts = samples.group_by("character_id", "recipe").agg(
        (pl.col("change") == change).sum().alias(change) for change in _CHANGES
    )
    named = counts.with_columns(character=pl.col("character_id").replace(names))
    largest_first = named.sort(
        pl.sum_horizontal(_CHANGES), "character", "recipe", descending=[True, False, False]
    )
    return [ShardChange(**row) for row in largest_first.iter_rows(named=True)]


def _sums(shards: list[ShardChange]) -> list[str]:
    return [f"{sum(getattr(shard, change) for shard in shards):,}" for change in _CHANGES]


def _format_counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items() if count)
