"""The report's scores and human ratings, as far as they still stand."""

from dataclasses import replace
from typing import Any

import polars as pl

from ...schemas.job import Job
from ..judging.grids import Grid
from ..judging.human.ratings import rating_blocks
from ..judging.human.summarise_ratings import read_ratings
from ..judging.summary_text import summary_blocks
from ..judging.withdrawal import current_ratings, current_summary
from ..store.output import Output
from .queries import scan_or_empty
from .truncate import truncate
from .withheld import Withheld
from .worst_transcripts import worst_transcripts

_MAX_WARNINGS = 30
_MAX_WARNING_BYTES = 600


def scores_section(job: Job, output: Output) -> dict[str, Any] | None:
    """Return what `rolecast judge` prints and the worst transcripts, or None if it has not run."""
    summary = current_summary(job, output)
    if summary is None:
        return None
    warnings = _truncate_warnings(summary.warnings)
    if stale_count := _count_stale_questions(output):
        warnings.append(
            f"the samples have changed since these scores were taken: {stale_count:,} of the "
            "questions are no longer held out. Run `rolecast judge` again."
        )
    return {
        "blocks": summary_blocks(replace(summary, warnings=warnings)),
        "worst": list(worst_transcripts(output, summary, Withheld(job))),
    }


def ratings_section(job: Job, output: Output) -> list[str | Grid] | None:
    """Return what `rolecast ratings` prints, or None if it has not run."""
    ratings = read_ratings(output)
    if ratings is None:
        return None
    ratings = current_ratings(job, output, ratings)
    warnings = _truncate_warnings(ratings.warnings)
    return rating_blocks(replace(ratings, warnings=warnings))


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
