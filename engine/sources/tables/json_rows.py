"""Flattening JSON and JSON Lines into the rows of a table."""

from collections.abc import Container, Iterator
from typing import Any, TypeGuard

from ....schemas.sources import Columns
from ..cells import cell_text
from ..limits import MAX_COLUMNS, MAX_DEPTH, too_large
from .header import Row, column_kind, header_row

_Record = dict[str, str]

# The field that tells which list of speeches a record stood in. Real fields are in lower case.
_LIST_FIELD = "LIST"
_SPEECH_KINDS = ("speaker", "text")


def json_rows(values: list[tuple[int, Any]]) -> list[Row]:
    """Turn a file's top-level values, each with its line, into a header and rows.

    Objects at any depth are rows, and inherit the plain fields of those around them. Rows are
    numbered by line in JSON Lines, and counted from 1 in a single JSON value.
    """
    is_json_lines = len(values) > 1
    records: list[tuple[int, _Record]] = []
    for line, value in values:
        if value and _is_list_of_rows(value):
            return [(number, list(map(cell_text, row))) for number, row in enumerate(value, 1)]
        table = value if is_json_lines else data_frame_as_records(value)
        for record in _flatten(table, inherited={}, depth=0):
            number = line if is_json_lines else len(records) + 1
            records.append((number, record))
    _number_scenes([record for _, record in records])
    names = list(dict.fromkeys(name for _, record in records for name in record))
    if len(names) > MAX_COLUMNS:
        raise too_large(f"{len(names)} different keys", f"{MAX_COLUMNS}")
    rows: list[Row] = [(1, names)]
    for number, record in records:
        rows.append((number, [record.get(name, "") for name in names]))
    return rows


def _number_scenes(records: list[_Record]) -> None:
    """Make a scene of each list of speeches, unless the records' own fields tell them apart."""
    lists = [record.pop(_LIST_FIELD, "") for record in records]
    numbers = {key: str(number) for number, key in enumerate(dict.fromkeys(lists), 1)}
    if not 1 < len(numbers) < len(records):
        return
    names = {name for record in records for name in record}
    scene_names = [name for name in names if column_kind(name) == "scene"]
    scenes = {tuple(map(record.get, scene_names)) for record in records}
    if "scene" not in names and len(scenes) < len(numbers):
        for record, key in zip(records, lists, strict=True):
            record["scene"] = numbers[key]


def data_frame_as_records(value: Any) -> Any:
    """Turn the layouts in which a data frame is saved into a list of objects. Others stay."""
    if not isinstance(value, dict) or not value:
        return value
    # {"columns": ["who", "text"], "data": [["Odile", "Up."]]}
    names = value.get("columns")
    data = value.get("data")
    if _is_flat_list(names) and _is_list_of_rows(data):
        return [dict(zip(map(cell_text, names), row, strict=False)) for row in data]
    # {"who": ["Odile"], "text": ["Up."]}
    children = list(value.values())
    if _is_list_of_rows(children) and len(set(map(len, children))) == 1:
        return [dict(zip(value, row, strict=True)) for row in zip(*children, strict=True)]
    if not all(isinstance(child, dict) for child in children):
        return value
    # {"who": {"0": "Odile"}, "text": {"0": "Up."}}
    if all(key.isdigit() for child in children for key in child):
        indexes = max(children, key=len)
        return [{name: column.get(index) for name, column in value.items()} for index in indexes]
    # {"0": {"who": "Odile", "text": "Up."}}
    if all(key.isdigit() for key in value):
        return children
    return value


def _flatten(value: Any, inherited: _Record, depth: int) -> Iterator[_Record]:
    """Yield the rows in a value, which lies inside `depth` lists and objects."""
    if depth >= MAX_DEPTH and isinstance(value, list | dict):
        raise too_large("JSON nested deeper", f"{MAX_DEPTH} levels")
    if isinstance(value, list):
        if value and isinstance(value[0], dict) and _is_speech(value[0]):
            inherited = inherited | {_LIST_FIELD: str(id(value))}
        for item in value:
            yield from _flatten(item, inherited, depth + 1)
    elif isinstance(value, dict):
        yield from _flatten_object(value, inherited, depth)


def _flatten_object(value: dict[Any, Any], inherited: _Record, depth: int) -> Iterator[_Record]:
    fields, nested = _split_fields(value, inherited)
    # What is nested in a row is its metadata, unless it is rows itself.
    if not any(map(_may_hold_rows, nested)):
        yield fields
        return
    if not _is_speech(fields):
        for item in nested:
            yield from _flatten(item, fields, depth + 1)
        return
    # A script's own `name` and `content` look like a speech, though its speeches are inside it.
    inner_records = [record for item in nested for record in _flatten(item, {}, depth + 1)]
    if not any(map(_is_speech, inner_records)):
        yield fields
        return
    context = _without_kinds(fields, _SPEECH_KINDS)
    for record in inner_records:
        yield context | record


def _split_fields(value: dict[Any, Any], inherited: _Record) -> tuple[_Record, list[Any]]:
    """Separate an object's values that fit in a cell from its nested lists and objects."""
    fields: _Record = {}
    nested = []
    for key, item in value.items():
        name = cell_text(key).strip().casefold()
        if isinstance(item, list) and all(isinstance(part, str) for part in item):
            separator = " and " if name == "speakers" else " "
            fields[name] = separator.join(map(cell_text, item))
        elif isinstance(item, dict) and "name" in item and not _may_hold_rows(item):
            fields[name] = cell_text(item["name"])
        elif isinstance(item, list | dict):
            nested.append(item)
        else:
            fields[name] = cell_text(item)
    if not inherited:
        return fields, nested
    # An object's own speaker or text hides an outer one, whatever the two are called.
    own_kinds = {column_kind(name) for name, text in fields.items() if not text.isdigit()}
    return _without_kinds(inherited, own_kinds.intersection(_SPEECH_KINDS)) | fields, nested


def _without_kinds(record: _Record, kinds: Container[str | None]) -> _Record:
    return {name: text for name, text in record.items() if column_kind(name) not in kinds}


def _is_speech(record: dict[Any, Any]) -> bool:
    return header_row([(0, list(map(str, record)))], Columns()) is not None


def _is_flat_list(value: Any) -> TypeGuard[list[Any]]:
    return isinstance(value, list) and not any(isinstance(item, list | dict) for item in value)


def _is_list_of_rows(value: Any) -> TypeGuard[list[Any]]:
    return isinstance(value, list) and all(map(_is_flat_list, value))


def _may_hold_rows(value: Any) -> bool:
    return isinstance(value, list) or any(isinstance(item, list | dict) for item in value.values())
