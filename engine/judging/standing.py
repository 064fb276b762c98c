"""Whether the LLM judge can be relied on, in comparisons and as the rater of each evaluation."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import polars as pl

from ...schemas.judge import JudgeSpec
from .intervals import MeanEstimate, estimate_mean
from .judge_results import JudgeRecord, JudgeStanding, RaterRecord
from .metrics import MetricEstimate
from .scores import EVALUATION_METRICS, LLM_JUDGE_METRICS, UNIT_SCALE

_CHANCE = 0.5
_HALF_RIGHT_HALF_TIED = 0.75


def standing_of(checks: Sequence[MeanEstimate | None]) -> JudgeStanding:
    """Return `passed` if every check is clearly above chance, and `chance` if one is not."""
    with_interval = [check for check in checks if check and check.low is not None]
    if not all(check.above(_CHANCE) for check in with_interval):
        return "chance"
    return "passed" if len(with_interval) == len(checks) else "unchecked"


def rater_records(scores: pl.DataFrame, spec: JudgeSpec) -> Iterator[RaterRecord]:
    """Yield the check of each evaluation that has scores which rest on a model."""
    present = set(scores["metric"].unique())
    for evaluation, metrics in EVALUATION_METRICS.items():
        is_users_own = evaluation == "motivation" and spec.motivation and spec.motivation.file
        if is_users_own or present.isdisjoint(metrics):
            continue
        of_evaluation = pl.col("dimension").str.starts_with(evaluation)
        checks = scores.filter(of_evaluation, metric="rater_check").drop_nulls("value")
        check = None if checks.is_empty() else estimate_mean(checks, UNIT_SCALE)
        standing = standing_of([check])
        weak = _weak_dimensions(checks) if standing == "passed" else []
        yield RaterRecord(
            evaluation=evaluation, check=check, standing=standing, weak_dimensions=weak
        )


def mark_set_aside(
    estimates: Iterable[MetricEstimate], judge: JudgeRecord | None, raters: Iterable[RaterRecord]
) -> list[MetricEstimate]:
    """Mark the estimates that come from a judge or rater who did not beat chance."""
    weak: set[str] = set(LLM_JUDGE_METRICS if judge and judge.standing == "chance" else ())
    for rater in raters:
        if rater.standing == "chance":
            weak.update(EVALUATION_METRICS[rater.evaluation])
        weak.update(rater.weak_dimensions)
    # An interview's metric is a kind and a dimension, as in `conversation.values`.
    return [
        estimate
        if weak.isdisjoint(estimate.metric.split("."))
        else replace(estimate, set_aside=True)
        for estimate in estimates
    ]


def _weak_dimensions(checks: pl.DataFrame) -> list[str]:
    """Find the dimensions whose checks fail, which success on the others would otherwise hide."""
    of_dimension = pl.col("dimension").str.extract(r"\.(.+)")
    means = checks.group_by(dimension=of_dimension).agg(pl.mean("value")).drop_nulls()
    return sorted(means.filter(pl.col("value") <= _HALF_RIGHT_HALF_TIED)["dimension"])
