"""`pins/split.parquet`: the stretch of every line that an output has ever read."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ...schemas.errors import BadInput
from ...schemas.job import Splits
from ...schemas.records import Line, LineSplit
from ...schemas.tables import FORMAT_KEY
from ..hashing import digest
from ..store.output import Output
from ..store.storage.storage_path import StoragePath
from ..store.versioned import check_version
from ..text.words import words
from .quotations import QUOTED_WORDS

_VERSION = 1
_CANON_SHARE_KEY = b"rolecast.canon"
_COLUMNS = {
    "work": pl.String,
    "key": pl.String,
    "stretch": pl.String,
    "test_from": pl.Float64,
    "canon_from": pl.Float64,
}


class StoredStretch(NamedTuple):
    """A stretch, with the shares from which on it is held out.

    So a change of `splits` moves whole stretches, and as few as it can.
    """

    name: str
    test_from: float
    canon_from: float | None = None
    """None once anything but judging may have seen it."""

    def split(self, splits: Splits) -> LineSplit:
        """Return its split under a job's shares."""
        if self.canon_from is not None and self.canon_from <= splits.canon:
            return "canon"
        return "test" if self.test_from <= splits.test else "train"


class StoredSplit(NamedTuple):
    """The content of the file."""

    works: dict[str, dict[str, StoredStretch]]
    """By work, and then by `line_keys`. Lines that have left the source stay, in case they return.
    """
    canon_share: float
    """The lowest `splits.canon` that its first text has been under."""


def line_keys(lines: Sequence[Line]) -> list[str]:
    """Return a key for each line of a work, which a new speaker or new punctuation leaves alone.

    It ends in a hash of the line's middle words, by which `FormerLines` knows a rewritten one.
    """
    keys = []
    repeats: Counter[str] = Counter()
    previous = ""
    for line in lines:
        line_words = words(line.text)
        text = " ".join(line_words)
        # "Yes." is told from the others by what it answers.
        content = digest(text, previous if len(line_words) < QUOTED_WORDS else "")
        start = max(len(line_words) - QUOTED_WORDS, 0) // 2
        keys.append(f"{content}{repeats[content] or ''}-{_run_digest(line_words, start)}")
        repeats[content] += 1
        previous = text
    return keys


class FormerLines:
    """The lines that prompts could show, and that have since left a work or been rewritten."""

    def __init__(self, stored: dict[str, StoredStretch], present_keys: Collection[str]) -> None:
        self._middles = {
            key.partition("-")[2]
            for key, stretch in stored.items()
            if key not in present_keys and stretch.canon_from is None
        }

    def survive_in(self, lines: Sequence[Line]) -> bool:
        """Return whether any of these lines holds the middle words of one."""
        return bool(self._middles) and any(
            _run_digest(line_words, start) in self._middles
            for line_words in (words(line.text) for line in lines)
            for start in range(len(line_words) - QUOTED_WORDS + 1)
        )


def read_split(output: Output) -> StoredSplit | None:
    """Return the output's split, or None if it has none yet."""
    path = _split_path(output)
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        return None
    try:
        table = pq.read_table(pa.BufferReader(content), page_checksum_verification=True)
        metadata = table.schema.metadata
        check_version(path, int(metadata[FORMAT_KEY]), _VERSION)
        stored = StoredSplit({}, float(metadata[_CANON_SHARE_KEY]))
        for work, key, *stretch in pl.DataFrame(table).select(*_COLUMNS).iter_rows():
            stored.works.setdefault(work, {})[key] = StoredStretch(*stretch)
    except (pa.ArrowException, OSError, KeyError, TypeError, UnicodeDecodeError):
        raise BadInput(
            f"{path}: the stored split is damaged. Copy it again, or delete it: the samples then "
            "stay, but no real lines are held out until `generate --redraft`."
        ) from None
    return stored


def write_split(output: Output, stored: StoredSplit) -> None:
    """Replace the output's split."""
    rows = [
        (work, key, *stretch)
        for work, stretches in stored.works.items()
        for key, stretch in stretches.items()
    ]
    table = pl.DataFrame(rows, schema=_COLUMNS, orient="row").to_arrow()
    metadata = {FORMAT_KEY: str(_VERSION), _CANON_SHARE_KEY: str(stored.canon_share)}
    buffer = pa.BufferOutputStream()
    pq.write_table(
        table.replace_schema_metadata(metadata),
        buffer,
        compression="zstd",
        write_page_checksum=True,
    )
    _split_path(output).write_atomic(buffer.getvalue().to_pybytes())


def _run_digest(line_words: Sequence[str], start: int) -> str:
    return digest(line_words[start : start + QUOTED_WORDS], size=5)


def _split_path(output: Output) -> StoragePath:
    return output.pins / "split.parquet"
