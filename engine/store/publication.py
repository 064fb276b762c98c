"""Publishing several tables and small files as one version of an output."""

import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath

import polars as pl
import pyarrow as pa

from ...schemas.errors import BadInput
from ...schemas.tables import FORMAT_KEY, TABLES
from ..progress import log
from .manifest import FileRecord, Manifest, PendingSwap, TableRecord, read_manifest
from .output import Output, new_run_id
from .own_files import REPORT_FILE
from .ownership import check_replaceable, file_in_the_way, table_contents
from .parquet_files import RUN_KEY, write_files
from .swap import SET_ASIDE_FOLDER, commit_and_swap, finish_pending_swap, sizes_at


@contextmanager
def open_publication(output: Output) -> Iterator["Publication"]:
    """Yield an empty publication of a locked output, and commit it if the block succeeds."""
    with (output.scratch / f"publishing-{uuid.uuid4().hex}").temp_dir() as folder:
        publication = Publication(output, folder)
        yield publication
        publication.commit()


class Publication:
    """Tables and files that appear together or not at all, whenever the run is cut off.

    They are built in a local folder, staged in the output, committed by one write of the manifest,
    and then swapped in. What was added last is the first to go and the last to come back.
    """

    def __init__(self, output: Output, folder: Path) -> None:
        self.output = output
        """Where the tables will be."""
        self._folder = folder
        self._id = new_run_id()
        self._schema_keys: dict[str, bytes] = {}
        self._files: list[str] = []
        self._removed_files: list[str] = []

    def add_table(
        self, name: str, parts: Iterable[pa.Table], metadata: Mapping[bytes, bytes] | None = None
    ) -> int:
        """Write a table in its declared schema, and count its rows.

        `metadata` is added to that of each file, where `table_metadata` finds it.
        """
        schema = TABLES[name]
        schema = schema.with_metadata({**schema.metadata, **(metadata or {})})
        return write_files(self.add_table_folder(name), parts, self.stamp(schema))

    def add_table_folder(self, name: str, schema_key: bytes = FORMAT_KEY) -> Path:
        """Return a local folder to fill with `part-*.parquet` that have this metadata key."""
        self._schema_keys[name] = schema_key
        folder = self._table_folder(name)
        folder.mkdir(parents=True)
        return folder

    def stamp(self, schema: pa.Schema) -> pa.Schema:
        """Return the schema with the id of the publishing run in its metadata."""
        return schema.with_metadata({**schema.metadata, RUN_KEY: self.output.run_id.encode()})

    def add_file(self, relative_path: str, content: bytes) -> None:
        """Add a small file at a path in the output's root. It replaces any file that is there."""
        file = self._folder / "files" / relative_path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        self._files.append(relative_path)

    def table_files(self, name: str) -> list[Path]:
        """Return the local files of a table that has been added. They move at the commit."""
        return sorted(self._table_folder(name).iterdir())

    def scan(self, name: str) -> pl.LazyFrame:
        """Open a table that has been added, for a lazy query before the commit."""
        return pl.scan_parquet(self.table_files(name), glob=False)

    def divert_to_unfinished(self) -> None:
        """Send the tables to `unfinished/`, and so leave the published ones as they are."""
        self.output = replace(self.output, unfinished=True)

    def drop_table(self, name: str) -> None:
        """Take a table out again, and so leave the published one as it is."""
        del self._schema_keys[name]
        shutil.rmtree(self._table_folder(name))

    def remove_unfinished(self, names: Iterable[str], schema_key: bytes = FORMAT_KEY) -> None:
        """Remove these tables and the report from `unfinished/`, but no file of the user's."""
        unfinished = replace(self.output, unfinished=True)
        if not unfinished.folder.is_dir():
            return
        for name in names:
            for file in table_contents(unfinished, name, schema_key).ours:
                self.remove_file(unfinished.relative_path(f"{name}/{file.name}"))
        if report := REPORT_FILE.find(unfinished):
            self.remove_file(report)

    def remove_file(self, relative_path: str) -> None:
        """Remove a file that the caller knows to be rolecast's own."""
        self._removed_files.append(relative_path)

    def commit(self) -> None:
        """Make this the published version, or raise `BadInput` if a user's file is in its way."""
        output = self.output
        finish_pending_swap(output)
        set_aside = [path for name in self._schema_keys for path in self._set_aside_doubtful(name)]
        self._check_file_paths()
        manifest = self._next_manifest()
        if manifest is None:
            return
        (output.staging / self._id).replace_dir(self._folder)
        output.staging.parent.sync_folder()
        output.root.sync_folder()
        commit_and_swap(output, manifest)
        for path in set_aside:
            log(
                f"{output.root / path} was damaged or changed, and has been rebuilt. The former "
                f"file is in {output.root / SET_ASIDE_FOLDER / self._id}."
            )

    def _table_folder(self, name: str) -> Path:
        return self._folder / "tables" / name

    def _set_aside_doubtful(self, name: str) -> Iterator[str]:
        """Add copies of a table's files that may be the user's, and yield the originals' paths."""
        for file in check_replaceable(self.output, name, self._schema_keys[name]).doubtful:
            path = self.output.relative_path(f"{name}/{file.name}")
            self.add_file(f"{SET_ASIDE_FOLDER}/{self._id}/{path}", file.read_bytes())
            yield path

    def _check_file_paths(self) -> None:
        for path in self._files:
            blocker = file_in_the_way(self.output, str(PurePosixPath(path).parent))
            if (self.output.root / path).is_dir():
                blocker = self.output.root / path
            if blocker:
                raise BadInput(
                    f"{blocker}: rolecast did not write this, and needs its name for {path}. "
                    "Move it and run again, which buys nothing twice."
                )

    def _next_manifest(self) -> Manifest | None:
        """Return the manifest that commits this publication, or None if it would change nothing."""
        output = self.output
        records = read_manifest(output).tables
        staging = f"{output.STAGING}/{self._id}"
        staged = {path: f"{staging}/files/{path}" for path in self._files}
        removed = list(self._removed_files)
        for name in self._schema_keys:
            path = output.relative_path(name)
            staged[path] = f"{staging}/tables/{name}"
            files = {file.name: FileRecord.of(file) for file in self.table_files(name)}
            records[path] = TableRecord(run=output.run_id, files=files)
        for path in removed:
            records.pop(str(PurePosixPath(path).parent), None)
        if not staged and not removed:
            return None
        replaced = {
            path: size for target in staged for path, size in sizes_at(output, target).items()
        }
        pending = PendingSwap(staged=staged, replaced=replaced, removed=removed)
        return Manifest(id=self._id, tables=records, pending=pending)
