"""RoleLLM's Context-Instruct: what the character knows, as question, confidence and answer.

Script-based triplets come from a passage, and are confident if the question stands without it.
Script-agnostic ones come from the description, and are confident if nothing is invented.
"""

from collections.abc import AsyncIterator
from itertools import count
from typing import Any, Literal

from pydantic import BaseModel, field_validator

from ...schemas.recipes import ContextInstructOptions
from ...schemas.records import Rejection
from ..teachers.teacher import Teacher
from .interface import Batch, Candidate, Role
from .passages import passage_tokens, passages_of, visits
from .segments import Segment

TOKENS_A_TRIPLET = 200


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
    tokens = passage_tokens(options.segment_words, teacher, on_script * TOKENS_A_TRIPLET)
    passages = visits(role, "context_instruct", passages_of(role, tokens))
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
