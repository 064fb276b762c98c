"""The conventions of text that Yarn and Ink share: `Name: words`, markup and literal values."""

import re

from .steps import VARIABLE

_NAME_AND_SPEECH = re.compile(r"([^:：\"“”!?,;*]{1,50}?|\?+) ?(?:：|:(?!\d|//))(.*)")
_MAX_NAME_WORDS = 4
_DIRECTION_AFTER_NAME = re.compile(r"\([^()]*\)$")
# Unity's rich text: `<color=red>`, `</b>`, `<#f00>`.
_RICH_TEXT = re.compile(r"</?[a-zA-Z][\w-]{0,30}+(?:[ =:][^<>]{0,200}+)?/?>|<#\w{3,8}>")
_LINE_BREAK = re.compile(r"<br ?/?>|\\n")
_LITERAL = re.compile(r'"((?:[^"\\]|\\.)*+)"|(-?\d+(?:\.\d+)?)')
_ESCAPE = re.compile(r"\\(.)")
# An escaped character waits in a private plane, where no pattern takes it for syntax.
_PROTECTED_START = 0xF0000
_RESTORED = {_PROTECTED_START + code: code for code in range(128)}


def split_speaker(text: str, *, may_be_prose: bool = True) -> tuple[str | None, str]:
    """Separate `Name: words`. In prose, a sentence that only holds a colon has no speaker."""
    match = _NAME_AND_SPEECH.fullmatch(text.strip())
    if not match:
        return None, text
    name = _DIRECTION_AFTER_NAME.sub("", match[1]).strip()
    words = VARIABLE.sub("X", name).split()
    is_sentence = may_be_prose and len(words) > 2 and words[-1].islower()
    if not words or len(words) > _MAX_NAME_WORDS or is_sentence:
        return None, text
    return name, match[2]


def without_rich_text(text: str) -> str:
    """Remove the tags that a game engine draws as colour, emphasis or a line break."""
    return _RICH_TEXT.sub("", _LINE_BREAK.sub(" ", text))


def literal_value(expression: str) -> str | None:
    """Return the value of an expression that is one string or one number."""
    match = _LITERAL.fullmatch(expression.strip())
    return restore_escapes(match[1] or match[2] or "") if match else None


def protect_escapes(line: str) -> str:
    """Hide each punctuation mark that has a backslash before it, until `restore_escapes`."""

    def protect(escape: re.Match[str]) -> str:
        is_punctuation = escape[1].isascii() and not escape[1].isalnum()
        return chr(_PROTECTED_START + ord(escape[1])) if is_punctuation else escape[0]

    return _ESCAPE.sub(protect, line)


def restore_escapes(text: str) -> str:
    """Bring back the characters that `protect_escapes` hid."""
    return text if text.isascii() else text.translate(_RESTORED)
