"""The passages of a work that tell of one character, from a script or a biography."""

from collections.abc import Iterator, Sequence
from itertools import count

from ..teachers.teacher import Teacher
from ..text import estimate_tokens
from .interface import Role
from .segments import Segment, segments_of

# One default for all recipes, so that a passage is held out of every recipe or none.
DEFAULT_WORDS = 1000
TOKENS_A_WORD = 1.4
_SMALL_TEACHERS_WORDS = 200
_PROMPT_TOKENS = 900
_FEWEST_TOKENS_SPOKEN = 20


def passage_tokens(words: int | None, teacher: Teacher, max_tokens: int) -> int:
    """The longest passage that is wanted and that fits beside a reply of `max_tokens`."""
    words = words or (_SMALL_TEACHERS_WORDS if teacher.model.kind == "local" else DEFAULT_WORDS)
    return max(50, min(int(words * TOKENS_A_WORD), teacher.room(max_tokens) - _PROMPT_TOKENS))


def passages_of(role: Role, tokens: int) -> list[Segment]:
    """Those in which the character speaks; for one who never does, those that tell of them."""
    character, segments = role.character, segments_of(role.script, tokens)
    own = [each for each in segments if _spoken(each, character.name) >= _FEWEST_TOKENS_SPOKEN]
    if not own and not any(line.speaker for line in role.script):
        own = segments
    names = character.name, *character.aliases
    return own or [each for each in segments if any(name in each.text for name in names)]


def visits(role: Role, recipe: str, passages: Sequence[Segment]) -> Iterator[tuple[Segment, int]]:
    """The passages in the character's own order, round after round, with the round."""
    ordered = sorted(passages, key=lambda passage: role.draw(recipe, passage.name))
    for visit in count() if ordered else ():
        yield from ((passage, visit) for passage in ordered)


def _spoken(segment: Segment, name: str) -> int:
    return sum(estimate_tokens(line.text) for line in segment.lines if line.speaker == name)
