"""Comparing a candidate with its opponent on every measure that can be relied on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl
from scipy.special import stdtrit

from ..intervals import MeanEstimate, estimate_mean
from ..judge_results import CandidateInfo, JudgeResults
from ..metrics import MetricEstimate, overall_estimates
from ..scores import (
    EVALUATION_METRICS,
    INTERVIEW_DIMENSIONS,
    LLM_JUDGE_METRICS,
    LOWER_IS_BETTER,
    TIE,
)
from .habits import ReviewedReply, flaw_weights

Side = Literal["ahead", "behind", "level"]
FLAWED = "flawed replies"
"""The measure that the verdict takes itself: the share of replies with a bad habit."""

_FALSE_ALARM_RATE = 0.05
# Two trainings that differ only in their seed can be this far apart on every line.
_MIN_LOSS_GAP = 0.01
# ROUGE-L is not here: it measures likeness to the teacher, and rises with a phrase said in a loop.
_SKILLS = {
    "line_loss": "predicting the character's real lines",
    "tell_apart": "passing for the real lines",
    "voice_match": "sounding like the right speaker",
    "on_topic": "keeping to the point",
    "faults": "holding up in a chat",
    "fails_checks": "passing your players' checks",
    "leaks": "keeping a secret",
    "withholds": "telling what the character knows",
    "win_rate": "the LLM judge's comparisons",
    "mean_rank": "the LLM judge's rankings",
    **{
        f"{kind}.{dimension}": f"{dimension} in {name}"
        for kind, name in (("interview", "interviews"), ("conversation", "long interviews"))
        for dimension in INTERVIEW_DIMENSIONS
    },
    "fidelity": "having the personality of your labels",
    "motivation": "knowing the character's motives",
}
_SHARES_OF_WINS = {"win_rate"}


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    """A candidate's and its opponent's figures on one measure."""

    metric: str
    skill: str
    """What the measure shows, in words."""
    own: float
    opponents: float
    gap: MeanEstimate
    """The candidate's figure less the opponent's."""

    def side(self, comparisons: int) -> Side:
        """Return where the candidate stands, given how many comparisons are made in all.

        Each further one is a chance of a false alarm, so the interval is widened by Bonferroni's
        correction.
        """
        gap = self.gap
        if gap.low is None or gap.high is None:
            return "level"
        if self.metric == "line_loss" and abs(gap.mean) < _MIN_LOSS_GAP * self.opponents:
            return "level"
        tail = _FALSE_ALARM_RATE / 2
        widening = stdtrit(gap.groups - 1, tail / comparisons) / stdtrit(gap.groups - 1, tail)
        margin = gap.mean - gap.low if gap.mean > 0 else gap.high - gap.mean
        if abs(gap.mean) <= widening * margin:
            return "level"
        is_lower_better = self.metric in (*LOWER_IS_BETTER, FLAWED)
        return "ahead" if (gap.mean < 0) == is_lower_better else "behind"


def compare_scores(results: JudgeResults, info: CandidateInfo, split: str) -> Iterator[Comparison]:
    """Yield a comparison for each measure with an interval, unless its judge is in doubt."""
    means = {
        (estimate.candidate, estimate.metric): estimate
        for estimate in overall_estimates(results.figures, split, _SKILLS)
    }
    gaps = _gaps(results, info.name, split)
    for metric, skill in _SKILLS.items():
        own = means.get((info.name, metric))
        if own is None or own.set_aside or not _is_reliable(results, metric):
            continue
        gap = gaps.get(metric)
        if gap is None or gap.low is None:
            continue
        own_mean = own.mean
        opponent = means.get((info.opponent or "", metric))
        if opponent and opponent.n == gap.n < own.n:
            # Both figures are to be of the questions that both answered.
            own_mean = opponent.mean + gap.mean
        yield Comparison(
            metric=metric, skill=skill, own=own_mean, opponents=own_mean - gap.mean, gap=gap
        )


def compare_flaws(
    own: Sequence[ReviewedReply], opponents: Sequence[ReviewedReply], split: str
) -> Iterator[Comparison]:
    """Compare how many replies have a bad habit, if both sides answered enough of the same."""
    theirs = {each.reply.sample_id: each for each in opponents}
    paired = [each for each in own if each.reply.split == split and each.reply.sample_id in theirs]
    if not paired:
        return
    own_flaws = flaw_weights(paired)
    their_flaws = flaw_weights([theirs[each.reply.sample_id] for each in paired])
    gaps = pl.DataFrame(
        {
            "sample_id": [each.reply.sample_id for each in paired],
            "group": [each.reply.group for each in paired],
            "metric": FLAWED,
            "value": own_flaws - their_flaws,
        }
    )
    gap = estimate_mean(gaps, (-1, 1))
    if gap.low is not None:
        share = float(own_flaws.mean())
        skill = "avoiding bad habits"
        yield Comparison(metric=FLAWED, skill=skill, own=share, opponents=share - gap.mean, gap=gap)


def _is_reliable(results: JudgeResults, metric: str) -> bool:
    if metric in LLM_JUDGE_METRICS:
        return results.judge is not None and results.judge.standing == "passed"
    return all(
        results.rater_standing(evaluation) == "passed"
        for evaluation, metrics in EVALUATION_METRICS.items()
        if metric.partition(".")[0] in metrics
    )


def _gaps(results: JudgeResults, candidate: str, split: str) -> dict[str, MeanEstimate | None]:
    """Return the candidate's figure less its opponent's, by metric.

    A pairwise share of wins is a comparison already. In a list, the mean rank says more.
    """
    differences = overall_estimates(results.differences, split, _SKILLS.keys() - _SHARES_OF_WINS)
    gaps: dict[str, MeanEstimate | None] = {
        gap.metric: gap for gap in differences if gap.candidate == candidate
    }
    for wins in overall_estimates(results.figures, split, _SHARES_OF_WINS):
        if wins.candidate == candidate and wins.opponent:
            gaps[wins.metric] = _lead_in_wins(wins)
    return gaps


def _lead_in_wins(wins: MetricEstimate) -> MeanEstimate | None:
    """Turn a share of wins into its lead over the opponent's share."""
    if wins.low is None or wins.high is None:
        return None
    mean, low, high = (2 * (share - TIE) for share in (wins.mean, wins.low, wins.high))
    return MeanEstimate(mean, low, high, wins.n, wins.groups)
