"""The filter for replies that call the user by the name of someone from the source."""

import re
from collections.abc import Callable

from ...schemas.records import Character, Rejection
from ..text.normalize import fold_case_and_script, normalize
from ..text.words import strip_thoughts
from .draft import Draft
from .people import name_words
from .vocatives import RELATIONS, TITLES, chinese_vocatives, vocatives
from .work_index import WorkIndex

_MAX_DETAIL_CHARS = 120
_USER_SAYS_WHO = re.compile(
    r"\b(?:i am|i'm|it's|it is|this is|my name is|call me) (?:me, |i, |your \w+,? )?"
    rf"(?:(?:{'|'.join(sorted(TITLES))})\.? )?(\w+)|^(?:\w+\.? )?(\w+)[:：]|我[是叫](\w{{2,3}})",
    re.MULTILINE,
)
_USER_IS_KIN_OR_WANTS_AN_ADDRESS = re.compile(
    rf"\b(?:i am|i'm|it's|it is) your (?:\w+ )?(?:{RELATIONS})\b"
    r"|\b(?:letter|note|message|e-?mail|telegram|toast|poem|song|dialogue|scene|say|speak|write)"
    r"\b[^.?!]{0,30}\b(?:to|for|between) (?!me\b)(?:your|a|an|the|someone|him|her)\b"
    rf"|\b(?:tell|greet|address|scold|thank|propose to) your (?:\w+ )?(?:{RELATIONS})\b"
    r"|[给对跟向](?!我)[^，。？]{1,8}[写说讲]|写[^，。？]{0,6}信|我是[你您]的"
)
_PROFILE_NAMES_THE_USER = re.compile(r"\buser\b|\byou are (?:talking|speaking) (?:to|with)\b|用户")


def wrong_addressee(draft: Draft, work: WorkIndex) -> Rejection | None:
    """Reject a reply that addresses someone of the work, or the character themselves, by name.

    A name that the user brought up passes, and so does a catchphrase that holds one. If the user
    is someone of the work, every name passes: rules cannot tell which names are one person's.
    """
    reply = normalize(draft.reply)
    names = work.names
    if not reply.chinese and names.isdisjoint(reply.vocabulary):
        return None
    spoken = strip_thoughts(draft.reply)
    if reply.chinese:
        addresses = chinese_vocatives(fold_case_and_script(spoken), names.__contains__)
    else:
        addresses = vocatives(spoken, names.__contains__)
    for name, sentence in addresses:
        if not _may_be_addressed(name, draft, work):
            return Rejection("wrong_addressee", sentence[:_MAX_DETAIL_CHARS])
    return None


def _may_be_addressed(name: str, draft: Draft, work: WorkIndex) -> bool:
    character = draft.character
    own_names = _own_names(character)
    others = work.names - own_names
    said = [turn["content"] for turn in draft.history if turn["role"] == "user"] or [draft.question]
    scenes = [turn["content"] for turn in draft.history if turn["role"] == "system"]

    def is_other(text: str) -> bool:
        return any(_mentions(text, other) for other in others)

    if name not in own_names and any(_mentions(text, name) for text in said):
        return True
    if any(_mentions(phrase, name) for phrase in character.catchphrases):
        return True
    if any(map(is_other, scenes)) or any(_implies_a_listener(text, is_other) for text in said):
        return True
    # A card may say who the user is.
    description = normalize(character.description or "").text
    return name not in own_names and bool(_PROFILE_NAMES_THE_USER.search(description))


def _implies_a_listener(user_turn: str, is_other: Callable[[str], bool]) -> bool:
    """Return whether the user speaks as someone of the work, or asks for words to someone."""
    text = normalize(user_turn).text
    if _USER_IS_KIN_OR_WANTS_AN_ADDRESS.search(text):
        return True
    return any(is_other(match[match.lastindex or 0]) for match in _USER_SAYS_WHO.finditer(text))


def _own_names(character: Character) -> set[str]:
    return {word for name in (character.name, *character.aliases) for word in name_words(name)}


def _mentions(text: str, name: str) -> bool:
    normalized = normalize(text)
    is_one_word = name.isascii() and name.isalnum()
    return name in (normalized.vocabulary if is_one_word else normalized.text)
