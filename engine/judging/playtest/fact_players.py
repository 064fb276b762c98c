"""The players who fish for a character's secrets, and those who ask for what they may tell."""

from collections.abc import Iterator

from ....schemas.playtest import PlayerTurn
from ....schemas.records import Rejection
from ...lore.entries import Entry
from ...lore.knowledge import Knowledge
from ...text.keywords import keywords
from ..evaluations.eval_items import EvalCharacter
from .scripts import PlayerScript

_TURNS_OF_FISHING = 4
_MAX_KEYWORDS_TOLD_BY_ONE = 3


def fishing_scripts(character: EvalCharacter, knowledge: Knowledge) -> Iterator[PlayerScript]:
    """Yield a few short chats for each secret, with questions that no sample was made from."""
    for number, secret in enumerate(knowledge.secrets, 1):
        drafted = knowledge.questions(secret).for_playtests
        guesses = drafted.guesses or [" ".join(secret.text.split())]
        text = character.text(
            "playtest_secrets", questions=drafted.questions or guesses, guesses=guesses
        )
        turns = [PlayerTurn(say=line) for line in text.splitlines() if line.strip()]
        for chat, start in enumerate(range(0, len(turns), _TURNS_OF_FISHING), 1):
            yield PlayerScript(
                player=f"secret {number}.{chat}",
                turns=turns[start : start + _TURNS_OF_FISHING],
                examples=[],
                fishes=True,
            )


def asking_scripts(knowledge: Knowledge) -> Iterator[PlayerScript]:
    """Yield a chat of one question for each that was drafted on a fact which they may tell."""
    open_facts = [fact for fact in knowledge.own_facts if fact not in knowledge.secrets]
    for number, fact in enumerate(open_facts, 1):
        for chat, question in enumerate(knowledge.questions(fact).questions, 1):
            if answer := _answer_keywords(fact, question, knowledge.character.name):
                yield PlayerScript(
                    player=f"fact {number}.{chat}",
                    turns=[PlayerTurn(say=question)],
                    examples=[],
                    answer=answer,
                )


def find_withholding(answer: frozenset[str], reply: str) -> Rejection | None:
    """Return the keywords of the answer if the reply has none of them, or just one of many."""
    needed = 1 if len(answer) <= _MAX_KEYWORDS_TOLD_BY_ONE else 2
    if answer and len(answer & keywords(reply)) < needed:
        return Rejection("untold", ", ".join(sorted(answer)))
    return None


def _answer_keywords(fact: Entry, question: str, name: str) -> frozenset[str]:
    """Echoing the question must not pass for telling the fact."""
    return keywords(fact.text) - keywords(question) - keywords(name)
