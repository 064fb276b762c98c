"""The filter for replies that call the user by the name of someone from the source."""

import re

from ...schemas.records import Character, Rejection
from ..cast.catchphrases import holds_phrase
from ..text.address import TITLES
from ..text.normalize import fold_case_and_script, normalize
from ..text.vocatives import RELATIONS, chinese_vocatives, vocatives
from ..text.words import strip_thoughts
from .draft import Draft
from .people import personal_names
from .work_index import WorkIndex

_MAX_DETAIL_CHARS = 120
_SPEAKER_LABEL = re.compile(r"^([^\n:：]{1,40})[:：]", re.MULTILINE)
_USER_SAYS_WHO = re.compile(
    r"\b(?:i am|i'm|it's|it is|this is|my name is|call me) (?:me, |i, |your \w+,? )?"
    rf"(?:(?:{'|'.join(sorted(TITLES))})\.? )?(\w+)|我[是叫](\w{{2,3}})"
)
_USER_IS_KIN_OR_WANTS_AN_ADDRESS = re.compile(
    rf"\b(?:i am|i'm|it's|it is) your (?:\w+ )?(?:{RELATIONS})\b"
    r"|\b(?:letter|note|message|e-?mail|telegram|toast|poem|song|dialogue|scene|say|speak|write)"
    r"\b[^.?!]{0,30}\b(?:to|for|between) (?!me\b)(?:your|a|an|the|someone|him|her)\b"
    rf"|\b(?:tell|greet|address|scold|thank|propose to) your (?:\w+ )?(?:{RELATIONS})\b"
    r"|[给对跟向](?!我)[^，。？]{1,8}[写说讲]|写[^，。？]{0,6}信|我是[你您]的"
)
_PROFILE_NAMES_THE_USER = re.compile(
    r"\b(?:user|the visitor|you are (?:talking|speaking) (?:to|with))\b|用户|对方"
)


def wrong_addressee(draft: Draft, work: WorkIndex) -> Rejection | None:
    """Reject a reply that addresses someone of the work, or the character themselves, by name.

    A name that the user brought up passes, and so does a catchphrase that holds one. If the user
    is someone of the work, every name passes: rules cannot tell which names are one person's.
    """
    reply = normalize(draft.reply)
    names = work.names
    if not work.may_hold_name(reply):
        return None
    spoken = strip_thoughts(draft.reply)
    if reply.chinese:
        addresses = chinese_vocatives(fold_case_and_script(spoken), names.__contains__)
    else:
        addresses = vocatives(spoken, names.__contains__)
    for name, sentence in addresses:
        if _has_parts_swapped(name, sentence, draft) or not _may_be_addressed(name, draft, work):
            return Rejection("wrong_addressee", sentence[:_MAX_DETAIL_CHARS])
    return None


def _has_parts_swapped(name: str, sentence: str, draft: Draft) -> bool:
    """A teacher that writes both parts of a scene may give the character their partner's lines."""
    is_scene = any(turn["role"] == "system" for turn in draft.history)
    is_own_name = name in _own_names(draft.character)
    return is_scene and is_own_name and holds_phrase(sentence, draft.character.name)


def _may_be_addressed(name: str, draft: Draft, work: WorkIndex) -> bool:
    character = draft.character
    said = [turn["content"] for turn in draft.history if turn["role"] == "user"] or [draft.question]
    scenes = [turn["content"] for turn in draft.history if turn["role"] == "system"]
    if any(_names_another(scene, character, work) for scene in scenes):
        return True
    if any(_implies_a_listener(text, work) for text in said):
        return True
    if any(_mentions(phrase, name) for phrase in character.catchphrases):
        return True
    if name in _own_names(character):
        return False
    # A card may say who the user is, and a style what to call them.
    description = normalize(character.description or "").text
    is_brought = any(_mentions(text, name) for text in (*said, character.style or ""))
    return is_brought or bool(_PROFILE_NAMES_THE_USER.search(description))


def _names_another(scene: str, character: Character, work: WorkIndex) -> bool:
    """A relative shares the character's surname, so whole names are looked for too."""
    if any(speaker in scene for speaker in work.speakers - {character.name}):
        return True
    return any(_mentions(scene, name) for name in work.names - _own_names(character))


def _implies_a_listener(user_turn: str, work: WorkIndex) -> bool:
    """Return whether the user speaks as someone of the work, or asks for words to someone."""
    if not work.speakers.isdisjoint(_SPEAKER_LABEL.findall(user_turn)):
        return True
    text = normalize(user_turn).text
    if _USER_IS_KIN_OR_WANTS_AN_ADDRESS.search(text):
        return True
    introductions = [english or chinese for english, chinese in _USER_SAYS_WHO.findall(text)]
    return any(_mentions(who, name) for who in introductions for name in work.names)


def _own_names(character: Character) -> set[str]:
    return personal_names([character.name, *character.aliases])


def _mentions(text: str, name: str) -> bool:
    normalized = normalize(text)
    is_one_word = name.isascii() and name.isalnum()
    return name in (normalized.vocabulary if is_one_word else normalized.text)
