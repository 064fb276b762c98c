"""Cutting stage directions and markup out of what is said."""

import re

CJK = "\u3000-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uffef\U00020000-\U0002fa1f"

# [INST] is a chat template's token, and stays text.
_SQUARE = re.compile(r"\[(?!/?INST\])[^\[\]]*\]|〔[^〔〕]*〕|【[^【】]*】")
_ROUND = re.compile(r"\([^()]*\)|（[^（）]*）")
_ITALIC_ROUND = re.compile(r"\([^()_]{0,80}_[^()]*\)|[_*]\([^()]*\)\.?[_*]|\(\*[^()]*\)")
# Older editions leave the bracket of a closing direction open, or set an exit off by spaces.
_LEFT_OPEN = re.compile(r"(?:(?<!\S)\[(?=[A-Z_])|〔)[^\[\]〔〕]*$|(?<=   )Ex(?:it|eunt)\b.*")
_EMPHASIS = re.compile(r"(?<![\w*\\])(_|\*{1,3})(?=[^\s*_])([^_*]{1,500})(?<=\S)\1(?![^\W_])")
_LONE_UNDERSCORE = re.compile(r"(?<![\w\\])_(?=[^\s_])|(?<=[^\s_])_(?!\w)")
_WRAP = re.compile(rf"(?<=[{CJK}…—])\s+(?=[{CJK}…—])")
_STRAY = re.compile(r"^[.,:;_*]\s+|^[:：]")


def spoken(text: str, round_directions: bool = False) -> str:
    """What is said. Round brackets hold speech in some sources and directions in others."""
    cut = text
    for _ in range(2):  # One direction may hold another.
        cut = _ITALIC_ROUND.sub(" ", _SQUARE.sub(" ", cut))
        if round_directions:
            cut = _ROUND.sub(" ", cut)
    cut = _LEFT_OPEN.sub("", cut)
    if cut != text:
        cut = _STRAY.sub("", re.sub(r" ([,;]|\.(?! ?\.))(?<!\. \.)", r"\1", flow(cut)))
    cut = flow(plain(cut))
    return cut if cut.strip("._*,:;。 ") or cut.startswith("..") else ""


def plain(text: str) -> str:
    """The text without the marks of italics and bold."""
    if "_" not in text and "*" not in text:
        return text
    return _LONE_UNDERSCORE.sub("", _EMPHASIS.sub(r"\2", text))


def flow(text: str) -> str:
    """Wrapped lines as one. Chinese is joined with no space."""
    text = " ".join(text.split())
    return text if text.isascii() else _WRAP.sub("", text)


def direction(text: str) -> str:
    """A stage direction without the brackets around it."""
    text = flow(plain(text.replace("_", "")))
    if text[:1] in ("[", "〔") and not re.search("[]〕]", text):
        return text[1:]
    whole = _SQUARE.fullmatch(text) or _ROUND.fullmatch(text)
    return text[1:-1].strip() if whole else text


def uses_round_directions(texts: list[str]) -> bool:
    """Speech seldom opens with a bracket, so the kind that opens most is that of directions."""
    openers = [text.lstrip("_* \t")[:1] for text in texts]
    rounds = sum(opener in ("(", "（") for opener in openers)
    squares = sum(opener in ("[", "〔", "【") for opener in openers)
    return rounds > max(squares / 4, len(texts) / 500)
