"""Character-LLM's protective experiences: a partner presses on what the character cannot know.

The character stays puzzled in their own voice, which teaches a student to hold back what its base
model knows. A topic is checked first, because a modern character does know of telephones.
"""

from collections.abc import AsyncIterator
from functools import partial
from itertools import count

from pydantic import BaseModel

from ...schemas.recipes import ProtectiveOptions
from ...schemas.records import Message, Rejection
from ..teachers.teacher import Teacher
from .dialogues import Spoken, ask_dialogue, dialogue_tokens
from .interface import Batch, Candidate, Role, question_group
from .speech import typical_lines

_WORDS_A_ROUND = 70
_REVIEW_TOKENS = 64


class Review(BaseModel):
    outside_their_world: bool


async def protective(
    role: Role, options: ProtectiveOptions, teacher: Teacher
) -> AsyncIterator[Batch]:
    listed = options.topics or role.text("protective_topics").splitlines()
    topics = {question_group(topic): topic.strip() for topic in listed if topic.strip()}
    cap = dialogue_tokens(options.rounds, options.rounds * _WORDS_A_ROUND)
    lines = typical_lines(role)

    async def review(group: str, visit: int, attempt: int) -> list[Candidate]:
        topic, slot = topics[group], f"{group}.{visit}"
        messages = role.messages(
            "protective", topic=topic, number=visit, lines=lines, rounds=options.rounds
        )
        outside = True
        if options.review:
            asked = role.messages("protective_review", topic=topic)
            with role.followed_by(1, like=messages, max_tokens=cap):
                verdict = await teacher.ask_json(
                    asked, Review, slot=group, attempt=attempt, max_tokens=_REVIEW_TOKENS
                )
            outside = verdict.outside_their_world
        candidate = Candidate(
            slot,
            topic,
            partial(press, messages, slot),
            group=group,
            meta={"topic": topic},
            rejection=None if outside else Rejection("unsuitable", "the character may know of it"),
            distinct=True,
        )
        return [candidate] if outside or not visit else []

    async def press(messages: list[Message], slot: str, attempt: int) -> list[Message]:
        return await ask_dialogue(
            teacher,
            messages,
            Spoken,
            character=role.character,
            partner="Partner",
            rounds=options.rounds,
            max_tokens=cap,
            slot=slot,
            attempt=attempt,
        )

    groups = sorted(topics, key=lambda group: role.draw("protective", group))
    for visit in count() if groups else ():
        for group in groups:
            yield Batch(f"{group}.{visit}", 1, partial(review, group, visit))
