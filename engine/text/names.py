"""Normalising the spellings of a speaker's name."""

import re
import unicodedata
from functools import lru_cache

# What a screenplay adds to a name: `(whispering)`, `V.O.`, `CONT'D`. A number in brackets stays.
_EXTENSION = re.compile(
    r"[(\[（][^\d()\[\]（）]*[)\]）]|\s(?:V\.O|O\.[SC]|CONT['’]D)\.?$", re.IGNORECASE
)
_ENDS_IN_INITIALS = re.compile(r"\.\w\.$")
_LEADING_ARTICLE = re.compile(r"^(?:the|an?) (?=\w\w)")
_SPACES_AND_PUNCTUATION = re.compile(r"[\s._*,'’:#-]+")
# These keep their lower case even in a name that is otherwise in capitals: `McBRIDE and TARN`.
_MIXED_CASE_PART = re.compile(r"\b(?:and|of|Ma?c|Mrs?|Dr|First|Second|Third)")
# Roman numerals, words with a digit or with no vowel, and initials: `VIII`, `R2`, `TV`, `J.R.`
_KEEPS_CAPITALS = re.compile(
    r"\W*(?:X{0,2}(?:IX|IV|V?I{1,3}|V|X)|\D*\d.*|[^AEIOUY\W]{2,}|(?:\w\.){2,}\w?)\W*"
)
_NUMERIC_ORDINAL = re.compile(r"\d+(ST|ND|RD|TH)")
# `str.title` gives `Jack'S`. `O'Brien`, with one letter before its apostrophe, is right.
_LETTER_AFTER_APOSTROPHE = re.compile(r"(?<=\w\w['’])\w|['’]S\b")
_LETTER_AFTER_MC = re.compile(r"(?<=^Mc)\w")

_LOWERCASE_WORDS = frozenset(
    ["a", "an", "and", "of", "the", "in", "on", "to", "for", "de", "du", "von", "van", "der"]
)
_ABBREVIATED_TITLES = frozenset(["MR", "MRS", "MS", "DR", "ST", "SGT", "LT", "JR", "SR"])
_MAX_WORD_CHARS = 100


def bare_name(name: str) -> str:
    """Strip extensions and punctuation from a name: `JACK (V.O.):` becomes `JACK`."""
    text = " ".join(_EXTENSION.sub(" ", name).split()).strip("_*^:：, ")
    if not _ENDS_IN_INITIALS.search(text):
        text = text.rstrip(".")
    return text or name.strip()


@lru_cache(maxsize=1 << 16)
def name_key(name: str) -> str:
    """Return the key that all spellings of a name share. Character ids are made from it."""
    text = unicodedata.normalize("NFKC", bare_name(name)).casefold()
    without_article = _LEADING_ARTICLE.sub("", text)
    key = _SPACES_AND_PUNCTUATION.sub("", without_article).replace("&", "and")
    return key or text


def namesakes_work(work: str, mark: str) -> str:
    """Return the work of a card whose name another card of that work already has."""
    return f"{work} (#{mark})"


def work_title(work: str) -> str:
    """Return a work's title without the mark of `namesakes_work`."""
    return work.partition(" (#")[0] if work.endswith(")") else work


def title_case_name(name: str) -> str:
    """Turn `LADY MCBRIDE` into `Lady McBride`. Mixed case, numerals and initials are kept."""
    if not _MIXED_CASE_PART.sub("", name).isupper():
        return name
    return " ".join(
        _title_case_word(word, is_first=index == 0) for index, word in enumerate(name.split())
    )


def _title_case_word(word: str, is_first: bool) -> str:
    # The `A` of `SOLDIER A` is a label, and no article.
    if word.lower() in _LOWERCASE_WORDS and not is_first and word != "A":
        return word.lower()
    if _keeps_capitals(word):
        return word.lower() if _NUMERIC_ORDINAL.fullmatch(word) else word
    titled = _LETTER_AFTER_APOSTROPHE.sub(lambda letter: letter[0].lower(), word.title())
    return _LETTER_AFTER_MC.sub(lambda letter: letter[0].upper(), titled)


def _keeps_capitals(word: str) -> bool:
    # The pattern knows only English vowels, and is slow on a very long word.
    if not word.isascii() or len(word) >= _MAX_WORD_CHARS:
        return False
    return bool(_KEEPS_CAPITALS.fullmatch(word)) and word.rstrip(".") not in _ABBREVIATED_TITLES
