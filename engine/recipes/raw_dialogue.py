"""The `script` recipe: the source's own dialogue, which is RoleLLM's baseline. It buys nothing."""

from collections.abc import AsyncIterator, Iterator
from typing import NamedTuple

from ...schemas.recipe_options import RecipeOptions
from ...schemas.records import Line
from ..characters.conversation import format_speeches
from ..characters.stretches import Stretch
from ..models.teacher import Teacher
from .interface import Candidate, Role, Traits
from .proportion import by_split

_MAX_CUES = 4


class _Turn(NamedTuple):
    """A speech of the character, after what others said in the stretch since their last."""

    cues: list[Line]
    reply: Line
    stretch: str


@Traits(evidence="passage", templates=(), uses_teacher=False)
async def raw_dialogue(
    role: Role, options: RecipeOptions, teacher: Teacher | None
) -> AsyncIterator[Candidate]:
    """Yield each of the character's speeches as the answer to its cues, in a seeded order."""
    if role.foreign:
        return
    turns = [turn for stretch in role.stretches for turn in _turns(role.character.name, stretch)]
    turns.sort(key=lambda turn: role.draw("script", turn.reply.line_id))
    for cues, reply, stretch in by_split(role, "script", turns, lambda turn: turn.stretch):
        yield Candidate(
            reply.line_id,
            format_speeches(cues),
            reply.text,
            group=stretch,
            evidence=[line.line_id for line in (*cues, reply)],
            meta={"partner": cues[-1].speaker},
        )


def _turns(name: str, stretch: Stretch) -> Iterator[_Turn]:
    since_last: list[Line] = []
    for line in stretch.lines:
        if line.speaker == name:
            if since_last:
                yield _Turn(since_last[-_MAX_CUES:], line, stretch.name)
            since_last = []
        elif line.speaker:
            since_last.append(line)
