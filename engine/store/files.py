"""Writes that a crash cannot leave half done."""

import os
import shutil
import uuid
from pathlib import Path


def write_whole(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def swap_in(finished: Path, target: Path) -> None:
    """Put a finished folder in the target's place. Readers never see a mix of the two."""
    former = target.with_name(f".{target.name}.former")
    shutil.rmtree(former, ignore_errors=True)
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.exists():
        target.rename(former)
    finished.rename(target)
    shutil.rmtree(former, ignore_errors=True)


def local_copy(folder: Path) -> Path:
    """Return a folder on this machine that holds the files of `folder`, for a library to read."""
    return folder
