"""A character's turns without their inner thoughts."""

import re
from collections.abc import Iterable

from ...schemas.records import Message

# A reply that was cut off can end inside its thought.
_THOUGHT = re.compile(r"<thought>.*?(?:</thought>\s*|\Z)", re.DOTALL)


def spoken(reply: str) -> str:
    return _THOUGHT.sub("", reply).strip() if "<thought>" in reply else reply


def without_thoughts(messages: Iterable[Message]) -> list[Message]:
    return [
        Message(role="assistant", content=spoken(turn["content"]))
        if turn["role"] == "assistant"
        else turn
        for turn in messages
    ]
