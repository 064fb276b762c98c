"""Turning the messages of any chat log into turns and scenes."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from ...text.encoding import UnreadableContent, clean_text
from ...text.names import name_key
from ..limits import MAX_ROWS, too_large
from ..script import RawLine, Script
from .timestamps import to_seconds

_SCENE_GAP_SECONDS = 2 * 60 * 60
_DIRECTION_MARKS = re.compile("[\u200e\u200f\u202a-\u202e\u2066-\u2069]")


class ChatMessage(NamedTuple):
    """One message. An attachment or a notice has no `text`, and narration has no `sender`."""

    sender: str | None
    text: str
    time: str
    """As the export writes it."""
    file_line: int
    chat: str = ""
    """What tells its chat from the others, in an export of several."""


def script_of(messages: Sequence[ChatMessage]) -> Script:
    """Make a turn of each run of one sender's messages, and start a scene after a long gap."""
    cleaned = [_cleaned(message) for message in messages]
    lines = []
    for number, scene in enumerate(_scenes(cleaned), 1):
        for _, run in groupby(scene, key=lambda message: name_key(message.sender or "")):
            first, *others = run
            text = "\n".join(message.text for message in (first, *others))
            lines.append(RawLine(first.sender, text, first.file_line, f"Conversation {number}"))
    if not any(line.speaker for line in lines):
        raise UnreadableContent(
            "this chat log has no text messages with a sender; remove it from the sources"
        )
    left_out = sum(1 for message in cleaned if not message.text)
    notes = (f"attachments and system notices left out: {left_out:,}",) if left_out else ()
    return Script(lines, notes=notes)


def check_length(count: int) -> None:
    """Refuse a log that has too many lines or messages, before they are read."""
    if count > MAX_ROWS:
        raise too_large(f"{count:,} lines or messages", f"{MAX_ROWS:,}")


def as_text(value: Any) -> str:
    """Return a JSON string or number as text. Any other value has none."""
    is_plain = isinstance(value, str | int | float) and not isinstance(value, bool)
    return clean_text(str(value)) if is_plain else ""


def _cleaned(message: ChatMessage) -> ChatMessage:
    sender = " ".join(_DIRECTION_MARKS.sub("", message.sender or "").split())
    lines = (line.strip() for line in _DIRECTION_MARKS.sub("", message.text).splitlines())
    return message._replace(sender=sender or None, text="\n".join(filter(None, lines)))


def _scenes(messages: Sequence[ChatMessage]) -> Iterator[list[ChatMessage]]:
    """Yield the text messages of each conversation. Chats that are interleaved are set apart."""
    chats: dict[str, list[tuple[ChatMessage, float | None]]] = {}
    times = to_seconds([message.time for message in messages])
    for message, time in zip(messages, times, strict=True):
        if message.text:
            chats.setdefault(message.chat, []).append((message, time))
    for chat in chats.values():
        known = [time for _, time in chat if time is not None]
        # Some programs export the newest message first.
        if known and known[0] > known[-1] and known == sorted(known, reverse=True):
            chat.reverse()
        scene: list[ChatMessage] = []
        previous = None
        for message, time in chat:
            if time is not None:
                if previous is not None and abs(time - previous) > _SCENE_GAP_SECONDS:
                    yield scene
                    scene = []
                previous = time
            scene.append(message)
        yield scene
