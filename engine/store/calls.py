"""The `calls` table: one row for each reply in the journal, with its prompt and its cost.

Characters are spread over a fixed number of files by a hash of their ids. A file's footer lists the
segments that its rows came from, with their sizes. A file is out of date if the journal lists
others, and is then replaced in one step by its rows that still hold and those of the new segments.
So an interruption leaves no row missing from a file or repeated, and nothing needs compacting.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from ...schemas.errors import BadInput
from ...schemas.tables import CALLS, FORMAT_KEY, FORMAT_VERSION
from ..hashing import uniform_hash
from .journal import CallIds, parse_records
from .output import Output
from .prompt_lines import SegmentPrompts
from .storage.segments import PROMPT_LINE_START, SegmentFiles, decompress_prompts, list_journal
from .storage.storage_path import StoragePath, in_parallel
from .versioned import check_version

FILE_COUNT = 16
"""Part of the stored format: with another number, rows would belong in other files."""
_SEGMENTS_KEY = b"rolecast.segments"
_ROWS_PER_BATCH = 512
_BYTES_PER_GROUP = 16 << 20
_PARQUET_OPTIONS: dict[str, Any] = {
    "compression": "zstd",
    # With room for a whole row group's dictionary, a turn that recurs is stored once.
    "dictionary_pagesize_limit": _BYTES_PER_GROUP,
    "use_dictionary": [
        "run",
        "character_id",
        "recipe",
        "teacher",
        "endpoint",
        "messages.list.element.role",
        "messages.list.element.content",
        "sampling",
        "input_tokens",
        "output_tokens",
    ],
    "column_encoding": {"time": "DELTA_BINARY_PACKED"},
    "write_statistics": ["run", "time", "character_id", "recipe"],
    "write_page_checksum": True,
}

Partitions = dict[StoragePath, list[SegmentFiles]]
"""The segments of some partitions, by folder."""
_Row = dict[str, Any]


def update_calls(output: Output) -> None:
    """Bring `OUT/calls` up to date with the journal. The caller holds the output's lock.

    The rows of a partition that is no longer in the journal stay, since nothing else has them.
    """
    paths = [output.calls / f"part-calls-{number:02d}.parquet" for number in range(FILE_COUNT)]
    partitions_by_file: dict[StoragePath, Partitions] = {path: {} for path in paths}
    for folder, segments in list_journal(output.journal).items():
        number = int(uniform_hash(folder.parent.name) * FILE_COUNT)
        partitions_by_file[paths[number]][folder] = segments

    existing = output.calls.filter_existing(paths)
    to_check = [path for path in paths if partitions_by_file[path] or path in existing]
    # A table without rows has one file, so that it can be read.
    to_check = to_check or paths[:1]
    contents = in_parallel(
        lambda path: _read_contents(path) if path in existing else None, to_check
    )
    for path, stored in zip(to_check, contents, strict=True):
        partitions = partitions_by_file[path]
        update = _FileUpdate(path, stored or [], partitions)
        if stored is not None and not update.changes_rows:
            continue
        with (output.scratch / "calls").temp_dir() as folder:
            finished = folder / path.name
            try:
                update.write(finished, output.journal)
            except _DamagedRows:
                _FileUpdate(path, [], partitions).write(finished, output.journal)
            path.replace_file(finished)


def read_columns(output: Output, columns: list[str]) -> pa.Table | None:
    """Read some columns without fetching the prompts. None if the table is missing or damaged."""

    def read(path: StoragePath) -> pa.Table:
        with path.open("rb") as file:
            return pq.ParquetFile(file, page_checksum_verification=True).read(columns)

    try:
        return pa.concat_tables(in_parallel(read, output.calls.glob("part-calls-*.parquet")))
    except (pa.ArrowException, OSError):
        return None


class _StoredSegment(NamedTuple):
    """A segment whose rows are in a file of the table. They stand in the order of these entries."""

    partition: str
    name: str
    size: int
    rows: int


class _DamagedRows(Exception):
    """A file of the table has an intact footer, and rows that cannot be read."""


class _FileUpdate:
    """Works out which of a file's rows still hold and which segments to read, and writes both."""

    def __init__(
        self, path: StoragePath, stored: list[_StoredSegment], partitions: Partitions
    ) -> None:
        self._path = path
        self._stored = stored
        self._outdated: set[_StoredSegment] = set()
        self._unread: Partitions = {}
        stored_by_partition: dict[str, list[_StoredSegment]] = {}
        for segment in stored:
            stored_by_partition.setdefault(segment.partition, []).append(segment)
        for folder, segments in partitions.items():
            earlier = stored_by_partition.get(_partition_name(folder), [])
            # An id depends on the records before it, so all that follow a change are read again.
            unchanged = _count_unchanged(earlier, segments)
            self._outdated.update(earlier[unchanged:])
            if segments[unchanged:]:
                self._unread[folder] = segments[unchanged:]

    @property
    def changes_rows(self) -> bool:
        return bool(self._outdated or self._unread)

    def write(self, target: Path, journal: StoragePath) -> None:
        contents = [segment for segment in self._stored if segment not in self._outdated]
        with _CallsWriter(target) as writer:
            old_ids: dict[str, list[pa.Array]] = {}
            if contents:
                old_ids = self._copy_rows(writer)
            with journal.as_local_files(self._unread_files()) as local_files:
                for folder, segments in self._unread.items():
                    partition = _partition_name(folder)
                    reader = _PartitionReader(folder, old_ids.pop(partition, []), local_files)
                    for segment in segments:
                        rows = writer.add_rows(reader.read(segment))
                        contents.append(_StoredSegment(partition, segment.name, segment.size, rows))
            writer.finish(contents)

    def _copy_rows(self, writer: "_CallsWriter") -> dict[str, list[pa.Array]]:
        """Copy the rows that still hold. Return their ids, for the partitions that get more."""
        growing = {_partition_name(folder) for folder in self._unread}
        ids: dict[str, list[pa.Array]] = {}
        batches = _read_batches(self._path)
        batch = CALLS.empty_table()
        for segment in self._stored:
            remaining = segment.rows
            while remaining:
                if not len(batch):
                    batch = next(batches)
                rows = batch.slice(0, remaining)
                batch = batch.slice(len(rows))
                remaining -= len(rows)
                if segment in self._outdated:
                    continue
                writer.add_table(rows)
                if segment.partition in growing:
                    ids.setdefault(segment.partition, []).extend(rows["call_id"].chunks)
        return ids

    def _unread_files(self) -> list[StoragePath]:
        segments = [segment for segments in self._unread.values() for segment in segments]
        files = [file for segment in segments for file in segment.files]
        return files + [segment.prompts for segment in segments if segment.prompts]


class _PartitionReader:
    """Turns one partition's segments into rows, in the journal's order."""

    def __init__(
        self,
        folder: StoragePath,
        earlier_ids: list[pa.Array],
        local_files: Mapping[StoragePath, Path],
    ) -> None:
        self._character_id = folder.parent.name
        self._recipe = folder.name
        self._call_ids = CallIds(folder)
        self._used_ids = {call_id for ids in earlier_ids for call_id in ids.to_pylist()}
        self._local_files = local_files

    def read(self, segment: SegmentFiles) -> Iterator[_Row]:
        prompts = SegmentPrompts(self._prompt_lines(segment))
        for path in segment.files:
            with self._local_files[path].open("rb") as lines:
                for record in parse_records(path, lines):
                    yield self._row(record) | prompts.columns(record["key"])

    def _prompt_lines(self, segment: SegmentFiles) -> Iterator[bytes]:
        if segment.prompts:
            yield from decompress_prompts(self._local_files[segment.prompts])
        for path in segment.files:
            with self._local_files[path].open("rb") as lines:
                yield from (line for line in lines if line.startswith(PROMPT_LINE_START))

    def _row(self, record: dict[str, Any]) -> _Row:
        return {
            "call_id": self._next_id(record["key"]),
            "run": record["run"] or None,
            "character_id": self._character_id,
            "recipe": self._recipe,
            "teacher": record["model"] or None,
            "endpoint": record["source"] or None,
            "reply": record["text"],
            "input_tokens": record["input_tokens"],
            "output_tokens": record["output_tokens"],
            "usd": record["usd"],
        }

    def _next_id(self, key: str) -> str:
        number = 1
        call_id = self._call_ids.of(key)
        while call_id in self._used_ids:
            number += 1
            call_id = self._call_ids.of(key, number)
        self._used_ids.add(call_id)
        return call_id


class _CallsWriter:
    """Writes a file of the table, holding one row group in memory."""

    def __init__(self, path: Path) -> None:
        self._writer = pq.ParquetWriter(path, CALLS, **_PARQUET_OPTIONS)
        self._rows: list[_Row] = []
        """They wait for more, since a conversion costs as much as a small segment's rows do."""
        self._group: list[pa.Table] = []
        self._group_bytes = 0

    def __enter__(self) -> "_CallsWriter":
        return self

    def __exit__(self, *_: object) -> None:
        self._writer.close()

    def add_rows(self, rows: Iterable[_Row]) -> int:
        """Add rows, and return their number."""
        row_count = 0
        for row in rows:
            row_count += 1
            self._rows.append(row)
            if len(self._rows) == _ROWS_PER_BATCH:
                self._convert_rows()
        return row_count

    def add_table(self, table: pa.Table) -> None:
        self._convert_rows()
        self._add_to_group(table)

    def finish(self, contents: list[_StoredSegment]) -> None:
        self._convert_rows()
        self._write_group()
        entries = [tuple(segment) for segment in contents]
        self._writer.add_key_value_metadata({_SEGMENTS_KEY: orjson.dumps(entries)})

    def _convert_rows(self) -> None:
        if self._rows:
            self._add_to_group(pa.Table.from_pylist(self._rows, CALLS))
            self._rows = []

    def _add_to_group(self, table: pa.Table) -> None:
        self._group.append(table)
        self._group_bytes += table.nbytes
        if self._group_bytes >= _BYTES_PER_GROUP:
            self._write_group()

    def _write_group(self) -> None:
        if self._group:
            self._writer.write_table(pa.concat_tables(self._group))
        self._group = []
        self._group_bytes = 0


def _read_contents(path: StoragePath) -> list[_StoredSegment] | None:
    """Return the segments that a file of the table holds, or None if it is damaged."""
    with path.open("rb") as file:
        try:
            footer = pq.read_metadata(file)
        except (pa.ArrowInvalid, OSError):
            return None
    metadata = footer.metadata or {}
    if _SEGMENTS_KEY not in metadata:
        raise BadInput(
            f"{path}: rolecast did not write this, and needs its name for the `calls` table. "
            "Move it, and run again."
        )
    check_version(path, int(metadata.get(FORMAT_KEY, FORMAT_VERSION)), FORMAT_VERSION)
    try:
        contents = [_StoredSegment(*entry) for entry in orjson.loads(metadata[_SEGMENTS_KEY])]
    except (ValueError, TypeError):
        return None
    return contents if sum(segment.rows for segment in contents) == footer.num_rows else None


def _read_batches(path: StoragePath) -> Iterator[pa.Table]:
    with path.open("rb") as file:
        try:
            parquet = pq.ParquetFile(file, page_checksum_verification=True, pre_buffer=False)
            for batch in parquet.iter_batches(_ROWS_PER_BATCH, use_threads=False):
                yield pa.table(batch).cast(CALLS)
        except (pa.ArrowException, OSError):
            raise _DamagedRows from None
    raise _DamagedRows  # The caller asks for no more rows than the footer promises.


def _count_unchanged(stored: Sequence[_StoredSegment], segments: Sequence[SegmentFiles]) -> int:
    """Count the segments at the start of a partition that are as they were when they were read."""
    count = 0
    for old, new in zip(stored, segments, strict=False):
        if (old.name, old.size) != (new.name, new.size):
            break
        count += 1
    return count


def _partition_name(folder: StoragePath) -> str:
    return f"{folder.parent.name}/{folder.name}"
