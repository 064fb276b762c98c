"""Adding what a job has learnt of a character to their card, without replacing any of it."""

import re
from collections.abc import Sequence

import orjson

from ....schemas.records import Character
from ...lore.knowledge import Knowledge
from ...sources.card_fields import Card
from ...sources.card_macros import fill_macros
from ...sources.cards import lorebook, read_card
from ...text.names import work_title
from ...text.special_tokens import escape_special_tokens
from ...training.card import limitations_text
from ..row_io import Row, to_json
from .source_cards import lorebook_entry

CREATOR_NOTES = limitations_text("The examples and any drafted description are")
_SENTENCE_PIECE = re.compile(r"[a-z]|I\b[^.!?]*$")
_USER_MACRO = "{{user}}"


def add_profile(data: Row, character: Character, card: Card | None, system_prompt: str) -> None:
    """Fill the card's empty fields from the profile, and keep the whole of it in `extensions`.

    The character's `meta` stays out, since a table's other columns may be the author's own notes.
    """
    description = character.description or ""
    if card and _is_cards_own(description, card):
        # The student's prompt has other words for the user, and a card must have the macro.
        system_prompt = system_prompt.replace(description, _description_with_macros(card))
    elif description:
        _append(data, "description", description, "\n\n")

    # A counted catchphrase may be a piece of a sentence, such as "I suppose" or "by the way".
    greetings = [phrase for phrase in character.catchphrases if not _SENTENCE_PIECE.match(phrase)]
    learnt = {
        "name": character.name,
        "personality": character.style or character.habits or "",
        "first_mes": greetings[0] if greetings else "",
        "system_prompt": system_prompt,
        "creator_notes": CREATOR_NOTES,
    }
    for key, text in learnt.items():
        if not data[key].strip():
            data[key] = escape_special_tokens(text)
    if card is None:
        data["tags"] = [work_title(character.work)]
    profile = {
        "version": 1,
        "character_id": character.character_id,
        "work": character.work,
        "language": character.language,
        "aliases": character.aliases,
        "catchphrases": character.catchphrases,
        "machine": character.machine,
        "style": character.style,
        "habits": character.habits,
        "facts": [fact.text for fact in character.facts],
        "as_of": character.as_of,
        "source_id": character.source_id,
        "system_prompt": system_prompt,
    }
    data["extensions"]["rolecast"] = orjson.loads(to_json(profile))


def add_examples(data: Row, examples: Sequence[str]) -> None:
    """Put example chats after the card's own."""
    for example in examples:
        _append(data, "mes_example", example, "\n")


def add_lore(data: Row, card: Card | None, knowledge: Knowledge) -> None:
    """Put the lore that the character may tell after the entries of the card's own lorebook."""
    own_text = "\n".join(" ".join(entry.text.split()) for entry in lorebook(card)) if card else ""
    for entry in knowledge.lore:
        if entry.text in own_text:
            continue
        book = data.setdefault("character_book", {"extensions": {}, "entries": []})
        fields = {
            "keys": knowledge.triggers(entry),
            "content": escape_special_tokens(entry.text),
            "constant": entry.constant,
        }
        book["entries"].append(lorebook_entry(len(book["entries"]), fields))


def link_lorebook(data: Row, character: Character, has_other_chapters: bool) -> None:
    """Give a card's lorebook a name, and mark it as the character's, as SillyTavern does.

    SillyTavern imports an unmarked one, but leaves it unused until the card is next saved. It keeps
    one book of each name, so a later chapter's would bring its secrets into an earlier one's chats.
    """
    book = data.get("character_book")
    if not book:
        return
    name = own_name = book.get("name")
    if not own_name:
        name = character.character_id
    elif has_other_chapters:
        name = f"{own_name}, chapter {character.as_of}"
    book["name"] = name
    if data["extensions"].get("world") in (None, "", own_name):
        data["extensions"]["world"] = name


def _is_cards_own(description: str, card: Card) -> bool:
    """Return whether a description was read from the card, perhaps less some sentences."""
    own_words = set(read_card(card).descriptions[card.name].split())
    return bool(description) and own_words.issuperset(description.split())


def _description_with_macros(card: Card) -> str:
    texts = card.text("description"), card.text("personality")
    name = card.text("nickname") or card.name
    return "\n\n".join(fill_macros(text, name, _USER_MACRO) for text in texts if text)


def _append(data: Row, key: str, text: str, separator: str) -> None:
    text = escape_special_tokens(text)
    if text not in data[key]:
        data[key] = f"{data[key]}{separator}{text}" if data[key] else text
