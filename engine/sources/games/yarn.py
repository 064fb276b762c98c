"""Parsing Yarn: nodes, lines, options, line groups, conditions and jumps."""

import re
from typing import Literal, NamedTuple

from ...text.encoding import UnreadableContent
from ..speech import indentation
from .steps import GameFile, Step, StepKind, check_depth, check_length, variable
from .text import literal_value, protect_escapes, restore_escapes, split_speaker, without_rich_text

_FIRST_NODE = re.compile(r"^title:.+\n(?:[ \t]*(?:\w+:.*)?\n){0,20}---[ \t]*$", re.MULTILINE | re.I)
_TITLE = re.compile(r"title: ?\w+")
_NODE_END = re.compile(r"^===[ \t]*$", re.MULTILINE)
_CHAPTER_TAG = re.compile(r"(?<!\S)(?:chapter|chap|ch|act|episode|ep)[_:-]?\d+(?!\S)", re.I)
_COMMENT = re.compile(r"(?<!:)//.*")
_COMMAND = re.compile(r"<<((?:[^<>]|<(?!<)|>(?!>))*+)>>")
# A tag such as `#line:0a1`, but not the colour in `[color=#f00]`.
_TAGS = re.compile(r"(?<![=\"<])#\S.*")
_ASSIGNMENT = re.compile(r"\$([\w.]+)\s*(?:=|to\b)\s*(\"[^\"]*\"|\S+)(?:\s+as\s+\w+)?")
_EXPRESSION = re.compile(r"\{\s*+\$?([^{}]*+)\}")
# `[[Words|Node]]` is an option and `[[Node]]` a jump, in the first version of the language.
_LINK = re.compile(r"\[\[(?:([^\[\]|]*+)\|)?([^\[\]|]*+)\]\]")
_MARKUP = re.compile(r"\[(/?)([\w-]*+)([^\[\]]*+)\]")
_PROPERTY_VALUE = re.compile(r'="([^"]*)"')
_REPLACEMENT_MARKERS = ("select", "plural", "ordinal")


def is_yarn(text: str) -> bool:
    """Tell whether a text has a node: a title, `---`, and later `===`."""
    return bool(_FIRST_NODE.search(text[:4000]) and _NODE_END.search(text))


def parse_yarn(text: str) -> GameFile:
    """Parse a file of nodes."""
    check_length(text)
    parser = _YarnParser()
    for number, line in enumerate(text.split("\n"), 1):
        parser.read(number, line)
    return parser.finish()


class _Block(NamedTuple):
    """An open block. Options and line groups end by their indentation, a condition by a command."""

    kind: Literal["->", "=>", "condition"]
    indent: int


class _YarnParser:
    """Turns lines into steps."""

    def __init__(self) -> None:
        self._file = GameFile()
        self._blocks: list[_Block] = []
        self._headers: dict[str, str] | None = {}
        """Those of the coming node, or None inside a node's body."""
        self._line = 0

    def read(self, number: int, line: str) -> None:
        """Take in the next line."""
        self._line = number
        text = _COMMENT.sub("", protect_escapes(line)).strip()
        if not text:
            return
        if self._headers is not None:
            self._read_header(self._headers, text)
        elif text == "===":
            self._close_blocks()
            self._headers = {}
        elif _TITLE.fullmatch(text):
            raise UnreadableContent("the node above this one has no `===`; add it", number)
        else:
            self._read_body(text, indentation(line))

    def finish(self) -> GameFile:
        """Close what is still open, and return the file."""
        self._close_blocks()
        return self._file

    def _read_header(self, headers: dict[str, str], text: str) -> None:
        if text != "---":
            key, _, value = text.partition(":")
            headers[key.strip().lower()] = value.strip()
            return
        title = headers.get("title")
        if not title:
            raise UnreadableContent("this node has no `title:` above it; give it one", self._line)
        chapter = _CHAPTER_TAG.search(headers.get("tags", ""))
        heading = f"{chapter[0]}, {title}" if chapter else title
        self._file.steps.append(Step("label", self._line, title, heading=heading))
        self._headers = None

    def _read_body(self, text: str, indent: int) -> None:
        marker = text[:2]
        while self._blocks and self._blocks[-1].kind != "condition":
            if self._blocks[-1].indent < indent or self._blocks[-1] == (marker, indent):
                break
            self._close_block()
        if marker == "->" or marker == "=>":
            self._start_alternative(_Block(marker, indent), _COMMAND.sub("", text[2:]))
            return
        if marker == "[[" and (link := _LINK.match(text)):
            self._follow_link(link[1], link[2].strip())
            return
        words = _COMMAND.sub("", text)
        if _TAGS.sub("", words).strip():
            self._say_line(words, is_conditional=words != text and "<<if" in text)
        else:
            for command in _COMMAND.findall(text):
                self._read_command(command.strip())

    def _start_alternative(self, block: _Block, text: str) -> None:
        if self._blocks[-1:] != [block]:
            self._open_block(block)
        if block.kind == "->":
            self._add("choice", restore_escapes(_shown_text(text)))
        else:
            self._add("else")
            self._say_line(text, is_conditional=False)

    def _follow_link(self, words: str | None, node: str) -> None:
        if words is None:
            self._add("jump", node)
            return
        self._add("open")
        self._add("choice", restore_escapes(_shown_text(words)))
        self._add("jump", node)
        # The node goes on, since its options are only offered at its end.
        self._add("else")
        self._add("close")

    def _say_line(self, text: str, *, is_conditional: bool) -> None:
        speaker, words = split_speaker(_shown_text(text), may_be_prose=False)
        line = Step(
            "line", self._line, restore_escapes(words), speaker and restore_escapes(speaker)
        )
        if is_conditional:
            self._add("open")
            self._add("if")
        self._file.steps.append(line)
        if is_conditional:
            self._add("close")

    def _read_command(self, command: str) -> None:
        name, _, argument = command.replace("(", " (", 1).partition(" ")
        name = name.lower()
        if name in ("if", "once"):
            self._open_block(_Block("condition", 0))
            self._add("if", argument)
        elif name in ("elseif", "else", "endif", "endonce"):
            self._continue_condition(name, test=argument.strip())
        elif name in ("jump", "detour"):
            self._add("jump" if name == "jump" else "call", argument.strip())
        elif name in ("stop", "return"):
            self._add("stop")
        elif name in ("declare", "set") and (assignment := _ASSIGNMENT.fullmatch(argument.strip())):
            values = self._file.declared if name == "declare" else self._file.assigned
            if (value := literal_value(assignment[2])) is not None:
                values[assignment[1]] = value
            self._add("set", f"{assignment[1]} = {assignment[2]}")

    def _continue_condition(self, name: str, test: str) -> None:
        if all(block.kind != "condition" for block in self._blocks):
            raise UnreadableContent(f"this <<{name}>> has no <<if>>; add one", self._line)
        while self._blocks[-1].kind != "condition":
            self._close_block()
        if name.startswith("end"):
            self._close_block()
        else:
            self._add("if" if test else "else", test)

    def _open_block(self, block: _Block) -> None:
        self._blocks.append(block)
        check_depth(len(self._blocks))
        self._add("open")

    def _close_block(self) -> None:
        self._blocks.pop()
        self._add("close")

    def _close_blocks(self) -> None:
        while self._blocks:
            self._close_block()

    def _add(self, kind: StepKind, text: str = "") -> None:
        self._file.steps.append(Step(kind, self._line, text))


def _shown_text(text: str) -> str:
    """Remove tags and markup, and mark the variables."""
    text = _EXPRESSION.sub(lambda expression: variable(expression[1]), _TAGS.sub("", text))
    return without_rich_text(_MARKUP.sub(_markup_as_text, text))


def _markup_as_text(markup: re.Match[str]) -> str:
    """Most markers show nothing. One that picks among words shows the last, its general case."""
    is_closing, name, properties = markup.groups()
    values = _PROPERTY_VALUE.findall(properties)
    if is_closing or not values:
        return ""
    if name == "character":
        return f"{values[0]}: "
    return values[-1].replace("%", "").strip() if name in _REPLACEMENT_MARKERS else ""
