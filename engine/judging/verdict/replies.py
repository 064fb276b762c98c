"""Gathering what each candidate said in a judging: to cues, to questions and in playtests."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import polars as pl

from ...text.words import strip_thoughts
from ..scores import DETECTED_FAULTS

ReplyKind = Literal["cue", "question", "playtest"]

_KINDS_BY_METRIC: dict[str, ReplyKind] = {
    "likeness_reply": "cue",
    "rouge_l": "question",
    "faults": "playtest",
}
_MAX_REPLIES_OF_A_KIND = 1000


@dataclass(frozen=True, slots=True, kw_only=True)
class JudgedReply:
    """One reply of a candidate, without its thoughts."""

    sample_id: str
    character_id: str
    split: str
    group: str
    kind: ReplyKind
    question: str
    """The turn that it answers."""
    text: str
    truncated: bool
    flagged: Collection[str]
    """Those of `copied` and the playtests' metrics that count against it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ReplyCount:
    """How many replies of one kind a candidate gave on one split, and how many it lacks."""

    candidate: str
    split: str
    kind: ReplyKind
    given: int
    missing: int
    """Failed requests, and lines that a file of answers does not have."""


def read_replies(
    rows: pl.LazyFrame, samples: pl.LazyFrame, candidates: Collection[str]
) -> dict[str, list[JudgedReply]]:
    """Return each candidate's replies among these rows of `scores`.

    Of a large judging, a random part is drawn for each candidate, split and kind of reply. Whatever
    is drawn for one candidate is read for all, so that their replies can be paired.
    """
    replies = _reply_rows(rows, candidates).drop_nulls("reply")
    # An id is a hash, so the first ones are a random draw.
    first_ids = pl.col("sample_id").sort().head(_MAX_REPLIES_OF_A_KIND)
    drawn = replies.group_by("candidate", "split", "kind").agg(first_ids).explode("sample_id")
    flags = (
        rows.filter(pl.col("metric").is_in(["copied", *DETECTED_FAULTS]), value=1)
        .group_by("candidate", "sample_id")
        .agg(flagged="metric")
    )
    gathered = (
        replies.join(drawn, on="sample_id", how="semi")
        .join(flags, on=["candidate", "sample_id"], how="left")
        .join(_held_out_questions(samples), on="sample_id", how="left")
        .with_columns(question=pl.when(kind="question").then("question").otherwise("explanation"))
        .sort("sample_id")
        .collect()
    )
    by_candidate: dict[str, list[JudgedReply]] = defaultdict(list)
    for row in gathered.iter_rows(named=True):
        reply = JudgedReply(
            sample_id=row["sample_id"],
            character_id=row["character_id"],
            split=row["split"],
            group=row["group"],
            kind=row["kind"],
            question=row["question"] or "",
            text=strip_thoughts(row["reply"]),
            truncated=bool(row["truncated"]),
            flagged=row["flagged"] or (),
        )
        by_candidate[row["candidate"]].append(reply)
    return by_candidate


def count_replies(rows: pl.LazyFrame, candidates: Collection[str]) -> list[ReplyCount]:
    """Count all of the candidates' replies among these rows of `scores`.

    A file may pass over a whole character or kind of reply, and then lacks none of those.
    """
    columns = ("candidate", "split", "kind")
    counts = (
        _reply_rows(rows, candidates)
        .group_by(*columns, "character_id")
        .agg(given=pl.count("reply"), missing=pl.col("reply").null_count())
        .filter(pl.col("given") > 0)
        .group_by(columns)
        .agg(pl.sum("given", "missing"))
        .sort(columns)
    )
    return [ReplyCount(**row) for row in counts.collect().iter_rows(named=True)]


def _reply_rows(rows: pl.LazyFrame, candidates: Collection[str]) -> pl.LazyFrame:
    """Return one row, with its `kind`, for each reply that a candidate was asked for."""
    asked = rows.filter(
        pl.col("candidate").is_in(list(candidates)), pl.col("metric").is_in(list(_KINDS_BY_METRIC))
    )
    kind = pl.col("metric").replace(_KINDS_BY_METRIC)
    return asked.unique(["candidate", "sample_id"]).with_columns(kind=kind)


def _held_out_questions(samples: pl.LazyFrame) -> pl.LazyFrame:
    question = pl.col("messages").list.get(-2, null_on_oob=True).struct.field("content")
    held_out = samples.filter(pl.col("split") != "train")
    return held_out.select(sample_id="id", question=question)
