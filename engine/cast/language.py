"""The language that a character speaks."""

import re

from ..text import words

_ENGLISH = frozenset(
    [
        "the",
        "and",
        "you",
        "that",
        "is",
        "it",
        "of",
        "to",
        "my",
        "not",
        "this",
        "with",
        "what",
        "have",
        "are",
        "be",
        "for",
        "your",
        "we",
        "he",
        "she",
        "they",
        "his",
        "her",
        "but",
        "will",
        "would",
        "thou",
        "thee",
        "thy",
        "yes",
        "am",
        "i",
        "s",
        "t",
    ]
)
_ONLY_ENGLISH = _ENGLISH - {"i", "s", "t", "to", "is", "am", "he", "be", "my", "we", "for", "will"}
_HAN = re.compile("[\u3400-\u9fff]")
_KANA = re.compile("[\u3040-\u30ff]")


def detect_language(text: str) -> str | None:
    """`en` or `zh` on positive evidence, `other` against both, and None if there is too little."""
    found = words(text[:20_000])
    han = sum(bool(_HAN.match(word)) for word in found)
    if sum(bool(_KANA.match(word)) for word in found) > len(found) / 10:
        return "other"
    if han > len(found) / 2:
        return "zh"
    common = [word for word in found if word in _ENGLISH]
    if len(common) > len(found) / 8 and sum(w in _ONLY_ENGLISH for w in common) > len(found) / 16:
        return "en"
    return "other" if len(found) >= 60 else None
