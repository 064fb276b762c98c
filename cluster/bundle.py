"""The one archive that `submit` uploads. Ray applies no ignore file to an archive."""

import os
import zipfile
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path

from ..schemas.errors import BadInput
from ..schemas.shipping import MIRROR

MOST_BYTES = 100 << 20
"""What Ray's Jobs server takes in one request."""
_BLOCK = 1 << 20

Contents = Mapping[str, Path | bytes]
"""By name in the archive."""


def mirrored(path: str | Path) -> str:
    """The name in the archive of one of the job's files."""
    return Path(MIRROR, *Path(os.path.abspath(path)).parts[1:]).as_posix()


def package_contents() -> Contents:
    """rolecast as it is installed here, whether from a wheel or as a checkout's folders."""
    # With this file, no other rolecast on a node can lend the job a sub-package.
    contents: dict[str, Path | bytes] = {"rolecast/__init__.py": b""}
    for name in ("actors", "cluster", "engine", "jobs", "schemas"):
        spec = find_spec(f"rolecast.{name}")
        assert spec and spec.origin
        folder = Path(spec.origin).parent
        # Only the engine has data that a stage reads. A checkout's jobs/ may hold the user's own.
        for file in visible_files(folder) if name == "engine" else folder.glob("*.py"):
            contents[f"rolecast/{name}/{file.relative_to(folder).as_posix()}"] = file
    return contents


def visible_files(folder: Path) -> Iterator[Path]:
    """Hidden files are where keys are kept."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
        files = (Path(parent, name) for name in names if not name.startswith("."))
        yield from filter(Path.is_file, files)


def write_bundle(contents: Contents, path: Path) -> None:
    """Equal contents give equal bytes, which a cluster that has them is not sent again."""
    with path.open("wb") as raw, zipfile.ZipFile(raw, "w") as archive:
        for name, content in sorted(contents.items()):
            if "\\" in name or any("\ud800" <= each <= "\udfff" for each in name):
                raise BadInput(f"{content!s}: Ray cannot unpack a file of this name; rename it")
            entry = zipfile.ZipInfo(name)
            entry.compress_type, entry.external_attr = zipfile.ZIP_DEFLATED, 0o644 << 16
            with archive.open(entry, "w", force_zip64=True) as packed:
                for block in _blocks(content):
                    packed.write(block)
                    if raw.tell() > MOST_BYTES:
                        raise _too_large(contents)
    if path.stat().st_size >= MOST_BYTES:
        raise _too_large(contents)


def _blocks(content: Path | bytes) -> Iterator[bytes]:
    if isinstance(content, bytes):
        yield content
        return
    try:
        with content.open("rb") as file:
            yield from iter(lambda: file.read(_BLOCK), b"")
    except OSError as error:
        raise BadInput(f"{content}: {error.strerror}; check the file and its permissions") from None


def _too_large(contents: Contents) -> BadInput:
    sizes = [(one.stat().st_size, one) for one in contents.values() if isinstance(one, Path)]
    largest = ", ".join(f"{one} ({size / _BLOCK:,.1f} MiB)" for size, one in sorted(sizes)[:-4:-1])
    return BadInput(
        f"the job's files are over the {MOST_BYTES >> 20} MiB that Ray takes in an upload, even "
        f"compressed. The largest: {largest}. Put them in a folder that the cluster has at the "
        "same path, and name it with --shared FOLDER."
    )
