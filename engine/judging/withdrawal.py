"""Withdrawing the scores and ratings of weights that a later training has replaced."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import polars as pl

from ...schemas.errors import BadInput
from ...schemas.job import Job
from ...schemas.tables import PLAYTESTS
from ..store.output import Output
from ..store.table_files import is_published
from ..store.tables import scan_table
from ..training.students import training_records, weights_digest
from .human.ratings import Ratings
from .judge_results import JudgeResults
from .judge_summary import JudgeSummary
from .metrics import MetricEstimate
from .summarise import read_summary


def current_summary(job: Job, output: Output) -> JudgeSummary | None:
    """Read the summary without the students that were trained again, or comparisons with them."""
    summary = read_summary(output)
    if summary is None:
        return None
    retrained = list(_retrained_students(job, output, summary.weights))

    def stands(estimate: MetricEstimate) -> bool:
        return estimate.candidate not in retrained and estimate.opponent not in retrained

    notes = [
        f"{name} has been trained again, so its scores are withdrawn. Run `rolecast judge`."
        for name in retrained
    ]
    about_retrained = tuple(f"{name} " for name in retrained)
    unaffected = [
        info.name
        for info in summary.candidates
        if info.name in summary.verdict and not {info.name, info.opponent} & set(retrained)
    ]
    return replace(
        summary,
        verdict={name: summary.verdict[name] for name in unaffected},
        outcomes={name: summary.outcomes[name] for name in unaffected},
        candidates=[
            replace(info, opponent=None) if info.opponent in retrained else info
            for info in summary.candidates
            if info.name not in retrained
        ],
        answers=[stats for stats in summary.answers if stats.candidate not in retrained],
        figures=list(filter(stands, summary.figures)),
        differences=list(filter(stands, summary.differences)),
        evaluations=[stats for stats in summary.evaluations if stats.candidate not in retrained],
        playtests=[counts for counts in summary.playtests if counts.candidate not in retrained],
        unmeasured=[entry for entry in summary.unmeasured if entry.candidate not in retrained],
        warnings=[text for text in summary.warnings if not text.startswith(about_retrained)],
        notes=[*notes, *summary.notes],
    )


def current_playtests(output: Output, summary: JudgeResults) -> pl.LazyFrame:
    """Open the playtests of the candidates that stand in `current_summary`. It may have no rows."""
    if not summary.playtests or not is_published(output, "playtests"):
        return pl.DataFrame(PLAYTESTS.empty_table()).lazy()
    standing = [info.name for info in summary.candidates]
    return scan_table(output, "playtests").filter(pl.col("candidate").is_in(standing))


def current_ratings(job: Job, output: Output, ratings: Ratings) -> Ratings:
    """Return people's ratings without the wins and losses of students that were trained again."""
    retrained = list(_retrained_students(job, output, ratings.weights))
    wins = [
        win
        for win in ratings.wins
        if win.candidate not in retrained and win.opponent not in retrained
    ]
    notes = [f"{name} has been trained again, so its ratings are withdrawn." for name in retrained]
    return replace(ratings, wins=wins, notes=[*notes, *ratings.notes])


def _retrained_students(
    job: Job, output: Output, scored_digests: Mapping[str, str]
) -> Iterator[str]:
    """Yield the students whose weights are no longer those that were scored."""
    for name, student in job.students.items():
        if name not in scored_digests:
            continue
        try:
            records = training_records(output, name, student)
        except BadInput:
            # It has no weights now, so a reader cannot take the scores for theirs.
            continue
        if weights_digest(records) != scored_digests[name]:
            yield name
