"""Scanning the published lines of the stretches that are held out for likeness."""

import polars as pl

from ...schemas.tables import LINES
from ..store.output import Output
from ..store.table_files import is_published
from ..store.tables import scan_table


def scan_canon_lines(output: Output) -> pl.LazyFrame:
    """Scan the lines of the canon stretches. An output from before the split has none."""
    if is_published(output, "lines"):
        lines = scan_table(output, "lines")
        if "split" in lines.collect_schema():
            return lines.filter(split="canon")
    return pl.DataFrame(LINES.empty_table()).lazy()
