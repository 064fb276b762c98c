"""Reading SillyTavern's chat files, which have one JSON object a message."""

import re
from collections.abc import Sequence
from typing import Any

from ...text.reasoning import strip_reasoning
from ..card_macros import fill_macros, user_in_speech
from ..script import Script
from .log import ChatMessage, as_text, check_length, script_of

# Pictures, and what the page does not show.
_NOT_TEXT = re.compile(
    r"!\[[^\[\]]*+\]\([^()]*+\)|<img\b[^<>]*+>|<!--(?:[^<>]|<(?!!--)|(?<!--)>)*+>", re.IGNORECASE
)


def is_sillytavern(items: Sequence[Any]) -> bool:
    """Tell whether a file's first values include a message. The very first may be a header."""
    return any(isinstance(item, dict) and {"mes", "is_user"} <= item.keys() for item in items[:2])


def read_sillytavern(items: Sequence[tuple[int, Any]]) -> Script:
    """Read numbered JSON values. Of a reply's swipes, `mes` is the one that the user chose."""
    check_length(len(items))
    records = [(line, item) for line, item in items if isinstance(item, dict) and "mes" in item]
    return script_of([_message(record, line) for line, record in records])


def _message(record: dict[str, Any], line: int) -> ChatMessage:
    extra = record.get("extra")
    is_narration = isinstance(extra, dict) and extra.get("type") == "narrator"
    sender = None if is_narration else as_text(record.get("name"))
    text = "" if record.get("is_system") else strip_reasoning(as_text(record["mes"]))
    text = _NOT_TEXT.sub("", text)
    # A greeting may be saved as the card has it.
    if "{{" in text:
        text = user_in_speech(fill_macros(text, as_text(record.get("name"))), seed=text)
    return ChatMessage(sender, text, as_text(record.get("send_date")), line)
