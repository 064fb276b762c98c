"""Cutting a log that is plain text into messages, at the header with which each one starts."""

import re
from collections.abc import Iterator

from .log import ChatMessage, check_length


def headed_messages(text: str, header: re.Pattern[str]) -> Iterator[ChatMessage]:
    """Yield the text between headers. A header has a `time`, and a `sender` unless in a notice."""
    check_length(text.count("\n"))
    line = 1
    counted = 0
    headers = header.finditer(text)
    current = next(headers, None)
    while current:
        following = next(headers, None)
        line += text.count("\n", counted, current.start())
        counted = current.start()
        body = text[current.end() : following.start() if following else len(text)]
        yield ChatMessage(current["sender"], body.strip(), current["time"], line)
        current = following
