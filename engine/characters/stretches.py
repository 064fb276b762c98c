"""Reading a script by its stretches, so that nothing is joined across a gap or two splits."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from ...schemas.records import Line, LineSplit


@dataclass(frozen=True, slots=True)
class Stretch:
    """Lines that follow one another in one scene and one split, with none left out between them.

    Where a scene ends or a line is left out, a stretch of the `lines` table comes in several
    parts, which have one name.
    """

    name: str
    """As a candidate's `group`, it gives the sample the split of these lines."""
    split: LineSplit
    lines: Sequence[Line]


def stretches_of(script: Iterable[Line]) -> list[Stretch]:
    """Cut a script wherever a line does not continue the one before it."""
    runs: list[list[Line]] = []
    for line in script:
        if runs and continues(runs[-1][-1], line):
            runs[-1].append(line)
        else:
            runs.append([line])
    return [Stretch(run[0].stretch or run[0].line_id, run[0].split, run) for run in runs]


def continues(previous: Line, line: Line) -> bool:
    """Return whether a line directly follows another, in the same scene and the same stretch."""
    is_same_part = line.scene == previous.scene and line.stretch == previous.stretch
    return is_same_part and not has_gap(previous, line)


def has_gap(previous: Line, line: Line) -> bool:
    """Return whether lines of the work are left out between these two."""
    return line.position > previous.position + 1


def visible_lines(lines: Iterable[Line], unseen: Collection[tuple[str, str]] = ()) -> list[Line]:
    """Leave out the canon stretches, and the speeches of the `unseen`, given as work and name."""
    return [
        line for line in lines if line.split != "canon" and (line.work, line.speaker) not in unseen
    ]
