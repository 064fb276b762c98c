"""Cutting a Ren'Py script into statements, and turning its strings into what the player reads."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ...text.encoding import UnreadableContent
from ..speech import indentation
from .steps import variable

STRING = (
    r'''(?:"""(?:[^"\\]|\\.|"(?!""))*+"""|"(?!"")(?:[^"\\]|\\.)*+"'''
    r"""|'''(?:[^'\\]|\\.|'(?!''))*+'''|'(?!'')(?:[^'\\]|\\.)*+')"""
)
"""The pattern of a string, for use with `re.DOTALL`: any string may span lines."""

_TOKEN = re.compile(
    rf"(?P<text>{STRING}|[^\"'#\n\\()\[\]{{}}]+|\\\n?)|(?P<comment>#[^\n]*)|(?P<end>\n)"
    r"|(?P<opening>[(\[{])|(?P<closing>[)\]}])|(?P<unclosed>[\"'])",
    re.DOTALL,
)
_MARKUP = re.compile(
    r"\\(?P<escaped>.)|(?P<doubled>\{\{|\[\[|%%)"
    r"|\{(?P<hidden>rt|art|alt)\}[^{}]*+\{/(?P=hidden)\}|\{(?P<tag>[^{}]*+)\}"
    r"|\[(?P<expression>(?:[^\[\]]|\[[^\[\]]*+\])++)\]|%\((?P<old_style>\w+)\)[sd]",
    re.DOTALL,
)
_SPACING_TAGS = ("p", "space", "vspace", "clear")
# The `!t` and `:.2f` of `[name!t]` and `[price:.2f]`.
_CONVERSION = re.compile(r"[!:].*", re.DOTALL)


class Statement(NamedTuple):
    """A logical line without its comments. Strings and brackets carry one over several lines."""

    file_line: int
    indent: int
    text: str


def statements(script: str) -> Iterator[Statement]:
    """Yield each statement. A string or a bracket that is never closed is refused."""
    parts: list[str] = []
    first_line = line = 1
    depth = 0
    for token in _TOKEN.finditer(script + "\n"):
        kind = token.lastgroup
        if kind == "unclosed":
            raise UnreadableContent("a quotation mark here or above is not closed; close it", line)
        line += token[0].count("\n")
        if kind == "end" and not depth:
            text = "".join(parts)
            if text.strip():
                yield Statement(first_line, indentation(text), text.strip())
            parts = []
            first_line = line
        elif kind != "comment":
            parts.append(token[0])
            depth = max(0, depth + (kind == "opening") - (kind == "closing"))
    if depth:
        raise UnreadableContent("a bracket of this statement is not closed; close it", first_line)


def shown_text(string: str) -> str:
    """Return a quoted string without its quotes and text tags, and with its variables marked."""
    quotes = 3 if string.startswith(('"""', "'''")) else 1
    return _MARKUP.sub(_markup_as_text, string[quotes:-quotes])


def _markup_as_text(markup: re.Match[str]) -> str:
    if markup["escaped"]:
        return " " if markup["escaped"] == "n" else markup["escaped"]
    if markup["doubled"]:
        return markup["doubled"][0]
    if expression := markup["expression"] or markup["old_style"]:
        return variable(_CONVERSION.sub("", expression))
    tag = (markup["tag"] or "").partition("=")[0]
    return " " if tag in _SPACING_TAGS else ""
