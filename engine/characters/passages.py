"""Cutting a work into passages that a teacher can be asked about.

The cuts are the same for every character, so a passage has one split. They follow the scenes and
the lines' content, so an edit moves none outside its own scene and a short one beside it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby

from ...schemas.records import Line
from ..hashing import digest
from ..models.teacher import Teacher
from ..text.words import estimate_tokens, first_sentences
from .view import CharacterView

# One default for all recipes, so that a passage is held out of every recipe or none.
_DEFAULT_WORDS = 1000
_SMALL_TEACHER_WORDS = 200
_TOKENS_PER_WORD = 1.4
_PROMPT_TOKENS = 900
_MIN_PASSAGE_TOKENS = 50
_MIN_SPOKEN_TOKENS = 20


@dataclass(frozen=True, slots=True)
class Passage:
    """A stretch of whole lines from a work."""

    name: str
    """A hash of its lines' ids. As a candidate's `group`, it gives the passage one split."""
    lines: Sequence[Line]
    text: str
    """The lines as a prompt shows them: `Speaker: speech`, and narration in brackets."""

    @property
    def line_ids(self) -> list[str]:
        """The ids of its lines, for a candidate's `evidence`."""
        return [line.line_id for line in self.lines]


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
    passages = cut_passages(view.script, tokens)
    speaking = [
        passage
        for passage in passages
        if _spoken_tokens(passage, character.name) >= _MIN_SPOKEN_TOKENS
    ]
    if speaking:
        return speaking
    if not any(line.speaker for line in view.script):
        return passages  # A biography is all about its one character.
    names = character.name, *character.aliases
    return [passage for passage in passages if any(name in passage.text for name in names)]


def cut_passages(script: Sequence[Line], tokens: int) -> list[Passage]:
    """Cut a work into passages of at most `tokens`, and mostly over a quarter of that."""
    passages = []
    for scene in _scenes(script, min_tokens=tokens // 4):
        for lines in _cut_scene(scene, tokens):
            name = digest([line.line_id for line in lines])
            text = "\n".join(first_sentences(_format_line(line), tokens) for line in lines)
            passages.append(Passage(name, lines, text))
    return passages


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


def _format_line(line: Line) -> str:
    return f"{line.speaker}: {line.text}" if line.speaker else f"[{line.text}]"


def _line_tokens(line: Line) -> int:
    return estimate_tokens(_format_line(line))


def _spoken_tokens(passage: Passage, name: str) -> int:
    return sum(estimate_tokens(line.text) for line in passage.lines if line.speaker == name)
