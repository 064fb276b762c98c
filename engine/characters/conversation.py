"""Turning a scene's lines into a chat in which one character is the assistant."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from ...schemas.records import Line, Message


@dataclass(frozen=True, slots=True)
class Turn:
    """One turn of a chat, with the speeches that it was made from."""

    message: Message
    lines: Sequence[Line]


def conversation_of(name: str, lines: Sequence[Line]) -> list[Turn]:
    """Return consecutive lines as alternating turns. The others' speeches are the user's turns.

    Narration is left out.
    """
    speeches = [line for line in lines if line.speaker]
    turns = []
    for is_own, run in groupby(speeches, key=lambda line: line.speaker == name):
        run_lines = list(run)
        role = "assistant" if is_own else "user"
        turns.append(Turn(Message(role=role, content=format_speeches(run_lines)), run_lines))
    return turns


def format_speeches(speeches: Sequence[Line]) -> str:
    """Join speeches into one turn.

    Several speakers are named, since the last is often answering another and not the character.
    """
    if len({line.speaker for line in speeches}) > 1:
        return "\n".join(f"{line.speaker}: {line.text}" for line in speeches)
    return "\n".join(line.text for line in speeches)
