"""Gathering what each candidate said in a judging: to cues, to questions and in playtests."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from ...text.words import strip_thoughts
from ..scores import DETECTED_FAULTS

_METRICS_WITH_REPLIES = ("likeness_reply", "rouge_l", "faults")
_MAX_REPLIES = 2000


@dataclass(frozen=True, slots=True, kw_only=True)
class JudgedReply:
    """One reply of a candidate, without its thoughts."""

    sample_id: str
    character_id: str
    split: str
    group: str
    question: str | None
    """The turn that it answers. It is None in a playtest, whose faults are known already."""
    text: str
    truncated: bool
    flagged: Collection[str]
    """Those of `copied` and the playtests' metrics that count against it."""


def read_replies(
    rows: pl.LazyFrame, samples: pl.LazyFrame, candidates: Collection[str]
) -> dict[str, list[JudgedReply]]:
    """Return each candidate's replies among these rows of `scores`.

    Of a large judging, the same random part is taken for all.
    """
    rows = rows.filter(pl.col("candidate").is_in(list(candidates)))
    replies = rows.filter(pl.col("metric").is_in(_METRICS_WITH_REPLIES)).drop_nulls("reply")
    # An id is a hash, so the first ones are a random draw.
    chosen = replies.select("sample_id").unique().sort("sample_id").head(_MAX_REPLIES)
    flags = (
        rows.filter(pl.col("metric").is_in(["copied", *DETECTED_FAULTS]), value=1)
        .group_by("candidate", "sample_id")
        .agg(flagged="metric")
    )
    cue = pl.when(metric="likeness_reply").then("explanation")
    gathered = (
        replies.join(chosen, on="sample_id", how="semi")
        .unique(["candidate", "sample_id"])
        .join(flags, on=["candidate", "sample_id"], how="left")
        .join(_held_out_questions(samples), on="sample_id", how="left")
        .with_columns(question=pl.coalesce(cue, "question"))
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
            question=row["question"],
            text=strip_thoughts(row["reply"]),
            truncated=bool(row["truncated"]),
            flagged=row["flagged"] or (),
        )
        by_candidate[row["candidate"]].append(reply)
    return by_candidate


def _held_out_questions(samples: pl.LazyFrame) -> pl.LazyFrame:
    question = pl.col("messages").list.get(-2, null_on_oob=True).struct.field("content")
    held_out = samples.filter(pl.col("split") != "train")
    return held_out.select(sample_id="id", question=question)
