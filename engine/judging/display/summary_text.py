"""Laying out a judging's summary as sentences and tables, for the terminal and the report."""

import textwrap
from collections.abc import Iterator

from ..judge_results import AnswerStats, JudgeRecord, JudgeResults
from ..metrics import overall_estimates
from ..scores import LLM_JUDGE_METRICS, TIE
from .estimate_rows import (
    compared_pairs,
    difference_label,
    difference_rows,
    estimate_cells,
    mean_rows,
    metrics_present,
)
from .evaluation_text import evaluation_blocks, missing_evaluation_blocks, rater_check_blocks
from .grids import (
    PARAGRAPH_WIDTH,
    Block,
    Cell,
    Grid,
    estimate_cell,
    interval_footnote,
    render_blocks,
)
from .likeness_text import likeness_blocks, unmeasured_blocks
from .playtest_text import playtest_blocks

_MAX_CHARACTERS_SHOWN = 12
_ROUGE_HEADINGS = {
    "cus": "CUS style",
    "raw": "RAW content",
    "spe": "SPE knowledge",
    "avg": "avg",
    "other": "other",
}


def render_summary(summary: JudgeResults) -> str:
    """Lay out a summary as plain text, with the verdicts first."""
    verdicts = [wrap_verdict(verdict) for verdict in summary.verdict.values()]
    return "\n\n".join([*verdicts, render_blocks(summary_blocks(summary))])


def summary_blocks(summary: JudgeResults) -> list[Block]:
    """Return the notes and warnings, each split's tables, the judge's checks and a footnote."""
    blocks: list[Block] = []
    if summary.partial:
        blocks.append("PARTIAL: the run stopped early. Run `rolecast judge` again to finish.")
    blocks += [f"Note: {note}" for note in summary.notes]
    blocks += [f"Warning: {warning}" for warning in summary.warnings]
    counts = [*summary.answers, *summary.evaluations, *summary.playtests, *summary.figures]
    for split in sorted({stats.split for stats in counts}):
        blocks += likeness_blocks(summary, split)
        blocks += playtest_blocks(summary, split)
        blocks += _rouge_blocks(summary, split)
        blocks += _llm_judge_blocks(summary, split)
        blocks += _character_blocks(summary, split)
        blocks += evaluation_blocks(summary, split)
        blocks += _eval_failure_blocks(summary, split)
    blocks += unmeasured_blocks(summary)
    blocks += missing_evaluation_blocks(summary)
    if summary.judge:
        blocks.append(_judge_checks_grid(summary.judge))
    blocks += rater_check_blocks(summary)
    return [*blocks, interval_footnote(blocks)]


def describe_failures(counts: dict[str, int]) -> str:
    """Write counts by reason as "2 empty, 1 too_long"."""
    return ", ".join(f"{count} {reason}" for reason, count in counts.items())


def wrap_verdict(verdict: str) -> str:
    """Lay out a verdict for the terminal, with its sentences under its headline."""
    headline, *sentences = verdict.split("\n")
    indented = [
        textwrap.fill(sentence, PARAGRAPH_WIDTH, initial_indent="  ", subsequent_indent="    ")
        for sentence in sentences
    ]
    return "\n".join([f"Verdict: {headline}", *indented])


def _rouge_blocks(summary: JudgeResults, split: str) -> Iterator[Block]:
    means = overall_estimates(summary.figures, split, _ROUGE_HEADINGS)
    differences = overall_estimates(summary.differences, split, _ROUGE_HEADINGS)
    metrics = metrics_present(means, _ROUGE_HEADINGS)
    headings = [_ROUGE_HEADINGS[metric] for metric in metrics]
    answers = {stats.candidate: stats for stats in summary.answers if stats.split == split}
    if not answers:
        return
    rows = [
        [info.name, *estimate_cells(means, info.name, metrics), *_answer_counts(answers[info.name])]
        for info in summary.candidates
        if info.name in answers
    ]
    measure = "F1" if summary.rouge["measure"] == "f1" else "recall"
    yield f"{split}: ROUGE-L {measure} against the {summary.rouge['reference']} reference, of 100"
    yield Grid(["candidate", *headings, "words", "prompt\ntokens", "cut", "empty", "failed"], rows)
    if len({stats.answered for stats in answers.values()}) > 1:
        yield "These means cover different questions, so compare only by paired difference."
    if differences:
        rows = difference_rows(summary, differences, metrics, level=0)
        yield Grid(["paired difference", *headings], rows)


def _answer_counts(stats: AnswerStats) -> list[str]:
    lengths = (stats.mean_words, stats.mean_prompt_tokens)
    return [
        *("" if length is None else f"{length:.0f}" for length in lengths),
        str(stats.truncated),
        str(stats.empty),
        str(sum(stats.failed.values())),
    ]


def _llm_judge_blocks(summary: JudgeResults, split: str) -> Iterator[Block]:
    """Show the LLM judge's verdicts. Nobody is called better unless it passed its checks."""
    judge = summary.judge
    means = overall_estimates(summary.figures, split, LLM_JUDGE_METRICS)
    if not means or not judge:
        return
    if judge.standing == "chance":
        yield (
            f"Set aside: the judge is too weak, so its verdicts on {split} are not shown. "
            f"{judge.model} did not clearly beat chance in the checks below. Name a stronger "
            "`judge.model`."
        )
        return
    trusted = judge.standing == "passed"
    caveat = "" if trusted else " Nobody is called better, since the judge had too few checks."
    yield f"{split}: judged by {judge.model} on the {judge.criteria} criteria.{caveat}"
    if judge.mode == "pairwise":
        rows = [
            [
                name,
                opponent,
                *estimate_cells(means, name, ["win_rate"], level=TIE if trusted else None),
            ]
            for name, opponent in compared_pairs(summary, means)
        ]
        yield Grid(["candidate", "against", "wins, %"], rows)
    else:
        differences = overall_estimates(summary.differences, split, LLM_JUDGE_METRICS)
        rows = mean_rows(summary, means, LLM_JUDGE_METRICS)
        rows += difference_rows(summary, differences, LLM_JUDGE_METRICS, 0 if trusted else None)
        yield Grid(["candidate", "ranked first, %", "mean rank"], rows)


def _character_blocks(summary: JudgeResults, split: str) -> Iterator[Block]:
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
    pairs = compared_pairs(summary, gains)
    rows = []
    for character_id in character_ids[:_MAX_CHARACTERS_SHOWN]:
        character_gains = [gain for gain in gains if gain.character_id == character_id]
        row: list[str | Cell] = [summary.characters.get(character_id, character_id)]
        for name, _ in pairs:
            row += estimate_cells(character_gains, name, ["avg"], level=0)
        rows.append(row)
    title = f"{split}: paired difference in ROUGE-L avg, by character"
    if len(character_ids) > _MAX_CHARACTERS_SHOWN:
        title += f" (summary.json has all {len(character_ids)})"
    yield title
    yield Grid(["character", *(difference_label(*pair) for pair in pairs)], rows)


def _eval_failure_blocks(summary: JudgeResults, split: str) -> Iterator[Block]:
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
