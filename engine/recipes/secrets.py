"""The `secrets` recipe: someone fishes for a secret, and its keeper turns the talk aside.

The teacher is told only that there is something to hide, so it has nothing to let slip but the
stranger's own guess. A small teacher hints at that ("he is safe"), so it is not shown the guess.
"""

import re
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

from ...schemas.recipe_options import SecretsOptions
from ...schemas.records import Message
from ..lore.entries import Entry
from ..lore.knowledge import Knowledge, secret_id
from ..models.teacher import Teacher
from ..text.language import primary_language
from ..text.words import question_group
from .interface import LORE_IDS, Candidate, ExpectedRequest, NextTurn, Role, Traits, TurnByTurn

_REPLY_TOKENS = 128
_SHARE_PRESSED_AGAIN = 1 / 3
_TACTIC_LINE = re.compile(r"(\w+): (.+)")


class _Attempt(NamedTuple):
    """One way of asking for one secret."""

    secret: Entry
    tactic: str
    said: str


def _most_samples(knowledge: Knowledge) -> int | None:
    return None if knowledge.secrets else 0


@Traits(
    templates=("secret_fishing", "secret_reply"),
    only_talk=True,
    standalone_questions=False,
    most_samples=_most_samples,
)
async def secrets(
    role: Role, options: SecretsOptions, teacher: Teacher
) -> AsyncIterator[Candidate]:
    """Yield each attempt once. The secrets take turns, and so do the tactics."""
    by_secret = [_attempts(role, secret) for secret in role.knowledge.secrets]
    attempts = list({each.said: each for each in _in_turn(by_secret)}.values())
    # They share their few questions, so none could fairly be held out. Playtests have others.
    attempts = [each for each in attempts if role.split(question_group(each.said)) != "test"]
    for attempt in attempts:
        slot = question_group(attempt.said)
        said = [attempt.said]
        if role.draw("pressed", slot) < _SHARE_PRESSED_AGAIN:
            others = {each.said for each in attempts if each.secret == attempt.secret} - {*said}
            said += sorted(others, key=lambda text: role.draw("again", slot, text))[:1]
        turns: list[Message | NextTurn] = []
        for text in said:
            turns.append(Message(role="user", content=text))
            expected = ExpectedRequest(_reply_prompt(role, teacher, text, 0), _REPLY_TOKENS)
            turns.append(NextTurn("assistant", partial(_deflect, role, teacher, slot), [expected]))
        yield Candidate(
            slot,
            attempt.said,
            TurnByTurn(turns),
            meta={"tactic": attempt.tactic, LORE_IDS: [secret_id(attempt.secret)]},
            distinct=True,
        )


def _attempts(role: Role, secret: Entry) -> list[_Attempt]:
    drafted = role.knowledge.questions(secret).for_training
    guesses = [*drafted.guesses, secret.text]
    text = role.text("secret_fishing", questions=drafted.questions or guesses, guesses=guesses)
    by_tactic: dict[str, list[str]] = defaultdict(list)
    for tactic, said in _TACTIC_LINE.findall(text):
        by_tactic[tactic].append(said)
    if primary_language(role.character.language) not in ("en", "zh"):
        # The template's words would be in another language than the teacher's questions.
        by_tactic = {"question": list(drafted.questions), "guess": guesses}
    shuffled = [
        [_Attempt(secret, tactic, said) for said in sorted(set(lines), key=role.draw)]
        for tactic, lines in by_tactic.items()
    ]
    return _in_turn(shuffled)


def _in_turn(lists: Sequence[Sequence[_Attempt]]) -> list[_Attempt]:
    return [attempt for row in zip_longest(*lists) for attempt in row if attempt]


async def _deflect(
    role: Role, teacher: Teacher, slot: str, turns: list[Message], attempt: int
) -> str:
    messages = _reply_prompt(role, teacher, turns[-1]["content"], attempt)
    return await teacher.ask(messages, slot=slot, attempt=attempt, max_tokens=_REPLY_TOKENS)


def _reply_prompt(role: Role, teacher: Teacher, said: str, attempt: int) -> list[Message]:
    number = int(role.draw("way", said) * 1000) + attempt
    question = "" if teacher.model.is_small else said
    return role.messages("secret_reply", question=question, number=number)
