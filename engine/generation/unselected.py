"""What a run with `--only` or `--redo` copies from the published tables into its own.

The kept rows would not do: after an edit of the job, they are no longer the ones in the tables.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from ...schemas.records import Character
from ...schemas.tables import REJECTS
from ..characters.published import read_characters
from ..filters.duplicates import reply_hash
from ..history.run_counts import ShardName
from ..recipes.catalog import BUILT_IN, traits_of
from ..recipes.interface import Traits
from ..review.marks import read_mark
from ..store.parquet_files import ROWS_PER_GROUP
from ..store.table_files import is_published
from ..store.tables import scan_table
from .pipeline import GenerationPipeline
from .selection import SHARD_COLUMNS


def unselected_rows(pipeline: GenerationPipeline, table: str) -> pl.LazyFrame:
    """Open the cast's generated `samples` or `rejects` outside the selection, as `rejects`."""
    inputs = pipeline.inputs
    no_rows = pl.DataFrame(REJECTS.empty_table()).lazy()
    if pipeline.selected is None or not is_published(inputs.output, "samples"):
        return no_rows
    schema = dict.fromkeys(SHARD_COLUMNS, pl.String)
    selected = pl.LazyFrame(list(pipeline.selected.shards), schema, orient="row")
    is_generated = pl.col("slot") != pl.col("id")
    rows = pl.concat([no_rows, scan_table(inputs.output, table)], how="diagonal_relaxed")
    rows = rows.filter(is_generated, pl.col("character_id").is_in(list(inputs.cast_by_id)))
    return rows.join(selected, on=SHARD_COLUMNS, how="anti", maintain_order="left")


@contextmanager
def unselected_files(pipeline: GenerationPipeline) -> Iterator[list[tuple[ShardName, Path]]]:
    """Yield those rows in temporary files, of one shard each, for the checks that span shards."""
    if pipeline.selected is None:
        yield []
        return
    files = []
    with (pipeline.inputs.output.scratch / "unselected").temp_dir() as folder:
        for table in ("samples", "rejects"):
            unselected = unselected_rows(pipeline, table)
            for batch in unselected.collect_batches(chunk_size=ROWS_PER_GROUP):
                for shard, rows in batch.partition_by(SHARD_COLUMNS, as_dict=True).items():
                    path = folder / f"{len(files)}.parquet"
                    by_model = traits_of_any(pipeline, shard[1]).replies_by_model
                    _with_reply_hashes(rows, by_model).write_parquet(path)
                    files.append((shard, path))
        yield files


def unselected_characters(pipeline: GenerationPipeline) -> dict[str, Character]:
    """Return the published characters whom the run leaves alone, with their profiles, by id."""
    output = pipeline.inputs.output
    if pipeline.selected is None or not is_published(output, "characters"):
        return {}
    selected = {character_id for character_id, _ in pipeline.selected.shards}
    published = {character.character_id: character for character in read_characters(output)}
    return {key: character for key, character in published.items() if key not in selected}


def traits_of_any(pipeline: GenerationPipeline, recipe: str) -> Traits:
    """Return the traits of a recipe in the tables, which the job may no longer list."""
    return pipeline.inputs.traits.get(recipe) or traits_of(BUILT_IN.get(recipe))


def _with_reply_hashes(rows: pl.DataFrame, by_model: bool) -> pl.DataFrame:
    """A reviewed row gets none, since the user's word overrules the check for shared replies."""
    replies = rows["messages"].list.last().struct["content"]
    hashes = [
        reply_hash(reply) if reply and by_model and not read_mark(meta) else None
        for reply, meta in zip(replies, rows["meta"], strict=True)
    ]
    return rows.with_columns(reply_hash=pl.Series(hashes, dtype=pl.Int64))
