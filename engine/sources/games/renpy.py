"""Parsing Ren'Py: characters, labels, say statements, menus, conditions and jumps."""

import re
from typing import Literal, NamedTuple

from ...text.normalize import word_set
from .renpy_lines import STRING, Statement, shown_text, statements
from .steps import GameFile, Step, StepKind, check_depth, check_length, variable

# Blocks of code, layout or translation, whose strings nobody says in the story.
_SKIPPED_BLOCKS = word_set(
    "init python screen transform style image layeredimage translate testcase testsuite show "
    "scene camera"
)
_KEYWORDS = _SKIPPED_BLOCKS | word_set(
    "define default hide with play queue stop voice pause window nvl pass set use text add key "
    "renpy rpy old new"
)
_NARRATORS = word_set("narrator nvl_narrator centered vcentered adv name_only")

_FIRST_WORD = re.compile(r"\w*")
_LABEL = re.compile(r"label\s+([\w.]+)")
_TRANSFER = re.compile(r"(?:jump|call)\s+(?:expression\s+[\"']?)?([\w.]*)")
# `e happy @ -sad "Words."`, `"Eileen" "Words."` or `"Words."`, and whatever follows.
_SAY = re.compile(
    rf"(?:(?P<who>[^\W\d][\w.]*+)[\w\s@-]*+|(?P<name>{STRING})\s*+)?(?P<what>{STRING})", re.DOTALL
)
_CHOICE = re.compile(STRING, re.DOTALL)
_ASSIGNMENT = re.compile(
    r"(?:(?P<declares>define|default)\s+(?:-?\d+\s+)?|(?:init\s+(?:-?\d+\s+)?)?\$\s*)?"
    r"(?:store\.|character\.)?(?P<name>[\w.]++)\s*=(?!=)\s*(?P<value>.*)",
    re.DOTALL,
)
# `_("Eileen")` marks a string for translation.
_TRANSLATABLE = rf"(?:_{{1,2}}p?\(\s*)?[ur]?(?P<string>{STRING})"
_LITERAL = re.compile(rf"{_TRANSLATABLE}\s*\)?|(?P<number>-?\d+(?:\.\d+)?)", re.DOTALL)
_CHARACTER_CALL = re.compile(r"(?P<dynamic>Dynamic)?Character\s*\(\s*")
_FIRST_ARGUMENT = re.compile(rf"{_TRANSLATABLE}|(?P<variable>[\w.]++)(?!\s*=)", re.DOTALL)
_NAME_ARGUMENT = re.compile(r"\bname\s*=\s*")
_KIND_ARGUMENT = re.compile(r"\bkind\s*=\s*(\w+)")
_DYNAMIC_ARGUMENT = re.compile(r"\bdynamic\s*=\s*True")

_LABEL_LINE = re.compile(r"^ {0,8}label [\w.]+ ?(?:\(.{0,200}\))?:", re.MULTILINE)
_SAY_LINE = re.compile(r'^[ \t]{1,40}(?:\w+ ){0,4}".*"$', re.MULTILINE)


def is_renpy(head: str) -> bool:
    """Tell whether the start of a text has a label and an indented say statement."""
    return bool(_LABEL_LINE.search(head) and _SAY_LINE.search(head))


def parse_renpy(text: str) -> GameFile:
    """Parse a script. A speaker who is a character's variable is marked as a variable."""
    check_length(text)
    parser = _RenpyParser()
    for statement in statements(text):
        parser.read(statement)
    return parser.finish()


class _Block(NamedTuple):
    """An open block, with the indentation of the statement that opened it."""

    kind: Literal["menu", "choice", "condition", "code", "translation"]
    indent: int


class _RenpyParser:
    """Turns statements into steps, following the indentation."""

    def __init__(self) -> None:
        self._file = GameFile()
        self._blocks: list[_Block] = []
        self._menus_with_choices: set[int] = set()
        self._global_label = ""
        self._line = 0

    def read(self, statement: Statement) -> None:
        """Take in the next statement."""
        self._line, indent, text = statement
        word = match[0] if (match := _FIRST_WORD.match(text)) else ""
        self._close_blocks(indent, continues_condition=word in ("elif", "else"))
        inside = self._blocks[-1].kind if self._blocks else None
        if inside == "translation":
            return
        if assignment := _ASSIGNMENT.fullmatch(text):
            self._assign(assignment["name"], assignment["value"], bool(assignment["declares"]))
            self._add("set", f"{assignment['name']} = {assignment['value']}")
        elif inside == "code":
            return
        elif text.endswith(":"):
            self._open_block(word, statement, in_menu=inside == "menu")
        elif word in ("jump", "call"):
            self._transfer(word, text)
        elif word == "return":
            self._add("stop")
        elif say := _SAY.match(text):
            self._say(say)

    def finish(self) -> GameFile:
        """Close what is still open, and return the file."""
        self._close_blocks(-1, continues_condition=False)
        return self._file

    def _close_blocks(self, indent: int, *, continues_condition: bool) -> None:
        while self._blocks and self._blocks[-1].indent >= indent:
            if continues_condition and self._blocks[-1] == ("condition", indent):
                return
            block = self._blocks.pop()
            if block.kind == "condition":
                self._add("close")
            elif block.kind == "menu" and block.indent in self._menus_with_choices:
                self._menus_with_choices.remove(block.indent)
                self._add("close")

    def _open_block(self, word: str, statement: Statement, *, in_menu: bool) -> None:
        _, indent, text = statement
        if in_menu and (choice := _CHOICE.match(text)):
            # A menu's caption is said before its alternatives open.
            if self._blocks[-1].indent not in self._menus_with_choices:
                self._menus_with_choices.add(self._blocks[-1].indent)
                self._add("open")
            self._add("choice", shown_text(choice[0]))
            self._blocks.append(_Block("choice", indent))
        elif label := _LABEL.match(text):
            self._start_label(label[1])
        elif word == "menu":
            self._blocks.append(_Block("menu", indent))
        elif word in ("if", "while", "elif", "else"):
            if self._blocks[-1:] != [("condition", indent)]:
                self._add("open")
                self._blocks.append(_Block("condition", indent))
            self._add("else" if word == "else" else "if", text[len(word) : -1])
        elif word in _SKIPPED_BLOCKS:
            self._blocks.append(_Block("translation" if word == "translate" else "code", indent))
        check_depth(len(self._blocks))

    def _start_label(self, name: str) -> None:
        name = self._full_label(name)
        self._global_label = name.partition(".")[0]
        # The story runs on into a label from the statement above it.
        self._add("jump", name)
        self._add("label", name)

    def _full_label(self, name: str) -> str:
        return self._global_label + name if name.startswith(".") else name

    def _transfer(self, word: str, text: str) -> None:
        target = match[1] if (match := _TRANSFER.match(text)) else ""
        if word == "jump":
            self._add("jump", self._full_label(target))
        elif target != "screen":
            self._add("call", self._full_label(target))

    def _say(self, say: re.Match[str]) -> None:
        who = say["who"]
        if who in _KEYWORDS and who not in self._file.characters:
            return
        speaker = None
        if say["name"]:
            speaker = shown_text(say["name"])
        elif who and who not in _NARRATORS and who != "extend":
            speaker = variable(who)
        kind = "extend" if who == "extend" else "line"
        self._file.steps.append(Step(kind, self._line, shown_text(say["what"]), speaker))

    def _assign(self, name: str, value: str, declares: bool) -> None:
        if literal := _LITERAL.fullmatch(value):
            text = literal["number"] or shown_text(literal["string"])
            if name == "config.name":
                self._file.title = text
            (self._file.declared if declares else self._file.assigned)[name] = text
        elif call := _CHARACTER_CALL.search(value):
            character = _character_name(value[call.end() :], is_dynamic=bool(call["dynamic"]))
            self._file.characters.setdefault(name, character)
        elif "renpy.input" in value:
            self._file.typed_in.add(name)

    def _add(self, kind: StepKind, text: str = "") -> None:
        self._file.steps.append(Step(kind, self._line, text))


def _character_name(arguments: str, *, is_dynamic: bool) -> str | None:
    """Return the name in the arguments of a `Character`, which may be a variable's value."""
    name = _FIRST_ARGUMENT.match(arguments)
    if not name and (keyword := _NAME_ARGUMENT.search(arguments)):
        name = _FIRST_ARGUMENT.match(arguments, keyword.end())
    if not name:
        kind = _KIND_ARGUMENT.search(arguments)
        inherits_name = kind and kind[1] not in (*_NARRATORS, "nvl", "bubble")
        return variable(kind[1]) if kind and inherits_name else None
    if name["variable"]:
        return None if name["variable"] == "None" else variable(name["variable"])
    text = shown_text(name["string"])
    return variable(text) if is_dynamic or _DYNAMIC_ARGUMENT.search(arguments) else text
