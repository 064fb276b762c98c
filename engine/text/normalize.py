"""Normalising a text's case and Chinese script, so that one pattern matches all its spellings."""

import re
from dataclasses import dataclass
from functools import cache, lru_cache

from opencc import OpenCC

from .words import words

CHINESE_CHARACTER = re.compile("[\u3400-\u4dbf\u4e00-\u9fff]")
_CHINESE_CODE_POINTS = range(0x3400, 0xA000)
# Traditional text has these where simplified has another, but OpenCC leaves them.
_EXTRA_SIMPLIFICATIONS = {"瞭": "了", "祇": "只", "牠": "它", "著": "着", "妳": "你"}


@dataclass(frozen=True, slots=True)
class NormalizedText:
    """A text in the form that the filters' patterns are written for, with its words."""

    text: str
    """In lower case, with straight apostrophes and Chinese in simplified script."""
    words: list[str]
    vocabulary: frozenset[str]
    chinese: bool
    """Whether it holds any Chinese character."""


# Every filter reads the same reply, and a character's examples recur from draft to draft.
@lru_cache(maxsize=1024)
def normalize(text: str) -> NormalizedText:
    """Fold a text's case and script, and split it into words."""
    folded = fold_case_and_script(text)
    folded_words = words(folded)
    return NormalizedText(
        text=folded,
        words=folded_words,
        vocabulary=frozenset(folded_words),
        chinese=has_chinese(folded),
    )


def fold_case_and_script(text: str) -> str:
    """Return the text in lower case, with straight apostrophes and Chinese in simplified script.

    Chinese is converted one character at a time, so every character keeps its position.
    """
    if text.isascii():
        return text.lower()
    lowered = text.lower().replace("’", "'")
    if CHINESE_CHARACTER.search(lowered):
        return lowered.translate(_simplification_table())
    return lowered


def has_chinese(text: str) -> bool:
    """Return whether a text holds any Chinese character."""
    return not text.isascii() and CHINESE_CHARACTER.search(text) is not None


def word_set(listing: str) -> frozenset[str]:
    """Build a set from words that are separated by spaces."""
    return frozenset(listing.split())


@cache
def _simplification_table() -> dict[int, str]:
    characters = [chr(code) for code in _CHINESE_CODE_POINTS]
    converter = OpenCC("t2s", include_tofu_risk_dictionaries=False)
    converted = converter.convert("\n".join(characters)).split("\n")
    simplified = dict(zip(characters, converted, strict=True)) | _EXTRA_SIMPLIFICATIONS
    return {ord(old): new for old, new in simplified.items() if old != new}
