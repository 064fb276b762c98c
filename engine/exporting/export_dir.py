"""The folder that an export is written to. It replaces only an unmodified earlier export."""

import hashlib
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import orjson

from ...schemas.errors import BadInput
from ...schemas.tables import TABLES
from ..sources.own_output import EXPORT_MANIFEST
from ..store.output import Output
from ..store.storage.local_path import LocalPath

_MANIFEST_VERSION = 1
_MAX_NAME_IN_STAGING = 50


@contextmanager
def export_dir(target: Path, output: Output, format: str) -> Iterator[Path]:
    """Yield an empty folder to fill, which replaces `target` if the block raises nothing."""
    _check_location(target, output)
    _check_replaceable(target)
    staging = target.with_name(f".{target.name[:_MAX_NAME_IN_STAGING]}.{uuid.uuid4().hex}")
    try:
        staging.mkdir(parents=True)
    except OSError as error:
        raise BadInput(f"{target}: cannot write here ({error.strerror}); name another") from None
    try:
        yield staging
        _write_manifest(staging, format)
        # The user may have added a file while the export ran.
        _check_replaceable(target)
        LocalPath(target).replace_dir(staging)
    except OSError as error:
        if error.filename and not Path(error.filename).is_relative_to(staging):
            raise
        # A failed write names no file, or one in the hidden folder.
        raise OSError(error.errno, error.strerror or str(error), str(target)) from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _check_location(target: Path, output: Output) -> None:
    """Refuse a target inside the job's own folders, or one that cannot be replaced whole."""
    job_folders = [
        output.journal,
        output.calls,
        output.ledger,
        output.kept,
        output.pins,
        output.manifest.parent,
        output.student("any").parent,
        output.root / "preview",
        output.root / "unfinished",
        *(output.table(name) for name in TABLES),
    ]
    if any(target.is_relative_to(Path(str(folder)).resolve()) for folder in job_folders):
        raise BadInput(f"{target}: the job keeps its own files there; name another --output")
    if target == Path.cwd().resolve() or target.is_mount():
        raise BadInput(f"{target}: an export replaces its folder whole; name a folder inside it")


def _check_replaceable(target: Path) -> None:
    """Refuse a target that holds a file which the user added or edited."""
    if target.is_file():
        raise BadInput(f"{target}: is a file, and an export is a folder; name another --output")
    exported_hashes = _read_manifest(target)
    for name in _list_files(target):
        if name not in exported_hashes:
            cause = "is no part of an export"
        elif exported_hashes[name] != _hash_file(target / name):
            cause = "has changed since it was exported"
        else:
            continue
        raise BadInput(
            f"{target / name}: {cause}, and exporting here would delete it. "
            "Move it, or name another --output."
        )


def _write_manifest(folder: Path, format: str) -> None:
    hashes = {name: _hash_file(folder / name) for name in _list_files(folder)}
    manifest = {"version": _MANIFEST_VERSION, "format": format, "files": hashes}
    (folder / EXPORT_MANIFEST).write_bytes(orjson.dumps(manifest, option=orjson.OPT_INDENT_2))


def _read_manifest(folder: Path) -> dict[str, str]:
    """Return the exported files' hashes by name. A missing, damaged or newer manifest has none."""
    try:
        manifest = orjson.loads((folder / EXPORT_MANIFEST).read_bytes())
        return dict(manifest["files"]) if manifest["version"] <= _MANIFEST_VERSION else {}
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def _list_files(folder: Path) -> list[str]:
    """Return the relative paths of all files and links, except the manifest and `.DS_Store`."""
    paths = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    names = (path.relative_to(folder).as_posix() for path in paths if path.name != ".DS_Store")
    return sorted(name for name in names if name != EXPORT_MANIFEST)


def _hash_file(path: Path) -> str:
    """Return the hash of a file's content, or "" if it cannot be read."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, lambda: hashlib.blake2b(digest_size=16)).hexdigest()
    except OSError:
        return ""
