"""Reading Discord logs: DiscordChatExporter's four formats, and the messages of Discord's API."""

import re
from collections.abc import Sequence
from typing import Any

from ....schemas.sources import Columns
from ..script import Script
from ..tables.header import Row
from ..web_pages import element_text, parse_html, with_class
from .columns import first_filled, records_of
from .headed_text import headed_messages
from .log import ChatMessage, as_text, check_length, script_of

DISCORD_COLUMNS = Columns(speaker="AuthorID", text="Content")
"""The columns by which the exporter's table is known."""

# The exporter names the kinds of message that the API numbers.
_TYPED_KINDS = ("Default", "Reply", "0", "19", "")
# The other formats give a notice no kind, only these words.
_NOTICE = re.compile(
    r"(?:Pinned a message|Joined the server|Started a (?:call|thread)[\w ]*(?:\d[.,]\d[\w ]*)?"
    r"|Left the group|(?:Added|Removed) a recipient"
    r"|(?:Added|Removed) .{1,40} (?:to|from) the group)\."
    r"|Changed the channel (?:name|icon)[.:].*"
)
_CUSTOM_EMOJI = re.compile(r"<a?(:\w+:)\d+>")
_MENTION = re.compile(r"<(?:@[!&]?|#)(\d+)>")
_TIMESTAMP = re.compile(r"<t:\d+(?::\w)?>")
_DISCRIMINATOR = re.compile(r"#\d{4}$")
_ATTACHMENT_LINK = re.compile(r"https://(?:(?:cdn|media)\.discordapp\.\w+|tenor\.com)/\S+")

_TEXT_START = re.compile(r"={20,}\s+Guild: ")
_TEXT_HEADER = re.compile(
    r"^\[(?P<time>[^\[\]\n]{0,30}\d[:.]\d\d[^\[\]\n]{0,15})\] "
    r"(?P<sender>\S.{0,80}?)(?: \(pinned\))? {0,9}$",
    re.MULTILINE,
)
_TEXT_AFTER_MESSAGE = re.compile(
    r"^(?:\{(?:Attachments|Embed|Stickers|Reactions|Components|Forwarded Message)\}|={20,}) {0,9}$",
    re.MULTILINE,
)


def is_discord(items: Sequence[Any]) -> bool:
    """Tell whether a file's JSON values are an exported channel, or messages from the API."""
    first = items[0] if items else None
    if not isinstance(first, dict):
        return False
    is_message = {"author", "content", "channel_id"} <= first.keys()
    return is_message or {"guild", "channel", "messages"} <= first.keys()


def is_discord_text(head: str) -> bool:
    """Tell whether a text opens as the exporter's does."""
    return bool(_TEXT_START.match(head))


def is_discord_page(html: str) -> bool:
    """Tell whether a web page is the exporter's."""
    return "chatlog__message" in html and "chatlog__author" in html


def read_discord(items: Sequence[Any]) -> Script:
    """Read JSON values. `file_line` counts messages."""
    records = []
    for item in items:
        is_channel = isinstance(item, dict) and isinstance(item.get("messages"), list)
        records += item["messages"] if is_channel else [item]
    check_length(len(records))
    records = [record for record in records if isinstance(record, dict)]
    return script_of([_json_message(record, number) for number, record in enumerate(records, 1)])


def read_discord_table(rows: list[Row]) -> Script:
    """Read the rows of a CSV export."""
    messages = []
    for line, record in records_of(rows, DISCORD_COLUMNS):
        sender, text, time = (first_filled(record, key) for key in ("author", "content", "date"))
        messages.append(_cleaned(ChatMessage(sender, text, time, line)))
    return script_of(messages)


def read_discord_text(text: str) -> Script:
    """Read a plain-text export, in which a message's attachments and reactions follow its text."""
    messages = [
        message._replace(text=_TEXT_AFTER_MESSAGE.split(message.text, maxsplit=1)[0])
        for message in headed_messages(text, _TEXT_HEADER)
    ]
    return script_of(list(map(_cleaned, messages)))


def read_discord_page(html: str) -> Script:
    """Read a web page. Only the first message of a group has its author and date."""
    messages = []
    sender = time = ""
    for element in parse_html(html).xpath(f"//div[{with_class('chatlog__message')}]"):
        for author in element.xpath(f".//*[{with_class('chatlog__author')}]"):
            sender = element_text(author)
        for stamp in element.xpath(f".//*[{with_class('chatlog__timestamp')}]"):
            time = element_text(stamp)
        contents = element.xpath(
            f".//div[{with_class('chatlog__content')}]/*[{with_class('chatlog__markdown-preserve')}]"
        )
        text = "\n".join(map(element_text, contents))
        messages.append(_cleaned(ChatMessage(sender, text, time, element.sourceline)))
    return script_of(messages)


def _json_message(record: dict[str, Any], number: int) -> ChatMessage:
    text = as_text(record.get("content")) if as_text(record.get("type")) in _TYPED_KINDS else ""
    mentions = record.get("mentions")
    names = {
        as_text(user.get("id")): f"@{_user_name(user)}"
        for user in (mentions if isinstance(mentions, list) else [])
        if isinstance(user, dict)
    }
    text = _MENTION.sub(lambda mention: names.get(mention[1], ""), text)
    sender = _user_name(record.get("author"))
    time = as_text(record.get("timestamp"))
    return _cleaned(ChatMessage(sender, text, time, number, as_text(record.get("channel_id"))))


def _user_name(user: Any) -> str:
    if not isinstance(user, dict):
        return as_text(user)
    names = (as_text(user.get(key)) for key in ("nickname", "global_name", "name", "username"))
    return next(filter(None, names), "")


def _cleaned(message: ChatMessage) -> ChatMessage:
    text = _CUSTOM_EMOJI.sub(r"\1", _ATTACHMENT_LINK.sub("", message.text))
    text = _TIMESTAMP.sub("…", text).strip()
    sender = _DISCRIMINATOR.sub("", message.sender or "")
    return message._replace(sender=sender, text="" if _NOTICE.fullmatch(text) else text)
