"""The files of rows that are to be published, which are read many at a time.

A query costs more than reading a small file, and a large cast has thousands of those.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import TypeVar

import polars as pl

from ...schemas.records import Rejection
from .kept_rows import TABLE_COLUMNS, current_rows

_BYTES_PER_READ = 1 << 19
_REJECTIONS = {"part": pl.UInt32, "index": pl.UInt32, "reason": pl.String, "detail": pl.String}

_Item = TypeVar("_Item")


@dataclass
class Part:
    """A file of rows to be published, and the rows of it that the checks have rejected."""

    path: Path
    build_id: str | None = None
    """For a shard's file of kept rows, the id of the run of it that wrote them."""
    rests_on_lines: bool = False
    """Whether its rows' `evidence` is more than examples of style."""
    real_lines: bool = False
    """Whether its replies are the source's own."""
    standalone_questions: bool = True
    may_have_rejects: bool = True
    """False if the file is known to hold only samples."""
    rejections: dict[int, Rejection] = field(default_factory=dict)
    """By the `index` of `scan_parts`."""

    @cached_property
    def size(self) -> int:
        """The bytes of its file."""
        return self.path.stat().st_size


def scan_parts(parts: Sequence[Part]) -> pl.LazyFrame:
    """Open the parts' rows in order, as `rejects` with the rejections so far and `reply_hash`.

    A row's `part` is the number of its part among these, and its `index` its number in that.
    """
    scans = []
    for is_kept_file, group in groupby(parts, lambda part: bool(part.build_id)):
        paths = [_name(part) for part in group]
        scans += [_scan_kept(paths)] if is_kept_file else map(_scan_other, paths)
    numbers = {_name(part): number for number, part in enumerate(parts)}
    rows = pl.concat(scans, how="vertical_relaxed").with_columns(
        part=pl.col("path").replace_strict(numbers, return_dtype=pl.UInt32),
        index=pl.int_range(pl.len(), dtype=pl.UInt32).over("path"),
    )
    rejections = [
        (number, index, rejection.reason, rejection.detail)
        for number, part in enumerate(parts)
        for index, rejection in part.rejections.items()
    ]
    if not rejections:
        return rows
    return rows.update(pl.LazyFrame(rejections, _REJECTIONS, orient="row"), on=["part", "index"])


def read_samples(parts: Sequence[Part], *columns: str | pl.Expr, **named: pl.Expr) -> pl.DataFrame:
    """Read `part`, `index` and some other columns of the rows that nothing has rejected."""
    samples = scan_parts(parts).filter(pl.col("reason").is_null())
    return samples.select("part", "index", *columns, **named).collect()


def reject(parts: Sequence[Part], rows: pl.DataFrame, rejection: Rejection) -> None:
    """Reject some rows that were read from these parts."""
    for number, index in rows.select("part", "index").iter_rows():
        parts[number].rejections[index] = rejection


def in_batches(items: Iterable[_Item], size_of: Callable[[_Item], int]) -> Iterator[list[_Item]]:
    """Group parts, or people with their parts, into as many as are to be read at once."""
    batch: list[_Item] = []
    size = 0
    for item in items:
        batch.append(item)
        size += size_of(item)
        if size >= _BYTES_PER_READ:
            yield batch
            batch = []
            size = 0
    if batch:
        yield batch


def part_batches(parts: Iterable[Part]) -> Iterator[list[Part]]:
    """Group parts into as many as are to be read at once."""
    return in_batches(parts, lambda part: part.size)


def _name(part: Part) -> str:
    """Spell the path as Polars gives it back."""
    return part.path.absolute().as_posix()


def _scan_kept(paths: list[str]) -> pl.LazyFrame:
    kept = pl.scan_parquet(paths, glob=False, include_file_paths="path")
    return current_rows(kept).select(*TABLE_COLUMNS, "reply_hash", "path")


def _scan_other(path: str) -> pl.LazyFrame:
    rows = pl.scan_parquet(path, glob=False)
    has_hashes = "reply_hash" in rows.collect_schema()
    reply_hash = pl.col("reply_hash") if has_hashes else pl.lit(None, pl.Int64)
    return rows.select(*TABLE_COLUMNS, reply_hash=reply_hash, path=pl.lit(path))
