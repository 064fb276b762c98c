"""Means with 95% bootstrap intervals that resample whole groups.

Questions of one group (one instruction put to every character, one segment of the script) rise
and fall together, so resampling single questions would claim more certainty than there is.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import ndtr, stdtrit

FEWEST_GROUPS = 10
DRAWS = 2000
_CELLS_AT_ONCE = 1_000_000


@dataclass(frozen=True, slots=True)
class Estimate:
    """A mean over `n` questions. With too few groups to trust an interval, there is none."""

    mean: float
    low: float | None
    high: float | None
    n: int
    groups: int

    def above(self, level: float) -> bool:
        return self.low is not None and self.low > level

    def below(self, level: float) -> bool:
        return self.high is not None and self.high < level


def estimate(rows: pl.DataFrame, scale: tuple[float, float] | None = None) -> Estimate:
    """The unweighted mean, over each `part`, of that part's mean `value`.

    The rows also have `sample_id` and `group`. Give a `scale` for values that gather at its ends,
    such as wins: twenty of twenty resample to nothing but wins, so one imagined group at each end
    joins the draws, as in the Agresti-Coull interval.
    """
    groups, group = np.unique(rows["group"].to_numpy().astype(str), return_inverse=True)
    parts, part = np.unique(rows["part"].to_numpy().astype(str), return_inverse=True)
    totals = np.zeros((len(groups), len(parts), 2))
    np.add.at(totals[..., 0], (group, part), rows["value"].to_numpy())
    np.add.at(totals[..., 1], (group, part), 1)
    mean, n = float(_mean(totals.sum(axis=0))), rows["sample_id"].n_unique()

    fewest = int((totals[..., 1] > 0).sum(axis=0).min())
    if fewest < FEWEST_GROUPS:
        return Estimate(mean, None, None, n, len(groups))
    if scale:
        size = totals[..., 1].mean(axis=0)
        totals = np.concatenate([totals, [np.stack([end * size, size], axis=-1) for end in scale]])
    # Plain percentiles run narrow on few groups; these are widened as Student's t is over z.
    tail = float(ndtr(np.sqrt(fewest / (fewest - 1)) * stdtrit(fewest - 1, 0.025)))
    low, high = np.nanquantile(_resampled_means(totals), [tail, 1 - tail])
    return Estimate(mean, min(float(low), mean), max(float(high), mean), n, len(groups))


def _resampled_means(totals: NDArray[np.float64]) -> NDArray[np.float64]:
    random, count = np.random.default_rng(0), len(totals)
    step, means = max(1, _CELLS_AT_ONCE // count), []
    for start in range(0, DRAWS, step):
        draws = min(step, DRAWS - start)
        picks = random.integers(count, size=(draws, count)) + count * np.arange(draws)[:, None]
        times = np.bincount(picks.ravel(), minlength=draws * count).reshape(draws, count)
        means.append(_mean(np.tensordot(times.astype(float), totals, axes=1)))
    return np.concatenate(means)


def _mean(totals: NDArray[np.float64]) -> NDArray[np.float64]:
    """NaN for the rare draw that misses every group of some part."""
    with np.errstate(invalid="ignore"):
        return (totals[..., 0] / totals[..., 1]).mean(axis=-1)
