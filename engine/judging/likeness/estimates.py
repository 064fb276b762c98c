"""Reducing the rows of likeness to figures and paired differences, each with its interval.

No candidate gets credit for beating the real lines at being real. An AUC below 0.5 is noise, and a
reply that fits its cue better than the real ones do restates it. So `tell_apart` stops at 0.5, and
`on_topic` at the figure of `canon`.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from ..metrics import MetricEstimate, estimate_differences, estimate_slices, metric_values
from ..scores import CANON, LIKENESS_METRICS, UNIT_SCALE, Scale
from .unmeasured import characters_with_few_cues

_CHANCE_AUC = 0.5
# A resample leaves the classifier as it is, though each reply also trains it for the others. That
# can double the variance. A figure, unlike a paired difference, varies with the real lines too.
_DIFFERENCE_WIDENING = 2**0.5
_FIGURE_WIDENING = 2.0


class LikenessEstimates(NamedTuple):
    """Each candidate's means, and each candidate less its opponent."""

    figures: list[MetricEstimate]
    differences: list[MetricEstimate]


def estimate_likeness(scores: pl.DataFrame, opponents: Mapping[str, str]) -> LikenessEstimates:
    """Estimate the five metrics from rows of `scores`, overall and by character."""
    means: list[MetricEstimate] = []
    differences: list[MetricEstimate] = []
    for metric in LIKENESS_METRICS:
        values = metric_values(scores, metric)
        scale = None if metric == "line_loss" else UNIT_SCALE
        means += estimate_slices(values, scale)
        differences += estimate_differences(values, opponents, scale)

    shifts = _shifts(means)

    def shift_of(estimate: MetricEstimate, candidate: str | None) -> float:
        return shifts[estimate.split, estimate.character_id, candidate, estimate.metric]

    few_cues = set(characters_with_few_cues(scores))
    return LikenessEstimates(
        figures=[
            _adjusted(mean, shift_of(mean, mean.candidate), _FIGURE_WIDENING, (_CHANCE_AUC, 1))
            for mean in means
            if mean.character_id not in few_cues
        ],
        differences=[
            _adjusted(gain, shift, _DIFFERENCE_WIDENING, (-_CHANCE_AUC, _CHANCE_AUC))
            for gain in differences
            if gain.character_id not in few_cues
            for shift in [shift_of(gain, gain.candidate) - shift_of(gain, gain.opponent)]
        ],
    )


def _shifts(means: list[MetricEstimate]) -> dict[tuple[str | None, ...], float]:
    """Return how far each mean must move to earn no more than the real lines."""
    ceilings = {
        mean.split: mean.mean
        for mean in means
        if (mean.candidate, mean.metric, mean.character_id) == (CANON, "on_topic", None)
    }
    shifts: dict[tuple[str | None, ...], float] = {}
    for mean in means:
        credited = mean.mean
        if mean.metric == "tell_apart":
            credited = max(mean.mean, _CHANCE_AUC)
        elif mean.metric == "on_topic":
            credited = min(mean.mean, ceilings[mean.split])
        shifts[mean.split, mean.character_id, mean.candidate, mean.metric] = credited - mean.mean
    return shifts


def _adjusted(
    estimate: MetricEstimate, shift: float, widening: float, auc_range: Scale
) -> MetricEstimate:
    """Move an estimate. The interval of `tell_apart` is also widened, within `auc_range`."""
    mean = round(estimate.mean + shift, 12)
    if estimate.low is None or estimate.high is None:
        return replace(estimate, mean=mean)
    below = estimate.mean - estimate.low
    above = estimate.high - estimate.mean
    if estimate.metric != "tell_apart":
        return replace(estimate, mean=mean, low=mean - below, high=mean + above)
    low = max(mean - widening * below, min(auc_range[0], mean))
    high = min(mean + widening * above, max(auc_range[1], mean))
    return replace(estimate, mean=mean, low=low, high=high)
