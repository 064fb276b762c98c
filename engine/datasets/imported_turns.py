"""Trimming, grouping and checking the turns of an imported row."""

from ...schemas.records import Message, Rejection
from ..characters.view import CharacterView
from ..filters.screen import ConversationScreen
from ..lore.knowledge import Knowledge
from ..text.words import question_group
from .imported_row import ImportedRow


def until_last_reply(row: ImportedRow) -> list[Message]:
    """Return a row's turns up to the last reply that is to be learnt."""
    learnt = _learnt_replies(row.turns, row.masked)
    return row.turns[: learnt[-1] + 1] if learnt else row.turns


def _learnt_replies(turns: list[Message], masked: frozenset[int]) -> list[int]:
    replies = (index for index, turn in enumerate(turns) if turn["role"] == "assistant")
    return [index for index in replies if index not in masked]


def question_group_of(turns: list[Message]) -> str:
    """Group a conversation by its questions, or by its first turn if it has none."""
    questions = "\n".join(turn["content"] for turn in turns if turn["role"] == "user")
    first_turn = turns[0]["content"] if turns else ""
    return question_group(questions or first_turn)


def check_turns(turns: list[Message], masked: frozenset[int]) -> Rejection | None:
    """Return why a conversation cannot be learnt, if it cannot."""
    learnt = _learnt_replies(turns, masked)
    if masked and not learnt:
        return Rejection("empty", "every reply is masked")
    if not learnt or not all(turns[index]["content"].strip() for index in learnt):
        return Rejection("empty", "the character says nothing")
    other_roles = {turn["role"] for turn in turns} - {"system", "user", "assistant"}
    if other_roles:
        return Rejection("malformed", f"a turn of '{min(other_roles)}', neither user nor character")
    return None


def facts_screen(knowledge: Knowledge) -> ConversationScreen | None:
    """Return a screen with no filters, or None if no fact is kept from the character."""
    if not knowledge.barred_ids:
        return None
    view = CharacterView(knowledge.character, (), knowledge=knowledge)
    return ConversationScreen(view=view, recipe="imported", filters=lambda draft: None)
