"""Queries that all parts of the report use: tables that may be missing, and samples of rows."""

from dataclasses import replace

import polars as pl

from ...schemas.tables import TABLES
from ..store.output import Output
from ..store.table_files import is_published
from ..store.tables import scan_table


def version_with(output: Output, name: str) -> Output:
    """Return the version to read a table from: an unfinished judging has no samples of its own."""
    if output.unfinished and not is_published(output, name):
        return replace(output, unfinished=False)
    return output


def scan_or_empty(output: Output, name: str) -> pl.LazyFrame:
    """Open a table for a lazy query. One that is not published yet has no rows."""
    output = version_with(output, name)
    if is_published(output, name):
        return scan_table(output, name)
    return pl.DataFrame(TABLES[name].empty_table()).lazy()


def sample_per_group(
    table: pl.LazyFrame, group: str, limit: int, *, stratify_by: str | None = None
) -> pl.LazyFrame:
    """Sample up to `limit` rows for each value of the column `group`, and add their `rank` in it.

    Ids are hashes, so their order is random, and the same from one report to the next. The values
    of the column `stratify_by` take turns, so that a rare one is among the first sampled.
    """
    strata = [group, stratify_by] if stratify_by else [group]
    table = table.with_row_index("row")
    keys = table.select("row", "id", *strata).with_columns(turn=pl.col("id").rank().over(strata))
    rank = pl.int_range(pl.len()).over(group, order_by=["turn", "id", "row"])
    chosen = keys.select("row", rank=rank).filter(pl.col("rank") < limit).collect()
    # A filter reads the texts a part at a time; a join with the whole table would hold them all.
    chosen_rows = table.filter(pl.col("row").is_in(chosen["row"].implode()))
    return chosen_rows.join(chosen.lazy(), on="row").drop("row")
