"""Writing and opening the Parquet tables."""

import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ...schemas.errors import BadInput
from ...schemas.tables import FORMAT_KEY, FORMAT_VERSION, TABLES
from .files import swap_in
from .output import Output

ROWS_A_GROUP = 10_000
GROUPS_A_FILE = 25


def to_arrow(name: str, records: Sequence[object]) -> pa.Table:
    """Records whose attributes are the table's columns, under its declared schema."""
    schema = TABLES[name]
    columns = {column: [getattr(record, column) for record in records] for column in schema.names}
    return pa.table(columns, schema=schema)


def write_part(path: Path, table: pa.Table) -> None:
    """One shard's rows, for publishing to gather."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    pq.write_table(table, partial, compression="zstd")
    partial.replace(path)


def publish_table(output: Output, name: str, parts: Iterable[pa.Table]) -> int:
    """Stream the parts into a few large files, swap the table in whole, and count its rows."""
    check_replaceable(output, name)
    schema = TABLES[name]
    folder = output.scratch / f"publishing-{name}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    rows, writer = 0, None
    try:
        for number, group in enumerate(_row_groups(parts, schema)):
            if writer is None or number % GROUPS_A_FILE == 0:
                if writer:
                    writer.close()
                path = folder / f"part-{number // GROUPS_A_FILE:05d}.parquet"
                writer = pq.ParquetWriter(path, schema, compression="zstd")
            writer.write_table(group)
            rows += len(group)
    finally:
        if writer:
            writer.close()
    swap_in(folder, output.table(name))
    return rows


def check_replaceable(output: Output, name: str) -> None:
    """Publishing deletes what stands in a table's place, so that must be nothing of the user's."""
    table = output.table(name)
    found = sorted(table.glob("[!.]*")) if table.is_dir() else [table] * table.exists()
    if foreign := next((path for path in found if not _is_published(path)), None):
        raise BadInput(
            f"{foreign}: rolecast did not write this, and publishing the `{name}` table would "
            "delete it. Move it, or name another output."
        )


def published_rows(output: Output, name: str) -> int:
    return sum(
        pq.read_metadata(path).num_rows for path in output.table(name).glob("part-*.parquet")
    )


def table_files(output: Output, name: str) -> list[Path]:
    """A published table's files, after checking that this version can read them."""
    files = sorted(output.table(name).glob("*.parquet"))
    if not files:
        stage = "judge" if name == "scores" else "generate"
        raise BadInput(f"{output.table(name)}: no such table yet; run `rolecast {stage}` first")
    version = int((pq.read_schema(files[0]).metadata or {}).get(FORMAT_KEY, FORMAT_VERSION))
    if version > FORMAT_VERSION:
        raise BadInput(f"{files[0]}: written in format {version} by a newer rolecast; upgrade")
    return files


def scan_table(output: Output, name: str) -> pl.LazyFrame:
    return pl.scan_parquet(table_files(output, name), glob=False)


def _is_published(path: Path) -> bool:
    try:
        return path.match("part-*.parquet") and FORMAT_KEY in (pq.read_schema(path).metadata or {})
    except (OSError, pa.ArrowInvalid):
        return False


def _row_groups(parts: Iterable[pa.Table], schema: pa.Schema) -> Iterable[pa.Table]:
    """The parts joined into large groups; one empty group if there are no rows at all."""
    held, size, any_given = [schema.empty_table()], 0, False
    for part in parts:
        held.append(part.cast(schema))
        size += len(part)
        if size >= ROWS_A_GROUP:
            yield pa.concat_tables(held)
            held, size, any_given = [schema.empty_table()], 0, True
    if size or not any_given:
        yield pa.concat_tables(held)
