"""What the parser of each scripting language returns: a file's lines and the ways between them."""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ..limits import MAX_DEPTH, MAX_SCRIPT_LINES, too_large

StepKind = Literal[
    "label", "line", "extend", "open", "choice", "if", "else", "close", "jump", "call", "stop",
    "set",
]  # fmt: skip
"""Alternatives stand between an `open` and a `close`. Each starts with `choice`, `if` or `else`,
and a block with neither `choice` nor `else` may be skipped. `extend` adds to the line before it.
"""

# Decoding removes these control characters, so no file's text can be taken for a variable.
_VARIABLE_START = "\x02"
_VARIABLE_END = "\x03"
VARIABLE = re.compile(f"{_VARIABLE_START}([^{_VARIABLE_START}{_VARIABLE_END}]*){_VARIABLE_END}")
"""Where a step's text or speaker shows a variable, whose value may be in another file."""


class Step(NamedTuple):
    """One statement of a script.

    The `text` of a label, jump or call is the label's name, that of an `if` its test, and that of
    a `set` is `variable = value`.
    """

    kind: StepKind
    file_line: int
    text: str = ""
    speaker: str | None = None
    heading: str = ""
    """What a label's scene is called, if not by the label's name."""
    chapter: int = 1


@dataclass
class GameFile:
    """One script file, before the other files of its game are known."""

    steps: list[Step] = field(default_factory=list)
    characters: dict[str, str | None] = field(default_factory=dict)
    """The name of each variable that is defined as a character. A narrator has none."""
    declared: dict[str, str] = field(default_factory=dict)
    """The value that each variable starts with."""
    assigned: dict[str, str] = field(default_factory=dict)
    """The last value that the story gives each variable."""
    typed_in: set[str] = field(default_factory=set)
    """The variables whose value the player types."""
    title: str | None = None
    chapter: int = 1
    """The chapter that its source or its name gives it."""


def variable(expression: str) -> str:
    """Mark an expression's place in a text."""
    return f"{_VARIABLE_START}{VARIABLE.sub('', expression).strip()}{_VARIABLE_END}"


def check_length(text: str) -> None:
    """Refuse a script that has too many lines, before any is parsed."""
    count = text.count("\n")
    if count > MAX_SCRIPT_LINES:
        raise too_large(f"{count:,} lines", f"{MAX_SCRIPT_LINES:,}")


def check_depth(depth: int) -> None:
    """Refuse blocks that are nested too deeply."""
    if depth > MAX_DEPTH:
        raise too_large("blocks nested deeper", f"{MAX_DEPTH} levels")
