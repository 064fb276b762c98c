"""Held-out cues, each with the real line beside the base's and the student's replies."""

from dataclasses import dataclass

import polars as pl

from ..judging.judge_results import JudgeResults
from ..judging.scores import CANON
from ..store.output import Output
from .queries import scan_or_empty
from .truncate import MAX_NAME_BYTES, truncate
from .withheld import Withheld

_MAX_CUES = 100
_MAX_CANDIDATES = 5
_MAX_TEXT_BYTES = 900


@dataclass(frozen=True)
class ShownReply:
    """One candidate's reply to a cue. `canon`'s is the real line."""

    candidate: str
    text: str


@dataclass(frozen=True)
class ShownCue:
    """What was said to a character, and each candidate's reply."""

    character: str
    cue: str
    replies: list[ShownReply]


def shown_candidates(results: JudgeResults) -> list[str]:
    """Return the candidates that the page sets side by side, each student after its base."""
    students = [info for info in results.candidates if info.role == "student"]
    pairs = [name for info in students for name in (info.opponent, info.name) if name]
    names = dict.fromkeys([*pairs, *(info.name for info in results.candidates)])
    return list(names)[:_MAX_CANDIDATES]


def real_lines(output: Output, results: JudgeResults, withheld: Withheld) -> list[ShownCue]:
    """Return a random draw of the cues, so that the page shows neither the best nor the worst."""
    names = [CANON, *shown_candidates(results)]
    rows = scan_or_empty(output, "scores").filter(
        pl.col("candidate").is_in(names), pl.col("reply").is_not_null(), metric="likeness_reply"
    )
    # An id is a hash, so the first ones are a random draw.
    chosen = rows.select("sample_id").unique().sort("sample_id").head(_MAX_CUES)
    drawn = rows.join(chosen, on="sample_id", how="semi").sort("sample_id").collect()
    cues = []
    for of_cue in drawn.partition_by("sample_id", maintain_order=True):
        replies = dict(of_cue.select("candidate", "reply").iter_rows())
        character_id, cue = of_cue.select("character_id", "explanation").row(0)
        if any(map(withheld.is_in_text, [cue, *replies.values()])):
            continue
        shown = [
            ShownReply(name, truncate(replies[name], _MAX_TEXT_BYTES))
            for name in names
            if name in replies
        ]
        character = truncate(results.characters.get(character_id), MAX_NAME_BYTES)
        cues.append(ShownCue(character, truncate(cue, _MAX_TEXT_BYTES), shown))
    return cues
