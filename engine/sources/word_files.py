"""Extracting the text of a Word file, with the indents by which a screenplay is read."""

import io
from collections.abc import Iterator
from typing import Any, NamedTuple

from .documents import reporting_damage
from .limits import check_markup_size
from .markup import open_archive
from .rich_documents import Table, WriteBlocks, as_italics, repeated_cell

_NAMESPACE = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_CHARACTERS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# Tracked insertions count, as they are shown. Text boxes are no part of the running text.
_RUNS = ".//w:r[not(ancestor::w:del or ancestor::w:moveFrom or ancestor::w:txbxContent)]"
# A typescript has ten characters to the inch, and Word counts 1,440 units to it.
_UNITS_PER_CHARACTER = 144
_MAX_INDENT = 60
_MIN_MARGIN = 8
_CENTRE = 25


def word_text(content: bytes, write: WriteBlocks) -> str:
    """Return the body's text, with tracked changes accepted and without comments or footnotes."""
    from docx import Document

    entries = open_archive(content).infolist()
    check_markup_size(sum(entry.file_size for entry in entries if entry.filename.endswith(".xml")))
    with reporting_damage("Word file"):
        document = Document(io.BytesIO(content))
        styles = _read_styles(document.styles.element)
        blocks = list(_blocks(document.element.body, styles))
    return write(blocks)


class _Style(NamedTuple):
    """What a paragraph's style says about its layout."""

    indent: int = 0
    heading_level: int = 0
    is_capitals: bool = False
    is_italic: bool = False


def _read_styles(styles: Any) -> dict[str, _Style]:
    """Return the styles by id. Each starts from the one that it is based on."""
    by_id: dict[str, _Style] = {}
    for style in styles.iterchildren(f"{_NAMESPACE}style"):
        base = by_id.get(_value(style, "basedOn") or "", _Style())
        name = (_value(style, "name") or "").lower()
        indent = _indent(style)
        by_id[style.get(f"{_NAMESPACE}styleId")] = _Style(
            indent=base.indent if indent is None else indent,
            heading_level=_heading_level(name),
            is_capitals=base.is_capitals or _is_on(style, "rPr/caps"),
            is_italic=base.is_italic or _is_on(style, "rPr/i"),
        )
    return by_id


def _heading_level(style_name: str) -> int:
    """Return a level from 1 to 6, or 0 for a style that is no heading."""
    if not style_name.startswith(("heading", "title")):
        return 0
    return int(style_name[-1]) if style_name[-1] in "123456" else 1


def _blocks(parent: Any, styles: dict[str, _Style]) -> Iterator[str | Table]:
    for element in parent:
        if element.tag == f"{_NAMESPACE}p":
            yield _paragraph_text(element, styles)
        elif element.tag == f"{_NAMESPACE}tbl":
            yield list(_rows(element))
        elif element.tag in (f"{_NAMESPACE}sdt", f"{_NAMESPACE}sdtContent"):
            yield from _blocks(element, styles)


def _rows(table: Any) -> Iterator[list[str]]:
    """Yield each row's cells. One that is merged with the cell above has no text of its own."""
    above: list[str] = []
    for row in table.iterchildren(f"{_NAMESPACE}tr"):
        cells: list[str] = []
        for cell in row.iterchildren(f"{_NAMESPACE}tc"):
            is_merged = _value(cell, "tcPr/vMerge", default="continue") == "continue"
            has_above = is_merged and len(cells) < len(above)
            cells.append(repeated_cell(above[len(cells)]) if has_above else _cell_text(cell))
        yield cells
        above = cells


def _cell_text(cell: Any) -> str:
    paragraphs = cell.iter(f"{_NAMESPACE}p")
    return "\n".join("".join(map(_run_text, paragraph.xpath(_RUNS))) for paragraph in paragraphs)


def _paragraph_text(paragraph: Any, styles: dict[str, _Style]) -> str:
    style = styles.get(_value(paragraph, "pPr/pStyle") or "", _Style())
    runs = [(run, _run_text(run)) for run in paragraph.xpath(_RUNS)]
    text = "".join(words.upper() if _is_on(run, "rPr/caps") else words for run, words in runs)
    if not text.strip():
        return ""
    if style.is_capitals:
        text = text.upper()
    if style.heading_level:
        return f"{'#' * style.heading_level} {text}"
    if style.is_italic or all(_is_on(run, "rPr/i") for run, words in runs if words.strip()):
        text = as_italics(text.strip())
    indent = _indent(paragraph)
    indent = style.indent if indent is None else indent
    margin = " " * indent if indent >= _MIN_MARGIN else ""
    return "\n".join(margin + line for line in text.split("\n"))


def _run_text(run: Any) -> str:
    parts = ((child.tag.removeprefix(_NAMESPACE), child.text) for child in run.iterchildren("{*}*"))
    return "".join((text or "") if tag == "t" else _CHARACTERS.get(tag, "") for tag, text in parts)


def _indent(element: Any) -> int | None:
    """Return the column at which a paragraph or a style starts, if it says."""
    if _value(element, "pPr/jc") == "center":
        return _CENTRE
    units = _value(element, "pPr/ind", "left") or _value(element, "pPr/ind", "start")
    if units is None or not units.isdecimal():
        return None
    return min(round(int(units) / _UNITS_PER_CHARACTER), _MAX_INDENT)


def _is_on(element: Any, path: str) -> bool:
    return _value(element, path, default="1") in ("1", "true", "on")


def _value(element: Any, path: str, name: str = "val", default: str | None = None) -> str | None:
    """Return an attribute of the property at a path such as `pPr/jc`, or None if there is none."""
    found = element.find(_NAMESPACE + path.replace("/", f"/{_NAMESPACE}"))
    return None if found is None else found.get(_NAMESPACE + name, default)
