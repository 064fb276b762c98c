"""Gathering the shards' files into `samples` and `rejects`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ...schemas.recipes import Filters
from ...schemas.tables import SAMPLES
from ..store.output import Output
from ..store.tables import publish_table
from .checks import drop_leaks, drop_shared_replies


def publish_samples(output: Output, parts: Sequence[Sequence[Path]], filters: Filters) -> None:
    """`parts` holds each character's files. One character is in memory at a time."""
    for own in parts:
        drop_leaks(own, filters.similarity)
    if len(parts) > 1 and "shared_reply" not in filters.off:
        drop_shared_replies(parts)
    paths = [path for own in parts for path in own]
    publish_table(output, "rejects", _rows(paths, kept=False))
    publish_table(output, "samples", _rows(paths, kept=True))


def _rows(paths: Sequence[Path], *, kept: bool) -> Iterator[pa.Table]:
    for path in paths:
        with pq.ParquetFile(path) as file:
            part = file.read()
        if kept:
            yield part.filter(part["reason"].is_null()).select(SAMPLES.names)
        else:
            yield part.filter(part["reason"].is_valid())
