"""Counting the playtests' faults by turn, for the summary."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import polars as pl

from ..scores import PLAYTEST_METRICS


@dataclass(frozen=True, kw_only=True)
class TurnCounts:
    """One candidate's replies in one turn of all its chats on one split."""

    candidate: str
    split: str
    turn: int
    replies: int
    counts: dict[str, int]
    """The replies with each fault, by metric."""
    failed: dict[str, int]
    """The requests that failed, by reason."""


def count_by_turn(scores: pl.DataFrame) -> Iterator[TurnCounts]:
    """Yield the counts in the order of splits, candidates and turns."""
    played = scores.filter(pl.col("metric").is_in(PLAYTEST_METRICS))
    columns = ("split", "candidate", "order")
    for (split, candidate, turn), rows in played.sort(columns).group_by(
        columns, maintain_order=True
    ):
        sums = rows.group_by("metric").agg(pl.sum("value").cast(pl.Int64)).sort("metric")
        yield TurnCounts(
            candidate=candidate,
            split=split,
            turn=turn,
            replies=rows.filter(metric="faults")["value"].count(),
            counts=dict(sums.iter_rows()),
            failed=dict(rows["error"].drop_nulls().value_counts().sort("error").iter_rows()),
        )


def failures_by_candidate(counts: Iterable[TurnCounts]) -> dict[str, Counter[str]]:
    """Add up the failed requests of each candidate that has any, by reason."""
    failures: dict[str, Counter[str]] = defaultdict(Counter)
    for each in counts:
        if each.failed:
            failures[each.candidate].update(each.failed)
    return failures
