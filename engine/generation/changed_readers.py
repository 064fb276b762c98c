"""Stopping before a run replaces samples only because a file now has a reader of its own.

An earlier release read a game script or a chat log as a play or a table. Its own reader gives other
lines and speakers, and so the samples that were made from it would be bought again.
"""

from collections.abc import Sequence

import orjson
import polars as pl
from pydantic import BaseModel

from ...schemas.errors import BadInput
from ..sources.read import SourceFile
from ..splitting.earlier_output import has_used_its_source
from ..store.output import Output
from ..store.table_files import is_intact
from ..store.tables import scan_table
from ..store.versioned import read_versioned

_PIN = "readers.json"
_FORMAT = 1


class _PinnedReaders(BaseModel):
    """The files whose samples were made with their own readers."""

    files: set[str]


def check_readers(files: Sequence[SourceFile], output: Output, *, store: bool) -> None:
    """Raise `BadInput` if the output has samples from another reading of a file.

    A source that states its `format` has made the choice. With `store`, the readings are recorded.
    """
    changed = {file.path: file for file in files if file.former_format}
    if not changed:
        return
    pin = output.pins / _PIN
    pinned: set[str] = set()
    if pin.exists():
        remedy = "this file is damaged; delete it"
        pinned = read_versioned(pin, _PinnedReaders, _FORMAT, if_damaged=remedy).files
    new = changed.keys() - pinned
    unchosen = [path for path in new if not changed[path].is_format_given]
    if unchosen and has_used_its_source(output) and is_intact(output, "lines"):
        used = scan_table(output, "lines").filter(pl.col("file").is_in(unchosen))
        if path := used.select(pl.col("file").min()).collect().item():
            raise BadInput(_choice(changed[path]))
    if store and new:
        pin.write_atomic(orjson.dumps({"format": _FORMAT, "files": sorted(pinned | new)}))


def _choice(file: SourceFile) -> str:
    accept = "the game's `work`" if file.format == "card" else f"`format: {file.format}`"
    return (
        f"{file.path}: this output's samples were made when the file was read in another way, and "
        f"those that rest on it would be bought again. To keep them, give it a source with "
        f"`format: {file.former_format}`. To replace them, give it {accept}."
    )
