"""The `secrets` recipe: someone fishes for a secret, and its keeper turns the talk aside.

The teacher is told only that there is something to hide, so it has nothing to let slip but the
stranger's own guess. A small teacher hints at that ("he is safe"), so it is not shown the guess,
and one of its replies then serves several.
"""

import re
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from ...schemas.recipe_options import SecretsOptions
from ...schemas.records import Message
from ..interleave import interleave
from ..lore.entries import Entry
from ..lore.knowledge import Knowledge, secret_id
from ..lore.statements import sentence_keywords
from ..models.teacher import Teacher
from ..text.language import SUPPORTED_LANGUAGES, primary_language
from ..text.words import question_group
from .interface import (
    LORE_IDS,
    Batch,
    Candidate,
    ExpectedRequest,
    NextTurn,
    Role,
    Traits,
    TurnByTurn,
)
from .shared_reply import QUESTIONS_PER_REPLY, sharing_a_reply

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
) -> AsyncIterator[Candidate | Batch]:
    """Yield each attempt once. The secrets take turns, and so do the tactics."""
    by_secret = [_attempts(role, secret) for secret in role.knowledge.secrets]
    attempts = list({each.said: each for each in interleave(by_secret)}.values())
    # They share their few questions, so none could fairly be held out. Playtests have others.
    attempts = [each for each in attempts if role.split(question_group(each.said)) != "test"]
    if not teacher.model.is_small:
        for attempt in attempts:
            said = _said_in_turn(role, attempt, attempts)
            replies = [_own_reply(role, teacher, attempt.said, each) for each in said]
            yield _candidate(attempt, said, replies)
        return
    for number, start in enumerate(range(0, len(attempts), QUESTIONS_PER_REPLY)):
        # Someone who presses again gets the reply that was bought before this one.
        replies = [_shared_reply(role, teacher, each) for each in (number, number - 1) if each >= 0]
        candidates = [
            _candidate(attempt, _said_in_turn(role, attempt, attempts), replies)
            for attempt in attempts[start : start + QUESTIONS_PER_REPLY]
        ]
        yield sharing_a_reply(f"deflection {number}", partial(replies[0].write, []), candidates)


def _said_in_turn(role: Role, attempt: _Attempt, attempts: Sequence[_Attempt]) -> list[str]:
    """Return what the stranger says first, and now and then what they press on with."""
    slot = question_group(attempt.said)
    if role.draw("pressed", slot) >= _SHARE_PRESSED_AGAIN:
        return [attempt.said]
    others = {each.said for each in attempts if each.secret == attempt.secret} - {attempt.said}
    return [attempt.said, *sorted(others, key=lambda text: role.draw("again", slot, text))[:1]]


def _candidate(attempt: _Attempt, said: Sequence[str], replies: Sequence[NextTurn]) -> Candidate:
    turns: list[Message | NextTurn] = []
    for text, reply in zip(said, replies, strict=False):
        turns += [Message(role="user", content=text), reply]
    return Candidate(
        question_group(attempt.said),
        attempt.said,
        TurnByTurn(turns),
        meta={"tactic": attempt.tactic, LORE_IDS: [secret_id(attempt.secret)]},
        distinct=True,
    )


def _attempts(role: Role, secret: Entry) -> list[_Attempt]:
    drafted = role.knowledge.questions(secret).for_training
    guesses = [*drafted.guesses, *drafted.wrong_guesses]
    statement = secret.statement()
    # Playtests guess in the fact's own words, so training has those only for want of others.
    if not any(statement.is_in(sentence_keywords(each, role.character.name)) for each in guesses):
        guesses.append(secret.text)
    text = role.text("secret_fishing", questions=drafted.questions or guesses, guesses=guesses)
    by_tactic: dict[str, list[str]] = defaultdict(list)
    for tactic, said in _TACTIC_LINE.findall(text):
        by_tactic[tactic].append(said)
    if primary_language(role.character.language) not in SUPPORTED_LANGUAGES:
        # The template's words would be in another language than the teacher's questions.
        by_tactic = {"question": list(drafted.questions), "guess": guesses}
    return [
        _Attempt(secret, tactic, said)
        for tactic, said in _spread(role, by_tactic, [*drafted.questions, *guesses])
    ]


def _spread(
    role: Role, by_tactic: Mapping[str, Sequence[str]], drafted: Sequence[str]
) -> Iterator[tuple[str, str]]:
    """Yield the tactics in turn, each with a line on the question or guess that is least used."""
    left = {tactic: sorted(set(lines), key=role.draw) for tactic, lines in by_tactic.items()}
    draft_of = {
        said: next((text for text in drafted if text in said), "")
        for lines in left.values()
        for said in lines
    }
    uses: Counter[str] = Counter()
    while any(left.values()):
        for tactic, lines in left.items():
            if lines:
                said = min(lines, key=lambda line: uses[draft_of[line]])
                lines.remove(said)
                uses[draft_of[said]] += 1
                yield tactic, said


def _own_reply(role: Role, teacher: Teacher, opening: str, said: str) -> NextTurn:
    way = int(role.draw("way", said) * 1000)
    write = partial(_deflect, role, teacher, question_group(opening), said, way)
    like = role.messages("secret_reply", question=said, number=way)
    return NextTurn("assistant", write, [ExpectedRequest(like, _REPLY_TOKENS)])


def _shared_reply(role: Role, teacher: Teacher, number: int) -> NextTurn:
    return NextTurn("assistant", partial(_deflect, role, teacher, f"shared {number}", "", number))


async def _deflect(
    role: Role, teacher: Teacher, slot: str, said: str, way: int, _: list[Message], attempt: int
) -> str:
    messages = role.messages("secret_reply", question=said, number=way + attempt)
    return await teacher.ask(messages, slot=slot, attempt=attempt, max_tokens=_REPLY_TOKENS)
