"""Scanning the published speeches that are held out for likeness."""

import polars as pl

from ...schemas.tables import LINES
from ..store.output import Output
from ..store.tables import is_published, scan_table


def held_out_speeches(output: Output) -> pl.LazyFrame:
    """Scan them in order. An output from before the source was split has none."""
    if is_published(output, "lines"):
        lines = scan_table(output, "lines")
        if "held_out" in lines.collect_schema():
            return lines.filter("held_out", pl.col("speaker").is_not_null())
    return pl.DataFrame(LINES.empty_table()).lazy()
