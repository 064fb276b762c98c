"""Reading a chat that was copied as text from IRC, a messenger or a game's window."""

import re

from ...text.encoding import UnreadableContent
from ..script import Script
from .headed_text import headed_messages
from .log import ChatMessage, script_of
from .timestamps import CLOCK, NUMERIC_DATE

_TIME = rf"(?:{NUMERIC_DATE}[ T])?{CLOCK}(?: ?[AP]M)?"
_NOTICE = r"(?:\*{1,3}|-!-|<?--+>?|===) "
_NICK = r"[ @+%~&]?(?P<sender>[^\s<>/]{1,30})"
_FLAGS = re.MULTILINE | re.IGNORECASE
# `[10:01] <ann> Hello`, and `[10:01] Ann: Hello`.
_IRC = re.compile(rf"^(?P<time>(?:[\[(]?{_TIME}[\])]?[ \t]+)?)(?:<{_NICK}>[ \t]|{_NOTICE})", _FLAGS)
_TIMED = re.compile(
    rf"^(?P<time>[\[(]{_TIME}[\])]) (?:{_NOTICE}|(?P<sender>[^:\n]{{1,40}}): )", _FLAGS
)
# `Ann, [04.02.2023 10:01]` and `Ann  10:01 AM`, each above its message.
_TELEGRAM = re.compile(
    rf"^(?P<sender>[^\n]{{1,64}}), \[(?P<time>[^\n\]]{{6,24}} {CLOCK}[^\n\]]{{0,6}})\]:? *$", _FLAGS
)
_SLACK = re.compile(
    rf"^(?P<sender>[^\n:—]{{1,40}}?)(?:  | \[)(?P<time>{CLOCK} ?[AP]M)\]? *$", _FLAGS
)
# `Ann — Today at 10:01 AM`, above its message.
_DISCORD = re.compile(
    rf"^(?P<sender>[^\n]{{1,40}}?) — "
    rf"(?P<time>(?:[^\W\d]{{3,12}} [^\W\d]{{1,3}} |{NUMERIC_DATE},? )?{CLOCK}(?: ?[AP]M)?) *$",
    _FLAGS,
)
# `[2/4, 10:01 AM] Ann: Hello`, with no year.
_WHATSAPP = re.compile(
    rf"^\[(?P<time>\d\d?[/.]\d\d?\.?,? {CLOCK}[^\n\]]{{0,6}})\] (?P<sender>[^:\n]{{1,60}}): ",
    _FLAGS,
)
# The share of a log's lines that start a message or a notice, at the least.
_HEADER_SHARES = {
    _IRC: 0.8, _TIMED: 0.8, _TELEGRAM: 0.05, _SLACK: 0.2, _DISCORD: 0.1, _WHATSAPP: 0.1,
}  # fmt: skip
# A recording's transcript has such times too, and counts them from nought.
_START_OF_RECORDING = re.compile(r"\W0?0[:.]0\d")
_CLOCK_ALONE = re.compile(rf"\W*{CLOCK}\D*")
_ANY_DAY = "2000/01/01"
_DAY_AND_MONTH = re.compile(r"\A(\d\d?)[/.](\d\d?)\.?,? ")
# Telegram's `[ Photo ]` or `[In reply to Ann]`.
_LABEL = re.compile(r"\A\[(?: [^\n\]]+ |In reply to [^\n]+)\] *$", re.MULTILINE)
_FORWARDED = "[Forwarded from "
_MIN_MESSAGES = 2
_HEAD_CHARS = 4000


def is_pasted_chat(head: str) -> bool:
    """Tell whether the start of a text is laid out as one of these chats."""
    return _header_of(head) is not None


def read_pasted_chat(text: str) -> Script:
    """Read a chat. A message runs on to the next header."""
    header = _header_of(text[:_HEAD_CHARS].lstrip())
    if header is None:
        raise UnreadableContent("this is no chat that can be read; remove the source's `format`")
    return script_of([_as_typed(message) for message in headed_messages(text, header)])


def _header_of(head: str) -> re.Pattern[str] | None:
    line_count = sum(1 for line in head.splitlines() if line.strip())
    for header, share in _HEADER_SHARES.items():
        found = list(header.finditer(head))
        messages = sum(1 for match in found if match["sender"])
        if messages < _MIN_MESSAGES or len(found) < share * line_count:
            continue
        if header is not _TIMED or not _START_OF_RECORDING.match(found[0]["time"]):
            return header
    return None


def _as_typed(message: ChatMessage) -> ChatMessage:
    """Drop what the sender did not type, and date a bare time, so that gaps can be measured."""
    is_own = message.sender and not message.text.startswith(_FORWARDED)
    time = f"{_ANY_DAY} {message.time}" if _CLOCK_ALONE.fullmatch(message.time) else message.time
    time = _DAY_AND_MONTH.sub(r"\1/\2/2000 ", time)
    return message._replace(text=_LABEL.sub("", message.text) if is_own else "", time=time)
