"""Reading rows of speaker and text into scripts, whichever kind of file held them."""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ....schemas.sources import Columns
from ...text.encoding import UnreadableContent
from ...text.names import name_key
from ..script import RawLine, Script
from ..speech import (
    SIGN_OF_SPEECH,
    direction_text,
    has_directions_in_parentheses,
    spoken_text,
    unwrap,
)
from .header import ColumnIndexes, Row, find_columns, header_row, missing_header

# What tables put in the speaker's column for narration. `Nan` is a name, and `NaN` is not.
_NARRATION_LABEL = re.compile(
    r"\[.*\]|\(.*\)|(stage|scene)[ _]?directions?|directions?|narration|action|description"
    r"|n/a|(?-i:NA|na|nan|NaN)|null|none|-+|旁白",
    re.IGNORECASE,
)
_HTML_MARKUP = re.compile(r"(?P<entity>&#?\w{2,8};)|(?P<break><br ?/?>)|</?(?:[biu]|em|strong)>")
# `['Odile', "O'Tarn"]`, as a data frame saves a list.
_LISTED_NAME = re.compile(r"""(['"])(.*?)\1(?=, ?['"]|\]$)""")
_ALL_IN_PARENTHESES = re.compile(r"\s*[(（][^()（）]*[)）]\s*")
# `2`, or `2.0` as a data frame saves it.
_WHOLE_NUMBER = re.compile(r"(\d{1,18})(?:[.,]0)?")
_MAX_LABELS_IN_NOTE = 5
_MAX_LIST_CHARS = 500


def read_table(rows: list[Row], columns: Columns, sheet: str = "") -> list[Script]:
    """Return a script for each work in a table.

    Consecutive rows of one speaker in one scene are one speech. `sheet` opens each scene's label.
    """
    header_index = header_row(rows, columns)
    if header_index is None:
        raise missing_header(rows, columns)
    header = rows[header_index]
    header_line, names = header
    body = _body_rows(rows[header_index + 1 :], names)
    indexes = find_columns(header, body, columns)
    cut_parentheses = has_directions_in_parentheses([cells[indexes.text] for _, cells in body])
    muffled = _speakers_in_parentheses(body, indexes) if cut_parentheses else set()

    position = _WorkAndScene(indexes, sheet)
    lines_by_work: dict[str, list[RawLine]] = {}
    rows_without_speaker = 0
    rows_without_text = 0
    narration_labels: Counter[str] = Counter()
    only_directions: Counter[str] = Counter()
    for file_line, cells in body:
        work, scene = position.advance(cells)
        speaker = _speaker_name(cells[indexes.speaker])
        text = _strip_html(cells[indexes.text])
        speech = ""
        if not speaker:
            rows_without_speaker += 1
        elif not text.strip():
            rows_without_text += 1
        elif _NARRATION_LABEL.fullmatch(speaker):
            narration_labels[speaker] += 1
        elif speaker in muffled:
            speech = spoken_text(direction_text(text))
        else:
            speech = spoken_text(text, cut_parentheses)
            if not speech:
                only_directions[speaker] += 1
        if speech:
            line = RawLine(speaker, speech, file_line, scene)
        else:
            line = RawLine(None, direction_text(text), file_line, scene)
        if line.text:
            lines_by_work.setdefault(work, []).append(line)

    if not lines_by_work:
        raise UnreadableContent(
            f"no dialogue under '{names[indexes.text]}'; fill that column, or name another in the "
            "job file's source, as in `columns: {text: Says}`",
            header_line,
        )
    notes = []
    if rows_without_speaker:
        notes.append(f"rows with no speaker, read as narration: {rows_without_speaker:,}")
    if rows_without_text:
        notes.append(f"rows with a speaker and no text, left out: {rows_without_text:,}")
    if narration_labels:
        # Someone may be called None.
        notes.append(
            f"rows read as narration: {_list_counts(narration_labels)}; "
            "rename in the table any that is a speaker"
        )
    if only_directions:
        notes.append(f"rows all in brackets, read as narration: {_list_counts(only_directions)}")
    return [
        Script(_join_speeches(lines), title=work or None, notes=tuple(notes))
        for work, lines in lines_by_work.items()
    ]


def read_sheets(sheets: dict[str, list[Row]], columns: Columns) -> list[Script]:
    """Read each sheet of a workbook that has a header, under its name if there are several."""
    tables = {name: rows for name, rows in sheets.items() if header_row(rows, columns) is not None}
    if not tables:
        raise missing_header(max(sheets.values(), key=len, default=[]), columns)
    notes = tuple(
        f"sheet '{name}' has no header and was left out"
        for name, rows in sheets.items()
        if rows and name not in tables
    )
    return [
        replace(script, notes=script.notes + notes)
        for name, rows in tables.items()
        for script in read_table(rows, columns, sheet=name if len(tables) > 1 else "")
    ]


class _WorkAndScene:
    """Tracks the current work and scene, which spreadsheets often give only on their first row."""

    def __init__(self, indexes: ColumnIndexes, sheet: str) -> None:
        self._indexes = indexes
        self._sheet = sheet
        self._work = ""
        self._first_spellings: dict[str, str] = {}
        self._scene_parts = dict.fromkeys(indexes.scene, "")

    def advance(self, cells: Sequence[str]) -> tuple[str, str]:
        """Take in the next row, and return its work and scene."""
        title = "" if self._indexes.work is None else unwrap(cells[self._indexes.work])
        if title:
            # A slip of case or a stray stop must not make a second work, with a second cast.
            key = unicodedata.normalize("NFKC", title).casefold().rstrip(".")
            self._work = self._first_spellings.setdefault(key, title)
        for index, label in self._indexes.scene.items():
            part = unwrap(cells[index])
            if number := _WHOLE_NUMBER.fullmatch(part):
                self._scene_parts[index] = f"{label} {int(number[1])}"
            elif part:
                self._scene_parts[index] = part
        scene = ", ".join(filter(None, [self._sheet, *self._scene_parts.values()]))
        return self._work, scene


def _speaker_name(cell: str) -> str:
    """Return the name in a cell. Those of a list are joined, as for a joint speech."""
    name = unwrap(cell)
    if name.startswith(("['", '["')) and name.endswith("]"):
        return " and ".join(match[2] for match in _LISTED_NAME.finditer(name[:_MAX_LIST_CHARS]))
    return name


def _speakers_in_parentheses(body: list[Row], indexes: ColumnIndexes) -> set[str]:
    """Return those whose every row is in parentheses and yet reads as speech, like an animal's."""
    rows: Counter[str] = Counter()
    spoken: Counter[str] = Counter()
    in_the_open = set()
    for _, cells in body:
        speaker = _speaker_name(cells[indexes.speaker])
        text = cells[indexes.text]
        if _ALL_IN_PARENTHESES.fullmatch(text):
            rows[speaker] += 1
            spoken[speaker] += bool(SIGN_OF_SPEECH.search(text))
        else:
            in_the_open.add(speaker)
    return {speaker for speaker in rows if spoken[speaker] > rows[speaker] / 2} - in_the_open


def _list_counts(labels: Counter[str]) -> str:
    commonest = labels.most_common(_MAX_LABELS_IN_NOTE)
    listed = ", ".join(f"'{label}' {count:,}" for label, count in commonest)
    if len(labels) > len(commonest):
        listed += f" and {len(labels) - len(commonest):,} other labels"
    return listed


def _body_rows(rows: list[Row], names: Sequence[str]) -> list[Row]:
    """Pad rows to the header's width. Drop blank rows, Markdown's rules and repeated headers."""
    body: list[Row] = []
    for line, cells in rows:
        if cells != names and any(cell.strip().strip(":-") for cell in cells):
            padding = [""] * (len(names) - len(cells))
            body.append((line, [*cells, *padding]))
    return body


def _join_speeches(lines: list[RawLine]) -> list[RawLine]:
    """Make one speech of each run of a speaker in a scene. Narration inside it comes after it."""
    groups: list[list[RawLine]] = []
    speech: list[RawLine] = []
    for line in lines:
        if line.speaker is None:
            groups.append([line])
        elif speech and _continues(speech[0], line):
            speech.append(line)
        else:
            speech = [line]
            groups.append(speech)
    return [_join_lines(group) for group in groups]


def _continues(first: RawLine, line: RawLine) -> bool:
    if first.scene != line.scene:
        return False
    return name_key(first.speaker or "") == name_key(line.speaker or "")


def _join_lines(lines: list[RawLine]) -> RawLine:
    if len(lines) == 1:
        return lines[0]
    return lines[0]._replace(text=unwrap(" ".join(line.text for line in lines)))


def _strip_html(text: str) -> str:
    """Remove the italics and entities that scraped transcripts keep from their pages."""
    if "<" not in text and "&" not in text:
        return text
    return _HTML_MARKUP.sub(_markup_as_text, text)


def _markup_as_text(markup: re.Match[str]) -> str:
    if markup["entity"]:
        return html.unescape(markup["entity"])
    return " " if markup["break"] else ""
