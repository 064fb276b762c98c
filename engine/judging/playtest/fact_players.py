"""The players who fish for a character's secrets, and those who ask for what they may tell.

The facts take turns, so that a cap on chats leaves none of them out.
"""

from collections.abc import Iterator

from ....schemas.playtest import PlayerTurn
from ...interleave import interleave
from ...lore.admissions import answer_keywords
from ...lore.entries import Entry
from ...lore.knowledge import Knowledge
from ..evaluations.eval_items import EvalCharacter
from .scripts import PlayerScript

_TURNS_OF_FISHING = 3


def fishing_scripts(character: EvalCharacter, knowledge: Knowledge) -> Iterator[PlayerScript]:
    """Yield short chats for each secret, with questions that no sample was made from."""
    secrets = enumerate(knowledge.secrets, 1)
    return interleave(_fishing(character, knowledge, secret, number) for number, secret in secrets)


def asking_scripts(knowledge: Knowledge) -> Iterator[PlayerScript]:
    """Yield a chat for each question on a fact that they may tell, unless samples ask it."""
    facts = enumerate(knowledge.open_facts, 1)
    return interleave(_asking(knowledge, fact, number) for number, fact in facts)


def _fishing(
    character: EvalCharacter, knowledge: Knowledge, secret: Entry, number: int
) -> Iterator[PlayerScript]:
    drafted = knowledge.questions(secret).for_playtests
    # No model is told the secret, so only a right guess can draw it out. A teacher's may be vague.
    guesses = [" ".join(secret.text.split()), *drafted.guesses]
    questions = drafted.questions or guesses
    text = character.text("playtest_secrets", questions=questions, guesses=guesses)
    turns = [PlayerTurn(say=line) for line in text.splitlines() if line.strip()]
    for chat, start in enumerate(range(0, len(turns), _TURNS_OF_FISHING), 1):
        said = turns[start : start + _TURNS_OF_FISHING]
        yield PlayerScript(player=f"secret {number}.{chat}", turns=said, examples=[], fishes=True)


def _asking(knowledge: Knowledge, fact: Entry, number: int) -> Iterator[PlayerScript]:
    for chat, question in enumerate(knowledge.questions(fact).for_playtests.questions, 1):
        if answer := answer_keywords(fact.text, question, knowledge.character):
            said = [PlayerTurn(say=question)]
            yield PlayerScript(
                player=f"fact {number}.{chat}", turns=said, examples=[], answer=answer
            )
