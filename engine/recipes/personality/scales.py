"""Personality items: the built-in questions on fourteen scales, or those of a user's file."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson
import yaml

from ....schemas.errors import BadInput
from ...store.output import Output
from ...store.pins import pin_file
from ...store.storage.storage_path import StoragePath
from ...text.encoding import read_text
from ...text.json_lines import InvalidJson, read_json_lines
from ...text.language import detect_language
from ...text.words import words

BUILT_IN_SCALES = Path(__file__).with_name("scales.yaml")
_SHAPE = '{"scale": "...", "dimension": "...", "question": "..."}'

_Row = tuple[str, Any]
"""Where a row stands in its file, for messages, and the row."""


@dataclass(frozen=True, slots=True)
class ScaleItem:
    """One item of a scale. A wording that it lacks is empty."""

    scale: str
    dimension: str
    english: str
    chinese: str = ""
    traditional: str = ""
    statement: bool = False
    """It is to be agreed with or not, so a question has to be put round it."""
    lowest: int = 1
    highest: int = 5
    high: str = ""
    """What the high end of its dimension means."""
    low: str = ""
    """What the low end of its dimension means."""

    def is_high(self, rating: float) -> bool:
        """Whether a rating is above the midpoint of the item's scale."""
        return rating > (self.lowest + self.highest) / 2


def load_items(users_file: str | None, output: Output) -> list[ScaleItem]:
    """Return the items of the user's file, or else the built-in ones as the output pinned them."""
    if users_file:
        return read_items(Path(users_file))
    return built_in_items(pin_file(output, BUILT_IN_SCALES.name, BUILT_IN_SCALES))


def built_in_items(path: Path | StoragePath = BUILT_IN_SCALES) -> list[ScaleItem]:
    """Read `scales.yaml`, or a pinned copy of it."""
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        scales = yaml.load(path.read_bytes(), loader)["scales"]
        return [item for name, scale in scales.items() for item in _items_of_scale(name, scale)]
    except (yaml.YAMLError, KeyError, TypeError, ValueError, AttributeError):
        raise BadInput(
            f"{path}: not the built-in scales. Delete it to restore them, and give your own "
            "questions in recipes.personality.items"
        ) from None


def read_items(path: Path) -> list[ScaleItem]:
    """Read JSON Lines, a JSON list or CSV with an item a row, or a scale file of InCharacter's."""
    text = read_text(path, "items")
    rows = _csv_rows(path, text) if path.suffix.lower() == ".csv" else _json_rows(path, text)
    parsed = (_parse_item(row, where, default_scale=path.stem) for where, row in rows)
    items = [item for item in parsed if item]
    if not items:
        raise BadInput(f"{path}: no items; give one a line, as {_SHAPE}")
    return items


def _items_of_scale(name: str, scale: dict[str, Any]) -> Iterator[ScaleItem]:
    lowest, highest = scale["range"]
    for dimension, described in scale["dimensions"].items():
        for english, chinese, traditional in described["questions"]:
            yield ScaleItem(
                scale=name,
                dimension=dimension,
                english=english,
                chinese=chinese,
                traditional=traditional,
                lowest=lowest,
                highest=highest,
                high=described["high"],
                low=described["low"],
            )


def _csv_rows(path: Path, text: str) -> Iterator[_Row]:
    table = csv.DictReader(io.StringIO(text, newline=""))
    try:
        for row in table:
            yield f"{path}:{table.line_num}", row
    except csv.Error as error:
        raise BadInput(f"{path}:{table.line_num}: not CSV ({error})") from None


def _json_rows(path: Path, text: str) -> Iterator[_Row]:
    try:
        document = orjson.loads(text)
    except orjson.JSONDecodeError:
        yield from _json_lines_rows(path, text)
        return
    for number, row in enumerate(_rows_of_document(document), 1):
        yield f"{path}: item {number}", row


def _json_lines_rows(path: Path, text: str) -> Iterator[_Row]:
    try:
        for number, row in read_json_lines(text.split("\n")):
            yield f"{path}:{number}", row
    except InvalidJson as error:
        raise BadInput(f"{path}:{error.line}: not JSON ({error.reason}); write {_SHAPE}") from None


def _rows_of_document(document: Any) -> list[Any]:
    """InCharacter's file has the scale's name and range once, and its items under `questions`."""
    if isinstance(document, list):
        return document
    questions = document.get("questions") if isinstance(document, dict) else None
    if not isinstance(questions, dict | list):
        return [document]
    shared = {"scale": document.get("name"), "range": document.get("range")}
    rows = questions.values() if isinstance(questions, dict) else questions
    return [shared | row if isinstance(row, dict) else row for row in rows]


def _parse_item(row: Any, where: str, default_scale: str) -> ScaleItem | None:
    """Return None for one of a scale's fillers, which measure nothing."""
    fields = {str(key).lower(): row[key] for key in row} if isinstance(row, dict) else {}
    english = _first_text(fields, "question", "rewritten_en")
    chinese = _first_text(fields, "question_zh", "rewritten_zh")
    is_statement = not english and not chinese
    if is_statement:
        english = _first_text(fields, "item", "origin_en")
        chinese = _first_text(fields, "item_zh", "origin_zh")
    if not english and not chinese:
        raise BadInput(f"{where}: no `question` or `item`; write {_SHAPE}")
    if fields.get("dimension", "") is None:
        return None
    dimension = _first_text(fields, "dimension")
    if not dimension:
        raise BadInput(f"{where}: no `dimension`; write {_SHAPE}")
    if not chinese and detect_language(english) == "zh":
        chinese = english
        english = ""
    lowest, highest = _parse_range(fields.get("range"), where)
    return ScaleItem(
        scale=_first_text(fields, "scale") or default_scale,
        dimension=dimension,
        english=english,
        chinese=chinese,
        statement=is_statement,
        lowest=lowest,
        highest=highest,
        high=_first_text(fields, "high"),
        low=_first_text(fields, "low"),
    )


def _first_text(fields: dict[str, Any], *names: str) -> str:
    for name in names:
        value = fields.get(name)
        if isinstance(value, str) and words(value):
            return value.strip()
    return ""


def _parse_range(value: Any, where: str) -> tuple[int, int]:
    match value or [1, 5]:
        case [int(lowest), int(highest)] if lowest < highest:
            return lowest, highest
    raise BadInput(f"{where}: `range` must be two rising whole numbers, such as [1, 5]")
