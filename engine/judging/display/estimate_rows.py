"""Selecting a summary's estimates, and writing them as the rows and cells of a table."""

from collections.abc import Iterable, Sequence

from ..judge_results import JudgeResults
from ..metrics import AVERAGED_SCORES, MetricEstimate
from ..scores import LOWER_IS_BETTER
from .grids import Cell, comparison_label, estimate_cell


def metrics_present(estimates: Iterable[MetricEstimate], metrics: Iterable[str]) -> list[str]:
    """Return those of the metrics that have an estimate, in their order."""
    present = {estimate.metric for estimate in estimates}
    return [metric for metric in metrics if metric in present]


def compared_pairs(
    summary: JudgeResults, estimates: Iterable[MetricEstimate]
) -> list[tuple[str, str]]:
    """Return each candidate that has one of these estimates, with its opponent."""
    present = {estimate.candidate for estimate in estimates}
    return [
        (info.name, info.opponent)
        for info in summary.candidates
        if info.opponent and info.name in present
    ]


def mean_rows(
    summary: JudgeResults, means: Sequence[MetricEstimate], metrics: Sequence[str]
) -> list[list[str | Cell]]:
    """Return a row for each candidate that has one of these means."""
    present = {estimate.candidate for estimate in means}
    names = [info.name for info in summary.candidates if info.name in present]
    return [[name, *estimate_cells(means, name, metrics)] for name in names]


def difference_rows(
    summary: JudgeResults,
    differences: Sequence[MetricEstimate],
    metrics: Sequence[str],
    level: float | None,
) -> list[list[str | Cell]]:
    """Return a row for each candidate that has one of these differences from its opponent."""
    return [
        [difference_label(name, opponent), *estimate_cells(differences, name, metrics, level)]
        for name, opponent in compared_pairs(summary, differences)
    ]


def difference_label(candidate: str, opponent: str) -> str:
    """Return the heading of a paired difference."""
    return f"{candidate}\n- {opponent}"


def estimate_cells(
    estimates: Iterable[MetricEstimate],
    candidate: str,
    metrics: Sequence[str],
    level: float | None = None,
) -> list[str | Cell]:
    """Return a candidate's cell for each metric, which is blank where it has no estimate.

    With a `level` at which the two sides are even, each cell says which side is ahead.
    """
    by_metric = {
        estimate.metric: estimate for estimate in estimates if estimate.candidate == candidate
    }
    return [_cell(by_metric[metric], level) if metric in by_metric else "" for metric in metrics]


def _cell(estimate: MetricEstimate, level: float | None) -> Cell:
    sign = "+" if level == 0 else ""
    if estimate.metric.startswith(("line_loss", "mean_rank", "interview.", "conversation.")):
        lines = [estimate_cell(estimate, f"{sign}.2f", factor=1).text]
    else:
        lines = [estimate_cell(estimate, f"{sign}.1f").text]
    if estimate.of and estimate.of != AVERAGED_SCORES:
        lines.append(f"of {', '.join(estimate.of).upper()}")
    if level is not None and estimate.low is not None:
        lower_is_better = estimate.metric in LOWER_IS_BETTER
        lines.append(comparison_label(estimate, level, lower_is_better=lower_is_better))
    return Cell("\n".join(lines), estimate, level)
