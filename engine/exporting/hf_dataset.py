"""The `hf` format: Parquet files and a data set card, for the Hugging Face Hub and `datasets`."""

from contextlib import ExitStack
from pathlib import Path

import orjson
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ...schemas.tables import CHARACTERS, SAMPLES
from ..review.marks import without_unedited
from ..training.card import public_name
from .dataset_card import write_dataset_card
from .export_stats import ExportStats
from .exported_rows import ExportedRows
from .row_io import ROWS_PER_BATCH, to_json

# These mean something only beside the journal and the `lines` table.
_INTERNAL_COLUMNS = ("slot", "attempt", "evidence")
_SCHEMA = pa.schema(
    [column for column in SAMPLES if column.name not in _INTERNAL_COLUMNS], SAMPLES.metadata
)
_CHARACTERS_FILE = "characters.parquet"


def write_hf_dataset(rows: ExportedRows, folder: Path) -> ExportStats:
    """Write a Parquet file for each split, and one of the characters' profiles."""
    stats = _write_samples(rows, folder)
    characters = rows.characters.select(CHARACTERS.names).collect()
    pq.write_table(_to_arrow(characters, CHARACTERS), folder / _CHARACTERS_FILE)
    split_files = {split: _split_file(split) for split in stats.written_splits()}
    write_dataset_card(folder, "hf", stats, split_files, {"characters": _CHARACTERS_FILE})
    return stats


def _write_samples(rows: ExportedRows, folder: Path) -> ExportStats:
    stats = ExportStats()
    samples = rows.samples.select(_SCHEMA.names)
    (folder / "data").mkdir()
    writers: dict[str, pq.ParquetWriter] = {}
    with ExitStack() as stack:
        for batch in samples.collect_batches(chunk_size=ROWS_PER_BATCH):
            public_names = {teacher: public_name(teacher) for teacher in batch["teacher"].unique()}
            meta = pl.Series("meta", map(without_unedited, batch["meta"]), pl.String)
            batch = batch.with_columns(pl.col("teacher").replace(public_names), meta)
            for sample in batch.iter_rows(named=True):
                stats.count_row(sample)
            for (split,), part in batch.partition_by("split", as_dict=True).items():
                if split not in writers:
                    path = folder / _split_file(split)
                    writers[split] = pq.ParquetWriter(path, _SCHEMA, compression="zstd")
                    stack.enter_context(writers[split])
                writers[split].write_table(_to_arrow(part, _SCHEMA))
    return stats


def _to_arrow(rows: pl.DataFrame, schema: pa.Schema) -> pa.Table:
    """Convert rows by way of `to_json`, which escapes their special tokens."""
    return pa.Table.from_pylist(orjson.loads(to_json(rows.to_dicts())), schema)


def _split_file(split: str) -> str:
    return f"data/{split}.parquet"
