"""Writing the zip archive that `submit` uploads: rolecast itself, and the job's files.

It is an archive because Ray would apply ignore files, such as .gitignore, to a folder.
"""

import os
import zipfile
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path

from ..engine.submitted_paths import UPLOAD_ROOT
from ..schemas.errors import BadInput

_MIB = 1 << 20

MAX_UPLOAD_BYTES = 100 * _MIB
"""What Ray's Jobs server takes in one request."""

BundleContents = Mapping[str, Path | bytes]
"""Files, or their bytes, by name in the archive."""

_PACKAGES = ("actors", "cluster", "engine", "jobs", "jobs.cli", "schemas")
# A zip entry keeps its Unix mode in the upper 16 bits of its attributes.
_FILE_ATTRIBUTES = 0o644 << 16
_LARGEST_FILES_SHOWN = 3


def archive_name(path: str | Path) -> str:
    """Return the name in the archive of one of the job's files."""
    absolute = Path(os.path.abspath(path))
    return Path(UPLOAD_ROOT, *absolute.parts[1:]).as_posix()


def package_contents() -> BundleContents:
    """List rolecast's own files as they are installed here, from a wheel or from a checkout."""
    # This file makes it a regular package, so that no sub-package comes from a node's own rolecast.
    contents: dict[str, Path | bytes] = {"rolecast/__init__.py": _init_file("rolecast")}
    for package in _PACKAGES:
        folder = _init_file(f"rolecast.{package}").parent
        # Only the engine has data that a stage reads. A checkout's jobs/ may hold the user's own.
        files = visible_files(folder) if package == "engine" else folder.glob("*.py")
        uploaded = Path("rolecast", *package.split("."))
        for file in files:
            contents[(uploaded / file.relative_to(folder)).as_posix()] = file
    return contents


def _init_file(package: str) -> Path:
    spec = find_spec(package)
    assert spec and spec.origin
    return Path(spec.origin)


def visible_files(folder: Path) -> Iterator[Path]:
    """Yield the files under a folder, except bytecode and hidden ones, where keys are kept."""
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = [name for name in subfolders if not name.startswith((".", "__pycache__"))]
        for name in names:
            path = Path(parent, name)
            if not name.startswith(".") and path.is_file():
                yield path


def write_bundle(contents: BundleContents, path: Path) -> None:
    """Write the archive, or raise `BadInput` if Ray could not take it.

    Equal contents give equal bytes, so a cluster that has them already is not sent them again.
    """
    with path.open("wb") as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in sorted(contents.items()):
            if not _ray_can_unpack(name):
                raise BadInput(f"{content!s}: Ray cannot unpack a file of this name; rename it")
            entry = zipfile.ZipInfo(name)
            entry.compress_type = zipfile.ZIP_DEFLATED
            entry.external_attr = _FILE_ATTRIBUTES
            with archive.open(entry, "w", force_zip64=True) as member:
                for chunk in _read_chunks(content):
                    member.write(chunk)
                    if file.tell() > MAX_UPLOAD_BYTES:
                        raise _too_large_error(contents)
    if path.stat().st_size >= MAX_UPLOAD_BYTES:
        raise _too_large_error(contents)


def _ray_can_unpack(name: str) -> bool:
    # Python shows the bytes of a file name that is not UTF-8 as surrogates.
    has_surrogate = any("\ud800" <= char <= "\udfff" for char in name)
    return "\\" not in name and not has_surrogate


def _read_chunks(content: Path | bytes) -> Iterator[bytes]:
    if isinstance(content, bytes):
        yield content
        return
    try:
        with content.open("rb") as file:
            while chunk := file.read(_MIB):
                yield chunk
    except OSError as error:
        raise BadInput(f"{content}: {error.strerror}; check the file and its permissions") from None


def _too_large_error(contents: BundleContents) -> BadInput:
    sizes = [(file.stat().st_size, file) for file in contents.values() if isinstance(file, Path)]
    largest = sorted(sizes, reverse=True)[:_LARGEST_FILES_SHOWN]
    listed = ", ".join(f"{file} ({size / _MIB:,.1f} MiB)" for size, file in largest)
    return BadInput(
        f"the job's files are over the {MAX_UPLOAD_BYTES // _MIB} MiB that Ray takes in an upload, "
        f"even compressed. The largest: {listed}. Put them in a folder that the cluster has at the "
        "same path, and name it with --shared FOLDER."
    )
