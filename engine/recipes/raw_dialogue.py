"""The `script` recipe: the source's own dialogue, which is RoleLLM's baseline. It buys nothing."""

from collections.abc import AsyncIterator, Iterator, Sequence
from typing import NamedTuple

from ...schemas.recipes import RecipeOptions
from ...schemas.records import Line
from ..characters.conversation import format_speeches
from ..characters.passages import cut_passages, passage_tokens
from ..models.teacher import Teacher
from .interface import Candidate, Role, Traits

_MAX_CUES = 4


class _Turn(NamedTuple):
    """A speech of the character, after what others said in the scene since their last."""

    cues: list[Line]
    reply: Line


@Traits(evidence="passage", templates=(), uses_teacher=False)
async def raw_dialogue(
    role: Role, options: RecipeOptions, teacher: Teacher
) -> AsyncIterator[Candidate]:
    """Yield each of the character's speeches as the answer to its cues, in a seeded order."""
    if role.foreign:
        return
    # Cut as the other recipes cut, so that a held-out passage is not trained on here.
    passages = cut_passages(role.script, passage_tokens(None, teacher, 0))
    groups = {line_id: passage.name for passage in passages for line_id in passage.line_ids}
    turns = _turns(role.character.name, role.script)
    for cues, reply in sorted(turns, key=lambda turn: role.draw("script", turn.reply.line_id)):
        group = groups[reply.line_id]
        # Across a cut, a cue may belong to a held-out passage.
        if all(role.split(groups[cue.line_id]) == role.split(group) for cue in cues):
            yield Candidate(
                reply.line_id,
                format_speeches(cues),
                reply.text,
                group=group,
                evidence=[line.line_id for line in (*cues, reply)],
                meta={"partner": cues[-1].speaker},
            )


def _turns(name: str, script: Sequence[Line]) -> Iterator[_Turn]:
    since_last: list[Line] = []
    for line in script:
        if line.speaker == name:
            cues = [cue for cue in since_last[-_MAX_CUES:] if cue.scene == line.scene]
            if cues:
                yield _Turn(cues, line)
            since_last = []
        elif line.speaker:
            since_last.append(line)
