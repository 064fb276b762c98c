"""Laying out the figures of likeness, and what could not be measured, as tables and sentences."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ..judge_results import JudgeResults
from ..metrics import MetricEstimate, overall_estimates
from ..scores import CANON, LIKENESS_METRICS
from .estimate_rows import (
    compared_pairs,
    difference_label,
    difference_rows,
    estimate_cells,
    mean_rows,
)
from .grids import Block, Cell, Grid

_HEADINGS = (
    "line_loss\nbits a byte",
    "tell_apart\n50 is best",
    "voice_match\n%",
    "on_topic\n50 is chance",
    "copied\n%",
)
_MAX_CHARACTER_ROWS = 12
_MAX_NAMES = 5
_MISSING = "not measured"


def likeness_blocks(summary: JudgeResults, split: str) -> Iterator[Block]:
    """Yield one split's figures beside the real lines' own, and then the paired differences."""
    means = overall_estimates(summary.figures, split, LIKENESS_METRICS)
    if not means:
        return
    yield (
        f"{split}: likeness to the characters' held-out real lines. `{CANON}` is those lines "
        "themselves, and the mark to reach. Lower is better for line_loss, tell_apart and copied."
    )
    rows = [_with_gaps_named(row) for row in mean_rows(summary, means, LIKENESS_METRICS)]
    rows.append([CANON, *estimate_cells(means, CANON, LIKENESS_METRICS)])
    differences = overall_estimates(summary.differences, split, LIKENESS_METRICS)
    rows += difference_rows(summary, differences, LIKENESS_METRICS, level=0)
    yield Grid(["candidate", *_HEADINGS], rows)
    yield from _character_blocks(summary, split)


def unmeasured_blocks(summary: JudgeResults) -> Iterator[Block]:
    """Yield a sentence for each reason why a figure of likeness is missing."""
    candidates: dict[tuple[str | None, str], dict[str, None]] = defaultdict(dict)
    characters: dict[tuple[str | None, str], dict[str, None]] = defaultdict(dict)
    for entry in summary.unmeasured:
        key = entry.metric, entry.reason
        candidates[key] |= {entry.candidate: None} if entry.candidate else {}
        if entry.character_id:
            characters[key][summary.characters.get(entry.character_id, entry.character_id)] = None
    for (metric, reason), names in candidates.items():
        whom = [_some_of(list(group)) for group in (names, characters[metric, reason]) if group]
        subject = f" for {' as '.join(whom)}" if whom else ""
        yield f"No {metric or 'likeness'}{subject}: {reason}."


def _character_blocks(summary: JudgeResults, split: str) -> Iterator[Block]:
    """Show each student's difference from its base for each character, if there are several."""
    students = {info.name for info in summary.candidates if info.role == "student"}
    by_character: dict[str, list[MetricEstimate]] = defaultdict(list)
    for gain in summary.differences:
        is_shown = gain.candidate in students or not students
        if (
            is_shown
            and gain.character_id
            and gain.split == split
            and gain.metric in LIKENESS_METRICS
        ):
            by_character[gain.character_id].append(gain)
    if len(by_character) < 2:
        return
    largest_first = sorted(by_character, key=lambda key: (-by_character[key][0].n, key))
    rows: list[list[str | Cell]] = [
        [
            summary.characters.get(character_id, character_id),
            difference_label(name, opponent),
            *estimate_cells(by_character[character_id], name, LIKENESS_METRICS, level=0),
        ]
        for character_id in largest_first
        for name, opponent in compared_pairs(summary, by_character[character_id])
    ]
    title = f"{split}: paired differences in likeness, by character"
    if len(rows) > _MAX_CHARACTER_ROWS:
        title += f" (summary.json has all {len(by_character)})"
    yield title
    yield Grid(["character", "", *LIKENESS_METRICS], rows[:_MAX_CHARACTER_ROWS])


def _with_gaps_named(row: Sequence[str | Cell]) -> list[str | Cell]:
    return [cell or _MISSING for cell in row]


def _some_of(names: Sequence[str]) -> str:
    shown = ", ".join(names[:_MAX_NAMES])
    return shown if len(names) <= _MAX_NAMES else f"{shown} and {len(names) - _MAX_NAMES} more"
