"""Telling which program exported a chat log, and handing the log to that program's reader."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import Any

from ....schemas.sources import Columns, Format
from ...text.encoding import UnreadableContent
from ...text.json_lines import read_json_values
from ..script import Script
from ..tables.csv_rows import csv_rows, find_separator
from ..tables.header import Row, header_row
from ..web_pages import is_web_page
from . import discord, pasted, sillytavern, telegram, wechat, whatsapp

CHAT_FORMATS: tuple[Format, ...] = (
    "sillytavern",
    "telegram",
    "whatsapp",
    "discord",
    "wechat",
    "pasted_chat",
)

_TABLES: list[tuple[Columns, Format]] = [
    *((columns, "wechat") for columns in wechat.WECHAT_COLUMNS),
    (discord.DISCORD_COLUMNS, "discord"),
]
_JSON_START = re.compile(r'\s*(?:\[\s*)?\{\s*"')
_JSON_LOG_KEY = re.compile('"(?:is_user|from_id|guild|channel_id|type_name)"')
_HEAD_CHARS = 4000


def chat_format(text: str) -> Format | None:
    """Recognise a log that is JSON, a web page, CSV or plain text."""
    if _JSON_START.match(text):
        return _json_format(text)
    if is_web_page(text):
        if telegram.is_telegram_page(text):
            return "telegram"
        return "discord" if discord.is_discord_page(text) else None
    head = text[:_HEAD_CHARS].lstrip()
    if table := _chat_table(text):
        return table[1]
    if whatsapp.is_whatsapp(head):
        return "whatsapp"
    if discord.is_discord_text(head):
        return "discord"
    if pasted.is_pasted_chat(head):
        return "pasted_chat"
    return "wechat" if wechat.is_wechat_text(head) else None


def chat_format_of_rows(rows: list[Row]) -> Format | None:
    """Recognise a log by a table's header."""
    for columns, format in _TABLES:
        if header_row(rows, columns) is not None:
            return format
    return None


def read_chat_rows(rows: list[Row], format: Format) -> Script:
    """Read a log from a table's rows."""
    if format == "wechat":
        return wechat.read_wechat_table(rows)
    if format == "discord":
        return discord.read_discord_table(rows)
    raise _wrong_kind("a table", format)


def read_chat_text(text: str, format: Format) -> Script:
    """Read a log in whichever of its program's forms the text has."""
    if _JSON_START.match(text):
        return _read_json(_items(read_json_values(text)), format)
    if table := _chat_table(text):
        return read_chat_rows(csv_rows(text, table[0]), format)
    match format, is_web_page(text):
        case "telegram", True:
            return telegram.read_telegram_page(text)
        case "discord", True:
            return discord.read_discord_page(text)
        case "discord", False:
            return discord.read_discord_text(text)
        case "whatsapp", False:
            return whatsapp.read_whatsapp(text)
        case "wechat", False:
            return wechat.read_wechat_text(text)
        case "pasted_chat", False:
            return pasted.read_pasted_chat(text)
    raise _wrong_kind("text of another kind", format)


def _json_format(text: str) -> Format | None:
    # Only a likely log is parsed here, since any other file is parsed again by its own reader.
    if not _JSON_LOG_KEY.search(text):
        return None
    items = [item for _, item in _items(islice(read_json_values(text), 2))]
    if sillytavern.is_sillytavern(items):
        return "sillytavern"
    if items and telegram.is_telegram(items[0]):
        return "telegram"
    if wechat.is_wechat_json(items):
        return "wechat"
    return "discord" if discord.is_discord(items) else None


def _read_json(items: list[tuple[int, Any]], format: Format) -> Script:
    if format == "sillytavern":
        return sillytavern.read_sillytavern(items)
    if format == "telegram":
        return telegram.read_telegram([item for _, item in items])
    if format == "discord":
        return discord.read_discord([item for _, item in items])
    if format == "wechat":
        return wechat.read_wechat_json(items)
    raise _wrong_kind("JSON", format)


def _items(values: Iterable[tuple[int, Any]]) -> list[tuple[int, Any]]:
    """Unpack the lists. Their items have no lines of their own, and are counted instead."""
    items: list[tuple[int, Any]] = []
    for line, value in values:
        items += enumerate(value, len(items) + 1) if isinstance(value, list) else [(line, value)]
    return items


def _chat_table(text: str) -> tuple[Columns, Format] | None:
    """Return the columns and the format of a log that is CSV."""
    head = text[:_HEAD_CHARS].lower()
    for columns, format in _TABLES:
        # Most files are no log, and a search for one word is quicker than one for a header.
        if (columns.speaker or "").lower() in head and find_separator(text, columns):
            return columns, format
    return None


def _wrong_kind(kind: str, format: Format) -> UnreadableContent:
    return UnreadableContent(
        f"this is {kind}, and no {format} export that can be read; remove the source's `format`"
    )
