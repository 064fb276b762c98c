"""RoleLLM's Context-Instruct: what the character knows, as question, confidence and answer.

Script-based triplets come from a passage, and are confident if the question stands without it.
Script-agnostic ones come from the description, and are confident if nothing is invented.

Inside JSON a small model loses the voice, so a small teacher writes the question and confidence
first, and answers in a turn of its own.
"""

from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import replace
from itertools import count
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator

from ...schemas.recipe_options import ContextInstructOptions
from ...schemas.records import Message, Rejection
from ..characters.passages import Passage
from ..models.teacher import Teacher
from .interface import Batch, Candidate, ExpectedRequest, Role, Traits
from .prompting import ANSWER_TOKENS, chat_with_examples, cycle_passages, with_reminder

_TOKENS_PER_TRIPLET = 200
_TOKENS_PER_QUESTION = 80
_QUESTIONS_PER_PASSAGE = 3
_QUESTIONS_PER_TOPIC = 10

Confidence = Annotated[Literal["high", "low"], BeforeValidator(lambda rating: str(rating).lower())]


class Triplet(BaseModel):
    """A question, the character's answer, and the teacher's confidence in the question."""

    question: str
    answer: str
    confidence: Confidence


class RatedQuestion(BaseModel):
    """A triplet without its answer, which a small teacher gives in a second request."""

    question: str
    confidence: Confidence


@Traits(
    evidence="passage",
    score="spe",
    templates=("script_questions", "description_questions", "role_gpt", "reminder"),
)
async def context_instruct(
    role: Role, options: ContextInstructOptions, teacher: Teacher
) -> AsyncIterator[Batch]:
    """Yield batches on passages and on the description in turn, keeping to `script_share`."""
    small = teacher.model.is_small
    questions = 1 if teacher.helper is not teacher else options.questions
    per_passage = questions or (1 if small else _QUESTIONS_PER_PASSAGE)
    # Test passages are short, and many with one question each give the most groups.
    per_test_passage = questions or 1
    per_topic = questions or (1 if small else _QUESTIONS_PER_TOPIC)
    passages = role.passages(
        teacher.helper, words=options.segment_words, max_tokens=per_passage * _TOKENS_PER_TRIPLET
    )
    visits = cycle_passages(role, "context_instruct", passages, per_passage / per_test_passage)
    topics = count(int(role.draw("context_instruct", "topic") * 1000))

    asked = 0
    asked_on_passages = 0
    while True:
        if passages and asked_on_passages < options.script_share * (asked + 1):
            passage, visit = next(visits)
            most = per_test_passage if role.split(passage.name) == "test" else per_passage
            yield _batch(role, teacher, f"{passage.name}.{visit}", most, visit, passage)
            asked_on_passages += most
            asked += most
        else:
            topic = next(topics)
            yield _batch(role, teacher, f"topic.{topic}", per_topic, topic, None)
            asked += per_topic


def _batch(
    role: Role, teacher: Teacher, slot: str, most: int, number: int, passage: Passage | None
) -> Batch:
    """Return the request for `most` questions. `number` makes the template vary its wording."""
    template = "script_questions" if passage else "description_questions"
    answer_apart = most == 1 and (teacher.model.is_small or teacher.helper is not teacher)
    messages = role.messages(
        template, count=most, number=number, segment=passage, apart=answer_apart
    )

    async def fetch_question(attempt: int) -> list[Candidate]:
        question = await teacher.helper.ask_json(
            messages, RatedQuestion, slot=slot, attempt=attempt, max_tokens=_TOKENS_PER_QUESTION
        )
        return [_unanswered_candidate(role, teacher, slot, question, passage)]

    if answer_apart:
        answer_request = ExpectedRequest(messages[-1:], ANSWER_TOKENS)
        return Batch(slot, most, fetch_question, answer_requests=[answer_request])
    return triplet_batch(teacher, slot, most, messages, passage)


def triplet_batch(
    teacher: Teacher, slot: str, most: int, messages: list[Message], passage: Passage | None
) -> Batch:
    """Return the request in which the teacher writes `most` questions with their answers."""

    async def fetch_triplets(attempt: int) -> list[Candidate]:
        triplets = await teacher.ask_list(
            messages,
            Triplet,
            most=most,
            slot=slot,
            attempt=attempt,
            max_tokens=most * _TOKENS_PER_TRIPLET,
        )
        return [
            _candidate(f"{slot}.{index}", triplet, triplet.answer, passage)
            for index, triplet in enumerate(triplets)
        ]

    return Batch(slot, most, fetch_triplets)


def _unanswered_candidate(
    role: Role, teacher: Teacher, slot: str, rated: RatedQuestion, passage: Passage | None
) -> Candidate:
    system = role.text("role_gpt")
    question = with_reminder(role, rated.question, passage.text if passage else "")
    messages = chat_with_examples(system, (), role.knowledge.preface(rated.question) + question)

    async def answer(attempt: int) -> str:
        return await teacher.ask(messages, slot=slot, attempt=attempt, max_tokens=ANSWER_TOKENS)

    shown = tuple(line.text for line in passage.lines) if passage else ()
    return replace(_candidate(slot, rated, answer, passage), prompt=system, examples=shown)


def _candidate(
    slot: str,
    rated: Triplet | RatedQuestion,
    answer: str | Callable[[int], Awaitable[str]],
    passage: Passage | None,
) -> Candidate:
    doubt = "needs its passage to be understood" if passage else "rests on invented events"
    return Candidate(
        slot,
        rated.question,
        answer,
        group=passage.name if passage else None,
        evidence=passage.line_ids if passage else (),
        meta={"kind": "script_based" if passage else "script_agnostic"},
        rejection=Rejection("low_confidence", doubt) if rated.confidence == "low" else None,
    )
