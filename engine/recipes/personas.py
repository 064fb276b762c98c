"""What recipes do for a character who comes as a card, and for a cast of many.

Material that suits a handful of characters from a script, such as one list of questions in one
order, would give a cast of thousands the same few samples over and over.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from ..cast.roster import Roster
from ..characters.examples import exchanges_of
from ..models.teacher import Teacher
from ..sources.cards import is_example, is_greeting
from ..store.output import Output
from ..text.words import first_sentences
from .interface import Batch, Candidate, ExpectedRequest, Role

_MAX_NARROW_CAST = 50
_QUESTIONS_PER_REQUEST = 3
_TOKENS_PER_QUESTION = 80
_MAX_EXAMPLE_LINES = 4
_MAX_LINE_TOKENS = 110


@dataclass(frozen=True, slots=True)
class Variety:
    """How far a character's questions and players are their own."""

    shuffled: bool = False
    """They meet the material that all share in an order of their own."""
    from_description: bool = False
    """Questions and opening lines are written for them, from their description."""

    @classmethod
    def of(cls, role: Role) -> "Variety":
        """Return that of a role whose recipe has `read_variety` as its `read_inputs`."""
        return role.inputs if isinstance(role.inputs, cls) else cls()


class _Question(BaseModel):
    """Something that a stranger says to the character."""

    question: str


def read_variety(options: Any, roster: Roster, output: Output) -> dict[str, Variety]:
    """Return each character's `Variety`, by id."""
    is_wide = len(roster.chosen) > _MAX_NARROW_CAST
    varieties = {}
    for character in roster.chosen:
        is_persona = roster.card(character) is not None or (is_wide and not character.speeches)
        varieties[character.character_id] = Variety(is_wide or is_persona, is_persona)
    return varieties


def card_lines(role: Role) -> list[str]:
    """Return a card's greeting, and those of its example lines that answer nobody.

    The other examples are retrieved, and shown as turns.
    """
    greetings = [line for line in role.train_speeches if is_greeting(line)]
    examples = [line for line in role.train_speeches if is_example(line)]
    if role.foreign or not (greetings or examples):
        return []
    replies = {exchange.reply for exchange in exchanges_of(role.character.name, role.index.train)}
    lone = [line for line in examples if line not in replies]
    shown = [*greetings[:1], *lone[:_MAX_EXAMPLE_LINES]]
    return [first_sentences(line.text, _MAX_LINE_TOKENS) for line in shown]


def own_questions(
    role: Role,
    teacher: Teacher,
    number: int,
    candidate: Callable[[str, str], Candidate],
    answer_request: ExpectedRequest,
) -> Batch:
    """Return the character's `number`th request for questions that suit their description.

    `candidate` is given the slot and the text of each.
    """
    writer = teacher.helper
    most = 1 if writer.model.is_small else _QUESTIONS_PER_REQUEST
    slot = f"own{number}"
    first_angle = int(role.draw("persona_questions") * 10_000) + number * most
    messages = role.messages("persona_questions", count=most, number=first_angle)

    async def fetch(attempt: int) -> list[Candidate]:
        written = await writer.ask_list(
            messages,
            _Question,
            most=most,
            slot=slot,
            attempt=attempt,
            max_tokens=most * _TOKENS_PER_QUESTION,
        )
        return [
            candidate(f"{slot}.{index}", item.question.strip())
            for index, item in enumerate(written)
        ]

    return Batch(slot, most, fetch, answer_requests=[answer_request] * most)
