"""RoleLLM's Context-Instruct: what the character knows, as question, confidence and answer.

Script-based triplets come from a passage, and are confident if the question stands without it.
Script-agnostic ones come from the description, and are confident if nothing is invented.
"""

from collections.abc import AsyncIterator, Iterator, Sequence
from itertools import count
from typing import Any, Literal

from pydantic import BaseModel, field_validator

from ...schemas.recipes import ContextInstructOptions
from ...schemas.records import Rejection
from ..teachers.teacher import Teacher
from ..text import estimate_tokens
from .interface import Batch, Candidate, Role
from .segments import Segment, segments_of

TOKENS_A_TRIPLET = 200
_PROMPT_TOKENS = 700
_TOKENS_A_WORD = 1.4
_FEWEST_TOKENS_SPOKEN = 20


class Triplet(BaseModel):
    question: str
    answer: str
    confidence: Literal["high", "low"]

    @field_validator("confidence", mode="before")
    @classmethod
    def _any_case(cls, value: Any) -> Any:
        return value.lower() if isinstance(value, str) else value


async def context_instruct(
    role: Role, options: ContextInstructOptions, teacher: Teacher
) -> AsyncIterator[Batch]:
    small = teacher.model.kind == "local"
    on_script = options.questions or (1 if small else 3)
    on_description = options.questions or (1 if small else 10)
    room = teacher.room(on_script * TOKENS_A_TRIPLET) - _PROMPT_TOKENS
    tokens = max(50, min(int(options.segment_words * _TOKENS_A_WORD), room))
    passages = _rounds(role, segments_of(role.script, tokens))
    first_topic = int(role.draw("context_instruct", "topic") * 1000)
    topics = count(first_topic)

    def batch(slot: str, most: int, number: int, segment: Segment | None) -> Batch:
        async def fetch(attempt: int) -> list[Candidate]:
            template = "script_questions" if segment else "description_questions"
            messages = role.messages(template, count=most, number=number, segment=segment)
            cap = most * TOKENS_A_TRIPLET
            triplets = await teacher.ask_list(
                messages, Triplet, most=most, slot=slot, attempt=attempt, max_tokens=cap
            )
            return [_candidate(f"{slot}.{n}", each, segment) for n, each in enumerate(triplets)]

        return Batch(slot, most, fetch)

    from_script = asked = 0
    while True:
        passage = next(passages, None) if from_script < options.script_share * (asked + 1) else None
        if passage:
            segment, visit = passage
            yield batch(f"{segment.name}.{visit}", on_script, visit, segment)
            from_script += on_script
        else:
            number = next(topics)
            yield batch(f"topic.{number}", on_description, number, None)
        asked += on_script if passage else on_description


def _rounds(role: Role, segments: Sequence[Segment]) -> Iterator[tuple[Segment, int]]:
    """The passages in which the character has a part, round after round, with the round."""
    name = role.character.name
    own = [
        segment
        for segment in segments
        if sum(estimate_tokens(line.text) for line in segment.lines if line.speaker == name)
        >= _FEWEST_TOKENS_SPOKEN
    ]
    own.sort(key=lambda segment: role.draw("context_instruct", segment.name))
    for visit in count() if own else ():
        yield from ((segment, visit) for segment in own)


def _candidate(slot: str, triplet: Triplet, segment: Segment | None) -> Candidate:
    doubt = "needs its passage to be understood" if segment else "rests on invented events"
    return Candidate(
        slot,
        triplet.question,
        triplet.answer,
        group=segment.name if segment else None,
        evidence=[line.line_id for line in segment.lines] if segment else (),
        meta={"kind": "script_based" if segment else "script_agnostic"},
        rejection=Rejection("low_confidence", doubt) if triplet.confidence == "low" else None,
    )
