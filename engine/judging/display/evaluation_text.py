"""Laying out the interview, personality and motivation results, with their rater's checks."""

from collections.abc import Iterator

from ..intervals import MIN_GROUPS
from ..judge_results import JudgeResults
from ..metrics import overall_estimates
from ..scores import EVALUATION_METRICS, INTERVIEW_DIMENSIONS, Evaluation
from .estimate_rows import difference_rows, mean_rows, metrics_present
from .grids import Block, Grid, estimate_cell

# The title of each of an evaluation's tables, with the heading of each of its metrics.
_TABLES: dict[Evaluation, dict[str, dict[str, str]]] = {
    "interviews": {
        "single-turn interviews, from 1 to 7": {
            f"interview.{dimension}": dimension for dimension in INTERVIEW_DIMENSIONS
        },
        "interviews by an LLM, from 1 to 7": {
            f"conversation.{dimension}": dimension for dimension in INTERVIEW_DIMENSIONS
        },
    },
    "personality": {
        "personality against your labels; n counts dimensions, or scales if in full": {
            "fidelity": "by dimension, %",
            "full_fidelity": "in full, %",
            "consistency": "spread over turns, % (lower is steadier)",
        },
    },
    "motivation": {"motivation recognition": {"motivation": "right, %"}},
}
_CHECKS: dict[Evaluation, str] = {
    "interviews": "rates a well-played reply above a faulty one",
    "personality": "puts a plain answer on the right side of a scale",
    "motivation": "answers the teacher's questions better with the scene than without",
}
_REMEDIES: dict[Evaluation, str] = {
    "interviews": "Name a stronger `judge.model`.",
    "personality": "Name a stronger `judge.model`.",
    "motivation": "Name a stronger teacher and `judge.model`, or give `judge.motivation.file`.",
}


def evaluation_blocks(summary: JudgeResults, split: str) -> Iterator[Block]:
    """Show a split's tables, except those of a rater that is too weak."""
    raters = (stats.judge for stats in summary.evaluations if stats.split == split and stats.judge)
    rater = next(raters, None)
    for evaluation, tables in _TABLES.items():
        standing = summary.rater_standing(evaluation)
        if standing == "chance":
            continue
        rated_by = "" if evaluation == "motivation" else f" Rated by {rater}."
        if standing == "unchecked":
            rated_by += (
                " Nobody is called better, since the rater is unchecked: that takes "
                f"{MIN_GROUPS} checks."
            )
        for title, headings in tables.items():
            means = overall_estimates(summary.figures, split, headings)
            differences = overall_estimates(summary.differences, split, headings)
            metrics = metrics_present((mean for mean in means if not mean.set_aside), headings)
            if not metrics:
                continue
            level = 0 if standing == "passed" else None
            rows = mean_rows(summary, means, metrics)
            rows += difference_rows(summary, differences, metrics, level)
            yield f"{split}: {title}.{rated_by}"
            yield Grid(["candidate", *(headings[metric] for metric in metrics)], rows)


def missing_evaluation_blocks(summary: JudgeResults) -> Iterator[Block]:
    """Say, in place of numbers, which results are set aside and who could not be evaluated."""
    for rater in summary.raters:
        if rater.weak_dimensions:
            yield (
                f"Set aside: the rater is too weak for {', '.join(rater.weak_dimensions)} in "
                f"{rater.evaluation}, where its check did not show that it "
                f"{_CHECKS[rater.evaluation]}. {_REMEDIES[rater.evaluation]}"
            )
    for evaluation in EVALUATION_METRICS:
        if summary.rater_standing(evaluation) == "chance":
            yield (
                f"Set aside: the rater is too weak for {evaluation}, so no scores are shown. Its "
                f"check did not show that it {_CHECKS[evaluation]}. {_REMEDIES[evaluation]}"
            )
        for sentence in summary.not_evaluated.get(evaluation, ()):
            yield f"Note: {evaluation} of {sentence}"


def rater_check_blocks(summary: JudgeResults) -> Iterator[Block]:
    """Show the result of each check that was made."""
    rows = [
        [rater.evaluation, _CHECKS[rater.evaluation], estimate_cell(rater.check)]
        for rater in summary.raters
        if rater.check
    ]
    if rows:
        yield Grid(["the rater of", "check", "% (chance is 50)"], rows)
