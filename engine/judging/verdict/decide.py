"""Deciding from the comparisons and habits whether a candidate is better than its opponent."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..intervals import MIN_GROUPS
from ..judge_results import CandidateInfo, JudgeResults, Outcome
from ..metrics import overall_estimates
from ..scores import CANON, LIKENESS_METRICS
from .comparisons import FLAWED, Comparison, Side, compare_flaws, compare_scores
from .habits import Habit, ReviewedReply
from .replies import ReplyCount

# Beyond either share, no score makes a candidate better.
_MAX_SHARE_SAYING_NOTHING = 0.25
_MAX_SHARE_MISSING = 0.05
_ON_TOPIC_BY_CHANCE = 0.5

_FEWER_FAULTS = "Nonsense can be free of faults too, so that is not enough by itself."
_WHY_NOT_ENOUGH_ALONE = {
    "line_loss": "That measure does not read its own replies, so it is not enough by itself.",
    "voice_match": "A few favourite words can win that measure, so it is not enough by itself.",
    "faults": _FEWER_FAULTS,
    FLAWED: _FEWER_FAULTS,
}


@dataclass(frozen=True, kw_only=True)
class Decision:
    """How a candidate stands against its opponent on one split."""

    split: str
    comparisons: Sequence[Comparison]
    replies: Sequence[ReviewedReply]
    """All that it gave, or of a large judging a random part."""
    counts: Sequence[ReplyCount]
    is_beside_the_point: bool
    """Whether the real lines fit their cues, and its replies cannot be shown to."""

    @property
    def outcome(self) -> Outcome:
        """The verdict in a word."""
        ahead = self.on_side("ahead")
        behind = self.on_side("behind")
        if not self.comparisons:
            return "unmeasured"
        if behind and not ahead:
            return "worse"
        if not ahead:
            return "no_difference"
        if self.has_setback or self.why_lead_is_not_enough:
            return "mixed"
        return "better"

    @property
    def has_likeness(self) -> bool:
        """Whether it was compared with real lines."""
        return any(comparison.metric in LIKENESS_METRICS for comparison in self.comparisons)

    @property
    def has_setback(self) -> bool:
        """Whether something counts against it, however far ahead it is elsewhere."""
        return bool(
            self.on_side("behind")
            or self.is_beside_the_point
            or self.replies_often_saying_nothing()
            or self.counts_often_missing()
        )

    @property
    def why_lead_is_not_enough(self) -> str | None:
        """A sentence, if it is ahead in only one respect, in which a bad model can be too."""
        reasons = {_WHY_NOT_ENOUGH_ALONE.get(each.metric) for each in self.on_side("ahead")}
        return reasons.pop() if len(reasons) == 1 else None

    def replies_often_saying_nothing(self) -> Sequence[ReviewedReply]:
        """Return all replies or those of one kind, if so many are no answer that scores mislead.

        Only replies to cues are searched for recited lines, which the other kinds would dilute.
        """
        kinds = Counter(each.reply.kind for each in self.replies)
        of_one_kind = [
            [each for each in self.replies if each.reply.kind == kind]
            for kind in sorted(kinds)
            if kinds[kind] >= MIN_GROUPS
        ]
        for replies in (self.replies, *of_one_kind):
            saying_nothing = sum(reply.says_nothing for reply in replies)
            if saying_nothing > _MAX_SHARE_SAYING_NOTHING * len(replies):
                return replies
        return []

    def counts_often_missing(self) -> list[ReplyCount]:
        """Return the kinds of which it lacks so many replies that the rest may flatter it."""
        return [
            count
            for count in self.counts
            if count.missing > _MAX_SHARE_MISSING * (count.given + count.missing)
        ]

    def on_side(self, side: Side) -> list[Comparison]:
        """Return the comparisons in which it is ahead, behind or level."""
        count = len(self.comparisons)
        return [comparison for comparison in self.comparisons if comparison.side(count) == side]

    def worst_habit(self) -> tuple[Habit, list[ReviewedReply]] | None:
        """Return the habit that spoils the most replies, with those replies."""
        counts = Counter(reply.habits[0] for reply in self.replies if reply.habits)
        if not counts:
            return None
        [(habit, _)] = counts.most_common(1)
        return habit, [reply for reply in self.replies if habit in reply.habits]


def decide(
    results: JudgeResults,
    info: CandidateInfo,
    replies: Mapping[str, Sequence[ReviewedReply]],
    counts: Sequence[ReplyCount],
    split: str,
) -> Decision:
    """Compare a candidate with its opponent. `replies` has those of both, by name."""
    own = replies.get(info.name, [])
    opponents = replies.get(info.opponent or "", [])
    return Decision(
        split=split,
        comparisons=[*compare_scores(results, info, split), *compare_flaws(own, opponents, split)],
        replies=[each for each in own if each.reply.split == split],
        counts=[each for each in counts if (each.candidate, each.split) == (info.name, split)],
        is_beside_the_point=_is_beside_the_point(results, info.name, split),
    )


def _is_beside_the_point(results: JudgeResults, name: str, split: str) -> bool:
    figures = overall_estimates(results.figures, split, ["on_topic"])
    by_candidate = {figure.candidate: figure for figure in figures if figure.low is not None}
    if CANON not in by_candidate or name not in by_candidate:
        return False
    real = by_candidate[CANON]
    own = by_candidate[name]
    if real.above(_ON_TOPIC_BY_CHANCE):
        return not own.above(_ON_TOPIC_BY_CHANCE)
    # With so few cues, the most that can be asked is to be on the real lines' side of chance.
    return own.mean <= _ON_TOPIC_BY_CHANCE < real.mean
