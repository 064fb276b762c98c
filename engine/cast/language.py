"""The language that a character speaks."""

import re

from ..text import words

_ENGLISH = re.compile(
    "the|and|you|that|it|of|not|this|with|what|have|are|your|she|they|his|but|would|thou|thee|yes"
)
_ALSO_ELSEWHERE = re.compile("i|s|t|to|is|am|he|be|my|we|for|will|her")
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
    sure = sum(bool(_ENGLISH.fullmatch(word)) for word in found)
    likely = sum(bool(_ALSO_ELSEWHERE.fullmatch(word)) for word in found)
    if sure > len(found) / 16 and sure + likely > len(found) / 8:
        return "en"
    if len(found) >= 60:
        return "other"
    return "en" if text.isascii() and (sure or likely > 1) else None
