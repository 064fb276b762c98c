"""The files of an output's published tables, and whether they are whole."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import pyarrow.parquet as pq

from ...schemas.errors import BadInput
from ...schemas.tables import FORMAT_KEY, FORMAT_VERSION
from .manifest import FileRecord, Manifest, TableRecord, read_one_version
from .output import Output
from .parquet_files import can_decode, read_footer, stamped_run
from .storage.storage_path import StoragePath
from .versioned import check_version


class DamagedTable(BadInput):
    """A published table is cut short or damaged. The command that wrote it rebuilds it."""


def is_published(output: Output, name: str) -> bool:
    """Whether the table has any file, even a damaged one."""
    return read_one_version(output, lambda manifest: bool(_stored_files(output, name, manifest)))


def is_intact(output: Output, name: str) -> bool:
    """Whether the table is there, with every file as it was published, by its checksum."""

    def check(manifest: Manifest) -> bool:
        files = _local_files(output, name, manifest)
        record = manifest.tables.get(output.relative_path(name))
        if record:
            return {file.name: FileRecord.of(file) for file in files} == record.files
        return bool(files) and all(map(can_decode, files))

    return read_one_version(output, check)


def published_run(output: Output, name: str) -> str | None:
    """Return the id of the run that published a table. None if it is missing or does not say."""

    def read(manifest: Manifest) -> str | None:
        files = _stored_files(output, name, manifest)
        footer = read_footer(files[0]) if files else None
        if footer is None:
            return None
        return stamped_run(footer) or None

    return read_one_version(output, read)


def published_rows(output: Output, name: str) -> int:
    """Count a table's rows from its files' footers. A missing table has none."""

    def count(manifest: Manifest) -> int:
        files = _stored_files(output, name, manifest)
        return sum(_intact_footer(output, name, file).num_rows for file in files)

    return read_one_version(output, count)


def table_files(output: Output, name: str) -> list[Path]:
    """Return a published table's files on this machine, after checking that they can be read."""
    return read_one_version(output, lambda manifest: _checked_files(output, name, manifest))


def table_metadata(output: Output, name: str) -> dict[bytes, bytes]:
    """Return the key-value metadata of a published table's files."""
    return _intact_footer(output, name, table_files(output, name)[0]).metadata or {}


def _stored_files(output: Output, name: str, manifest: Manifest) -> list[StoragePath]:
    folder = manifest.locate(output, output.relative_path(name))
    return sorted(folder.glob("[!.]*.parquet")) if folder else []


def _local_files(output: Output, name: str, manifest: Manifest) -> list[Path]:
    folder = manifest.locate(output, output.relative_path(name))
    return sorted(folder.local_copy().glob("[!.]*.parquet")) if folder else []


def _checked_files(output: Output, name: str, manifest: Manifest) -> list[Path]:
    files = _local_files(output, name, manifest)
    if not files:
        raise BadInput(
            f"{output.table(name)}: no such table yet; run `{_command(output, name)}` first"
        )
    footers = {file: _intact_footer(output, name, file) for file in files}
    for file, footer in footers.items():
        version = (footer.metadata or {}).get(FORMAT_KEY, FORMAT_VERSION)
        check_version(file, int(version), FORMAT_VERSION)
    record = manifest.tables.get(output.relative_path(name))
    if damaged := _find_damaged(footers, record):
        raise _damage_error(output, name, damaged)
    return files


def _find_damaged(
    footers: Mapping[Path, pq.FileMetaData], record: TableRecord | None
) -> str | None:
    """Return the name of a file that is corrupted or lost.

    A table that the user has rewritten or restored has other sizes or another run, and one of the
    first format has no record. With no checksum to go by, these are read if they can be decoded.
    """
    if record is None:
        return _find_undecodable(footers)
    for file, footer in footers.items():
        recorded = record.files.get(file.name)
        if (
            not recorded
            or recorded.size != file.stat().st_size
            or stamped_run(footer) != record.run
        ):
            return _find_undecodable(footers)
        if FileRecord.of(file) != recorded:
            return file.name
    return min(record.files.keys() - {file.name for file in footers}, default=None)


def _find_undecodable(files: Iterable[Path]) -> str | None:
    return next((file.name for file in files if not can_decode(file)), None)


def _intact_footer(output: Output, name: str, file: StoragePath | Path) -> pq.FileMetaData:
    footer = read_footer(file)
    if footer is None:
        raise _damage_error(output, name, file.name)
    return footer


def _damage_error(output: Output, name: str, file_name: str) -> DamagedTable:
    path = output.table(name) / file_name
    return DamagedTable(f"{path}: this file is damaged, cut short or lost. {_remedy(output, name)}")


def _remedy(output: Output, name: str) -> str:
    return f"Run `{_command(output, name)}` again, which rebuilds it and buys nothing twice."


def _command(output: Output, name: str) -> str:
    """Return the command that writes a table."""
    if name in ("scores", "playtests"):
        return "rolecast judge"
    return "rolecast generate --preview N" if output.preview else "rolecast generate"
