"""The record of a character card, and the names that its fields go by in cards and tables."""

import ast
import math
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from ..text.encoding import clean_text
from .cells import cell_text, column_key

# Each list runs from the surest name to the least sure, in lower case and without separators.
_NAMES_BY_FIELD = {
    "id": ("id", "sourceid", "characterid", "charid", "personaid", "npcid", "uuid", "uid", "编号"),
    "name": (
        "name", "charname", "charactername", "personaname", "npcname", "fullname", "displayname",
        "character", "npc", "名字", "姓名", "名称", "角色名", "角色",
    ),
    "description": (
        "description", "charpersona", "persona", "characterdescription", "personadescription",
        "desc", "bio", "biography", "profile", "backstory", "background", "about",
        "描述", "人设", "人設", "设定", "設定", "简介", "簡介", "背景",
    ),
    "personality": ("personality", "traits", "personalitytraits", "性格"),
    "scenario": ("scenario", "worldscenario", "情景"),
    "first_mes": (
        "firstmes", "chargreeting", "greeting", "firstmessage", "greetings", "opening",
        "openingline", "开场白", "開場白", "问候语",
    ),
    "alternate_greetings": ("alternategreetings",),
    "mes_example": (
        "mesexample", "exampledialogue", "exampledialogues", "exampledialog", "examples",
        "example", "examplelines", "examplemessages", "sampledialogue", "samplelines", "quotes",
        "示例", "对话示例",
    ),
    "tags": ("tags", "tag", "标签", "標籤"),
    "language": ("language", "lang", "语言", "語言"),
}  # fmt: skip
_FIELD_BY_NAME = {name: key for key, names in _NAMES_BY_FIELD.items() for name in names}
# The other fields of the card formats. They are no columns of the user's, so `meta` lacks them.
_OTHER_CARD_FIELDS = frozenset(
    "spec spec_version nickname character_book group_only_greetings system_prompt "  # noqa: SIM905
    "post_history_instructions creator_notes creator_notes_multilingual creatorcomment "
    "extensions assets".split()
)
# Any record may have a name and a description. These fields mark a card.
_MARKS_OF_A_CARD = ("personality", "first_mes", "mes_example", "scenario")

_TAG_SEPARATOR = re.compile(r"[,;|，、\n]")
# `7.0`, as a data frame saves a column of whole numbers that has a gap.
_WHOLE_NUMBER = re.compile(r"(\d+)[.,]0")
_MAX_LIST_CELL_CHARS = 100_000
_SPEAKER_KEYS = ("role", "speaker", "from")
_TEXT_KEYS = ("content", "text", "value")


class Identity(NamedTuple):
    """What the ids of a card with a `source_id` are made from, so that a rename changes none."""

    work: str
    name: str
    """The name under which the output first met the card."""
    source_id: str | None
    """None if the output already had the character by work and name, and so goes on with those."""


@dataclass(frozen=True, slots=True)
class Card:
    """A character card, or a row of a table of characters, with its macros intact."""

    name: str
    raw: Mapping[str, Any]
    """The JSON object or the row as it came."""
    fields: Mapping[str, Any]
    """Its fields under the names of version 2."""
    source_id: str | None = None
    tags: tuple[str, ...] = ()
    meta: dict[str, Any] = field(default_factory=dict)
    """The columns that are none of a card's fields."""
    language: str | None = None
    """The code of the language that it states."""
    table_language: str | None = None
    """The language of its table as a whole, for a row that is too short to tell."""
    row: int | None = None
    """Its line in a table."""
    file: Path | None = None
    identity: Identity | None = None

    def text(self, key: str) -> str:
        """Return a field's text, which is empty if it has none."""
        return as_text(self.fields.get(key))


def is_card(value: Any) -> bool:
    """Tell whether a JSON value is a character card."""
    if not isinstance(value, dict):
        return False
    if str(value.get("spec")).startswith("chara_card"):
        return True
    fields = _unwrapped(value)
    if fields.keys() == {"name", "description"} or fields.keys() >= {"char_name", "char_persona"}:
        return True
    return "name" in fields and any(mark in fields for mark in _MARKS_OF_A_CARD)


def card_of(value: Any, row: int | None = None) -> Card:
    """Make a card of a JSON object or a row, whatever its fields are called."""
    raw = value if isinstance(value, dict) else {}
    fields, meta = _sort_fields(_unwrapped(raw))
    source_id = cell_text(fields.pop("id", None)).strip()
    if whole_number := _WHOLE_NUMBER.fullmatch(source_id):
        source_id = whole_number[1]
    tags = fields["tags"] = _tags(fields.get("tags"))
    return Card(
        name=" ".join(cell_text(fields.get("name")).split()),
        raw=raw,
        fields=fields,
        source_id=source_id or None,
        tags=tuple(tags),
        meta=meta,
        row=row,
    )


@lru_cache(maxsize=1024)
def field_named(name: str) -> str | None:
    """Return the card's field that a column stands for, if it has one of the usual names."""
    return _FIELD_BY_NAME.get(column_key(name))


def as_text(value: Any) -> str:
    """Return a field's text. Any other kind of value has none."""
    return clean_text(value).replace("\r", "").strip() if isinstance(value, str) else ""


def as_list(value: Any) -> list[Any]:
    """Return a list's items. Some programs save a list as an object keyed by index."""
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, list) else []


def _unwrapped(card: dict[str, Any]) -> dict[str, Any]:
    """Return a card's fields, which versions 2 and 3 keep under `data`."""
    return card["data"] if isinstance(card.get("data"), dict) else card


def _sort_fields(record: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return a record's fields under the names of version 2, and its other columns."""
    fields: dict[str, Any] = {}
    meta: dict[str, Any] = {}
    further_descriptions = []
    for name in sorted(record, key=_surest_first):
        value = record[name]
        key = field_named(name)
        if _is_empty(value):
            continue
        if name in _OTHER_CARD_FIELDS:
            fields[name] = value
        elif key and key not in fields:
            fields[key] = value
        elif key == "description":
            further_descriptions.append({"keys": [], "content": value, "constant": True})
        else:
            meta[cell_text(name)] = _as_json(value)
    if further_descriptions:
        fields.setdefault("character_book", {"entries": further_descriptions})
    return fields | _lists_as_card_fields(fields), meta


def _lists_as_card_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    """A table may have a list where a card has a text, and a list in one cell of text."""
    changed: dict[str, Any] = {}
    for key in ("description", "personality"):
        if isinstance(fields.get(key), list):
            changed[key] = "\n".join(map(cell_text, fields[key]))
    greetings = [
        greeting
        for key in ("first_mes", "alternate_greetings")
        for greeting in _list_in(fields.get(key)) or [fields.get(key)]
    ]
    changed["first_mes"] = greetings[0] or ""
    changed["alternate_greetings"] = [greeting for greeting in greetings[1:] if greeting]
    if examples := _list_in(fields.get("mes_example")):
        changed["mes_example"] = _examples_as_text(examples)
    return changed


def _examples_as_text(examples: list[Any]) -> str:
    """Write lines, exchanges or a list of chat messages as a card's example dialogue."""
    if all(isinstance(example, dict) and _message(example) for example in examples):
        examples = [examples]
    return "\n".join(f"<START>\n{_example_as_text(example)}" for example in examples)


def _example_as_text(example: Any) -> str:
    if isinstance(example, list):
        return "\n".join(map(_example_as_text, example))
    if not isinstance(example, dict):
        return cell_text(example)
    turns = (f"{speaker}: {cell_text(text)}" for speaker, text in example.items() if text)
    return _message(example) or "\n".join(turns)


def _message(turn: Mapping[str, Any]) -> str | None:
    """Return a chat message as `speaker: text`, or None if the object is no message."""
    speaker = next(filter(None, map(turn.get, _SPEAKER_KEYS)), None)
    text = next(filter(None, map(turn.get, _TEXT_KEYS)), None)
    return f"{speaker}: {text}" if speaker and text else None


def _tags(value: Any) -> list[str]:
    tags = _list_in(value) or _TAG_SEPARATOR.split(cell_text(value))
    return list(dict.fromkeys(filter(None, (cell_text(tag).strip() for tag in tags))))


def _list_in(value: Any) -> list[Any]:
    """Return the items of a list, or of a text that spells one as JSON or Python does."""
    if not isinstance(value, str):
        return as_list(value)
    text = value.strip()
    if not (text.startswith("[") and text.endswith("]")) or len(text) > _MAX_LIST_CELL_CHARS:
        return []
    try:
        return as_list(orjson.loads(text))
    except orjson.JSONDecodeError:
        pass
    try:
        with warnings.catch_warnings(action="ignore"):
            return as_list(ast.literal_eval(text))
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return []


def _is_empty(value: Any) -> bool:
    if isinstance(value, str):
        return value.strip() in ("", "[]")
    return value is None or value == [] or (isinstance(value, float) and math.isnan(value))


def _as_json(value: Any) -> Any:
    """Return a single value as text, as a CSV file has it, and a nested one as JSON holds it."""
    if not isinstance(value, list | dict):
        return cell_text(value).strip()
    try:
        return orjson.loads(orjson.dumps(value, default=str))
    except orjson.JSONEncodeError:
        return cell_text(value)


@lru_cache(maxsize=1024)
def _surest_first(name: str) -> int:
    key = field_named(name)
    return _NAMES_BY_FIELD[key].index(column_key(name)) if key else 0
