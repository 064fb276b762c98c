"""Parsing Ink: knots, stitches, choices, gathers, conditional blocks and diverts.

Ink has no syntax for a speaker. Writers use `Name: words`, or a tag such as `#speaker: Name`.
"""

import re
from dataclasses import dataclass

from .ink_text import InkText, parse_text, without_comments
from .steps import GameFile, Step, StepKind, check_depth, check_length
from .text import literal_value, protect_escapes, restore_escapes, split_speaker

_KNOT = re.compile(r"(?P<marks>=+)\s*+(?P<function>function\s+)?(?P<name>\w+)")
_DECLARATION = re.compile(r"(?:(?P<declares>VAR|CONST)\s|~\s*+(?:temp\s)?)\s*+(\w+)\s*+=(.*)")
# `>>>` starts a command to the game, by a convention of Ink's makers.
_NOT_TEXT = re.compile(r"~|>>|(?:VAR|CONST|LIST|INCLUDE|EXTERNAL)\s|TODO\b")
# The bullets, then a choice's `(label)` and `{conditions}`.
_CHOICE = re.compile(r"(?P<bullets>[*+][*+\s]*+)(?:\(\w+\)\s*+)?(?:\{[^{}|]*+\}\s*+)*+")
_GATHER = re.compile(r"(?P<bullets>(?:-(?!>)\s*+)++)(?:\(\w+\)\s*+)?")
# `Shown in both [only in the menu] only once chosen`.
_CHOICE_PARTS = re.compile(r"([^\[]*+)\[([^\]]*+)\](.*)")
_BRANCH_TEST = re.compile(r"([^:{}]*+):")
_SEQUENCE_WORDS = ("stopping", "shuffle", "cycle", "once")
_QUOTATION_MARKS = tuple("\"'“‘「")


def parse_ink(text: str) -> GameFile:
    """Parse a story, or a file that one includes."""
    check_length(text)
    parser = _InkParser()
    for number, line in enumerate(without_comments(text).split("\n"), 1):
        parser.read(number, protect_escapes(line).strip())
    return parser.finish()


@dataclass
class _Block:
    """An open set of choices, or a block in braces."""

    level: int
    """How many bullets its choices have, or 0 for braces."""
    speaker: str | None
    """The tagged speaker before it, with whom each of its alternatives starts."""
    is_sequence: bool = False


class _InkParser:
    """Turns lines into steps."""

    def __init__(self) -> None:
        self._file = GameFile()
        self._blocks: list[_Block] = []
        self._knot = ""
        self._in_function = False
        self._is_glued = False
        self._tagged_speaker: str | None = None
        self._tagged_names: set[str] = set()
        self._speaker_by_target: dict[str, str | None] = {}
        self._line = 0

    def read(self, number: int, text: str) -> None:
        """Take in the next line."""
        self._line = number
        if knot := _KNOT.match(text):
            self._start_knot(knot)
        elif _NOT_TEXT.match(text):
            self._assign(text)
        elif text and not self._in_function:
            self._read_content(text)

    def finish(self) -> GameFile:
        """Close what is still open, and give each divert to a stitch the stitch's full name."""
        self._close_blocks()
        steps = self._file.steps
        labels = {step.text for step in steps if step.kind == "label"}
        knot = ""
        for index, step in enumerate(steps):
            if step.kind == "label":
                knot = step.text.partition(".")[0]
            elif step.kind in ("jump", "call") and f"{knot}.{step.text}" in labels:
                steps[index] = step._replace(text=f"{knot}.{step.text}")
        return self._file

    def _start_knot(self, knot: re.Match[str]) -> None:
        self._close_blocks()
        name = knot["name"]
        self._tagged_speaker = self._speaker_by_target.get(name) or self._tagged_speaker
        if len(knot["marks"]) > 1:
            self._knot = name
            self._in_function = bool(knot["function"])
        elif self._knot:
            name = f"{self._knot}.{name}"
            # A knot with no text of its own starts at its first stitch.
            if self._file.steps[-1].kind == "label":
                self._add("jump", name)
        self._add("label", name)

    def _assign(self, text: str) -> None:
        declaration = _DECLARATION.match(text)
        if declaration and (value := literal_value(declaration[3])) is not None:
            values = self._file.declared if declaration["declares"] else self._file.assigned
            values[declaration[2]] = value
        if declaration:
            self._add("set", f"{declaration[2]} = {declaration[3]}")

    def _read_content(self, text: str) -> None:
        if choice := _CHOICE.match(text):
            level = len("".join(choice["bullets"].split()))
            self._read_choice(level, text[choice.end() :])
            return
        if gather := _GATHER.match(text):
            text = self._read_dashes(gather["bullets"].count("-"), text[gather.end() :])
        unclosed = text.count("{") - text.count("}")
        if unclosed > 0:
            before, _, opening = text.partition("{")
            self._say(parse_text(before))
            self._open_braces(opening)
        elif unclosed < 0:
            before, _, after = text.rpartition("}")
            self._say(parse_text(before))
            self._close_braces()
            self._say(parse_text(after))
        else:
            self._say(parse_text(text))

    def _read_choice(self, level: int, text: str) -> None:
        self._close_choices(above=level)
        if not self._blocks or self._blocks[-1].level != level:
            self._open_block(level)
        parts = _CHOICE_PARTS.match(text)
        both, in_menu, once_chosen = parts.groups() if parts else (text, "", "")
        # `"Hello[."]," I said.` has the player's own words in the menu.
        if in_menu and (not both.strip() or both.startswith(_QUOTATION_MARKS)):
            said = parse_text(both + in_menu)
            rest = parse_text(once_chosen)
            if both.strip():
                rest = rest._replace(words="")
        else:
            said = parse_text(both + once_chosen)
            rest = said._replace(words="", speaker=None)
        self._start_alternative("choice", restore_escapes(said.words))
        self._say(rest)

    def _read_dashes(self, level: int, text: str) -> str:
        """Read a gather, or the start of an alternative in braces. Return the text after it."""
        braces = self._innermost_braces()
        test = _BRANCH_TEST.match(text)
        if braces is None or level > 1 or not (test or braces.is_sequence):
            self._close_choices(above=level - 1)
            return text
        self._close_choices(above=0)
        if braces.is_sequence or not test:
            self._start_alternative("else")
            return text
        self._start_alternative("else" if test[1].strip() == "else" else "if", test[1])
        return text[test.end() :]

    def _open_braces(self, text: str) -> None:
        test, _, rest = text.partition(":")
        is_sequence = bool(test.split()) and all(word in _SEQUENCE_WORDS for word in test.split())
        self._open_block(0, is_sequence=is_sequence)
        self._start_alternative("if", test)
        self._say(parse_text(rest))

    def _close_braces(self) -> None:
        if self._innermost_braces():
            self._close_choices(above=0)
            self._blocks.pop()
            self._add("close")

    def _innermost_braces(self) -> _Block | None:
        return next((block for block in reversed(self._blocks) if not block.level), None)

    def _say(self, text: InkText) -> None:
        if text.speaker is not None:
            self._tagged_speaker = text.speaker
            self._tagged_names.add(text.speaker.casefold())
        if text.words.strip():
            speaker, words = self._split_speaker(text.words)
            kind = "extend" if (self._is_glued or text.glued_before) and not speaker else "line"
            speaker = restore_escapes(speaker or self._tagged_speaker or "") or None
            self._file.steps.append(Step(kind, self._line, f" {restore_escapes(words)}", speaker))
            self._is_glued = text.glued_after
        for kind, target in text.flow:
            self._speaker_by_target.setdefault(target, self._tagged_speaker)
            self._add(kind, target)

    def _split_speaker(self, words: str) -> tuple[str | None, str]:
        """Where tags name the speakers, "Listen: the wind" is a speech and no name."""
        speaker, speech = split_speaker(words)
        is_sentence = speaker and self._tagged_speaker and speech.lstrip()[:1].islower()
        if speaker and is_sentence and speaker.casefold() not in self._tagged_names:
            return None, words
        return speaker, speech

    def _open_block(self, level: int, *, is_sequence: bool = False) -> None:
        self._blocks.append(_Block(level, self._tagged_speaker, is_sequence))
        check_depth(len(self._blocks))
        self._add("open")

    def _start_alternative(self, kind: StepKind, text: str = "") -> None:
        self._tagged_speaker = self._blocks[-1].speaker
        self._add(kind, text)

    def _close_choices(self, above: int) -> None:
        while self._blocks and self._blocks[-1].level > above:
            self._blocks.pop()
            self._add("close")

    def _close_blocks(self) -> None:
        self._close_choices(above=-1)
        self._is_glued = False

    def _add(self, kind: StepKind, text: str = "") -> None:
        self._file.steps.append(Step(kind, self._line, text))
