"""Cutting a work into the conversations that one character takes part in.

No speech of theirs is in two of them, so each is a target once. None crosses a stretch of the
source, and so none crosses a split or a line that is left out.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from ....schemas.records import Line, Message
from ...characters.conversation import Turn, conversation_of, format_speeches
from ...characters.stretches import Stretch
from ...hashing import digest
from ...text.words import estimate_tokens, first_sentences, last_sentences

# With a profile, a scene fits a student's context of 2,048 even where the estimate is half short.
_MAX_SCENE_TOKENS = 700
_MAX_REPLY_TOKENS = 500
_MAX_CUE_TOKENS = 200
_MAX_CUE_SPEECHES = 4
_MAX_NARRATION_TOKENS = 150
_MAX_LEAD_IN_TOKENS = 60
# In a novel, a quotation whose speaker is unknown stays in the narration.
_QUOTATION_MARKS = tuple("\"“‘'「『«")
_DOUBLE_QUOTES = re.compile('["“”「」«»]')
_COMMA_AT_LINE_END = re.compile(r"[,，]$", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Scene:
    """A real conversation that ends on a turn of the character, who is the assistant."""

    group: str
    turns: Sequence[Turn]
    lines: Sequence[Line]
    """All that its turns span, with the narration between them."""

    @property
    def name(self) -> str:
        """A hash of its lines' ids."""
        return digest([line.line_id for line in self.lines])

    @property
    def replies(self) -> list[str]:
        """The character's turns."""
        messages = [turn.message for turn in self.turns]
        return [message["content"] for message in messages if message["role"] == "assistant"]

    @property
    def partners(self) -> list[str]:
        """The others who speak in it."""
        cues = [turn for turn in self.turns if turn.message["role"] == "user"]
        speakers = [line.speaker for cue in cues for line in cue.lines if line.speaker]
        return list(dict.fromkeys(speakers))


def scenes_of(name: str, stretches: Sequence[Stretch], max_replies: int) -> Iterator[Scene]:
    """Yield the scenes in which a character answers somebody, in the script's order."""
    for stretch in stretches:
        if not any(line.speaker == name for line in stretch.lines):
            continue
        for lines in _unbroken_talk(stretch.lines):
            for turns in _cut(_with_lead_in(conversation_of(name, lines), lines), max_replies):
                first = turns[0].lines[0].position
                last = turns[-1].lines[-1].position
                shown = [line for line in lines if first <= line.position <= last]
                yield Scene(stretch.name, turns, shown)


def _unbroken_talk(lines: Sequence[Line]) -> Iterator[list[Line]]:
    """Cut at an unattributed speech, and where so much is narrated that the talk has moved on."""
    talk: list[Line] = []
    narrated = 0
    for line in lines:
        narrated = 0 if line.speaker else narrated + estimate_tokens(line.text)
        if _is_unattributed(line) or narrated > _MAX_NARRATION_TOKENS:
            yield talk
            talk = []
        talk.append(line)
    yield talk


def _is_unattributed(line: Line) -> bool:
    return not line.speaker and line.text.startswith(_QUOTATION_MARKS)


def _with_lead_in(turns: list[Turn], lines: Sequence[Line]) -> list[Turn]:
    """If the character speaks first, the line before that is their cue.

    Half of a novel's speeches would otherwise answer nothing, and be in no scene.
    """
    before = list(takewhile(lambda line: not line.speaker, lines))
    if not before or not turns or turns[0].message["role"] == "user":
        return turns
    line = before[-1]
    if _is_unattributed(line):
        text = _DOUBLE_QUOTES.sub("", line.text)
    else:
        text = f"*{last_sentences(line.text, _MAX_LEAD_IN_TOKENS)}*"
    return [Turn(Message(role="user", content=text), [replace(line, text=text)]), *turns]


def _cut(turns: Sequence[Turn], max_replies: int) -> Iterator[list[Turn]]:
    """Yield runs of whole exchanges. The first may open with the character's own words."""
    scenes: list[list[Turn]] = [[]]
    cues: list[Turn] = []
    for turn in turns:
        if turn.message["role"] == "user":
            cues = [turn]
            continue
        exchange = [*map(_as_cue, cues), _as_reply(turn)]
        scene = scenes[-1]
        was_long_silent = any(len(cue.lines) > _MAX_CUE_SPEECHES for cue in cues)
        is_full = _count(scene, "user") >= max_replies
        if was_long_silent or is_full or _tokens([*scene, *exchange]) > _MAX_SCENE_TOKENS:
            scenes.append([])
        scenes[-1] += exchange
    return (scene for scene in scenes if _count(scene, "user"))


def _as_cue(turn: Turn) -> Turn:
    """Keep the last of what the others said, which is what the character answers."""
    lines = turn.lines[-_MAX_CUE_SPEECHES:]
    while len(lines) > 1 and estimate_tokens(format_speeches(lines)) > _MAX_CUE_TOKENS:
        lines = lines[1:]
    text = last_sentences(format_speeches(lines), _MAX_CUE_TOKENS)
    return Turn(Message(role="user", content=_with_full_stops(text)), lines)


def _as_reply(turn: Turn) -> Turn:
    text = first_sentences(turn.message["content"], _MAX_REPLY_TOKENS)
    return Turn(Message(role="assistant", content=_with_full_stops(text)), turn.lines)


def _with_full_stops(text: str) -> str:
    """A novel's speech ends in a comma before "she said", and a student would learn to stop so."""
    return _COMMA_AT_LINE_END.sub(lambda comma: "." if comma[0] == "," else "。", text)


def _count(turns: Sequence[Turn], role: str) -> int:
    return sum(turn.message["role"] == role for turn in turns)


def _tokens(turns: Sequence[Turn]) -> int:
    return sum(estimate_tokens(turn.message["content"]) for turn in turns)
