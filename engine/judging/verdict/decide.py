"""Deciding from the comparisons and habits whether a candidate is better than its opponent."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..estimate_rows import overall_estimates
from ..judge_results import CandidateInfo, JudgeResults, Outcome
from ..scores import CANON
from .comparisons import Comparison, Side, compare_flaws, compare_scores
from .habits import Habit, ReviewedReply

# With this share of replies that are no answer, no score makes a candidate better.
_MAX_SHARE_SAYING_NOTHING = 0.25
_ON_TOPIC_BY_CHANCE = 0.5


@dataclass(frozen=True, kw_only=True)
class Decision:
    """How a candidate stands against its opponent on one split."""

    comparisons: Sequence[Comparison]
    replies: Sequence[ReviewedReply]
    is_beside_the_point: bool
    """Whether the real lines can be told to fit their cues, and its replies cannot."""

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
        if behind or self.is_beside_the_point or self.often_says_nothing:
            return "mixed"
        return "better"

    @property
    def replies_saying_nothing(self) -> int:
        """The number of its replies that are no answer."""
        return sum(reply.says_nothing for reply in self.replies)

    @property
    def often_says_nothing(self) -> bool:
        """Whether so many replies are no answer that its scores mislead."""
        return self.replies_saying_nothing > _MAX_SHARE_SAYING_NOTHING * len(self.replies)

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
    split: str,
) -> Decision:
    """Compare a candidate with its opponent. `replies` has those of both, by name."""
    own = replies.get(info.name, [])
    opponents = replies.get(info.opponent or "", [])
    return Decision(
        comparisons=[*compare_scores(results, info, split), *compare_flaws(own, opponents, split)],
        replies=[each for each in own if each.reply.split == split],
        is_beside_the_point=_is_beside_the_point(results, info.name, split),
    )


def _is_beside_the_point(results: JudgeResults, name: str, split: str) -> bool:
    is_on_topic = {
        estimate.candidate: estimate.above(_ON_TOPIC_BY_CHANCE)
        for estimate in overall_estimates(results.figures, split, ["on_topic"])
    }
    return is_on_topic.get(CANON, False) and not is_on_topic.get(name, True)
