"""What Word files and web pages share: writing their paragraphs and tables out as plain text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from ...schemas.sources import Columns
from ..text.encoding import clean_text
from ..text.names import bare_name
from .tables.header import header_row

Table = list[list[str]]
"""The text of each cell, row by row."""

WriteBlocks = Callable[[Sequence[str | Table]], str]
"""Writes out a document's paragraphs and tables. Its headings are as in Markdown."""

_HEADING_MARKS = re.compile(r"^#+ ")
_MAX_NAME_CHARS = 40
_MAX_NAME_WORDS = 4
_MIN_EMPTY_SHARE = 0.1
# A merged cell is repeated only if it is as short as a name or a list of names.
_MAX_REPEATED_CHARS = 100


def document_text(blocks: Sequence[str | Table], columns: Columns) -> str:
    """Write a document out for the other readers. One that is mostly a table of lines is CSV."""
    tables = [block for block in blocks if isinstance(block, list) and _has_header(block, columns)]
    if sum(map(_length, tables)) * 2 > sum(map(_length, blocks)):
        file = io.StringIO()
        writer = csv.writer(file, lineterminator="\n")
        for table in tables:
            writer.writerows(table)
        return clean_text(file.getvalue())
    paragraphs = []
    for block in blocks:
        if isinstance(block, str):
            paragraphs.append(_HEADING_MARKS.sub("# ", block))
        else:
            paragraphs += _table_paragraphs(block)
    return clean_text(_join_paragraphs(paragraphs))


def markdown_text(blocks: Sequence[str | Table]) -> str:
    """Write a document out as Markdown, since lore's tables and sections say who knows what."""
    parts = [
        block if isinstance(block, str) else "\n".join(map(_markdown_row, block))
        for block in blocks
    ]
    return clean_text("\n\n".join(parts))


def as_italics(text: str) -> str:
    """Mark a paragraph that is all in italics, by which a play's directions are known."""
    return f"_{text}_" if text.strip() and not bare_name(text).isupper() else text


def repeated_cell(text: str) -> str:
    """Return what the later rows of a cell that spans several get: its speaker, but no speech."""
    is_speech = len(text) > _MAX_REPEATED_CHARS or text.rstrip().endswith(tuple(".!?。！？"))
    return "" if is_speech else text


def _markdown_row(row: list[str]) -> str:
    cells = (" ".join(cell.replace("|", "/").split()) for cell in row)
    return f"| {' | '.join(cells)} |"


def _has_header(table: Table, columns: Columns) -> bool:
    return header_row(list(enumerate(table, 1)), columns) is not None


def _length(block: str | Table) -> int:
    return len(block) if isinstance(block, str) else sum(len(cell) for row in block for cell in row)


def _table_paragraphs(table: Table) -> Iterator[str]:
    """A row of a name and a text is a speech, and one without the name a direction.

    Any other cell is a paragraph.
    """
    names = [row[0] for row in table if len(row) == 2 and row[0].strip() and _is_short(row[0])]
    has_names = len(names) * 2 > len(table)
    for row in table:
        cells = [cell.strip() for cell in row if cell.strip()]
        if len(cells) == 2 and _is_short(cells[0]):
            yield f"{cells[0].rstrip(':：')}: {cells[1]}"
        elif has_names and len(row) == 2 and cells and not row[0].strip():
            yield f"[{cells[0].strip('[]_')}]"
        else:
            yield from cells


def _join_paragraphs(paragraphs: list[str]) -> str:
    """Set paragraphs apart by blank lines, unless the writer did that with empty paragraphs.

    A name in capitals stays directly above its speech, as the readers of screenplays need it.
    """
    empty = sum(1 for paragraph in paragraphs if not paragraph.strip())
    if empty > len(paragraphs) * _MIN_EMPTY_SHARE:
        return "\n".join(paragraphs)
    counts = Counter(bare_name(paragraph) for paragraph in paragraphs if _is_short(paragraph))
    parts = []
    is_cue = False
    for paragraph, following in pairwise([*paragraphs, ""]):
        text = paragraph.strip()
        name = bare_name(text) if _is_short(text) else ""
        is_name = name.isupper() and (counts[name] > 1 or paragraph.startswith(" " * 8))
        is_within_speech = _is_parenthetical(text) or _is_parenthetical(following.strip())
        is_cue = is_name or (is_cue and is_within_speech)
        parts += [paragraph, "\n" if is_cue else "\n\n"]
    return "".join(parts)


def _is_short(text: str) -> bool:
    return len(text.strip()) <= _MAX_NAME_CHARS and len(text.split()) <= _MAX_NAME_WORDS


def _is_parenthetical(text: str) -> bool:
    return text.startswith("(") and text.endswith(")")
