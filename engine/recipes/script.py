"""The raw dialogue of the source, as RoleLLM's baseline. It buys nothing."""

from collections.abc import AsyncIterator

from ...schemas.recipes import RecipeOptions
from ..teachers.teacher import Teacher
from .interface import Candidate, Role
from .passages import passage_tokens
from .retrieval import exchanges_of
from .segments import segments_of


async def script(role: Role, options: RecipeOptions, teacher: Teacher) -> AsyncIterator[Candidate]:
    # Cut as the other recipes cut, so that a held-out passage is not trained on here.
    segments = segments_of(role.script, passage_tokens(None, teacher, 0))
    groups = {line.line_id: segment.name for segment in segments for line in segment.lines}
    exchanges = exchanges_of(role.character.name, role.script)
    for exchange in sorted(exchanges, key=lambda each: role.draw("script", each.reply.line_id)):
        cue, reply = exchange.cue, exchange.reply
        group = groups[reply.line_id]
        # Across a cut, the cue may belong to a held-out passage.
        if role.split(groups[cue.line_id]) == role.split(group):
            yield Candidate(
                reply.line_id,
                cue.text,
                reply.text,
                group=group,
                evidence=(cue.line_id, reply.line_id),
                meta={"partner": cue.speaker},
            )
