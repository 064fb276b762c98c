"""Gathering the shards' files into `samples` and `rejects`, with the checks that span shards."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ...schemas.tables import SAMPLES
from ..filters.duplicates import NearDuplicates
from ..store.output import Output
from ..store.tables import publish_table, write_part

_QUESTIONS = pl.col("messages").list.eval(
    pl.element().filter(pl.element().struct["role"] == "user").struct["content"]
)


def publish_samples(output: Output, parts: Sequence[Sequence[Path]], similarity: float) -> None:
    """`parts` holds each character's files. One character is in memory at a time."""
    for own in parts:
        if len(own) > 1:
            _drop_leaks(own, similarity)
    paths = [path for own in parts for path in own]
    publish_table(output, "rejects", _rows(paths, kept=False))
    publish_table(output, "samples", _rows(paths, kept=True))


def _rows(paths: Sequence[Path], *, kept: bool) -> Iterator[pa.Table]:
    for path in paths:
        part = pq.read_table(path, partitioning=None)
        if kept:
            yield part.filter(part["reason"].is_null()).select(SAMPLES.names)
        else:
            yield part.filter(part["reason"].is_valid())


def _drop_leaks(paths: Sequence[Path], similarity: float) -> None:
    """Reject train samples that nearly repeat a test question from another of the recipes."""
    parts = {path: pl.read_parquet(path, glob=False) for path in paths}
    tested = NearDuplicates(similarity)
    for part in parts.values():
        held_out = part.filter(pl.col("reason").is_null(), pl.col("split") == "test")
        for questions in held_out.select(_QUESTIONS).to_series():
            for question in questions:
                tested.add(question)
    for path, part in parts.items():
        trained = (pl.col("reason").is_null() & (pl.col("split") == "train")).alias("trained")
        repeated = pl.Series(
            [
                next(filter(None, map(tested.match, questions)), None) if is_trained else None
                for is_trained, questions in part.select(trained, _QUESTIONS).iter_rows()
            ],
            dtype=pl.String,
        )
        if repeated.null_count() < len(repeated):
            reason = pl.when(repeated.is_null()).then("reason").otherwise(pl.lit("test_leak"))
            part = part.with_columns(reason=reason, detail=pl.coalesce("detail", repeated))
            write_part(path, part.to_arrow())
