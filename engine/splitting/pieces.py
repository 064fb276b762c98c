"""Cutting new text into short conversations, and choosing those that are held out."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby, pairwise

from ...schemas.records import Line
from ..text.words import estimate_tokens

Piece = Sequence[Line]
"""A few consecutive lines of one scene, which are held out together or not at all."""

ALL_LINES = ""
"""Stands among speakers for all lines together, narration included."""

# Long enough to be a conversation, and short enough that a play's lead gets over ten of them.
_SPEECHES = 5
_MIN_SPEECHES = 3
_NARRATION_TOKENS = 280
# Without a floor, a walk-on part's one line would outweigh a lead's whole share.
_MIN_WEIGHED_LINES = 5
# The targets rise in steps, or the leads would fill theirs at the cost of whoever they talk to.
_STEPS = 6
# Even one line would be further from such a target than none is.
_MIN_TARGET_LINES = 0.5


def cut_pieces(lines: Sequence[Line]) -> list[Piece]:
    """Cut consecutive lines into pieces of about five speeches, or of a page of narration."""
    scenes = (list(scene) for _, scene in groupby(lines, key=lambda line: line.scene))
    return [piece for scene in scenes for piece in _cut_scene(scene)]


def is_fragment(lines: Sequence[Line]) -> bool:
    """Return whether lines are too few to make a piece."""
    return _speeches(lines) < _SPEECHES and sum(map(_narration_tokens, lines)) < _NARRATION_TOKENS


def has_reply(piece: Piece, speakers: Collection[str]) -> bool:
    """Return whether one of these speakers answers somebody else in the piece."""
    names = [line.speaker for line in piece if line.speaker]
    return any(cue != reply and reply in speakers for cue, reply in pairwise(names))


def choose_pieces(
    candidates: Sequence[Piece], pieces: Sequence[Piece], shares: Mapping[str, float]
) -> list[Piece]:
    """Choose candidates that hold about each speaker's share of their lines in all the `pieces`.

    They are taken in order, each if it brings the counts nearer to those targets than it takes
    them away. A speaker with half as many lines counts twice, so small parts get their share too.
    """
    if not candidates:
        return []
    totals = _line_counts([line for piece in pieces for line in piece], shares)
    targets = {name: shares[name] * total for name, total in totals.items()}
    if all(target <= _MIN_TARGET_LINES for target in targets.values()):
        return []
    counts = {index: _line_counts(piece, shares) for index, piece in enumerate(candidates)}
    taken: Counter[str] = Counter()
    chosen = []
    for step in range(1, _STEPS + 1):
        for index in list(counts):
            gain = 0.0
            for name, count in counts[index].items():
                lacking = targets[name] * step / _STEPS - taken[name]
                gain += count * (lacking - count / 2) / max(targets[name], _MIN_WEIGHED_LINES)
            if gain > 0:
                chosen.append(candidates[index])
                taken.update(counts.pop(index))
    return chosen


def _cut_scene(lines: Sequence[Line]) -> Iterator[Piece]:
    """The last piece of a scene takes in a remainder that is too short for a conversation."""
    speeches_left = _speeches(lines)
    start = speeches = narration = 0
    for end, line in enumerate(lines, 1):
        speeches += bool(line.speaker)
        speeches_left -= bool(line.speaker)
        narration += _narration_tokens(line)
        is_full = speeches >= _SPEECHES and speeches_left >= _MIN_SPEECHES
        if is_full or narration >= _NARRATION_TOKENS or end == len(lines):
            yield lines[start:end]
            start = end
            speeches = narration = 0


def _line_counts(piece: Piece, speakers: Collection[str]) -> dict[str, int]:
    counts: dict[str, int] = {}
    for line in piece:
        if line.speaker and line.speaker in speakers:
            counts[line.speaker] = counts.get(line.speaker, 0) + 1
    if ALL_LINES in speakers:
        counts[ALL_LINES] = len(piece)
    return counts


def _speeches(lines: Sequence[Line]) -> int:
    return sum(1 for line in lines if line.speaker)


def _narration_tokens(line: Line) -> int:
    return 0 if line.speaker else estimate_tokens(line.text)
