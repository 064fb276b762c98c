"""Reducing the rows of `scores` to means and paired differences, each with its interval."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass

import polars as pl

from .intervals import MeanEstimate, estimate_mean
from .scores import (
    BOTH_ORDERS,
    INTERVIEW_SCALE,
    MAX_SPREAD,
    PLAYTEST_METRICS,
    TIE,
    UNIT_SCALE,
    Scale,
)

AVERAGED_SCORES = ("cus", "raw", "spe")
"""The ROUGE-L scores whose unweighted mean is `avg`."""
EVAL_SCALES: dict[str, Scale] = {
    "interview": INTERVIEW_SCALE,
    "conversation": INTERVIEW_SCALE,
    "fidelity": UNIT_SCALE,
    "full_fidelity": UNIT_SCALE,
    "consistency": (0.0, MAX_SPREAD),
    "motivation": UNIT_SCALE,
}
"""The metrics of the evaluations, each with its scale."""

_SCALES = EVAL_SCALES | dict.fromkeys(PLAYTEST_METRICS, UNIT_SCALE)
_REPORTED_BY_DIMENSION = ("interview", "conversation")
_SAMPLE_COLUMNS = ("sample_id", "character_id", "recipe", "split", "group")
# The `_..._values` functions return these columns, with `metric` as the summary names it.
_VALUE_COLUMNS = (*_SAMPLE_COLUMNS, "candidate", "opponent", "metric", "value")
_HAS_VALUE = pl.col("value").is_not_null()


@dataclass(frozen=True, slots=True, kw_only=True)
class MetricEstimate(MeanEstimate):
    """One candidate's mean on one metric and split, or its paired difference from its opponent.

    `recipe` and `character_id` are None where it covers all of them.
    """

    candidate: str
    opponent: str | None
    split: str
    recipe: str | None = None
    character_id: str | None = None
    metric: str
    of: tuple[str, ...] | None = None
    """For `avg`, the scores that it is the mean of."""
    set_aside: bool = False
    """Whether it comes from a judge or rater that failed its checks, and so shows nothing."""


def overall_estimates(
    estimates: Iterable[MetricEstimate], split: str, metrics: Collection[str]
) -> list[MetricEstimate]:
    """Select the estimates that cover all recipes and characters of a split."""
    return [
        estimate
        for estimate in estimates
        if estimate.recipe is None and estimate.character_id is None
        if estimate.split == split and estimate.metric in metrics
    ]


def candidate_means(scores: pl.DataFrame) -> list[MetricEstimate]:
    """Estimate each candidate's means. A pairwise `win_rate` also names the opponent."""
    ranks = _rank_values(scores)
    means = [
        *estimate_slices(_rouge_values(scores)),
        *estimate_slices(_win_values(scores), UNIT_SCALE),
        *estimate_slices(_first_place_values(ranks), UNIT_SCALE),
        *estimate_slices(ranks, _rank_scale(ranks)),
    ]
    for metric, scale in _SCALES.items():
        means += estimate_slices(metric_values(scores, metric), scale)
    return means


def paired_differences(scores: pl.DataFrame, opponents: Mapping[str, str]) -> list[MetricEstimate]:
    """Estimate each candidate less its opponent, on the questions that both have a score for."""
    ranks = _rank_values(scores)
    differences = [
        *estimate_differences(_rouge_values(scores), opponents),
        *estimate_differences(_first_place_values(ranks), opponents, UNIT_SCALE),
        *estimate_differences(ranks, opponents, _rank_scale(ranks)),
    ]
    for metric, scale in _SCALES.items():
        differences += estimate_differences(metric_values(scores, metric), opponents, scale)
    return differences


def order_agreement(scores: pl.DataFrame) -> MeanEstimate | None:
    """Estimate how often the judge prefers the same of two replies when they swap places."""
    wins = scores.filter(_HAS_VALUE, pl.col("value") != TIE, metric="win")
    comparisons = pl.concat([wins, _wins_within_lists(scores).select(wins.columns)])
    same_verdict = (pl.col("value").n_unique() == 1).cast(pl.Float64)
    return _estimate_share(_combine_orders(comparisons, same_verdict, "agreement"))


def own_line_accuracy(scores: pl.DataFrame) -> MeanEstimate | None:
    """Estimate how often the judge prefers the character's own line to another speaker's."""
    checks = scores.filter(_HAS_VALUE, metric="own_line")
    return _estimate_share(_combine_orders(checks, pl.col("value").mean(), "own_line"))


def _rouge_values(scores: pl.DataFrame) -> pl.DataFrame:
    rows = scores.filter(_HAS_VALUE, metric="rouge_l")
    return rows.with_columns(metric=pl.col("dimension")).select(_VALUE_COLUMNS)


def metric_values(scores: pl.DataFrame, metric: str) -> pl.DataFrame:
    """Select one metric's rows. Only interviews keep their dimensions apart."""
    rows = scores.filter(_HAS_VALUE, metric=metric)
    if metric in _REPORTED_BY_DIMENSION:
        rows = rows.with_columns(metric=pl.lit(f"{metric}.") + pl.col("dimension"))
    return rows.select(_VALUE_COLUMNS)


def _win_values(scores: pl.DataFrame) -> pl.DataFrame:
    wins = scores.filter(_HAS_VALUE, metric="win")
    return _combine_orders(wins, pl.col("value").mean(), "win_rate")


def _rank_values(scores: pl.DataFrame) -> pl.DataFrame:
    ranks = scores.filter(_HAS_VALUE, metric="rank", order=0)
    return ranks.with_columns(metric=pl.lit("mean_rank")).select(_VALUE_COLUMNS)


def _rank_scale(ranks: pl.DataFrame) -> Scale:
    return 1, ranks["candidate"].n_unique()


def _first_place_values(ranks: pl.DataFrame) -> pl.DataFrame:
    """Turn ranks into wins. Candidates that gave the same best reply share the win."""
    is_first = (pl.col("value") == pl.col("value").min()).cast(pl.Float64)
    share_of_win = (is_first / is_first.sum()).over("sample_id")
    return ranks.with_columns(value=share_of_win, metric=pl.lit("win_rate"))


def _wins_within_lists(scores: pl.DataFrame) -> pl.DataFrame:
    """Turn each ranked list into a win or a loss for every pair in it that is not tied."""
    ranks = scores.filter(_HAS_VALUE, metric="rank").drop("opponent")
    opponents = ranks.select("sample_id", "order", opponent="candidate", opponent_rank="value")
    pairs = ranks.join(opponents, on=["sample_id", "order"]).filter(
        pl.col("candidate") < pl.col("opponent"), pl.col("value") != pl.col("opponent_rank")
    )
    return pairs.with_columns(value=(pl.col("value") < pl.col("opponent_rank")).cast(pl.Float64))


def _combine_orders(rows: pl.DataFrame, value: pl.Expr, metric: str) -> pl.DataFrame:
    """Reduce the two orders of each comparison to one value.

    One order alone would carry the judge's position bias, so such a comparison is left out.
    """
    comparisons = rows.group_by(*_SAMPLE_COLUMNS, "candidate", "opponent", maintain_order=True)
    complete = comparisons.agg(value=value, orders=pl.len()).filter(orders=len(BOTH_ORDERS))
    return complete.with_columns(metric=pl.lit(metric)).select(_VALUE_COLUMNS)


def _estimate_share(values: pl.DataFrame) -> MeanEstimate | None:
    return None if values.is_empty() else estimate_mean(values, UNIT_SCALE)


def estimate_differences(
    values: pl.DataFrame, opponents: Mapping[str, str], scale: Scale | None = None
) -> Iterator[MetricEstimate]:
    """Subtract the opponent's value from each. `scale` is that of the values themselves."""
    opponent = pl.col("candidate").replace_strict(opponents, default=None, return_dtype=pl.String)
    opposing = values.select("sample_id", "metric", opponent="candidate", opponent_value="value")
    differences = (
        values.with_columns(opponent=opponent)
        .join(opposing, on=["sample_id", "metric", "opponent"], maintain_order="left")
        .with_columns(value=pl.col("value") - pl.col("opponent_value"))
    )
    if scale is None:
        return estimate_slices(differences)
    low, high = scale
    return estimate_slices(differences, (low - high, high - low))


def estimate_slices(values: pl.DataFrame, scale: Scale | None = None) -> Iterator[MetricEstimate]:
    """Estimate each metric for each candidate: overall, by recipe and by character.

    Splits are never pooled: `test` and `unseen` answer different questions about a student.
    """
    breakdowns: list[tuple[str, ...]] = [()]
    if values["recipe"].count():
        breakdowns.append(("recipe",))
    breakdowns.append(("character_id",))
    for breakdown in breakdowns:
        columns = ("split", *breakdown, "candidate", "opponent")
        slices = values.sort(*columns, "sample_id").group_by(columns, maintain_order=True)
        for key, rows in slices:
            labels = dict(zip(columns, key, strict=True))
            metrics = rows["metric"].unique().sort().to_list()
            for metric in metrics:
                estimate = estimate_mean(rows.filter(metric=metric), scale)
                yield MetricEstimate(**asdict(estimate), **labels, metric=metric)
            averaged = tuple(metric for metric in metrics if metric in AVERAGED_SCORES)
            if averaged:
                estimate = estimate_mean(rows.filter(pl.col("metric").is_in(averaged)))
                yield MetricEstimate(**asdict(estimate), **labels, metric="avg", of=averaged)
