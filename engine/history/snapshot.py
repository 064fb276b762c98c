"""A generation's tables reduced to ids and hashes, which is all that `diff` needs of them.

It holds no text of a sample or a source, since the user may later delete some of that on purpose.
"""

import io
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ...schemas.errors import BadInput
from ..hashing import digest
from ..store.parquet_files import ROWS_PER_GROUP
from ..store.storage.storage_path import StoragePath
from ..store.table_files import DamagedTable
from ..store.tables import read_part

PROFILE_FIELDS = ("description", "catchphrases", "machine", "aliases")

_TABLES = ("samples", "rejects", "characters", "lines")
_SEPARATOR = "\x1f"
_WORD_BYTES = 8
# The constants of SplitMix64.
_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
_MULTIPLIERS = (np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB))


@dataclass(frozen=True, eq=False)
class Snapshot:
    """One frame for each of a generation's tables."""

    samples: pl.DataFrame
    """`id`, `character_id`, `recipe` and `split`, with hashes of the `slot`, the `question`
    and the `system_prompt`. The id hashes all the turns, and so stands for the answer.
    """
    rejects: pl.DataFrame
    """`id`, `character_id`, `recipe` and `reason`, with a hash of the `question`."""
    characters: pl.DataFrame
    """`character_id`, `name`, `work` and `language`, with a hash of each of `PROFILE_FIELDS`."""
    lines: pl.DataFrame
    """`file`, with a hash of each `line`'s speaker and text."""

    @classmethod
    def of(cls, scan: Callable[[str], pl.LazyFrame]) -> "Snapshot":
        """Reduce the tables that `scan` opens by name."""
        return cls(
            samples=_reduce(scan("samples"), _samples),
            rejects=_reduce(scan("rejects"), _rejects),
            characters=_reduce(scan("characters"), _characters),
            lines=_reduce(scan("lines"), _lines),
        )

    @classmethod
    def read(cls, locate: Callable[[str], StoragePath]) -> "Snapshot":
        """Read the snapshot whose files `locate` finds by name."""
        return cls(**{name: _read_frame(locate(f"{name}.parquet")) for name in _TABLES})

    def to_files(self) -> dict[str, bytes]:
        """Return the content of its files in a run's folder, by name."""
        files = {}
        for name in _TABLES:
            buffer = io.BytesIO()
            getattr(self, name).rechunk().write_parquet(buffer, statistics=False)
            files[f"{name}.parquet"] = buffer.getvalue()
        return files

    def counts(self) -> dict[str, int]:
        """Return the number of rows in each table."""
        return {name: len(getattr(self, name)) for name in _TABLES}

    def digest(self) -> str:
        """Return a hash of the samples, profiles and lines, whatever the order of their rows."""
        samples = self.samples.select("id", "split", "system_prompt")
        return digest(*map(_hash_rows, (samples, self.characters, self.lines)))


def _reduce(table: pl.LazyFrame, reduce: Callable[[pl.LazyFrame], pl.LazyFrame]) -> pl.DataFrame:
    """Reduce a table a slice at a time. Polars' streaming would hold four times as much text."""
    row_count = table.select(pl.len()).collect().item()
    # An empty table gets one slice, which gives the result its columns.
    offsets = range(0, max(row_count, 1), ROWS_PER_GROUP)
    return pl.concat(reduce(table.slice(offset, ROWS_PER_GROUP)).collect() for offset in offsets)


def _samples(rows: pl.LazyFrame) -> pl.LazyFrame:
    return rows.select(
        "id",
        "character_id",
        "recipe",
        "split",
        slot=_short_hash(pl.col("slot")),
        question=_hash(_first_turn("user")),
        system_prompt=_short_hash(_first_turn("system")),
    )


def _rejects(rows: pl.LazyFrame) -> pl.LazyFrame:
    return rows.select(
        "id", "character_id", "recipe", "reason", question=_hash(_first_turn("user"))
    )


def _characters(rows: pl.LazyFrame) -> pl.LazyFrame:
    return rows.select(
        "character_id",
        "name",
        "work",
        "language",
        description=_short_hash(pl.col("description")),
        catchphrases=_short_hash(pl.col("catchphrases").list.join(_SEPARATOR)),
        machine=_short_hash(pl.col("machine").cast(pl.String)),
        aliases=_short_hash(pl.col("aliases").list.sort().list.join(_SEPARATOR)),
    )


def _lines(rows: pl.LazyFrame) -> pl.LazyFrame:
    # A short line's id also hashes the line before it, so ids would count one edit twice.
    line = pl.concat_str("speaker", "text", separator=_SEPARATOR, ignore_nulls=True)
    return rows.select("file", line=_short_hash(line))


def _first_turn(role: str) -> pl.Expr:
    """Return the text of a row's first message with this role, or null if it has none."""
    messages = pl.col("messages")
    has_role = messages.list.eval(pl.element().struct.field("role") == role)
    turn = messages.list.get(has_role.list.arg_max(), null_on_oob=True)
    return pl.when(has_role.list.any()).then(turn.struct.field("content"))


def _hash(texts: pl.Expr) -> pl.Expr:
    return texts.map_batches(_hash_repeating_texts, return_dtype=pl.UInt64)


def _short_hash(texts: pl.Expr) -> pl.Expr:
    """Return a hash of half the size, for where a collision would only miss one change."""
    return _hash(texts).cast(pl.UInt32, wrap_numerical=True)


def _hash_rows(frame: pl.DataFrame) -> str:
    """Return the sum of the rows' hashes, which does not depend on their order."""
    row = pl.concat_str(pl.all(), separator=_SEPARATOR, ignore_nulls=True)
    parts = (part.select(row).to_series() for part in frame.iter_slices(ROWS_PER_GROUP))
    return str(sum(int(_hash_texts(part).sum()) for part in parts) % 2**64)


def _hash_repeating_texts(texts: pl.Series) -> pl.Series:
    """Hash each run of equal texts once, since a character's rows share a long system prompt."""
    runs = texts.fill_null("").rle().struct
    hashes = _hash_texts(runs.field("value"))
    return pl.Series(hashes.repeat(runs.field("len").to_numpy()))


def _hash_texts(texts: pl.Series) -> NDArray[np.uint64]:
    """Hash each text, as the sum of its 8-byte words, each mixed with its position.

    Polars' own hash may differ between its releases, which would make every sample look changed.
    """
    if texts.is_empty():
        return np.empty(0, np.uint64)
    text = pl.col("text")
    padding = pl.lit("\0" * _WORD_BYTES).str.slice(text.str.len_bytes() % _WORD_BYTES)
    padded = texts.to_frame("text").select(text + padding).to_series()
    word_counts = padded.str.len_bytes().to_numpy().astype(np.int64) // _WORD_BYTES
    starts = word_counts.cumsum() - word_counts
    words = np.frombuffer(padded.str.join().cast(pl.Binary).item(), dtype="<u8")
    positions = np.arange(1, len(words) + 1) - starts.repeat(word_counts)
    mixed = words + positions.view(np.uint64) * _INCREMENT
    for multiplier in _MULTIPLIERS:
        mixed ^= mixed >> np.uint64(30)
        mixed *= multiplier
    mixed ^= mixed >> np.uint64(31)
    return np.add.reduceat(mixed, starts)


def _read_frame(path: StoragePath) -> pl.DataFrame:
    try:
        return read_part(path)
    except (FileNotFoundError, DamagedTable):
        raise BadInput(
            f"{path}: this file is missing or damaged, so its run cannot be compared. Restore "
            "it, or name other runs."
        ) from None
