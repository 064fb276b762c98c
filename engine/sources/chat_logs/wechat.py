"""Reading WeChat logs, as WeClone, PyWxDump and MemoTrace export them, or as they are copied."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from ....schemas.sources import Columns
from ..script import Script
from ..tables.header import Row, header_row
from .columns import first_filled, records_of
from .headed_text import headed_messages
from .log import ChatMessage, as_text, check_length, script_of
from .timestamps import CLOCK, NUMERIC_DATE


class _Layout(NamedTuple):
    """The columns of one exporter's table. Of several, the first that is filled counts."""

    kind: str
    text: str
    senders: tuple[str, ...]
    times: tuple[str, ...]
    chat: str = "roomname"

    @property
    def columns(self) -> Columns:
        """The columns by which the layout is known."""
        return Columns(speaker=self.senders[-1], text=self.text)


_LAYOUTS = (
    _Layout("typename", "msg", ("talker",), ("createtime",)),
    _Layout(
        "type",
        "strcontent",
        ("remark", "nickname", "sender"),
        ("strtime", "createtime"),
        "talkerid",
    ),
    _Layout("类型", "内容", ("备注", "昵称", "发送人"), ("时间",)),
)
WECHAT_COLUMNS = tuple(layout.columns for layout in _LAYOUTS)
"""The columns by which each exporter's table is known."""

_JSON_FIELDS = ("type_name", "is_sender", "talker", "room_name", "msg", "CreateTime")
_ONE = ("1", "1.0")
_TYPED_KINDS = ("", *_ONE, "text", "文本", "文本消息", "reply", "引用", "引用回复", "引用消息")
_OWN_NAME = "我"
_QUOTED_MESSAGE = re.compile(r"^(?:\[引用\]|引用[:：]|【引用消息】).*", re.MULTILINE | re.DOTALL)
# An emoticon such as `[微笑]` is typed, and stays.
_NOT_TYPED = re.compile(
    r"[\[【](?:图片|语音|视频|文件|位置|链接|名片|转账|红包|微信红包|音乐|小程序|视频号|表情包?|动画表情"
    r"|聊天记录|(?:语音|视频)通话|Photo|Voice|Video|File|Location|Link|Sticker)[\]】].*|<\??(?:xml|msg).*"
    r"|.{0,40}(?:撤回了一条消息|加入了群聊|拍了拍.{1,40}|recalled a message\.?)"
    r"|你已添加了.{1,40}现在可以开始聊天了。",
    re.DOTALL,
)

_STAMP = rf"(?P<time>{NUMERIC_DATE} {CLOCK})"
_TEXT_HEADERS = (
    # `2024-01-01 10:00:00 阿渡` or `阿渡 2024/1/1 10:00`, with the message below.
    re.compile(rf"^{_STAMP} (?P<sender>[^\s:：-][^\n:：]{{0,60}})$", re.MULTILINE),
    re.compile(rf"^(?P<sender>\S[^\n]{{0,40}}?) {{1,2}}{_STAMP} {{0,9}}$", re.MULTILINE),
    # The name, the time and the message, each on its own line.
    re.compile(rf"(?:\A|^ {{0,9}}\n)(?P<sender>\S[^\n]{{0,40}})\n{_STAMP} {{0,9}}$", re.MULTILINE),
    # `阿渡 (2024-01-01 10:00:00):`, with the message beside it.
    re.compile(rf"^(?P<sender>\S[^\n]{{0,40}}?) \({_STAMP}\):", re.MULTILINE),
)
_MIN_TEXT_HEADERS = 3
_MAX_PREAMBLE_CHARS = 300


def is_wechat_text(head: str) -> bool:
    """Tell whether a text opens with a sender and a time, and has more such lines."""
    headers = list(_text_header(head).finditer(head))
    return len(headers) >= _MIN_TEXT_HEADERS and headers[0].start() < _MAX_PREAMBLE_CHARS


def is_wechat_json(items: Sequence[Any]) -> bool:
    """Tell whether a file's first JSON value is one of PyWxDump's messages."""
    first = items[0] if items else None
    return isinstance(first, dict) and {"type_name", "talker", "msg"} <= first.keys()


def read_wechat_json(items: Sequence[tuple[int, Any]]) -> Script:
    """Read numbered JSON values, whose fields are the columns of the exporter's table."""
    check_length(len(items))
    rows = [
        (line, [as_text(item.get(field)) for field in _JSON_FIELDS])
        for line, item in items
        if isinstance(item, dict)
    ]
    return read_wechat_table([(0, list(_JSON_FIELDS)), *rows])


def read_wechat_table(rows: list[Row]) -> Script:
    """Read a table's text messages, and its replies without the message that they quote."""
    layout = max(_LAYOUTS, key=lambda layout: header_row(rows, layout.columns) is not None)
    records = records_of(rows, layout.columns)
    senders = [first_filled(record, *layout.senders) for _, record in records]
    is_own = [first_filled(record, "issender") in _ONE for _, record in records]
    # Some exporters put the other person's name on both sides of a private chat.
    others = {sender for sender, own in zip(senders, is_own, strict=True) if not own}
    messages = []
    for (line, record), sender, own in zip(records, senders, is_own, strict=True):
        is_typed = first_filled(record, layout.kind).lower() in _TYPED_KINDS
        text = _typed_text(first_filled(record, layout.text)) if is_typed else ""
        name = _OWN_NAME if own and (sender in others or not sender) else sender
        time = first_filled(record, *layout.times)
        messages.append(ChatMessage(name, text, time, line, first_filled(record, layout.chat)))
    return script_of(messages)


def read_wechat_text(text: str) -> Script:
    """Read a plain-text export."""
    messages = headed_messages(text, _text_header(text[:4000]))
    return script_of([message._replace(text=_typed_text(message.text)) for message in messages])


def _text_header(head: str) -> re.Pattern[str]:
    return max(_TEXT_HEADERS, key=lambda header: len(header.findall(head)))


def _typed_text(text: str) -> str:
    text = _QUOTED_MESSAGE.sub("", text).strip()
    return "" if _NOT_TYPED.fullmatch(text) else text
