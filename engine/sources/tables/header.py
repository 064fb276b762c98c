"""Finding a table's header, and in it the columns of speaker, text, work and scene."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from ....schemas.sources import Columns
from ...text.encoding import UnreadableContent
from ..cells import column_key

Row = tuple[int, Sequence[str]]
"""A line number and its cells."""

ColumnKind = Literal["speaker", "text", "scene"]

MAX_HEADER_ROW = 50
"""How many rows from the top are searched for the header."""

# Each list runs from the surest name to the least sure.
_SPEAKER_NAMES = (
    "speaker", "speakers", "speakername", "charactername", "character", "rawcharactertext", "char",
    "player", "role", "who", "name", "actor", "person", "from",
    "角色", "人物", "说话人", "說話人", "发言人", "姓名",
)  # fmt: skip
_TEXT_NAMES = (
    "dialogue", "dialog", "spokenwords", "linetext", "playerline", "utterance", "speech", "text",
    "line", "lines", "content", "quote", "sentence", "transcript", "message", "words", "value",
    "台词", "台詞", "臺詞", "对白", "對白", "内容", "內容", "文本",
)  # fmt: skip
_WORK_NAMES = (
    "work", "play", "movie", "movietitle", "film", "show", "series", "book", "novel",
    "作品", "剧名",
)  # fmt: skip
_SCENE_NAMES = (
    "season", "seasonid", "episode", "episodeid", "episodetitle", "chapter", "act", "actid",
    "scene", "sceneid", "dialogueid", "conversation", "conversationid",
    "集", "幕", "场", "場", "场景",
)  # fmt: skip
_KIND_BY_NAME: dict[str, ColumnKind] = {
    **dict.fromkeys(_SPEAKER_NAMES, "speaker"),
    **dict.fromkeys(_TEXT_NAMES, "text"),
    **dict.fromkeys(_SCENE_NAMES, "scene"),
}

# `12`, `1.2.30`, `00:15`, an empty cell, or R's `NA`.
_NUMERIC_CELL = re.compile(r"[\d.,:\s-]*|NA")
_SAMPLED_ROWS = 200


@dataclass(frozen=True)
class ColumnIndexes:
    """Where a table keeps each part of a line."""

    speaker: int
    text: int
    work: int | None
    scene: dict[int, str]
    """Each scene column, with the word that goes before a bare number in it: `act 2`."""


def header_row(rows: Sequence[Row], columns: Columns) -> int | None:
    """Return the index of the first row that names both a speaker and a text column.

    A title may stand above it.
    """
    speaker_keys = _accepted_keys(columns.speaker, _SPEAKER_NAMES)
    text_keys = _accepted_keys(columns.text, _TEXT_NAMES)
    for index, (_, cells) in enumerate(rows[:MAX_HEADER_ROW]):
        keys = {column_key(cell) for cell in cells}
        if keys.intersection(speaker_keys) and keys.intersection(text_keys):
            return index
    return None


def find_columns(header: Row, body: list[Row], columns: Columns) -> ColumnIndexes:
    """Choose the columns to read: those that the job names, or else those with usual names."""
    _, names = header
    keys = [column_key(name) for name in names]
    scene_columns = _matching_columns(header, columns.scene, _SCENE_NAMES)
    # Beside an episode number, a title is the episode's.
    is_serial = any(key.startswith(("season", "episode", "chapter")) for key in keys)
    work_names = _WORK_NAMES if is_serial else (*_WORK_NAMES, "title")
    work_columns = _matching_columns(header, columns.work, work_names)
    work = work_columns[0] if work_columns else None
    speaker = _column_of_words(header, body, columns.speaker, _SPEAKER_NAMES)
    if not columns.speaker:
        _check_speakers_are_not_elsewhere(header, body, speaker)
    return ColumnIndexes(
        speaker=speaker,
        text=_column_of_words(header, body, columns.text, _TEXT_NAMES),
        work=work,
        scene={index: keys[index].removesuffix("id") for index in scene_columns if index != work},
    )


def missing_header(rows: list[Row], columns: Columns) -> UnreadableContent:
    """Build the error for a table with no header. It quotes the fullest of the first rows."""
    line, cells = max(rows[:5], key=lambda row: sum(map(bool, row[1])), default=(1, []))
    return UnreadableContent(
        f"no '{columns.speaker or 'speaker'}' and '{columns.text or 'text'}' columns among "
        f"{_quote_names(cells)}; add a header row, or name them in the job file's source, "
        "as in `columns: {speaker: Who, text: Says}`. "
        "A table of characters needs `name` and `description`",
        line,
    )


@lru_cache(maxsize=1024)
def column_kind(name: str) -> ColumnKind | None:
    """Tell what a column with one of the usual names holds."""
    return _KIND_BY_NAME.get(column_key(name))


def _matching_columns(header: Row, given: str | None, usual: Sequence[str]) -> list[int]:
    """List the columns with the given name, or else with a usual one, surest first."""
    line, names = header
    keys = [column_key(name) for name in names]
    matches = [
        index
        for accepted in _accepted_keys(given, usual)
        for index, key in enumerate(keys)
        if key == accepted
    ]
    if given and not matches:
        raise UnreadableContent(f"no column '{given}'; the columns are {_quote_names(names)}", line)
    return matches


def _column_of_words(header: Row, body: list[Row], given: str | None, usual: Sequence[str]) -> int:
    """Choose the surest column that holds words, since `line` is as often a number as a text."""
    line, names = header
    keys = [column_key(name) for name in names]
    matches = _matching_columns(header, given, usual)
    for index in matches:
        is_numeric = all(_NUMERIC_CELL.fullmatch(cells[index]) for _, cells in body[:_SAMPLED_ROWS])
        if is_numeric and not given:
            continue
        if keys.count(keys[index]) > 1:
            raise UnreadableContent(f"two columns are named '{names[index]}'; rename one", line)
        return index
    return matches[0]


def _check_speakers_are_not_elsewhere(header: Row, body: list[Row], chosen: int) -> None:
    """Refuse a column with one name for all rows, if names take turns in another."""
    line, names = header
    if len({cells[chosen] for _, cells in body}) != 1:
        return
    for index in _matching_columns(header, None, _SPEAKER_NAMES):
        values = {cells[index] for _, cells in body if not _NUMERIC_CELL.fullmatch(cells[index])}
        if 1 < len(values) < len(body):
            raise UnreadableContent(
                f"every row has one '{names[chosen]}', while '{names[index]}' varies; say who "
                f"speaks in the job file's source, as in `columns: {{speaker: {names[index]}}}`",
                line,
            )


def _accepted_keys(given: str | None, usual: Sequence[str]) -> Sequence[str]:
    return [column_key(given)] if given else usual


def _quote_names(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:30]) for name in names[:20]) or "none"
