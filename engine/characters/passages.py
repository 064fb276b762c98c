"""Cutting a work into passages that a teacher can be asked about.

A passage lies within one stretch, so it has one split however long it is. The cuts follow the
scenes and the lines' content, so an edit moves none outside its own scene and a short one nearby.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise

from ...schemas.records import Line, LineSplit
from ..hashing import digest
from ..models.teacher import Teacher
from ..text.words import estimate_tokens, first_sentences
from .stretches import has_gap
from .view import CharacterView

_DEFAULT_WORDS = 1000
_SMALL_TEACHER_WORDS = 200
_TOKENS_PER_WORD = 1.4
_PROMPT_TOKENS = 900
_MIN_PASSAGE_TOKENS = 50
_MIN_SPOKEN_TOKENS = 20
_OMISSION = "[…]"

LONGEST_PASSAGE_TOKENS = int(_DEFAULT_WORDS * _TOKENS_PER_WORD)


@dataclass(frozen=True, slots=True)
class Passage:
    """Whole lines from one stretch of a work."""

    name: str
    """Made from its lines' ids. As a candidate's `group`, it gives the sample their split."""
    lines: Sequence[Line]
    text: str
    """The lines as a prompt shows them: `Speaker: speech`, and narration in brackets."""

    @property
    def line_ids(self) -> list[str]:
        """The ids of its lines, for a candidate's `evidence`."""
        return [line.line_id for line in self.lines]

    @property
    def split(self) -> LineSplit:
        """The split of its lines."""
        return self.lines[0].split if self.lines else "train"


def stretch_of_group(group: str) -> str:
    """Return the name of the stretch that a group belongs to, if it is a stretch or a passage."""
    return group.partition("-")[0]


def default_passage_words(is_small: bool) -> int:
    """Return the words of the longest passage for a small model, or for a large one."""
    return _SMALL_TEACHER_WORDS if is_small else _DEFAULT_WORDS


def passage_tokens(words: int | None, teacher: Teacher, max_tokens: int) -> int:
    """Return the length of the longest passage: `words`, if that fits beside the reply."""
    words = words or default_passage_words(teacher.model.is_small)
    fitting = teacher.room(max_tokens) - _PROMPT_TOKENS
    return max(_MIN_PASSAGE_TOKENS, min(int(words * _TOKENS_PER_WORD), fitting))


def passages_of(view: CharacterView, tokens: int) -> list[Passage]:
    """Return the passages in which a character speaks, or if they never do, those about them."""
    character = view.character
    # Cutting is slow, and in a large cast a character speaks in few of the stretches.
    lines = view.index.stretches_with(character.name)
    speaking = [
        passage
        for passage in cut_passages(lines, tokens)
        if _spoken_tokens(passage, character.name) >= _MIN_SPOKEN_TOKENS
    ]
    if speaking:
        return speaking
    passages = cut_passages(view.script, tokens)
    if not view.index.speakers:
        return passages  # A biography is all about its one character.
    names = character.name, *character.aliases
    return [passage for passage in passages if any(name in passage.text for name in names)]


def cut_passages(script: Sequence[Line], tokens: int) -> list[Passage]:
    """Cut a work into passages of at most `tokens`, and mostly over a quarter of that."""
    return [_passage(lines, tokens) for lines in cut_lines(script, tokens)]


def cut_lines(script: Sequence[Line], tokens: int) -> Iterator[Sequence[Line]]:
    """Yield the lines of each passage that `cut_passages` makes."""
    for _, stretch in groupby(script, key=lambda line: line.stretch):
        for scene in _scenes(list(stretch), min_tokens=tokens // 4):
            yield from _cut_scene(scene, tokens)


def _passage(lines: Sequence[Line], tokens: int) -> Passage:
    """Where an unseen character's speech is left out, the text says that something is."""
    name = digest([line.line_id for line in lines])
    stretch = lines[0].stretch
    if stretch and stretch != name:
        name = f"{stretch}-{name}"
    texts = [format_line(lines[0])]
    for previous, line in pairwise(lines):
        if has_gap(previous, line):
            texts.append(_OMISSION)
        texts.append(format_line(line))
    return Passage(name, lines, "\n".join(first_sentences(text, tokens) for text in texts))


def _scenes(script: Sequence[Line], min_tokens: int) -> Iterator[list[Line]]:
    """Yield the scenes, with each short one joined to the next."""
    joined: list[Line] = []
    for _, lines in groupby(script, key=lambda line: line.scene):
        joined += lines
        if sum(map(_line_tokens, joined)) >= min_tokens:
            yield joined
            joined = []
    if joined:
        yield joined


def _cut_scene(lines: Sequence[Line], tokens: int) -> Iterator[Sequence[Line]]:
    """Cut before the line with the lowest id, and again in each part that is still too long."""
    offsets = [0, *accumulate(map(_line_tokens, lines))]
    parts = [(0, len(lines))]
    while parts:
        start, end = parts.pop()
        if offsets[end] - offsets[start] <= tokens or end - start == 1:
            yield lines[start:end]
            continue
        cuts = range(start + 1, end)
        balanced_cuts = [
            cut
            for cut in cuts
            if min(offsets[cut] - offsets[start], offsets[end] - offsets[cut]) >= tokens // 4
        ]
        cut = min(balanced_cuts or cuts, key=lambda cut: lines[cut].line_id)
        parts += [(cut, end), (start, cut)]


def format_line(line: Line) -> str:
    """Return a line as a prompt shows it: `Speaker: speech`, or narration in brackets."""
    return f"{line.speaker}: {line.text}" if line.speaker else f"[{line.text}]"


def _line_tokens(line: Line) -> int:
    return estimate_tokens(format_line(line))


def _spoken_tokens(passage: Passage, name: str) -> int:
    return sum(estimate_tokens(line.text) for line in passage.lines if line.speaker == name)
