"""What a run will do to the published samples, said before anything is bought."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from ..store.table_files import is_intact, published_rows
from ..store.tables import read_part, scan_table
from .cross_shard_checks import ACROSS_SHARDS
from .kept_rows import AWAITS_REVIEW, current_rows, naming_damaged_file
from .pipeline import GenerationPipeline
from .unselected import unselected_rows

_SHARD = ["character_id", "recipe"]


@dataclass(frozen=True)
class SampleChanges:
    """The published samples that a run will keep, replace and remove, and those it will add."""

    keep: int = 0
    replace: int = 0
    add: int = 0
    remove: int = 0

    def __str__(self) -> str:
        text = f"Keeping {self.keep:,} samples, replacing {self.replace:,} and adding {self.add:,}"
        return f"{text}, and removing {self.remove:,}." if self.remove else f"{text}."


def sample_changes(pipeline: GenerationPipeline) -> SampleChanges:
    """Compare the published samples with those that a replayed pipeline has or is to buy."""
    published = _published_ids(pipeline)
    by_shard = published.partition_by(_SHARD, as_dict=True)
    output = pipeline.inputs.output
    keep = unselected_rows(pipeline, "samples").select(pl.len()).collect().item()
    replace = add = 0
    for key in pipeline.targets:
        before = by_shard.get(key.name)
        run = pipeline.runs.get(key)
        value = run.result.value if run else None
        finished = run.finished_value if run else None
        target = finished.kept if finished else pipeline.expected_samples(key)
        if before is None:
            add += target
            continue
        samples = before.filter("is_sample")
        still_there = before.clear()
        if run and value and value.build_id:
            file = run.shard.file(output)
            with naming_damaged_file([file]):
                ids = _sample_ids(pl.scan_parquet(file.path_or_bytes(), glob=False))
            still_there = before.join(ids, on="id", how="semi")
        if to_redo := pipeline.ids_to_redo(key):
            still_there = still_there.filter(~pl.col("id").is_in(list(to_redo)))
        # One that a check across shards dropped counts towards the target, and stays dropped.
        kept = len(still_there.filter("is_sample"))
        new = max(target - len(still_there), 0)
        replaced = min(len(samples) - kept, new)
        keep += kept
        replace += replaced
        add += new - replaced
    return SampleChanges(keep, replace, add, len(published.filter("is_sample")) - keep - replace)


def change_notes(pipeline: GenerationPipeline, changes: SampleChanges) -> Iterator[str]:
    """Yield what the user should know about a replay's findings, before more is bought."""
    if pipeline.selected:
        yield from pipeline.selected.notes(len(pipeline.inputs.roster.chosen))
    if changes.keep or changes.replace or changes.remove:
        yield str(changes)
    if not pipeline.finished and pipeline.stats().replayed:
        yield f"Reusing {pipeline.stats().replayed:,} stored replies."
    if changes.keep and not (changes.replace or changes.add) and _source_has_grown(pipeline):
        yield "The sources' new text gets no samples, since every target is full. Raise `samples`."


def _sample_ids(kept: pl.LazyFrame) -> pl.DataFrame:
    """Return the ids of a file's samples. One that awaits its review is expected to pass."""
    samples = current_rows(kept).filter(pl.col("reason").is_null())
    unreviewed = kept.filter(current_detail=AWAITS_REVIEW)
    return pl.concat([samples.select("id"), unreviewed.select("id")]).collect()


def _published_ids(pipeline: GenerationPipeline) -> pl.DataFrame:
    """Return the generated rows of the tables that a shard would count as its samples."""
    inputs = pipeline.inputs
    schema = {
        "id": pl.String,
        "character_id": pl.String,
        "recipe": pl.String,
        "is_sample": pl.Boolean,
    }
    if not (is_intact(inputs.output, "samples") and is_intact(inputs.output, "rejects")):
        return pl.DataFrame(schema=schema)
    samples = scan_table(inputs.output, "samples").with_columns(is_sample=True)
    dropped = scan_table(inputs.output, "rejects").with_columns(is_sample=False)
    dropped = dropped.filter(pl.col("reason").is_in(ACROSS_SHARDS))
    rows = pl.concat([samples.select(list(schema)), dropped.select(list(schema))]).collect()
    for parts in inputs.imported.parts.values():
        for part in parts:
            rows = rows.join(read_part(part, ["id"]), on="id", how="anti")
    return rows


def _source_has_grown(pipeline: GenerationPipeline) -> bool:
    output = pipeline.inputs.output
    if not is_intact(output, "lines"):
        return False
    line_count = pipeline.inputs.cast.line_count + len(pipeline.inputs.imported.lines)
    return line_count > published_rows(output, "lines")
