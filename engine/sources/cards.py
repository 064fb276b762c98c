"""Reading character cards, versions 1 to 3."""

import base64
import re
import struct
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...schemas.records import Line
from ..hashing import uniform_hash
from ..text.encoding import UnreadableContent, clean_text
from .limits import MAX_FILE_BYTES
from .script import RawLine, Script

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_CHUNK_HEADER = struct.Struct(">I4s")
_PNG_CHECKSUM_BYTES = 4

_USER = "User"
_GREETING_SCENE = "Greeting "
# Any record may have a name and a description. These fields mark a card.
_CARD_FIELDS = ("personality", "first_mes", "mes_example", "scenario")
_MAX_MACRO_DEPTH = 3

# `{{char}}`, `{{random:a,b}}`, or the older `<BOT>`.
_MACRO = re.compile(r"\{\{([^{}]*)\}\}|<(bot|char|user)>", re.IGNORECASE)
_UNESCAPED_COMMA = re.compile(r"(?<!\\),")
# `6`, `d6` or `1d6`.
_ONE_DIE = re.compile(r"1?[dD]?\d{1,9}")
_EXAMPLE_SEPARATOR = re.compile(r"<START>|END_OF_DIALOG", re.IGNORECASE)
_BLANK_LINE = re.compile(r"\n\s*\n")
# `@@depth 2`: an instruction to the chat program, and no part of the lore.
_DECORATOR_LINE = re.compile(r"^@@.*\n?", re.MULTILINE)


def is_card(value: Any) -> bool:
    """Tell whether a JSON value is a character card."""
    if not isinstance(value, dict):
        return False
    if str(value.get("spec")).startswith("chara_card"):
        return True
    fields = _card_fields(value)
    if fields.keys() == {"name", "description"}:
        return True
    return "name" in fields and any(field in fields for field in _CARD_FIELDS)


def png_card_json(content: bytes) -> bytes:
    """Return the card that a PNG holds in a text chunk. Version 3 wins over an older one."""
    chunks = _png_text_chunks(content)
    chunk = chunks.get(b"ccv3") or chunks.get(b"chara")
    if chunk is None:
        raise UnreadableContent(
            "this picture holds no character card; use the PNG as it was exported"
        )
    chunk_type, encoded = chunk
    try:
        if chunk_type == b"zTXt":
            # The first byte names the compression method.
            encoded = zlib.decompressobj().decompress(encoded[1:], MAX_FILE_BYTES)
        return base64.b64decode(encoded + b"==")
    except (ValueError, zlib.error):
        raise UnreadableContent("the card in this picture is damaged; export it again") from None


def read_card(card: Any) -> Script:
    """Read a card's lore as narration, and its greetings and example dialogue as speeches.

    A card has no lines of its own, so `file_line` counts these.
    """
    fields = _card_fields(card)
    name = " ".join(_as_text(fields.get("name")).split())
    if not name:
        raise UnreadableContent("this card has no `name`; give it one")
    nickname = _as_text(fields.get("nickname")) or name
    traits = [_fill_macros(fields.get(key), nickname) for key in ("description", "personality")]
    description = "\n\n".join(filter(None, traits))
    entries = [
        *_lore_entries(fields, description, nickname),
        *_greeting_entries(fields, name, nickname),
        *_example_entries(fields, name, nickname),
    ]
    entries = [entry for entry in entries if entry.text.strip()]
    if not entries:
        raise UnreadableContent(
            f"the card of {name} is blank; give it a description or some dialogue"
        )
    lines = [
        RawLine(entry.speaker, entry.text.strip(), file_line=number, scene=entry.scene)
        for number, entry in enumerate(entries, 1)
    ]
    return Script(
        lines, title=name, descriptions={name: description}, extras=frozenset({_USER} - {name})
    )


def is_greeting(line: Line) -> bool:
    """Return whether a line is one of a card's greetings."""
    return line.scene.startswith(_GREETING_SCENE)


class _CardEntry(NamedTuple):
    """A speech or a paragraph of a card, before the blank ones are dropped."""

    speaker: str | None
    text: str
    scene: str


def _png_text_chunks(content: bytes) -> dict[bytes, tuple[bytes, bytes]]:
    """Return each text chunk's type and data by keyword. One may stand anywhere in the file."""
    chunks = {}
    offset = len(PNG_SIGNATURE)
    while offset + _PNG_CHUNK_HEADER.size <= len(content):
        size, chunk_type = _PNG_CHUNK_HEADER.unpack_from(content, offset)
        offset += _PNG_CHUNK_HEADER.size
        if chunk_type in (b"tEXt", b"zTXt"):
            keyword, _, data = content[offset : offset + size].partition(b"\0")
            chunks[keyword.lower()] = (chunk_type, data)
        offset += size + _PNG_CHECKSUM_BYTES
    return chunks


def _card_fields(card: Any) -> dict[str, Any]:
    """Return a card's fields, which versions 2 and 3 keep under `data`."""
    if not isinstance(card, dict):
        return {}
    return card["data"] if isinstance(card.get("data"), dict) else card


def _lore_entries(fields: dict[str, Any], description: str, nickname: str) -> Iterator[_CardEntry]:
    texts = [description, _fill_macros(fields.get("scenario"), nickname)]
    lorebook = fields.get("character_book")
    if isinstance(lorebook, dict):
        for entry in _as_list(lorebook.get("entries")):
            if isinstance(entry, dict) and entry.get("enabled", True):
                content = _DECORATOR_LINE.sub("", _as_text(entry.get("content")))
                texts.append(_fill_macros(content, nickname))
    for text in texts:
        for paragraph in _BLANK_LINE.split(text):
            yield _CardEntry(None, paragraph, "Lore")


def _greeting_entries(fields: dict[str, Any], name: str, nickname: str) -> Iterator[_CardEntry]:
    greetings = [
        fields.get("first_mes"),
        *_as_list(fields.get("alternate_greetings")),
        *_as_list(fields.get("group_only_greetings")),
    ]
    for number, greeting in enumerate(greetings, 1):
        yield _CardEntry(name, _fill_macros(greeting, nickname), f"{_GREETING_SCENE}{number}")


def _example_entries(fields: dict[str, Any], name: str, nickname: str) -> Iterator[_CardEntry]:
    first_name = name.split()[0]
    character_names = "|".join(map(re.escape, sorted({name, nickname, first_name})))
    # `Odile:` or `User:` at the start of a line. Only the character's name is captured.
    turn_start = re.compile(
        rf"^[ \t]*(?:({character_names})|{_USER}|You)[ \t]*[:：]", re.IGNORECASE | re.MULTILINE
    )
    examples = _EXAMPLE_SEPARATOR.split(_fill_macros(fields.get("mes_example"), nickname))
    for number, example in enumerate(filter(str.strip, examples), 1):
        scene = f"Example {number}"
        narration, *turns = turn_start.split(example)
        yield _CardEntry(None, narration, scene)
        for character_name, text in zip(turns[::2], turns[1::2], strict=True):
            yield _CardEntry(name if character_name else _USER, text, scene)


def _fill_macros(value: Any, nickname: str) -> str:
    text = _as_text(value)
    for _ in range(_MAX_MACRO_DEPTH):
        text = _MACRO.sub(lambda macro: _expand_macro(macro, nickname), text)
    return text.strip()


def _expand_macro(macro: re.Match[str], nickname: str) -> str:
    """Return a macro's value, or the macro itself if it is unknown.

    Chance comes from a hash of the macro, so a card reads the same every time.
    """
    command, _, argument = (macro[1] or macro[2] or "").strip().partition(":")
    match command.lower():
        case "char" | "bot":
            return nickname
        case "user":
            return _USER
        case "random" | "pick":
            if argument.startswith(":"):
                options = argument[1:].split("::")
            else:
                options = _UNESCAPED_COMMA.split(argument)
            option = options[int(uniform_hash(macro[0]) * len(options))]
            return option.replace("\\,", ",").strip()
        case "roll" if _ONE_DIE.fullmatch(argument):
            sides = int(argument.lower().split("d")[-1])
            return str(1 + int(uniform_hash(macro[0]) * sides))
        case "reverse":
            return argument[::-1]
        case "comment" | "hidden_key" | "original":
            return ""
    return "" if command.startswith("//") else macro[0]


def _as_text(value: Any) -> str:
    return clean_text(value).replace("\r", "").strip() if isinstance(value, str) else ""


def _as_list(value: Any) -> list[Any]:
    """Return a list's items. Some programs save a list as an object keyed by index."""
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, list) else []
