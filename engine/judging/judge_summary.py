"""`JudgeSummary`: the records in `summary.json`, and how they print as sentences and tables."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from .candidates import CandidateKind
from .grids import (
    Block,
    Cell,
    Grid,
    comparison_label,
    estimate_cell,
    interval_footnote,
    render_blocks,
)
from .intervals import MeanEstimate
from .metrics import AVERAGED_SCORES, MetricEstimate
from .scores import INTERVIEW_DIMENSIONS, TIE

FORMAT_VERSION = 1
JudgeStanding = Literal["passed", "chance", "unchecked"]

_MAX_CHARACTERS_SHOWN = 12
_ROUGE_HEADINGS = {
    "cus": "CUS style",
    "raw": "RAW content",
    "spe": "SPE knowledge",
    "avg": "avg",
    "other": "other",
}
_VERDICT_METRICS = ("win_rate", "mean_rank")
# Each evaluation's title, with the heading of each of its metrics.
_EVAL_TABLES = {
    "single-turn interviews, from 1 to 7": {
        f"interview.{dimension}": dimension for dimension in INTERVIEW_DIMENSIONS
    },
    "interviews by an LLM, from 1 to 7": {
        f"conversation.{dimension}": dimension for dimension in INTERVIEW_DIMENSIONS
    },
    "personality against your labels; n counts dimensions, or scales if in full": {
        "fidelity": "by dimension, %",
        "full_fidelity": "in full, %",
        "consistency": "spread over turns, % (lower is steadier)",
    },
    "motivation recognition": {"motivation": "right, %"},
}
_JUDGE_CAVEATS: dict[JudgeStanding, str] = {
    "passed": "",
    "chance": " DO NOT RELY ON THESE VERDICTS: the judge did no better than chance in its checks.",
    "unchecked": " Take these verdicts with care: too few checks to show that it beats chance.",
}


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
class EvalStats:
    """Counts of one candidate's scores on one metric of the evaluations, on one split."""

    candidate: str
    split: str
    metric: str
    judge: str | None
    scored: int
    failed: dict[str, int]


@dataclass(frozen=True, kw_only=True)
class JudgeSummary:
    """Every result of a judging, and what a reader must know to trust it. `str()` prints it."""

    format: int = FORMAT_VERSION
    partial: bool
    """Whether the run stopped before every answer and verdict was in."""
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
    notes: list[str] = field(default_factory=list)
    """What was left out so that the scores are fair."""

    @property
    def weights(self) -> dict[str, str]:
        """The digest of the weights that were scored, by student."""
        return {info.name: info.weights for info in self.candidates if info.weights}

    def __str__(self) -> str:
        return render_summary(self)


def render_summary(summary: JudgeSummary) -> str:
    """Lay out a summary as plain text."""
    return render_blocks(summary_blocks(summary))


def summary_blocks(summary: JudgeSummary) -> list[Block]:
    """Return the notes and warnings, each split's tables, the judge's checks and a footnote."""
    blocks: list[Block] = []
    if summary.partial:
        blocks.append("PARTIAL: the run stopped early. Run `rolecast judge` again to finish.")
    blocks += [f"Note: {note}" for note in summary.notes]
    blocks += [f"Warning: {warning}" for warning in summary.warnings]
    for split in sorted({stats.split for stats in summary.answers}):
        blocks += _rouge_blocks(summary, split)
        blocks += _verdict_blocks(summary, split)
        blocks += _character_blocks(summary, split)
        blocks += _eval_blocks(summary, split)
        blocks += _eval_failure_blocks(summary, split)
    if summary.judge:
        blocks.append(_judge_checks_grid(summary.judge))
    return [*blocks, interval_footnote(blocks)]


def describe_failures(counts: dict[str, int]) -> str:
    """Write counts by reason as "2 empty, 1 too_long"."""
    return ", ".join(f"{count} {reason}" for reason, count in counts.items())


def _rouge_blocks(summary: JudgeSummary, split: str) -> Iterator[Block]:
    means = _overall(summary.figures, split, _ROUGE_HEADINGS)
    differences = _overall(summary.differences, split, _ROUGE_HEADINGS)
    metrics = _metrics_present(means, _ROUGE_HEADINGS)
    headings = [_ROUGE_HEADINGS[metric] for metric in metrics]
    answers = {stats.candidate: stats for stats in summary.answers if stats.split == split}
    rows = [
        [info.name, *_cells(means, info.name, metrics), *_answer_counts(answers[info.name])]
        for info in summary.candidates
        if info.name in answers
    ]
    measure = "F1" if summary.rouge["measure"] == "f1" else "recall"
    yield f"{split}: ROUGE-L {measure} against the {summary.rouge['reference']} reference, of 100"
    yield Grid(["candidate", *headings, "words", "prompt\ntokens", "cut", "empty", "failed"], rows)
    if len({stats.answered for stats in answers.values()}) > 1:
        yield "These means cover different questions, so compare only by paired difference."
    if differences:
        rows = _difference_rows(summary, differences, metrics, level=0)
        yield Grid(["paired difference", *headings], rows)


def _answer_counts(stats: AnswerStats) -> list[str]:
    lengths = (stats.mean_words, stats.mean_prompt_tokens)
    return [
        *("" if length is None else f"{length:.0f}" for length in lengths),
        str(stats.truncated),
        str(stats.empty),
        str(sum(stats.failed.values())),
    ]


def _verdict_blocks(summary: JudgeSummary, split: str) -> Iterator[Block]:
    """Show the LLM judge's verdicts. Nobody is called better unless it passed its checks."""
    judge = summary.judge
    means = _overall(summary.figures, split, _VERDICT_METRICS)
    if not means or not judge:
        return
    caveat = _JUDGE_CAVEATS[judge.standing]
    yield f"{split}: judged by {judge.model} on the {judge.criteria} criteria.{caveat}"
    trusted = judge.standing == "passed"
    if judge.mode == "pairwise":
        rows = [
            [name, opponent, *_cells(means, name, ["win_rate"], level=TIE if trusted else None)]
            for name, opponent in _compared_pairs(summary, means)
        ]
        yield Grid(["candidate", "against", "wins, %"], rows)
    else:
        differences = _overall(summary.differences, split, _VERDICT_METRICS)
        rows = _mean_rows(summary, means, _VERDICT_METRICS)
        rows += _difference_rows(summary, differences, _VERDICT_METRICS, 0 if trusted else None)
        yield Grid(["candidate", "ranked first, %", "mean rank"], rows)


def _character_blocks(summary: JudgeSummary, split: str) -> Iterator[Block]:
    """Show each student's gain in ROUGE-L for each character, if there are several."""
    students = {info.name for info in summary.candidates if info.role == "student"}
    gains = [
        gain
        for gain in summary.differences
        if gain.character_id and gain.split == split and gain.metric == "avg"
        if gain.candidate in students
    ]
    character_ids = sorted({gain.character_id or "" for gain in gains})
    if len(character_ids) < 2:
        return
    pairs = _compared_pairs(summary, gains)
    rows = []
    for character_id in character_ids[:_MAX_CHARACTERS_SHOWN]:
        character_gains = [gain for gain in gains if gain.character_id == character_id]
        row: list[str | Cell] = [summary.characters.get(character_id, character_id)]
        for name, _ in pairs:
            row += _cells(character_gains, name, ["avg"], level=0)
        rows.append(row)
    title = f"{split}: paired difference in ROUGE-L avg, by character"
    if len(character_ids) > _MAX_CHARACTERS_SHOWN:
        title += f" (summary.json has all {len(character_ids)})"
    yield title
    yield Grid(["character", *(_difference_label(*pair) for pair in pairs)], rows)


def _eval_blocks(summary: JudgeSummary, split: str) -> Iterator[Block]:
    raters = (stats.judge for stats in summary.evaluations if stats.split == split and stats.judge)
    rater = next(raters, None)
    standing = summary.judge.standing if summary.judge else "unchecked"
    for title, headings in _EVAL_TABLES.items():
        means = _overall(summary.figures, split, headings)
        differences = _overall(summary.differences, split, headings)
        metrics = _metrics_present(means, headings)
        if not metrics:
            continue
        # Multiple choice is scored without the judge, so the judge's standing has no bearing.
        if metrics == ["motivation"]:
            trusted = True
            yield f"{split}: {title}."
        else:
            trusted = standing == "passed"
            yield f"{split}: {title}. Rated by {rater}.{_JUDGE_CAVEATS[standing]}"
        rows = _mean_rows(summary, means, metrics)
        rows += _difference_rows(summary, differences, metrics, 0 if trusted else None)
        yield Grid(["candidate", *(headings[metric] for metric in metrics)], rows)


def _eval_failure_blocks(summary: JudgeSummary, split: str) -> Iterator[Block]:
    rows = [
        [stats.candidate, stats.metric, str(stats.scored), describe_failures(stats.failed)]
        for stats in summary.evaluations
        if stats.split == split and stats.failed
    ]
    if rows:
        yield Grid([f"{split}: candidate", "metric", "scored", "failed and left out"], rows)


def _judge_checks_grid(judge: JudgeRecord) -> Grid:
    checks = {
        "keeps its verdict when the order is swapped": judge.agreement,
        "prefers the character's own line to another's": judge.own_line,
    }
    rows = [
        [name, estimate_cell(check) if check else "not measured"] for name, check in checks.items()
    ]
    failed = str(sum(judge.failed.values()))
    if judge.failed:
        failed += f" ({describe_failures(judge.failed)})"
    rows.append(["verdicts given; failed and left out", f"{judge.verdicts}; {failed}"])
    return Grid(["the judge itself", "% (chance is 50)"], rows)


def _overall(
    estimates: Iterable[MetricEstimate], split: str, metrics: Collection[str]
) -> list[MetricEstimate]:
    """Select the estimates that cover all recipes and characters of a split."""
    return [
        estimate
        for estimate in estimates
        if estimate.recipe is None and estimate.character_id is None
        if estimate.split == split and estimate.metric in metrics
    ]


def _metrics_present(estimates: Iterable[MetricEstimate], metrics: Iterable[str]) -> list[str]:
    present = {estimate.metric for estimate in estimates}
    return [metric for metric in metrics if metric in present]


def _compared_pairs(
    summary: JudgeSummary, estimates: Iterable[MetricEstimate]
) -> list[tuple[str, str]]:
    """Return each candidate that has one of these estimates, with its opponent."""
    present = {estimate.candidate for estimate in estimates}
    return [
        (info.name, info.opponent)
        for info in summary.candidates
        if info.opponent and info.name in present
    ]


def _mean_rows(
    summary: JudgeSummary, means: Sequence[MetricEstimate], metrics: Sequence[str]
) -> list[list[str | Cell]]:
    """Return a row for each candidate that has one of these means."""
    present = {estimate.candidate for estimate in means}
    names = [info.name for info in summary.candidates if info.name in present]
    return [[name, *_cells(means, name, metrics)] for name in names]


def _difference_rows(
    summary: JudgeSummary,
    differences: Sequence[MetricEstimate],
    metrics: Sequence[str],
    level: float | None,
) -> list[list[str | Cell]]:
    return [
        [_difference_label(name, opponent), *_cells(differences, name, metrics, level)]
        for name, opponent in _compared_pairs(summary, differences)
    ]


def _difference_label(candidate: str, opponent: str) -> str:
    return f"{candidate}\n- {opponent}"


def _cells(
    estimates: Iterable[MetricEstimate],
    candidate: str,
    metrics: Sequence[str],
    level: float | None = None,
) -> list[str | Cell]:
    """Return a candidate's cell for each metric, which is blank where it has no estimate.

    With a `level` at which the two sides are even, each cell says which side is ahead.
    """
    by_metric = {
        estimate.metric: estimate for estimate in estimates if estimate.candidate == candidate
    }
    return [_cell(by_metric[metric], level) if metric in by_metric else "" for metric in metrics]


def _cell(estimate: MetricEstimate, level: float | None) -> Cell:
    sign = "+" if level == 0 else ""
    if estimate.metric.startswith(("mean_rank", "interview.", "conversation.")):
        lines = [estimate_cell(estimate, f"{sign}.2f", factor=1).text]
    else:
        lines = [estimate_cell(estimate, f"{sign}.1f").text]
    if estimate.of and estimate.of != AVERAGED_SCORES:
        lines.append(f"of {', '.join(estimate.of).upper()}")
    if level is not None and estimate.low is not None:
        lower_is_better = estimate.metric in ("mean_rank", "consistency")
        lines.append(comparison_label(estimate, level, lower_is_better=lower_is_better))
    return Cell("\n".join(lines), estimate, level)
