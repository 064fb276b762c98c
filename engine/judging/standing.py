"""Whether the LLM judge can be relied on, in comparisons and as the rater of each evaluation."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import polars as pl

from ...schemas.judge import JudgeSpec
from .intervals import MeanEstimate, estimate_mean
from .judge_results import JudgeRecord, JudgeStanding, RaterRecord
from .metrics import MetricEstimate
from .scores import EVALUATION_METRICS, UNIT_SCALE, VERDICT_METRICS

_CHANCE = 0.5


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
        checks = scores.filter(metric="rater_check", dimension=evaluation).drop_nulls("value")
        check = None if checks.is_empty() else estimate_mean(checks, UNIT_SCALE)
        yield RaterRecord(evaluation=evaluation, check=check, standing=standing_of([check]))


def mark_set_aside(
    estimates: Iterable[MetricEstimate], judge: JudgeRecord | None, raters: Iterable[RaterRecord]
) -> list[MetricEstimate]:
    """Mark the estimates that come from a judge or rater who did not beat chance."""
    weak = set(VERDICT_METRICS if judge and judge.standing == "chance" else ())
    for rater in raters:
        if rater.standing == "chance":
            weak.update(EVALUATION_METRICS[rater.evaluation])
    return [
        replace(estimate, set_aside=True) if estimate.metric.partition(".")[0] in weak else estimate
        for estimate in estimates
    ]
