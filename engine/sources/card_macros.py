"""Filling in a card's macros, such as `{{char}}` and `{{user}}`."""

import re

from ..hashing import uniform_hash
from ..text.language import detect_language
from ..text.normalize import has_chinese

USER_MARK = "\ue000"
"""Stands for `{{user}}` until it is known whether the text is speech or narration."""

_MAX_MACRO_DEPTH = 3
# `{{char}}`, `{{random:a,b}}`, or the older `<BOT>`.
_MACRO = re.compile(r"\{\{([^{}]*)\}\}|<(bot|char|user)>", re.IGNORECASE)
_UNESCAPED_COMMA = re.compile(r"(?<!\\),")
# `6`, `d6` or `1d6`.
_ONE_DIE = re.compile(r"1?[dD]?\d{1,9}")

_SENTENCE_START = r"""((?:^|[.!?…]["”*]*\s|\*\s)["“*]?|[。！？「“])"""
# "Fresh buns, {{user}}!" and "Hello {{user}}."
_CLOSING_ADDRESS = re.compile(
    r"(?:[,，、] ?|\b(hello|hi|hey|welcome|back|morning|evening|night|thanks|there|oh|dear) )"
    rf"""{USER_MARK}(?=[.,!?…:;~—"”*，。！？」]|$)""",
    re.IGNORECASE | re.MULTILINE,
)
# "{{user}}, come in."
_OPENING_ADDRESS = re.compile(rf"{_SENTENCE_START}{USER_MARK}[,!?，！？、]+ ?(\w)", re.MULTILINE)
_OPENS_SENTENCE = re.compile(rf"{_SENTENCE_START}{USER_MARK}", re.MULTILINE)
_ACTION = re.compile(r"\*[^*]+\*")

_NAMES = (
    "Alex", "Amari", "Ari", "Ash", "Avery", "Bo", "Cam", "Casey", "Charlie", "Dana", "Eden",
    "Eli", "Emery", "Finley", "Frankie", "Harper", "Ira", "Jamie", "Jesse", "Jo", "Jordan", "Jules",
    "Kai", "Kim", "Kiran", "Lee", "Lou", "Mika", "Morgan", "Nico", "Noor", "Quinn", "Remy", "Ren",
    "Riley", "Robin", "Rory", "Rowan", "Sam", "Sasha", "Shay", "Sol", "Taylor", "Toni", "Yuki",
)  # fmt: skip
_NAMES_ZH = ("小安", "小北", "阿澄", "小冬", "阿禾", "小嘉", "阿岚", "小宁", "阿秋", "小舟")


def fill_macros(text: str, char: str, user: str = USER_MARK) -> str:
    """Return a text with the values of the macros that are known."""
    for _ in range(_MAX_MACRO_DEPTH):
        if "{{" not in text and "<" not in text:
            break
        text = _MACRO.sub(lambda macro: _expand_macro(macro, char, user), text)
    return text.strip()


def user_in_speech(text: str, seed: str) -> str:
    """Replace `USER_MARK` in a speech, so that a student learns no one name for every user.

    As a form of address it is dropped. Elsewhere it becomes a name that varies with the `seed`.
    """
    if USER_MARK not in text:
        return text
    text = _ACTION.sub(lambda action: user_in_narration(action[0], seed), text)
    text = _CLOSING_ADDRESS.sub(lambda address: address[1] or "", text)
    text = _OPENING_ADDRESS.sub(lambda address: address[1] + address[2].upper(), text)
    return text.replace(USER_MARK, _name(text, seed))


def user_in_narration(text: str, seed: str) -> str:
    """Replace `USER_MARK` in a description with "the visitor", or in other languages a name."""
    if USER_MARK not in text:
        return text
    language = detect_language(text)
    if language == "zh":
        return text.replace(USER_MARK, "对方")
    if language == "other" or not (language or text.replace(USER_MARK, "").isascii()):
        return text.replace(USER_MARK, _name(text, seed))
    return _OPENS_SENTENCE.sub(r"\1The visitor", text).replace(USER_MARK, "the visitor")


def _name(text: str, seed: str) -> str:
    names = _NAMES_ZH if has_chinese(text) else _NAMES
    return names[int(uniform_hash("user", seed) * len(names))]


def _expand_macro(macro: re.Match[str], char: str, user: str) -> str:
    """Return a macro's value, or the macro itself if it is unknown.

    Chance comes from a hash of the macro, so a card reads the same every time.
    """
    command, _, argument = (macro[1] or macro[2] or "").strip().partition(":")
    match command.lower():
        case "char" | "bot":
            return char
        case "user":
            return user
        case "random" | "pick":
            if argument.startswith(":"):
                options = argument[1:].split("::")
            else:
                options = _UNESCAPED_COMMA.split(argument)
            option = options[int(uniform_hash(macro[0]) * len(options))]
            return option.replace("\\,", ",").strip()
        case "roll" if _ONE_DIE.fullmatch(argument):
            sides = int(argument.lower().split("d")[-1])
            return str(1 + int(uniform_hash(macro[0]) * sides))
        case "reverse":
            return argument[::-1]
        case "comment" | "hidden_key" | "original":
            return ""
    return "" if command.startswith("//") else macro[0]
