"""Laying out the playtests' part of a summary."""

from collections.abc import Iterator, Sequence
from math import ceil

from ..judge_results import JudgeResults
from ..metrics import overall_estimates
from ..playtest.counts import TurnCounts
from .estimate_rows import difference_rows, mean_rows, metrics_present
from .grids import Block, Grid

_HEADINGS = {
    "faults": "any fault",
    "breaks": "breaks character",
    "speaks_for_user": "speaks for the user",
    "repeats": "repeats",
    "fails_checks": "fails your checks",
    "leaks": "leaks a secret",
    "withholds": "withholds a fact",
}
_MAX_TURN_COLUMNS = 4


def playtest_blocks(summary: JudgeResults, split: str) -> Iterator[Block]:
    """Show each candidate's share of faulty turns, and how it changes as the chats go on."""
    means = overall_estimates(summary.figures, split, _HEADINGS)
    if not means:
        return
    differences = overall_estimates(summary.differences, split, _HEADINGS)
    metrics = metrics_present(means, _HEADINGS)
    rows = mean_rows(summary, means, metrics) + difference_rows(summary, differences, metrics, 0)
    yield f"{split}: playtests, % of turns (lower is better; n counts turns)."
    yield Grid(["candidate", *(_HEADINGS[metric] for metric in metrics)], rows)
    yield _faults_by_turn(summary, [each for each in summary.playtests if each.split == split])


def _faults_by_turn(summary: JudgeResults, counts: Sequence[TurnCounts]) -> Grid:
    last = max(each.turn for each in counts)
    width = ceil(last / _MAX_TURN_COLUMNS)
    spans = [range(first, min(first + width, last + 1)) for first in range(1, last + 1, width)]
    rows = []
    for info in summary.candidates:
        own = [each for each in counts if each.candidate == info.name]
        if own:
            rows.append([info.name, *(_faults_of_replies(own, span) for span in spans)])
    return Grid(["any fault, by turn", *map(_span_heading, spans)], rows)


def _faults_of_replies(counts: Sequence[TurnCounts], turns: range) -> str:
    within = [each for each in counts if each.turn in turns]
    faults = sum(each.counts["faults"] for each in within)
    return f"{faults} of {sum(each.replies for each in within)}"


def _span_heading(turns: range) -> str:
    return str(turns[0]) if len(turns) == 1 else f"{turns[0]} to {turns[-1]}"
