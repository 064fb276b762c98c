"""The checks that span shards. They only drop, so that no shard depends on another."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from ..filters.duplicates import NearDuplicates
from ..store.tables import write_part

_KEPT = pl.col("reason").is_null()
_QUESTIONS = pl.col("messages").list.eval(
    pl.element().filter(pl.element().struct["role"] == "user").struct["content"]
)
_REPLY = pl.col("messages").list.last().struct["content"]
_FEWEST_SHARED_WORDS = 8
_LONG_ENOUGH = _REPLY.str.count_matches(r"\p{Han}|[\p{L}\p{N}]+") >= _FEWEST_SHARED_WORDS
_REPLY_HASH = _REPLY.str.to_lowercase().str.replace_all(r"\W+", "").hash()


def drop_leaks(paths: Sequence[Path], similarity: float) -> None:
    """Reject a character's train samples that nearly repeat one of their test questions."""
    parts = {path: pl.read_parquet(path, glob=False) for path in paths}
    tested = NearDuplicates(similarity)
    for part in parts.values():
        for questions in part.filter(_KEPT, split="test").select(_QUESTIONS).to_series():
            for question in questions:
                tested.add(question)
    trained = (_KEPT & (pl.col("split") == "train")).alias("trained")
    for path, part in parts.items():
        repeated = [
            next(filter(None, map(tested.match, questions)), None) if is_trained else None
            for is_trained, questions in part.select(trained, _QUESTIONS).iter_rows()
        ]
        _reject(path, part, "test_leak", repeated)


def drop_shared_replies(parts: Sequence[Sequence[Path]]) -> None:
    """Reject a reply that an earlier character gave too: it is in nobody's own voice."""
    hashes = [np.unique(_reply_hashes(paths)) for paths in parts]
    every, counts = np.unique(np.concatenate(hashes), return_counts=True)
    shared = every[counts > 1]
    first: dict[int, str] = {}
    for paths, own in zip(parts, hashes, strict=True):
        mine = set(own[np.isin(own, shared)].tolist())
        taken = {reply: first[reply] for reply in mine if reply in first}
        for path in paths if mine else ():
            part = pl.read_parquet(path, glob=False)
            replies = part.select(pl.when(_KEPT).then(_REPLY_HASH)).to_series()
            _reject(path, part, "shared_reply", [taken.get(reply) for reply in replies])
            first |= dict.fromkeys(mine - taken.keys(), f"also said by {part['character'][0]}")


def _reply_hashes(paths: Sequence[Path]) -> np.ndarray:
    rows = pl.scan_parquet(list(paths), glob=False).filter(_KEPT, _LONG_ENOUGH)
    return rows.select(_REPLY_HASH).collect().to_series().to_numpy()


def _reject(path: Path, part: pl.DataFrame, reason: str, details: list[str | None]) -> None:
    if any(details):
        detail = pl.Series(details, dtype=pl.String)
        reasons = pl.when(detail.is_null()).then("reason").otherwise(pl.lit(reason))
        marked = part.with_columns(reason=reasons, detail=pl.coalesce("detail", detail))
        write_part(path, marked.to_arrow())
