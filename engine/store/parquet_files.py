"""A table's Parquet files on this machine: writing them, and reading their footers."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from .storage.storage_path import StoragePath

RUN_KEY = b"rolecast.run"
"""The key in a Parquet file's metadata that holds the id of the run that published it."""

ROWS_PER_GROUP = 10_000
GROUPS_PER_FILE = 25


def write_files(folder: Path, parts: Iterable[pa.Table], schema: pa.Schema) -> int:
    """Stream the parts into a few large files, and count their rows."""
    row_count = 0
    numbered_groups = enumerate(_row_groups(parts, schema))
    for file_number, groups in groupby(numbered_groups, _file_number):
        path = folder / f"part-{file_number:05d}.parquet"
        with pq.ParquetWriter(path, schema, compression="zstd") as writer:
            for _, group in groups:
                writer.write_table(group)
                row_count += len(group)
    return row_count


def read_footer(path: StoragePath | Path) -> pq.FileMetaData | None:
    """Return a file's footer, or None if it is cut short, damaged or not Parquet."""
    with path.open("rb") as file:
        try:
            return pq.read_metadata(file)
        except (pa.ArrowException, OSError, UnicodeDecodeError):
            return None


def stamped_run(footer: pq.FileMetaData) -> str:
    """Return the id of the run that published a file. It is empty if the file names none."""
    return (footer.metadata or {}).get(RUN_KEY, b"").decode(errors="replace")


def can_decode(file: Path) -> bool:
    """Whether all of a file can be read. This is slow, and for files that have no checksum."""
    status = file.stat()
    return _can_decode_version(file, status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=1024)
def _can_decode_version(file: Path, size: int, modified_at: int) -> bool:
    """A command opens one table many times. The last two arguments only key the cache."""
    try:
        with pq.ParquetFile(file) as parquet:
            rows = 0
            for batch in parquet.iter_batches(ROWS_PER_GROUP):
                batch.validate(full=True)
                rows += len(batch)
            return rows == parquet.metadata.num_rows
    except (pa.ArrowException, OSError, UnicodeDecodeError):
        return False


def _file_number(numbered_group: tuple[int, pa.Table]) -> int:
    group_number, _ = numbered_group
    return group_number // GROUPS_PER_FILE


def _row_groups(parts: Iterable[pa.Table], schema: pa.Schema) -> Iterator[pa.Table]:
    """Join the parts into large groups. If there are no rows at all, yield one empty group."""
    buffered = [schema.empty_table()]
    buffered_rows = 0
    has_yielded = False
    for part in parts:
        buffered.append(part.cast(schema))
        buffered_rows += len(part)
        if buffered_rows >= ROWS_PER_GROUP:
            yield pa.concat_tables(buffered)
            buffered = [schema.empty_table()]
            buffered_rows = 0
            has_yielded = True
    if buffered_rows or not has_yielded:
        yield pa.concat_tables(buffered)
