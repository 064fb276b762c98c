"""Reading a table of characters, one a row, as cards."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from ....schemas.sources import Columns
from ...text.encoding import UnreadableContent
from ...text.language import detect_language, language_code
from ...text.language_id import identify_language
from ...text.names import title_case_name
from ..card_fields import Card, as_list, card_of, field_named, is_card
from ..cards import read_card
from ..script import Script
from .header import MAX_HEADER_ROW, Row, header_row
from .json_rows import data_frame_as_records

Record = tuple[int, Mapping[str, Any]]
"""A line number, and a row's values by their columns' names."""

# How programs write a missing value.
_EMPTY_CELLS = frozenset(["NA", "#N/A", "NaN", "nan", "NULL", "null"])
_MAX_FAULTS_LISTED = 20
_ROWS_FOR_LANGUAGE = 50
# In a table of speeches, speakers come again and again.
_MIN_SHARE_OF_DISTINCT_NAMES = 0.8
_MIN_ROWS_TO_TELL = 3


def characters_header_row(rows: Sequence[Row]) -> int | None:
    """Return the index of the first row that names a column of names and one of descriptions."""
    for index, (_, cells) in enumerate(rows[:MAX_HEADER_ROW]):
        fields = set(map(field_named, cells))
        if "name" in fields and not fields.isdisjoint(("description", "personality")):
            return index
    return None


def records_of(rows: Sequence[Row]) -> list[Record]:
    """Return the rows under a header of characters, if there is one, without the blank ones."""
    index = characters_header_row(rows)
    if index is None:
        return []
    line, header = rows[index]
    names = [name.strip() for name in header]
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise UnreadableContent(f"two columns are named '{name}'; rename one", line)
    records: list[Record] = []
    for line, cells in rows[index + 1 :]:
        # Markdown's rules and repeated headers are no rows.
        if cells != header and any(cell.strip().strip(":-") for cell in cells):
            values = ("" if cell.strip() in _EMPTY_CELLS else cell for cell in cells)
            padded = zip_longest(names, values, fillvalue="")
            records.append((line, {name: value for name, value in padded if name}))
    return records


def records_in_json(values: Sequence[tuple[int, Any]]) -> list[Record]:
    """Return the objects of JSON Lines by their line, or those of one JSON value counted from 1."""
    if len(values) != 1:
        return [
            (line, item)
            for line, value in values
            for item in (value if isinstance(value, list) else [value])
            if isinstance(item, dict)
        ]
    items = _objects_of(values[0][1])
    return [(number, item) for number, item in enumerate(items, 1) if isinstance(item, dict)]


def holds_characters(records: Sequence[Record], columns: Columns) -> bool:
    """Tell whether records describe characters, and are no speeches."""
    header = [(0, list(dict.fromkeys(name for _, record in records for name in record)))]
    if columns != Columns() or characters_header_row(header) is None:
        return False
    others = (value for _, row in records for name, value in row.items() if not _is_field(name))
    if any(map(_holds_speeches, others)):
        return False
    if header_row(header, columns) is None:
        return True
    names = {card_of(record).name for _, record in records}
    return len(names) >= max(_MIN_SHARE_OF_DISTINCT_NAMES * len(records), _MIN_ROWS_TO_TELL)


def is_table_of_speeches(rows: list[Row], columns: Columns) -> bool:
    """Tell whether rows have the header of a table of speeches, and describe no characters."""
    has_header = header_row(rows, columns) is not None
    return has_header and not holds_characters(records_of(rows), columns)


def read_characters(records: Sequence[Record]) -> list[Script]:
    """Return the script of each row's card. Bad rows are refused together, each by its line."""
    if not records:
        raise UnreadableContent(
            "no characters found; a table of them needs the columns `name` and `description`"
        )
    cards = [_card_of_row(line, record) for line, record in records]
    faults = list(_faults(cards))
    if faults:
        raise _bad_rows(faults)
    language = _table_language(cards)
    scripts = [read_card(_with_table_language(card, language)) for card in cards]
    return list(map(_capitalised, scripts))


def _objects_of(value: Any) -> list[Any]:
    """Return the rows of a list, a data frame, an object around a list, or a lone row."""
    if not isinstance(value, dict):
        return as_list(value)
    name = next((child for key, child in value.items() if field_named(key) == "name"), None)
    lists = [child for child in value.values() if isinstance(child, list)]
    if isinstance(name, list) and len(lists) == len(value):
        return [dict(zip(value, row, strict=True)) for row in zip_longest(*lists)]
    if name is None and len(lists) == 1:
        return lists[0]
    rows = value if isinstance(name, str) else data_frame_as_records(value)
    return rows if isinstance(rows, list) else [rows]


def _is_field(name: str) -> bool:
    return name == "character_book" or field_named(name) is not None


def _holds_speeches(value: Any) -> bool:
    """A script in JSON may have a `name` and a `description` of its own, around its speeches."""
    if not isinstance(value, list | dict):
        return False
    if isinstance(value, dict) and header_row([(0, list(map(str, value)))], Columns()) is not None:
        return True
    return any(map(_holds_speeches, as_list(value)))


def _card_of_row(line: int, record: Mapping[str, Any]) -> Card:
    card = card_of(record, row=line)
    stated = card.text("language")
    return replace(card, language=language_code(stated)) if stated else card


def _faults(cards: Sequence[Card]) -> Iterator[tuple[int, str]]:
    """Yield the line of each bad row, and what is wrong with it."""
    first_by_id: dict[str, Card] = {}
    for card in cards:
        line = card.row or 0
        first = first_by_id.setdefault(card.source_id, card) if card.source_id else card
        if not card.name:
            yield line, "no name"
        elif not _is_described(card):
            yield line, f"{card.name} has no description"
        elif first is not card and first.raw != card.raw:
            yield line, f"the id '{card.source_id}' is also on line {first.row}"
        elif card.text("language") and not card.language:
            yield line, f"'{card.text('language')}' is no language; write a code such as en or fr"


def _is_described(card: Card) -> bool:
    if card.text("description") or card.text("personality"):
        return True
    # A card may show its character by dialogue alone, and the teacher then describes them.
    return is_card(card.raw) and bool(card.text("mes_example"))


def _bad_rows(faults: Sequence[tuple[int, str]]) -> UnreadableContent:
    (line, fault), *others = faults
    if not others:
        return UnreadableContent(f"{fault}; mend or delete this row", line)
    listed = [f"  line {line}: {fault}" for line, fault in faults[:_MAX_FAULTS_LISTED]]
    if unlisted := faults[_MAX_FAULTS_LISTED:]:
        listed.append(f"  and {len(unlisted):,} more, from line {unlisted[0][0]} on")
    return UnreadableContent("\n".join([f"mend or delete {len(faults):,} rows:", *listed]), line)


def _table_language(cards: Sequence[Card]) -> str | None:
    """Descriptions such as "Grumpy dwarf smith" show their language only all together."""
    unstated = [card for card in cards if not card.language][:_ROWS_FOR_LANGUAGE]
    text = " ".join(card.text("description") or card.text("personality") for card in unstated)
    detected = detect_language(text)
    if detected in ("en", "zh"):
        return detected
    return identify_language(text) or ("en" if text.isascii() else None)


def _with_table_language(card: Card, language: str | None) -> Card:
    letters = list(filter(str.isalpha, card.text("description")))
    is_latin = 2 * sum(map(str.isascii, letters)) >= len(letters)
    return replace(card, table_language=language) if is_latin or language != "en" else card


def _capitalised(script: Script) -> Script:
    """Spell a title as the cast spells a name in lower case, or prompts would cite it as a work."""
    title = script.title or ""
    return replace(script, title=title_case_name(title.upper())) if title.islower() else script
