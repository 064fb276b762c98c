"""The report's scores and human ratings, as far as they still stand."""

from dataclasses import replace
from itertools import filterfalse, islice
from typing import Any

import polars as pl

from ...schemas.job import Job
from ..judging.display.grids import Grid
from ..judging.display.summary_text import summary_blocks
from ..judging.human.ratings import rating_blocks
from ..judging.human.summarise_ratings import read_ratings
from ..judging.judge_results import JudgeResults
from ..judging.withdrawal import current_ratings, current_summary
from ..store.output import Output
from .playtest_chats import playtest_chats
from .queries import scan_or_empty
from .real_lines import real_lines
from .truncate import truncate
from .withheld import Withheld
from .worst_transcripts import worst_transcripts

_MAX_VERDICTS = 20
_MAX_WARNINGS = 30
_MAX_WARNING_BYTES = 600
_MAX_SHARE_CUT_OFF = 0.25


def scores_section(job: Job, output: Output) -> dict[str, Any] | None:
    """Return what `rolecast judge` prints and the replies behind it, or None if it has not run."""
    summary = current_summary(job, output)
    if summary is None:
        return None
    warnings = _truncate_warnings(summary.warnings)
    if stale_count := _count_stale_questions(output):
        warnings.append(
            f"the samples have changed since these scores were taken: {stale_count:,} of the "
            "questions are no longer held out. Run `rolecast judge` again."
        )
    warnings += _cut_off_warnings(summary)
    withheld = Withheld(job)
    return {
        "verdicts": [
            {"outcome": summary.outcomes[name], "sentences": _shown_sentences(verdict, withheld)}
            for name, verdict in islice(summary.verdict.items(), _MAX_VERDICTS)
        ],
        "cues": real_lines(output, summary, withheld),
        "playtests": playtest_chats(output, summary, withheld),
        "blocks": summary_blocks(replace(summary, warnings=warnings)),
        "worst": list(worst_transcripts(output, summary, withheld)),
    }


def ratings_section(job: Job, output: Output) -> list[str | Grid] | None:
    """Return what `rolecast ratings` prints, or None if it has not run."""
    ratings = read_ratings(output)
    if ratings is None:
        return None
    ratings = current_ratings(job, output, ratings)
    warnings = _truncate_warnings(ratings.warnings)
    return rating_blocks(replace(ratings, warnings=warnings))


def _shown_sentences(verdict: str, withheld: Withheld) -> list[str]:
    """Split a verdict into its sentences, without an example that the user has struck out."""
    headline, *sentences = verdict.split("\n")
    return [headline, *filterfalse(withheld.is_in_text, sentences)]


def _cut_off_warnings(summary: JudgeResults) -> list[str]:
    return [
        f"{stats.truncated:,} of the {stats.answered:,} replies of {stats.candidate} on "
        f"{stats.split} ran on until they were cut off, which weighs on its scores."
        for stats in summary.answers[:_MAX_WARNINGS]
        if stats.truncated > stats.answered * _MAX_SHARE_CUT_OFF
    ]


def _count_stale_questions(output: Output) -> int:
    """Count the scored samples that are no longer held out."""
    scores = scan_or_empty(output, "scores").filter(metric="rouge_l")
    scored_ids = scores.select(id="sample_id").unique()
    held_out_ids = scan_or_empty(output, "samples").filter(pl.col("split") != "train").select("id")
    return len(scored_ids.join(held_out_ids, on="id", how="anti").collect())


def _truncate_warnings(warnings: list[str]) -> list[str]:
    shown = [truncate(warning, _MAX_WARNING_BYTES) for warning in warnings[:_MAX_WARNINGS]]
    omitted = len(warnings) - len(shown)
    if omitted:
        shown.append(f"there are {omitted:,} more warnings, which the command prints.")
    return shown
