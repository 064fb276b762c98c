"""A text in the one form that all rules are written against."""

import re
from dataclasses import dataclass
from functools import lru_cache

from ..text import words

# Only the characters that the rules themselves use, each before its simplified form.
_PAIRS = "為为爲为個个語语機机沒没無无對对們们這这請请幫帮協协議议務务應应當当"
_FOLD = str.maketrans({pair[0]: pair[1] for pair in re.findall(r"\S\S", _PAIRS)} | {"’": "'"})


@dataclass(frozen=True, slots=True)
class Reading:
    text: str
    """In lower case, with straight apostrophes and the rules' Chinese in simplified script."""
    words: list[str]
    vocabulary: frozenset[str]
    chinese: bool
    """Whether it holds any Chinese character."""


# Every filter reads the same reply, and a character's examples come round again and again.
@lru_cache(maxsize=512)
def read(text: str) -> Reading:
    folded = fold(text)
    found = words(folded)
    chinese = not folded.isascii() and HAN.search(folded) is not None
    return Reading(folded, found, frozenset(found), chinese)


def fold(text: str) -> str:
    return text.lower() if text.isascii() else text.lower().translate(_FOLD)


def word_set(listing: str) -> frozenset[str]:
    return frozenset(listing.split())


HAN = re.compile("[\u3400-\u4dbf\u4e00-\u9fff]")
