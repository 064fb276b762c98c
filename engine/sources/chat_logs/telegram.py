"""Reading Telegram Desktop's export of one chat or of all, as JSON or as web pages."""

from collections.abc import Iterator, Sequence
from typing import Any

from ..script import Script
from ..web_pages import element_text, parse_html, with_class
from .log import ChatMessage, as_text, check_length, script_of

_DELETED_ACCOUNT = "Deleted Account"
# These mark words that the sender passed on, and did not write.
_PASSED_ON = ("forwarded_from", "via_bot")


def is_telegram(value: Any) -> bool:
    """Tell whether a JSON value holds a chat whose messages have Telegram's fields."""
    return any(
        "type" in message and {"from_id", "actor_id"} & message.keys()
        for messages in _chats(value)
        for message in messages[:5]
    )


def is_telegram_page(html: str) -> bool:
    """Tell whether a web page is one of an export's."""
    return 'class="message default' in html and 'class="from_name"' in html


def read_telegram(values: Sequence[Any]) -> Script:
    """Read the JSON export. `file_line` counts messages."""
    chats = [chat for value in values for chat in _chats(value)]
    check_length(sum(map(len, chats)))
    messages: list[ChatMessage] = []
    for number, records in enumerate(chats):
        for record in records:
            is_own = record.get("type") != "service" and record.keys().isdisjoint(_PASSED_ON)
            text = "".join(_text_parts(record.get("text"))) if is_own else ""
            sender = as_text(record.get("from")) or _DELETED_ACCOUNT
            time = as_text(record.get("date_unixtime") or record.get("date"))
            messages.append(ChatMessage(sender, text, time, len(messages) + 1, chat=str(number)))
    return script_of(messages)


def read_telegram_page(html: str) -> Script:
    """Read a page of the export. A message with no name is from the sender of the one before."""
    messages = []
    sender = _DELETED_ACCOUNT
    for element in parse_html(html).xpath(f"//div[{with_class('message')}]"):
        # A forwarded message's name and text are one level further in.
        parts = {part.get("class", ""): part for part in element.xpath("div[@class='body']/div")}
        if "from_name" in parts:
            sender = as_text(parts["from_name"].text).strip() or _DELETED_ACCOUNT
        text = element_text(parts["text"]) if "text" in parts else ""
        time = next((part.get("title", "") for name, part in parts.items() if "date" in name), "")
        if parts:
            messages.append(ChatMessage(sender, text, time, element.sourceline))
    return script_of(messages)


def _chats(value: Any) -> list[list[dict[str, Any]]]:
    """Return the messages of each chat."""
    if not isinstance(value, dict):
        return []
    chats = [value]
    for key in ("chats", "left_chats"):
        if isinstance(value.get(key), dict) and isinstance(value[key].get("list"), list):
            chats += value[key]["list"]
    return [
        [message for message in chat["messages"] if isinstance(message, dict)]
        for chat in chats
        if isinstance(chat, dict) and isinstance(chat.get("messages"), list)
    ]


def _text_parts(text: Any) -> Iterator[str]:
    """Formatted text is a list of strings and of objects that hold one."""
    for part in text if isinstance(text, list) else [text]:
        yield as_text(part.get("text") if isinstance(part, dict) else part)
