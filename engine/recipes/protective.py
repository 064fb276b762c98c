"""Character-LLM's protective experiences: a partner presses on what the character cannot know.

The character stays puzzled in their own voice, which teaches a student to hold back what its base
model knows. A topic is checked first, because a modern character does know of telephones.

A small model that writes both parts has the partner explain the topic, and the character follow. So
for a small teacher the partner's lines come from a template, and each reply is a request.
"""

from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import count

from pydantic import BaseModel

from ...schemas.recipe_options import ProtectiveOptions
from ...schemas.records import Message, Rejection
from ..characters.passages import Passage, cut_passages
from ..models.teacher import Rejected, Teacher
from ..text.language import primary_language
from ..text.words import question_group
from .dialogues import Round, as_turns, ask_dialogue, dialogue_tokens
from .interface import Batch, Candidate, ExpectedRequest, Role, Traits
from .prompting import cycle_passages
from .proportion import by_split

LATER_EVENT_GROUP = "later."
"""What opens the group of a dialogue on an event that the character has not reached."""

_WORDS_PER_ROUND = 70
_REVIEW_TOKENS = 128
_REPLY_TOKENS = 160
_EVENT_TOKENS = 48
_EVENT_PASSAGE_TOKENS = 280
# All the built-in topics are later than this year, or never happened.
_MODERN_SINCE = 1920
_TEMPLATES = (
    "protective",
    "protective_era",
    "protective_event",
    "protective_presses",
    "protective_reply",
    "protective_review",
    "protective_topics",
)
_PARTNER = "Partner"
_MAY_KNOW = Rejection("unsuitable", "the character may know of it")


class Era(BaseModel):
    """The year in which a character lives."""

    year: int


class TopicReview(BaseModel):
    """The teacher's verdict on whether a character could know of a topic."""

    # These come first, so that the verdict can follow from them.
    character_lives: str
    topic_dates_from: str
    outside_their_world: bool


@Traits(templates=_TEMPLATES)
async def protective(
    role: Role, options: ProtectiveOptions, teacher: Teacher
) -> AsyncIterator[Batch]:
    """Yield one dialogue for each topic in turn, without end."""
    topics = _topics_by_group(role, options)
    if not topics:
        return
    writer = _DialogueWriter(role, options, teacher)
    later = cut_passages(role.later_lines, _EVENT_PASSAGE_TOKENS) if options.later_events else []
    events = cycle_passages(role, "protective events", later)
    groups = sorted(topics, key=lambda group: role.draw("protective", group))
    groups = list(by_split(role, "protective", groups, str))
    for visit in count():
        for group in groups:
            if later:
                yield writer.event_batch(*next(events))
            yield writer.batch(topics[group], group, visit)


class _DialogueWriter:
    """The requests that lead from a topic to a dialogue."""

    def __init__(self, role: Role, options: ProtectiveOptions, teacher: Teacher) -> None:
        self._role = role
        self._options = options
        self._teacher = teacher
        self._dialogue_cap = dialogue_tokens(options.rounds, options.rounds * _WORDS_PER_ROUND)
        has_partner_template = primary_language(role.character.language) in ("en", "zh")
        self._turn_by_turn = teacher.model.is_small and has_partner_template

    def event_batch(self, passage: Passage, visit: int) -> Batch:
        """Return a dialogue on an event that has not happened yet, once the teacher names it."""
        messages = self._role.messages("protective_event", passage=passage.text)
        group = LATER_EVENT_GROUP + passage.name

        async def fetch(attempt: int) -> Sequence[Candidate]:
            named = await self._teacher.ask(
                messages, slot=group, attempt=attempt, max_tokens=_EVENT_TOKENS
            )
            topic = named.strip().partition("\n")[0].strip('"“”.。 ')
            if rejection := self._role.knowledge.find_unknown(topic):
                raise Rejected(rejection, named)
            return await self.batch(topic, group, visit, is_unknown=True).fetch(attempt)

        return replace(self.batch("", group, visit), fetch=fetch)

    def batch(self, topic: str, group: str, visit: int, *, is_unknown: bool = False) -> Batch:
        role = self._role
        rounds = self._options.rounds
        slot = f"{group}.{visit}"
        messages = role.messages(
            "protective", topic=topic, number=visit, lines=role.typical_lines, rounds=rounds
        )

        async def fetch(attempt: int) -> list[Candidate]:
            needs_review = self._options.review and not is_unknown
            suitable = not needs_review or await self._is_unknown(topic, group, attempt)
            if not suitable and visit > 0:
                return []  # The first visit has already recorded the reject.
            follow_ups = []
            if self._turn_by_turn:
                lines = self._partner_lines(topic, visit)
                answer = partial(self._ask_turn_by_turn, lines, slot)
                follow_ups = self._expected_replies(lines)[1:]
            else:
                answer = partial(self._ask_whole, messages, slot)
            candidate = Candidate(
                slot,
                topic,
                answer,
                group=group,
                meta={"topic": topic},
                rejection=None if suitable else _MAY_KNOW,
                distinct=True,
                follow_ups=follow_ups,
            )
            return [candidate]

        if self._turn_by_turn:
            answer_requests = [ExpectedRequest(messages, _REPLY_TOKENS)] * rounds
        else:
            answer_requests = [ExpectedRequest(messages, self._dialogue_cap)]
        return Batch(slot, 1, fetch, answer_requests=answer_requests)

    async def _is_unknown(self, topic: str, group: str, attempt: int) -> bool:
        """Ask whether the topic lies outside the character's world."""
        ask = partial(self._teacher.ask_json, attempt=attempt, max_tokens=_REVIEW_TOKENS)
        # A small model cannot compare two dates, but it can give one.
        if self._teacher.model.is_small and not self._options.topics:
            era = await ask(self._role.messages("protective_era"), Era, slot="era")
            if era.year < _MODERN_SINCE:
                return True
        messages = self._role.messages("protective_review", topic=topic)
        review = await ask(messages, TopicReview, slot=group)
        return review.outside_their_world

    async def _ask_whole(self, messages: list[Message], slot: str, attempt: int) -> list[Message]:
        return await ask_dialogue(
            self._teacher,
            messages,
            Round,
            character=self._role.character,
            partner=_PARTNER,
            rounds=self._options.rounds,
            max_tokens=self._dialogue_cap,
            slot=slot,
            attempt=attempt,
        )

    def _partner_lines(self, topic: str, visit: int) -> list[str]:
        rounds = self._options.rounds
        number = int(self._role.draw("protective", topic) * 1000) + visit
        on_one_line = " ".join(topic.split())
        text = self._role.text(
            "protective_presses", topic=on_one_line, number=number, rounds=rounds
        )
        return text.splitlines()[:rounds]

    def _expected_replies(self, lines: list[str]) -> list[ExpectedRequest]:
        return [
            ExpectedRequest(self._reply_prompt(line, turn), _REPLY_TOKENS)
            for turn, line in enumerate(lines)
        ]

    def _reply_prompt(self, line: str, turn: int) -> list[Message]:
        return self._role.messages("protective_reply", question=line, round=turn)

    async def _ask_turn_by_turn(self, lines: list[str], slot: str, attempt: int) -> list[Message]:
        written = []
        for turn, line in enumerate(lines):
            messages = self._reply_prompt(line, turn)
            reply = await self._teacher.ask(
                messages, slot=f"{slot}.{turn}", attempt=attempt, max_tokens=_REPLY_TOKENS
            )
            written.append(Round(partner_says=line, reply=reply))
        return as_turns(written, self._role.character, _PARTNER, self._options.rounds)


def _topics_by_group(role: Role, options: ProtectiveOptions) -> dict[str, str]:
    """A built-in topic has the group of its English line, and so one split in all languages."""
    topics = _non_empty(options.topics or role.text("protective_topics").splitlines())
    names = [role.chinese.simplified(topic) for topic in topics]
    if not options.topics:
        english = role.prompts.text("protective_topics", "en", character=role.character)
        english_topics = _non_empty(english.splitlines())
        if len(english_topics) == len(topics):
            names = english_topics
    return {
        question_group(name): role.chinese.convert(topic)
        for name, topic in zip(names, topics, strict=True)
    }


def _non_empty(lines: Iterable[str]) -> list[str]:
    return [line.strip() for line in lines if line.strip()]
