"""A row of the `scores` table, and the scales that its values are on."""

from dataclasses import dataclass
from typing import Literal

Metric = Literal[
    "rouge_l",
    "win",
    "rank",
    "own_line",
    "rater_check",
    "turn",
    "interview",
    "conversation",
    "trait",
    "trait_conversation",
    "fidelity",
    "full_fidelity",
    "consistency",
    "motivation",
    "faults",
    "breaks",
    "speaks_for_user",
    "repeats",
    "fails_checks",
    "leaks",
    "withholds",
    "likeness_reply",
    "line_loss",
    "tell_apart",
    "voice_match",
    "on_topic",
    "copied",
]
Evaluation = Literal["interviews", "personality", "motivation"]
Scale = tuple[float, float]
"""The lowest and the highest value that a score can have."""

UNIT_SCALE = (0.0, 1.0)
INTERVIEW_SCALE = (1, 7)
MAX_SPREAD = 0.5
"""The highest standard deviation of ratings, as a share of their scale."""
SINGLE_TURN_DIMENSIONS = ("memorisation", "values", "personality", "hallucination")
INTERVIEW_DIMENSIONS = (*SINGLE_TURN_DIMENSIONS, "stability")
LLM_JUDGE_METRICS = ("win_rate", "mean_rank")
"""The metrics of the summary that come from the LLM judge's comparisons."""
EVALUATION_METRICS: dict[Evaluation, tuple[str, ...]] = {
    "interviews": ("interview", "conversation"),
    "personality": ("fidelity", "full_fidelity", "consistency"),
    "motivation": ("motivation",),
}
DETECTED_FAULTS: tuple[Metric, ...] = ("breaks", "speaks_for_user", "repeats")
"""The faults that every reply of a playtest is searched for."""
PLAYTEST_METRICS: tuple[Metric, ...] = (
    "faults",
    *DETECTED_FAULTS,
    "fails_checks",
    "leaks",
    "withholds",
)
"""Each is the share of turns with a fault. `faults` counts any, and `fails_checks` the user's.
`leaks` is of the turns that fish for a secret, and `withholds` of those that ask for a fact."""
LIKENESS_METRICS = ("line_loss", "tell_apart", "voice_match", "on_topic", "copied")
CANON = "canon"
"""The candidate whose replies are the real lines."""
LOWER_IS_BETTER = frozenset(
    {*PLAYTEST_METRICS, "line_loss", "tell_apart", "copied", "mean_rank", "consistency"}
)
"""The metrics of the summary on which the better candidate has the lower figure."""
TIE = 0.5
"""The value of a comparison that neither side won. A win is 1, and a loss 0."""
BOTH_ORDERS = (0, 1)
"""The `order` of replies that were shown to the judge as they came, and in reverse."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Score:
    """One measurement of one reply. A failed one has an `error` and no `value`."""

    sample_id: str
    character_id: str
    recipe: str | None
    split: str | None
    group: str
    candidate: str | None = None
    reply: str | None = None
    metric: Metric
    dimension: str
    judge: str | None = None
    opponent: str | None = None
    order: int | None = None
    value: float | None = None
    error: str | None = None
    words: int | None = None
    truncated: bool | None = None
    explanation: str | None = None
    prompt_tokens: int | None = None
    run: str | None = None
    """Filled in when the row is published."""
