"""Reading a row's list of turns, whatever it calls their roles, texts and loss flags."""

from dataclasses import dataclass
from typing import Any

import orjson

from ..text.names import name_key

Row = dict[str, Any]

_ROLE_FIELDS = ("role", "from", "speaker")
_IS_USER_FIELDS = ("is_human", "is_user")
_TEXT_FIELDS = ("value", "content", "message", "text", "mes")
_LOSS_FIELDS = ("weight", "train", "training", "loss", "loss_mask")
_ROLES = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "model", "bot", "chatgpt", "ai"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "function", "function_call", "observation"), "tool"),
}


@dataclass(frozen=True, slots=True)
class Turn:
    """One turn of a row. A role that could not be told stays as it is written."""

    role: str
    text: str
    index: int | None = None
    """Its place in the row's field of replies, if it stands there."""
    masked: bool = False
    """Whether the row says that it is only context, and is not to be learnt."""


def parse_turns(value: Any) -> list[Row] | None:
    """Return a field's list of turns, which may be stored as JSON text, or None if it has none."""
    if isinstance(value, str):
        try:
            value = orjson.loads(value)
        except orjson.JSONDecodeError:
            return None
    if isinstance(value, list) and all(isinstance(turn, dict) and _label(turn) for turn in value):
        return value
    return None


def read_turns(turns: list[Row], character: str) -> list[Turn]:
    """Read turns. If some are under the character's own name, the other names are the user's."""
    labels = list(map(_label, turns))
    names = {label for label in labels if label.lower() not in _ROLES}
    own_names = {name for name in names if character and name_key(name) == name_key(character)}
    others = names - own_names if own_names else set()
    read = []
    for index, (turn, label) in enumerate(zip(turns, labels, strict=True)):
        text = content_text(turn.get(_text_field(turn)))
        role = _ROLES.get(label.lower(), label.lower())
        if label in own_names:
            role = "assistant"
        elif label in others:
            role = "user"
            text = f"{label}: {text}" if len(others) > 1 else text
        elif not text and (turn.get("tool_calls") or turn.get("function_call")):
            role = "tool"
        flags = (turn.get(field) for field in _LOSS_FIELDS)
        masked = any(map(is_off, flags)) or turn.get("masked") is True
        read.append(Turn(role, text, index, masked))
    return read


def is_off(flag: Any) -> bool:
    """Tell whether a flag or a weight is false or 0. A table's cell holds it as text."""
    return flag == 0 or (isinstance(flag, str) and flag.lower() in ("0", "0.0", "false"))


def replace_text(turn: Row, text: str) -> Row:
    """Return a turn with another text. Of its content parts, images and the like stay."""
    field = _text_field(turn)
    if not isinstance(turn[field], list):
        return turn | {field: text}
    parts = []
    has_text = False
    for part in turn[field]:
        if not _part_text(part):
            parts.append(part)
        elif not has_text:
            parts.append(part | {"text": text})
            has_text = True
    return turn | {field: parts}


def content_text(content: Any) -> str:
    """Return the text of a content that is a plain value, or a list of OpenAI's content parts."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(_part_text, content)))
    return "" if content is None else str(content)


def _label(turn: Row) -> str:
    for field in _ROLE_FIELDS:
        if turn.get(field):
            return str(turn[field])
    for field in _IS_USER_FIELDS:
        if turn.get(field) is not None:
            return "user" if turn[field] else "assistant"
    return ""


def _text_field(turn: Row) -> str:
    return next((field for field in _TEXT_FIELDS if turn.get(field) is not None), "content")


def _part_text(part: Any) -> str:
    text = part.get("text") if isinstance(part, dict) else None
    return text if isinstance(text, str) else ""
