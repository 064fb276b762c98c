"""Reading an output's Parquet tables, and the parts that they are gathered from."""

from collections.abc import Sequence
from dataclasses import asdict

import orjson
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ...schemas.tables import TABLES
from .output import Output
from .storage.storage_path import StoragePath
from .table_files import DamagedTable, table_files

POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
"""What Polars raises for a damaged file. It does not say which file that is."""


def to_arrow(name: str, records: Sequence[object]) -> pa.Table:
    """Convert records, whose attributes are the named table's columns, to its declared schema."""
    schema = TABLES[name]
    columns = {column: [getattr(record, column) for record in records] for column in schema.names}
    if name == "characters":
        columns["facts"] = [list(map(asdict, facts)) for facts in columns["facts"]]
        columns["meta"] = [orjson.dumps(meta).decode() for meta in columns["meta"]]
    return pa.table(columns, schema=schema)


def write_part(path: StoragePath, table: pa.Table) -> None:
    """Write one shard's rows to a scratch file, for publishing to gather."""
    buffer = pa.BufferOutputStream()
    pq.write_table(table, buffer, compression="zstd")
    # The next run writes its parts again, so they need not survive a power cut.
    path.write_atomic(buffer.getvalue().to_pybytes(), sync=False)


def read_part(path: StoragePath, columns: list[str] | None = None) -> pl.DataFrame:
    """Read one Parquet file of the output."""
    try:
        return pl.read_parquet(path.path_or_bytes(), columns=columns, glob=False)
    except POLARS_ERRORS:
        raise DamagedTable(
            f"{path}: this file is damaged or cut short. Copy it again, or delete it and run the "
            "command that wrote it."
        ) from None


def scan_table(output: Output, name: str) -> pl.LazyFrame:
    """Open a published table for a lazy query."""
    table = pl.scan_parquet(table_files(output, name), glob=False)
    if name == "characters":
        # An earlier release's table lacks the later parts of a profile.
        all_columns = pl.DataFrame(TABLES[name].empty_table()).lazy()
        return pl.concat([all_columns, table], how="diagonal_relaxed")
    if name in ("samples", "rejects") and "tags" not in table.collect_schema():
        return table.with_columns(
            source_id=pl.lit(None, pl.String), tags=pl.lit([], pl.List(pl.String))
        )
    return table
