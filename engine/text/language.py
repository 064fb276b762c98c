"""Detecting the language of a text, and comparing it with the one that a character speaks."""

import re
from collections.abc import Sequence
from functools import lru_cache

from ...schemas.records import Character, Line
from ...schemas.sources import LANGUAGE_CODE
from .language_id import identify_language
from .normalize import word_set
from .words import words

SUPPORTED_LANGUAGES = ("en", "zh")
"""The languages that `detect_language` names, and that the filters have patterns for."""

_ENGLISH_ONLY_WORDS = word_set(
    "the and you that it of not this with what have are your she they his but would thou thee yes"
)
# These are common in English, but are words of other languages too.
_AMBIGUOUS_ENGLISH_WORDS = word_set("i s t to is am he be my we for will her")
_HAN = re.compile("[\u3400-\u9fff]")
_KANA = re.compile("[\u3040-\u30ff]")

# How much is read to detect a language.
_SAMPLE_CHARS = 20_000
_SAMPLE_SPEECHES = 200
_SAMPLE_LINES = 500
# In a shorter text, the lack of English and Chinese words proves nothing.
_MIN_WORDS_FOR_OTHER = 60

# A small model follows a language's name, and not its code.
_LANGUAGE_NAMES = {
    "ar": "Arabic",
    "de": "German",
    "en": "English",
    "es": "Spanish",
    "fr": "French",
    "hi": "Hindi",
    "it": "Italian",
    "ja": "Japanese",
    "ko": "Korean",
    "nl": "Dutch",
    "pl": "Polish",
    "pt": "Portuguese",
    "ru": "Russian",
    "zh": "Chinese",
    "other": "the language of the character's own lines and description",
}


@lru_cache(maxsize=8)
def detect_language(text: str) -> str | None:
    """Return `en` or `zh` on positive evidence, `other` on evidence against both, or else None."""
    sample = words(text[:_SAMPLE_CHARS])
    total = len(sample)
    if not text.isascii():
        initials = "".join([word[0] for word in sample])
        if len(_KANA.findall(initials)) > total / 10:
            return "other"
        if len(_HAN.findall(initials)) > total / 2:
            return "zh"
    english = sum(map(_ENGLISH_ONLY_WORDS.__contains__, sample))
    ambiguous = sum(map(_AMBIGUOUS_ENGLISH_WORDS.__contains__, sample))
    if english > total / 16 and english + ambiguous > total / 8:
        return "en"
    if total >= _MIN_WORDS_FOR_OTHER:
        return "other"
    if text.isascii() and (english > 0 or ambiguous > 1):
        return "en"
    return None


def detect_work_language(lines: Sequence[Line]) -> str | None:
    """Detect the language of a work from its first lines."""
    return detect_language(" ".join(line.text for line in lines[:_SAMPLE_LINES]))


def speech_sample(speeches: Sequence[str]) -> str:
    """Join enough of a character's speeches to detect their language."""
    return " ".join(speeches[:_SAMPLE_SPEECHES])


def primary_language(language: str) -> str:
    """Return a language code without its script or region: `zh` for `zh-Hant`."""
    return language.partition("-")[0].lower()


def language_code(text: str) -> str | None:
    """Return the code of a language given by its code or its English name, or else None."""
    folded = text.strip().lower().replace("_", "-")
    if LANGUAGE_CODE.fullmatch(folded):
        primary, dash, rest = folded.partition("-")
        return primary + dash + (rest.upper() if len(rest) == 2 else rest.title())
    codes = {name.lower(): code for code, name in _LANGUAGE_NAMES.items()}
    return (codes | {"eng": "en", "zho": "zh", "cn": "zh", "中文": "zh"}).get(folded)


def contradicts(detected: str | None, language: str) -> bool:
    """Return whether a result of `detect_language` rules out this language."""
    if detected is None or language == "other":
        return False
    primary = primary_language(language)
    expected = primary if primary in SUPPORTED_LANGUAGES else "other"
    return detected != expected


def in_another_language(text: str, language: str) -> bool:
    """Return whether there is evidence that a text is not in this language.

    Two languages that are neither English nor Chinese cannot be told apart.
    """
    if primary_language(language) == "zh":
        return bool(words(text)) and not _HAN.search(text)
    return contradicts(detect_language(text), language)


def has_foreign_source(character: Character, script: Sequence[Line]) -> bool:
    """Return whether the character is to speak another language than their source is written in."""
    speeches = [line.text for line in script if line.speaker == character.name]
    detected = detect_language(speech_sample(speeches))
    # Speeches in dialect or telegraphese are no evidence against their work's language.
    if detected not in SUPPORTED_LANGUAGES:
        detected = detect_work_language(script)
    return contradicts(detected, character.language)


def source_language(character: Character, script: Sequence[Line]) -> str | None:
    """Identify the language of a character's speeches, or else of their work or description."""
    speeches = [line.text for line in script if line.speaker == character.name]
    texts = speeches or [line.text for line in script[:_SAMPLE_LINES]]
    return identify_language(speech_sample(texts) or character.description or "")


def language_to_ask_for(language: str, foreign: bool) -> str:
    """Name the language that an English prompt asks the teacher to write in.

    It is empty for English, which needs no saying unless the source is `foreign`.
    """
    primary = primary_language(language)
    if primary == "en" and not foreign:
        return ""
    return _LANGUAGE_NAMES.get(primary, f'the language whose code is "{language}"')
