"""The Prompt Framework: plots, then What, Where and Why questions, then answers in dialogue.

A plot comes from a passage, or from the teacher's own knowledge of the work. It is used only if a
second request finds it authentic, interactive and self-contained.
"""

import re
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count

from pydantic import BaseModel

from ...schemas.recipe_options import ExampleExchange, PlotQuestionsOptions
from ...schemas.records import Message, Rejection
from ..cast.roster import Roster
from ..characters.examples import Example
from ..characters.passages import Passage
from ..hashing import digest
from ..models.teacher import Teacher
from ..store.output import Output
from ..text.language import in_another_language
from ..text.words import estimate_tokens, question_group, words
from .interface import Batch, Candidate, ExpectedRequest, Role, Traits
from .prompting import (
    ANSWER_TOKENS,
    TeacherExamples,
    chat_with_examples,
    cycle_passages,
    with_reminder,
)

_PLOT_TOKENS = 256
_REVIEW_TOKENS = 96
_QUOTATION = re.compile(r"""["“‘「『].*?["”’」』]|(?<!\w)'.*?'(?!\w)""")
_UNKNOWN_PLACE = re.compile(r"\W*(?:unknown|unspecified|not \w+|n/a|不[详詳明]|未知)\W*", re.I)
# "Why did I leave my house?", but not the form of address in "Why, my lord?".
_FIRST_PERSON = re.compile(
    r"\bmy\b(?! (?:lord|lady|dear|good|friend)\b(?!'s))"
    r"|\b(?:am|did|do|was|have|had) I\b|(?<![自忘])我的"
)


class Plot(BaseModel):
    """An episode in which the character meets someone."""

    place: str
    supporting_character: str
    events: str


class PlotReview(BaseModel):
    """The teacher's verdict on a plot, which must have all three qualities."""

    authentic: bool
    interactive: bool
    self_contained: bool


class PlotQuestions(BaseModel):
    """The three questions that are asked about a plot."""

    what_question: str
    where_question: str
    why_question: str


def _read_exchanges(
    options: PlotQuestionsOptions, roster: Roster, output: Output
) -> dict[str, Sequence[ExampleExchange]]:
    """Return the user's own example exchanges, by character id."""
    return {
        character.character_id: exchanges
        for name, exchanges in options.exchanges.items()
        for character in roster.find(name, "recipes.plot_questions.exchanges: ")
    }


@Traits(
    evidence="passage",
    read_inputs=_read_exchanges,
    templates=("plot", "plot_review", "plot_questions", "plot_answer", "role_gpt", "reminder"),
)
async def plot_questions(
    role: Role, options: PlotQuestionsOptions, teacher: Teacher
) -> AsyncIterator[Batch]:
    """Yield one batch of three questions for each plot, or two if its place is unknown."""
    writer = _PlotWriter(role, options, teacher)
    passages = role.passages(teacher, words=options.segment_words, max_tokens=_PLOT_TOKENS)
    wants_memory = options.source == "memory" or (options.source is None and not passages)
    # What the teacher remembers of a work does not stop at a chapter.
    if wants_memory and role.knowledge.last_chapter is None:
        for number in count():
            yield writer.batch(None, number)
    else:
        for passage, visit in cycle_passages(role, "plot_questions", passages):
            yield writer.batch(passage, visit)


class _PlotWriter:
    """The requests that lead from a passage, or from memory, to three candidates."""

    def __init__(self, role: Role, options: PlotQuestionsOptions, teacher: Teacher) -> None:
        self._role = role
        self._options = options
        self._teacher = teacher
        self._retriever = TeacherExamples(role)
        self._users_examples = _users_examples(role)

    def batch(self, passage: Passage | None, number: int) -> Batch:
        slot = f"{passage.name if passage else 'memory'}.{number}"
        text = passage.text if passage else None
        messages = self._role.messages("plot", passage=text, number=number)
        without_passage = self._role.messages("plot", passage=None, number=number)
        short_request = ExpectedRequest(without_passage, ANSWER_TOKENS)
        review = [ExpectedRequest(messages, _REVIEW_TOKENS)] if self._options.review else []
        question_count = len(PlotQuestions.model_fields)
        return Batch(
            slot,
            question_count,
            partial(self._fetch, passage, messages, slot),
            follow_ups=[*review, replace(short_request, by_helper=True)],
            answer_requests=[short_request] * question_count,
        )

    async def _fetch(
        self, passage: Passage | None, messages: list[Message], slot: str, attempt: int
    ) -> list[Candidate]:
        role = self._role
        ask = partial(self._teacher.ask_json, slot=slot, attempt=attempt)
        plot = await ask(messages, Plot, max_tokens=_PLOT_TOKENS)
        lacking = _obviously_lacking(role, plot)
        if self._options.review and not lacking:
            text = passage.text if passage else None
            messages = role.messages("plot_review", passage=text, plot=plot)
            review = await ask(messages, PlotReview, max_tokens=_REVIEW_TOKENS)
            lacking = [quality for quality, holds in review if not holds]
        group = passage.name if passage else _recalled_plot_group(role, plot)
        if lacking:
            rejection = Rejection("bad_plot", f"not {', '.join(lacking)}")
            return [Candidate(slot, "", plot.model_dump_json(), group, rejection=rejection)]
        messages = role.messages("plot_questions", plot=plot)
        questions = await self._teacher.helper.ask_json(
            messages, PlotQuestions, slot=slot, attempt=attempt, max_tokens=_PLOT_TOKENS
        )
        asked = questions.model_dump()
        if _UNKNOWN_PLACE.fullmatch(plot.place):
            # Its answer could only be invented.
            del asked["where_question"]
            plot = plot.model_copy(update={"place": ""})
        return [self._candidate(passage, group, plot, kind, text) for kind, text in asked.items()]

    def _candidate(
        self, passage: Passage | None, group: str, plot: Plot, kind: str, question: str
    ) -> Candidate:
        role = self._role
        teacher = self._teacher
        slot = f"{group}.{question_group(question)}"
        persona = role.text("role_gpt")
        memory = role.text("plot_answer", plot=plot)
        if teacher.model.is_small:
            system = persona
            # Unless it reads the event last, it turns the question aside or denies it.
            asked = f"{with_reminder(role, question)}\n\n{memory}"
        else:
            system = f"{persona}\n{memory}"
            asked = question
        examples = self._users_examples
        if not examples:
            used = estimate_tokens(system + asked.removesuffix(question))
            room = teacher.room(ANSWER_TOKENS) - used
            [examples] = self._retriever.retrieve([question], self._options.examples, room)
        messages = chat_with_examples(system, examples, asked)

        async def answer(attempt: int) -> str:
            return await teacher.ask(messages, slot=slot, attempt=attempt, max_tokens=ANSWER_TOKENS)

        return Candidate(
            slot,
            question,
            answer,
            group=group,
            evidence=passage.line_ids if passage else (),
            meta={
                "kind": kind.removesuffix("_question"),
                "source": "passages" if passage else "memory",
                **plot.model_dump(),
            },
            prompt=persona,
            examples=tuple(example.reply for example in examples),
            rejection=_check_addressee(question),
        )


def _users_examples(role: Role) -> list[Example]:
    exchanges: Sequence[ExampleExchange] = role.inputs or ()
    examples = []
    for exchange in exchanges:
        if in_another_language(exchange.answer, role.character.language):
            continue  # It would teach the teacher to answer in that language.
        question = Message(role="user", content=exchange.question)
        answer = Message(role="assistant", content=exchange.answer)
        tokens = estimate_tokens(exchange.question + exchange.answer)
        examples.append(Example(len(examples), ("", ""), (question, answer), tokens))
    return examples


def _obviously_lacking(role: Role, plot: Plot) -> list[str]:
    """Return the qualities that a plot lacks so plainly that no review is needed."""
    partner = words(plot.supporting_character)
    own_names = [words(name) for name in (role.character.name, *role.character.aliases)]
    if not partner or partner in own_names:
        return ["interactive"]
    if not words(plot.place) or not words(plot.events):
        return ["self_contained"]
    return []


def _check_addressee(question: str) -> Rejection | None:
    if _FIRST_PERSON.search(_QUOTATION.sub("", question)):
        return Rejection("malformed", "the question is asked as the character, not of them")
    return None


def _recalled_plot_group(role: Role, plot: Plot) -> str:
    """A recalled plot is known by who meets where, whichever of the two it was asked for."""
    pair = sorted([words(role.character.name), words(plot.supporting_character)])
    return digest(role.character.work, pair, words(plot.place))
