"""Cutting a work into passages that a teacher can be asked about.

The cuts are the same for every character, so a passage has one split. They follow the scenes and
the lines' content, so an edit moves none outside its own scene and a short one beside it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby

from ...schemas.records import Line
from ..hashing import digest
from ..text import estimate_tokens, first_sentences


@dataclass(frozen=True, slots=True)
class Segment:
    name: str
    lines: Sequence[Line]
    text: str


def segments_of(script: Sequence[Line], tokens: int) -> list[Segment]:
    """Passages of whole speeches, of at most `tokens` and mostly over a quarter of that."""
    segments = []
    for scene in _scenes(script, tokens // 4):
        for lines in _cut(scene, tokens):
            text = "\n".join(first_sentences(_written(line), tokens) for line in lines)
            segments.append(Segment(digest([line.line_id for line in lines]), lines, text))
    return segments


def _written(line: Line) -> str:
    return f"{line.speaker}: {line.text}" if line.speaker else f"[{line.text}]"


def _size(line: Line) -> int:
    return estimate_tokens(_written(line))


def _scenes(script: Sequence[Line], least: int) -> Iterator[list[Line]]:
    """The scenes, each short one joined to the next."""
    held: list[Line] = []
    for _, lines in groupby(script, key=lambda line: line.scene):
        held += lines
        if sum(map(_size, held)) >= least:
            yield held
            held = []
    if held:
        yield held


def _cut(lines: Sequence[Line], tokens: int) -> Iterator[Sequence[Line]]:
    """Cut before the line with the lowest id, and again in each part that is still too long."""
    before = [0, *accumulate(map(_size, lines))]
    parts = [(0, len(lines))]
    while parts:
        start, end = parts.pop()
        if before[end] - before[start] <= tokens or end - start == 1:
            yield lines[start:end]
            continue
        places = range(start + 1, end)
        roomy = [
            place
            for place in places
            if min(before[place] - before[start], before[end] - before[place]) >= tokens // 4
        ]
        cut = min(roomy or places, key=lambda place: lines[place].line_id)
        parts += [(cut, end), (start, cut)]
