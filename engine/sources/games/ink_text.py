"""Taking one line of Ink apart: its words, its tags, its glue and its diverts."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .steps import StepKind, check_depth, variable
from .text import without_rich_text

_COMMENT = re.compile(r"(?<![\\:])//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_INNERMOST_BRACES = re.compile(r"\{([^{}]*+)\}")
_SEQUENCE_MARKS = "&!~$"
_TAG_START = re.compile(r"(?<![=<])#")
_SPEAKER_TAG = re.compile(r"\s*+(?:speaker|character|char|name|who|actor)\s*+[:= ](.*)", re.I)
# `-> knot.stitch(arguments)`, or `<- thread`.
_DIVERT = re.compile(r"(->|<-)\s*+([\w.]*+)\s*+(?:\([^()]*+\))?")
# Godot's rich text. Other words in square brackets are shown.
_BBCODE = re.compile(
    r"\[/?(?:[bius]|color|wave|shake|rainbow|center|font\w*|pulse|tornado|fade)(?:[ =][^\[\]]*+)?\]"
)
_ENDINGS = ("END", "DONE", "")
_GLUE = "<>"

_Flow = list[tuple[StepKind, str]]


class InkText(NamedTuple):
    """What a line shows, and where the story goes after it."""

    words: str
    speaker: str | None
    """Whom a tag names, for this line and those after it."""
    glued_before: bool
    glued_after: bool
    flow: _Flow


def without_comments(text: str) -> str:
    """Remove the comments. Every line keeps its number."""
    return _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)


def parse_text(text: str) -> InkText:
    """Parse a line. Of the alternatives within it, the first that has words is shown."""
    flow: _Flow = []
    text = _resolve_braces(text, flow)
    flow += _diverts(text)
    words, *tags = _TAG_START.split(_DIVERT.sub("", text))
    names = [match[1].strip() for match in map(_SPEAKER_TAG.match, tags) if match]
    words = words.strip()
    return InkText(
        words=without_rich_text(_BBCODE.sub("", words.replace(_GLUE, ""))),
        speaker=names[-1].replace("_", " ") if names else None,
        glued_before=words.startswith(_GLUE),
        glued_after=words.endswith(_GLUE),
        flow=flow,
    )


def _resolve_braces(text: str, flow: _Flow) -> str:
    """Replace each `{variable}`, `{test: yes|no}` and `{one|two}`, from the inside out."""

    def resolve(braces: re.Match[str]) -> str:
        content = braces[1].replace("||", " or ") if ":" in braces[1] else braces[1]
        test, colon, alternatives = content.partition(":")
        if not colon or "|" in test:
            if "|" not in content:
                return variable(content)
            alternatives = content.lstrip(_SEQUENCE_MARKS)
        texts = alternatives.split("|")
        if _DIVERT.search(alternatives):
            flow.append(("open", ""))
            for index, alternative in enumerate(texts):
                flow.append(("else" if index else "if", ""))
                flow.extend(_diverts(alternative))
            flow.append(("close", ""))
        shown = (_DIVERT.sub("", alternative) for alternative in texts)
        return next((words for words in shown if words.strip()), "")

    depth = 0
    while _INNERMOST_BRACES.search(text):
        depth += 1
        check_depth(depth)
        text = _INNERMOST_BRACES.sub(resolve, text)
    return text


def _diverts(text: str) -> Iterator[tuple[StepKind, str]]:
    """Yield a line's diverts. A tunnel, `-> knot ->`, and a thread both come back."""
    diverts = _DIVERT.findall(text)
    for index, (arrow, target) in enumerate(diverts):
        is_last = index == len(diverts) - 1
        if target not in _ENDINGS:
            yield "jump" if arrow == "->" and is_last else "call", target
        elif target or (not is_last and arrow == "->"):
            yield "stop", ""
