"""Recognising what rolecast itself wrote, so that a folder of inputs does not read it back.

Tables, exports and rating sheets hold the held-out answers, which must not reach training.
"""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from ..store.output import Output
from ..store.parquet_files import read_footer

EXPORT_MANIFEST = ".rolecast-export.json"
"""The file that lists an export's files. It is hidden, so that no program takes it for data."""

_FIRST_PART = "part-00000.parquet"
_METADATA_PREFIX = b"rolecast."
_SHEET_NAME = re.compile(r"(?:rating|audit)-\d+\.(?:xlsx|csv)")


def without_own_output(files: Iterable[Path], named_folder: Path) -> list[Path]:
    """Drop the rating sheets, and the folders that rolecast wrote below the named one."""

    @cache
    def is_in_own_folder(folder: Path) -> bool:
        if folder == named_folder or not folder.is_relative_to(named_folder):
            return False
        return is_in_own_folder(folder.parent) or _is_own_folder(folder)

    return [
        file
        for file in files
        if not _SHEET_NAME.fullmatch(file.name) and not is_in_own_folder(file.parent)
    ]


def is_job_output(folder: Path) -> bool:
    """Whether `generate` or `cast` writes to this folder."""
    output = Output.at(folder)
    # `pins` alone is a name that a user's folder may have too.
    return (output.pins / "prompts").is_dir() or (output.table("lines") / _FIRST_PART).is_file()


def _is_own_folder(folder: Path) -> bool:
    return is_job_output(folder) or (folder / EXPORT_MANIFEST).is_file() or _has_samples(folder)


def _has_samples(folder: Path) -> bool:
    """Whether the folder has a `samples` table of rolecast's, as the output of `filter` does."""
    part = Output.at(folder).table("samples") / _FIRST_PART
    footer = read_footer(part) if part.is_file() else None
    keys = footer.metadata if footer else None
    return any(key.startswith(_METADATA_PREFIX) for key in keys or ())
