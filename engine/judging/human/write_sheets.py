"""Writing a sheet as a workbook, in which nothing that a model wrote can pass for a formula."""

import io
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rich.cells import cell_len

from ....schemas.errors import BadInput
from .sheet_keys import QUESTIONS, SheetKind

_LEADING_COLUMNS: dict[SheetKind, tuple[str, ...]] = {
    "rating": ("item", "character", "conversation", "reply_a", "reply_b"),
    "audit": ("item", "character", "conversation", "reply"),
}
_TRAILING_COLUMNS = ("note", "profile", "facts")
_DROPDOWN_CHOICES: dict[SheetKind, str] = {"rating": "A,B,tie", "audit": "yes,no"}
_QUESTION_TEXTS = {
    "better": "Which reply is more like the character, in voice and knowledge? A, B or tie.",
    "answers": "Does the reply answer what was asked? yes or no.",
    "in_style": "Does it sound like the character? yes or no.",
    "correct": "Is what it says correct, in the character's world? yes or no.",
}
_GUIDE = (
    "Fill in the yellow cells of the first tab. Leave one empty if you cannot tell.",
    "Work alone. Length and position earn nothing.",
    "`profile` describes the character, and `facts` is what the reply can be checked against.",
    "You may sort the rows, but keep the header and the `item` column.",
    "Save as .xlsx, or the first tab as CSV.",
)
_YELLOW = "FFF6CC"
# Widths are in characters, and heights in points.
_COLUMN_WIDTHS = {"item": 17, "character": 18, "note": 20} | dict.fromkeys(_QUESTION_TEXTS, 11)
_DEFAULT_WIDTH = 46
_GUIDE_WIDTH = 110
_WRAPPING_MARGIN = 3
_LINE_HEIGHT = 15
# These two are Excel's limits.
_MAX_ROW_HEIGHT = 409
_MAX_CELL_LENGTH = 32_767
# XML forbids these as it does control characters, but openpyxl's pattern leaves them in.
_DELETE_NONCHARACTERS = {0xFFFE: None, 0xFFFF: None}


def next_sheet_path(folder: Path, kind: SheetKind) -> tuple[int, Path]:
    """Return the first rater's number that no file has, whatever its suffix, and its path."""
    rater = 1
    while any(folder.glob(f"{kind}-{rater}.*")):
        rater += 1
    return rater, folder / f"{kind}-{rater}.xlsx"


def write_sheet(path: Path, kind: SheetKind, rows: Sequence[dict[str, str]]) -> None:
    """Write a new workbook, with the rows on its first tab and a guide on its second."""
    from openpyxl import Workbook

    workbook = Workbook()
    tab = workbook.worksheets[0]
    tab.title = kind
    columns = [*_LEADING_COLUMNS[kind], *QUESTIONS[kind], *_TRAILING_COLUMNS]
    header = {name: name for name in columns}
    _write_rows(tab, kind, columns, [header, *rows])
    _format_columns(tab, kind, columns, last_row=len(rows) + 1)
    _write_guide(workbook.create_sheet("guide"), kind)
    content = io.BytesIO()
    try:
        workbook.save(content)
        _write_new_file(path, content.getvalue())
    except OSError as error:
        raise BadInput(f"{path}: cannot write it ({error.strerror}); name another folder") from None


def _write_new_file(path: Path, content: bytes) -> None:
    """Replace no file, and leave none that is half written, which `ratings` would try to read."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(exist_ok=False)
    try:
        path.write_bytes(content)
    except OSError:
        path.unlink()
        raise


def _write_rows(
    tab: Any, kind: SheetKind, columns: Sequence[str], rows: Sequence[dict[str, str]]
) -> None:
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.styles import Alignment, PatternFill

    wrapped = Alignment(wrap_text=True, vertical="top")
    yellow = PatternFill("solid", _YELLOW)
    for row_number, row in enumerate(rows, 1):
        for column_number, name in enumerate(columns, 1):
            cell = tab.cell(row_number, column_number)
            cell.alignment = wrapped
            if name in _QUESTION_TEXTS:
                cell.fill = yellow
            text = ILLEGAL_CHARACTERS_RE.sub("", row.get(name, ""))
            if text:
                cell.value = text.translate(_DELETE_NONCHARACTERS)[:_MAX_CELL_LENGTH]
                # The type holds when the file is opened, and the prefix when the cell is edited.
                cell.data_type = "s"
                cell.quotePrefix = True
        # Left to itself, a row grows to the height of its longest reference text.
        lines = max(_count_wrapped_lines(row[name], name) for name in _LEADING_COLUMNS[kind])
        tab.row_dimensions[row_number].height = min(_LINE_HEIGHT * lines, _MAX_ROW_HEIGHT)


def _format_columns(tab: Any, kind: SheetKind, columns: Sequence[str], last_row: int) -> None:
    """Set the widths, give each question a dropdown, and make the header a frozen filter."""
    from openpyxl.styles import Font
    from openpyxl.worksheet.datavalidation import DataValidation

    for name, heading in zip(columns, tab[1], strict=True):
        heading.font = Font(bold=True)
        letter = heading.column_letter
        tab.column_dimensions[letter].width = _COLUMN_WIDTHS.get(name, _DEFAULT_WIDTH)
        if name in _QUESTION_TEXTS:
            dropdown = DataValidation("list", f'"{_DROPDOWN_CHOICES[kind]}"', allow_blank=True)
            dropdown.prompt = _QUESTION_TEXTS[name]
            dropdown.showInputMessage = True
            dropdown.add(f"{letter}2:{letter}{last_row}")
            tab.add_data_validation(dropdown)
    tab.freeze_panes = "A2"
    tab.auto_filter.ref = tab.dimensions


def _write_guide(tab: Any, kind: SheetKind) -> None:
    tab.column_dimensions["A"].width = _GUIDE_WIDTH
    for question in QUESTIONS[kind]:
        tab.append([f"`{question}`: {_QUESTION_TEXTS[question]}"])
    for line in _GUIDE:
        tab.append([line])


def _count_wrapped_lines(text: str, column: str) -> int:
    width = _COLUMN_WIDTHS.get(column, _DEFAULT_WIDTH) - _WRAPPING_MARGIN
    return sum(max(1, math.ceil(cell_len(line) / width)) for line in text.split("\n"))
