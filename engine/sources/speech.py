"""Separating what is said from stage directions, emphasis marks and line wrapping."""

import re

from ..text.words import CJK

SIGN_OF_SPEECH = re.compile(
    r"\bI\b|\b(?i:me|my|you|your|we|us|our|thou|thee|thy|it['’]s)\b|n['’]t\b|[?!？！我你]"
)
"""Speech has first and second persons, contractions and questions. Directions seldom do."""

# [INST] is a chat template's token, and stays text.
_IN_SQUARE_BRACKETS = re.compile(r"\[(?!/?INST\])[^\[\]]*\]|〔[^〔〕]*〕|【[^【】]*】")
# `_[aside]_`, whose marks would be left behind.
_ITALIC_SQUARE_BRACKETS = re.compile(r"(?<!\S)([_*]{1,2})\[[^\[\]]*\]\.?\1")
_IN_PARENTHESES = re.compile(r"\([^()]*\)|（[^（）]*）")
# `(_aside_)`, `_(aside)_` or `(*aside*)`: italics mark a direction in any source.
_ITALICS_IN_PARENTHESES = re.compile(r"\([^()_]{0,80}_[^()]*\)|[_*]\([^()]*\)\.?[_*]|\(\*[^()]*\)")
# Older editions leave the bracket of a closing direction open, or set an exit off by spaces.
_UNCLOSED_DIRECTION = re.compile(
    r"(?:(?<!\S)\[(?=[A-Z_])|〔)[^\[\]〔〕]*$|(?<=   )Ex(?:it|eunt)\b.*"
)
# Each pattern above needs one of these. Most speeches have none, and one search is quicker.
_MAY_HAVE_DIRECTION = re.compile(r"[\[〔【(（]|   Ex")
_CLOSING_BRACKET = re.compile("[]〕]")
# `_word_`, `*word*` or `**word**`, but not snake_case.
_EMPHASIS = re.compile(r"(?<![\w*\\])(_|\*{1,3})(?=[^\s*_])([^_*]{1,500})(?<=\S)\1(?![^\W_])")
_UNPAIRED_UNDERSCORE = re.compile(r"(?<![\w\\])_(?=[^\s_])|(?<=[^\s_])_(?!\w)")
_SPACE_INSIDE_CJK = re.compile(rf"(?<=[{CJK}…—])\s+(?=[{CJK}…—])")
# What cutting a direction leaves behind. The dots of `. . .` keep their spaces.
_SPACE_BEFORE_PUNCTUATION = re.compile(r" ([,;]|\.(?! ?\.))(?<!\. \.)")
_LEADING_PUNCTUATION = re.compile(r"^[.,:;_*]\s+|^[:：]")
# In "pre-" above "and post-war", the hyphen ends its word.
_BROKEN_WORD = re.compile(r"\b([^\W\d_]++-) *+\n[ \t]*+(?!(?:and|or|to)\s)(?=([^\W\d_]++))")
_UNWRAPPED_BREAK = re.compile(r"\b([^\W\d_]++-) (?=([^\W\d_]++))")


def spoken_text(text: str, cut_parentheses: bool = False) -> str:
    """Return a speech without its directions, on one line. It is empty if nothing is said.

    Parentheses hold speech in some sources and directions in others, so the caller decides.
    """
    speech = (
        _without_directions(text, cut_parentheses) if _MAY_HAVE_DIRECTION.search(text) else text
    )
    speech = unwrap(strip_emphasis(speech))
    # An ellipsis is a speech; other punctuation on its own is left over from a direction.
    if speech.strip("._*,:;。 ") or speech.startswith(".."):
        return speech
    return ""


def _without_directions(text: str, cut_parentheses: bool) -> str:
    speech = _ITALIC_SQUARE_BRACKETS.sub(" ", text)
    for _ in range(2):  # One direction may hold another.
        speech = _IN_SQUARE_BRACKETS.sub(" ", speech)
        speech = _ITALICS_IN_PARENTHESES.sub(" ", speech)
        if cut_parentheses:
            speech = _IN_PARENTHESES.sub(" ", speech)
    speech = _UNCLOSED_DIRECTION.sub("", speech)
    if speech == text:
        return text
    speech = _SPACE_BEFORE_PUNCTUATION.sub(r"\1", unwrap(speech))
    return _LEADING_PUNCTUATION.sub("", speech)


def direction_text(text: str) -> str:
    """Return a stage direction on one line, without the brackets around it."""
    text = unwrap(strip_emphasis(text.replace("_", "")))
    if text.startswith(("[", "〔")) and not _CLOSING_BRACKET.search(text):
        return text[1:]
    if _IN_SQUARE_BRACKETS.fullmatch(text) or _IN_PARENTHESES.fullmatch(text):
        return text[1:-1].strip()
    return text


def has_directions_in_parentheses(texts: list[str]) -> bool:
    """Tell whether a source puts its directions in parentheses.

    Speech seldom opens with a bracket, so a kind that often opens a text is that of directions.
    """
    openers = [text.lstrip("_* \t")[:1] for text in texts]
    parentheses = sum(opener in ("(", "（") for opener in openers)
    square_brackets = sum(opener in ("[", "〔", "【") for opener in openers)
    return parentheses > max(square_brackets / 4, len(texts) / 500)


def strip_emphasis(text: str) -> str:
    """Remove the marks of italics and bold."""
    if "_" not in text and "*" not in text:
        return text
    return _UNPAIRED_UNDERSCORE.sub("", _EMPHASIS.sub(r"\2", text))


def unwrap(text: str) -> str:
    """Join wrapped lines and collapse whitespace. Chinese is joined with no space."""
    text = " ".join(text.split())
    return text if text.isascii() else _SPACE_INSIDE_CJK.sub("", text)


def find_broken_words(text: str) -> frozenset[str]:
    """Find the words, such as "to-night", that wrapping has broken after their hyphen."""
    breaks = _BROKEN_WORD.findall(text)
    return frozenset(first + second for first, second in breaks if second[0].islower())


def join_broken_words(text: str, broken_words: frozenset[str]) -> str:
    """Take the space that `unwrap` left out of each of these words."""
    if not broken_words or "- " not in text:
        return text
    return _UNWRAPPED_BREAK.sub(
        lambda parts: parts[1] if parts[1] + parts[2] in broken_words else parts[0], text
    )


def indentation(line: str) -> int:
    """Return the column at which a line's text starts."""
    line = line.expandtabs()
    return len(line) - len(line.lstrip())
