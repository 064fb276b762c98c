"""The records in `summary.json`."""

from dataclasses import dataclass, field
from typing import Any, Literal

from .candidates import CandidateKind
from .intervals import MeanEstimate
from .likeness.unmeasured import Unmeasured
from .metrics import MetricEstimate
from .playtest.counts import TurnCounts
from .scores import Evaluation

FORMAT_VERSION = 1
JudgeStanding = Literal["passed", "chance", "unchecked"]
Outcome = Literal["better", "worse", "mixed", "no_difference", "unmeasured"]


@dataclass(frozen=True, kw_only=True)
class CandidateInfo:
    """A candidate as the summary records it. `source` is its model's name, or its file's."""

    name: str
    role: CandidateKind
    source: str
    opponent: str | None
    sampling: dict[str, Any] | None
    retrieval: dict[str, Any] | None = None
    weights: str | None = None
    """A digest of a student's weights, since the next training replaces them under its name."""


@dataclass(frozen=True, kw_only=True)
class AnswerStats:
    """Counts of one candidate's replies on one split. `answered` has `truncated` and `empty`."""

    candidate: str
    split: str
    answered: int
    truncated: int
    empty: int = 0
    failed: dict[str, int]
    mean_words: float | None
    mean_prompt_tokens: float | None = None


@dataclass(frozen=True, kw_only=True)
class JudgeRecord:
    """The LLM judge and its two checks. It has `passed` when both are clearly above chance."""

    model: str
    criteria: str
    mode: str
    verdicts: int
    failed: dict[str, int]
    agreement: MeanEstimate | None
    own_line: MeanEstimate | None
    standing: JudgeStanding


@dataclass(frozen=True, kw_only=True)
class RaterRecord:
    """The check of one evaluation's rater. It has `passed` when that is clearly above chance."""

    evaluation: Evaluation
    check: MeanEstimate | None
    standing: JudgeStanding
    weak_dimensions: list[str] = field(default_factory=list)
    """The interview dimensions that a rater who has passed is still too weak for."""


@dataclass(frozen=True, kw_only=True)
class EvalStats:
    """Counts of one candidate's scores on one metric of the evaluations, on one split."""

    candidate: str
    split: str
    metric: str
    judge: str | None
    scored: int
    failed: dict[str, int]


@dataclass(frozen=True, kw_only=True)
class JudgeResults:
    """Every result of a judging, and what a reader must know to trust it."""

    format: int = FORMAT_VERSION
    partial: bool
    """Whether the run stopped before every answer and verdict was in."""
    verdict: dict[str, str] = field(default_factory=dict)
    """For each student and each candidate of the user's, plain sentences, one a line."""
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    """Each verdict in a word."""
    run: str | None = field(default=None, compare=False)
    """The run of `judge` that published it."""
    samples_run: str | None = field(default=None, compare=False)
    """The run of `generate` whose tables were judged."""
    questions: int
    rouge: dict[str, str]
    characters: dict[str, str]
    """The name to show for each character id."""
    candidates: list[CandidateInfo]
    answers: list[AnswerStats]
    judge: JudgeRecord | None
    warnings: list[str]
    figures: list[MetricEstimate]
    """Each candidate's means."""
    differences: list[MetricEstimate]
    """Each candidate less its opponent."""
    evaluations: list[EvalStats] = field(default_factory=list)
    raters: list[RaterRecord] = field(default_factory=list)
    not_evaluated: dict[Evaluation, list[str]] = field(default_factory=dict)
    """For each evaluation, who has no score and why, as in "Ada, Bo: no score, since ..."."""
    playtests: list[TurnCounts] = field(default_factory=list)
    """The playtests' faults, by turn."""
    unmeasured: list[Unmeasured] = field(default_factory=list)
    """The figures of likeness that are missing, each with the reason."""
    notes: list[str] = field(default_factory=list)
    """What was left out so that the scores are fair."""

    @property
    def weights(self) -> dict[str, str]:
        """The digest of the weights that were scored, by student."""
        return {info.name: info.weights for info in self.candidates if info.weights}

    def rater_standing(self, evaluation: Evaluation) -> JudgeStanding:
        """Return how far an evaluation can be relied on. A user's own motives need no rater."""
        for rater in self.raters:
            if rater.evaluation == evaluation:
                return rater.standing
        return "passed" if evaluation == "motivation" else "unchecked"
