"""Extracting the article of a saved web page, without the site's menus, notices and footers."""

import re
from collections.abc import Iterator
from typing import Any

from ..text.encoding import UnreadableContent, clean_text
from .front_matter import is_heading
from .limits import check_markup_size, too_large
from .rich_documents import Table, WriteBlocks, as_italics, repeated_cell

# Browsers put a comment above the page, saying where it was saved from.
_PAGE_START = re.compile(
    r"\s*+(?:(?:<!--.{0,500}?-->|<\?xml[^>]{0,200}>)\s*+){0,5}<(?:!doctype html|html|head|body)\b",
    re.IGNORECASE | re.DOTALL,
)
_UNSHOWN_TAGS = (
    "head", "script", "style", "noscript", "template", "nav", "aside", "footer", "button", "select",
    "textarea", "svg", "iframe", "figure", "rt", "rp",
)  # fmt: skip
# What MediaWiki, Fandom and blogs put inside an article.
_UNSHOWN_CLASSES = frozenset([
    "mw-editsection", "toc", "navbox", "infobox", "portable-infobox", "references", "reflist",
    "catlinks", "printfooter", "hatnote", "noprint", "thumb", "sidebar", "comments", "sharedaddy",
])  # fmt: skip
_UNSHOWN_ROLES = ("navigation", "banner", "contentinfo", "complementary", "dialog")
_ARTICLE_PATHS = ("//*[@id='mw-content-text']", "//article", "//main | //*[@role='main']")
_HEADING_TAGS = frozenset(["h1", "h2", "h3", "h4", "h5", "h6"])
_BLOCK_TAGS = _HEADING_TAGS | {
    "p", "div", "li", "dd", "dt", "tr", "td", "th", "blockquote", "section", "article", "header",
    "center", "hr", "caption", "summary",
}  # fmt: skip
_WHITESPACE = re.compile(r"\s+")
_MAX_PAGE_DEPTH = 250
_MAX_CELL_CHARS = 5000
_MAX_SPANNING_CELLS = 8
_ORDINAL_ENDINGS = ("st", "nd", "rd", "th")


def is_web_page(text: str) -> bool:
    """Tell whether a text opens as HTML does."""
    return bool(_PAGE_START.match(text))


def page_text(html: str, write: WriteBlocks) -> str:
    """Return the text of a page's article, under the page's heading."""
    page = parse_html(html)
    titles = [title for title in map(element_text, page.iter("h1")) if not is_heading(title)]
    _remove_unshown(page)
    article = _article(page)
    collector = _BlockCollector()
    collector.add(article)
    blocks = collector.finish()
    if len(titles) == 1 and titles[0] and article.find(".//h1") is None:
        blocks.insert(0, f"# {titles[0]}")
    if not blocks:
        raise UnreadableContent(
            "this page has no text; if a script fills it in, save it as a complete web page"
        )
    return write(blocks)


def parse_html(html: str) -> Any:
    """Parse a page as a browser would, into an lxml element. Nothing is fetched or run."""
    from lxml import etree  # pyright: ignore[reportAttributeAccessIssue]

    check_markup_size(len(html))
    parser = etree.HTMLParser(
        encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True, no_network=True
    )
    try:
        page = etree.fromstring(html.encode(), parser)
    except etree.LxmlError as error:
        raise UnreadableContent(f"this page is damaged ({error}); save it again") from None
    if page is None:
        return etree.Element("html")
    # Old pages leave these open, line after line, which nests them without end.
    etree.strip_tags(page, "font")
    if parser.error_log.filter_from_fatals() or page.xpath("*/" * _MAX_PAGE_DEPTH + "*"):
        raise too_large("HTML nested deeper", f"{_MAX_PAGE_DEPTH} levels")
    return page


def with_class(name: str) -> str:
    """Return the XPath test for an element that has a class."""
    return f"contains(concat(' ', @class, ' '), ' {name} ')"


def element_text(element: Any) -> str:
    """Return all the text in an element, with its line breaks."""
    for line_break in element.iter("br"):
        line_break.text = "\n"
    return clean_text("".join(element.itertext())).strip()


def _remove_unshown(page: Any) -> None:
    for element in list(page.iterdescendants("*")):
        is_unshown = (
            element.tag in _UNSHOWN_TAGS
            or (element.tag == "sup" and element.text not in _ORDINAL_ENDINGS)
            or element.get("role") in _UNSHOWN_ROLES
            or element.get("hidden") is not None
            or "display:none" in element.get("style", "").replace(" ", "")
            or not _UNSHOWN_CLASSES.isdisjoint(element.get("class", "").split())
        )
        # A site may put any class on the body, to say how the page is laid out.
        if is_unshown and element.tag != "body":
            element.clear(keep_tail=True)
            element.tag = "span"


def _article(page: Any) -> Any:
    """Return the element that the page marks as its content, if there is just one."""
    for path in _ARTICLE_PATHS:
        found = page.xpath(path)
        if len(found) == 1 and _text_length(found[0]) * 4 > _text_length(page):
            return found[0]
    return page


def _text_length(element: Any) -> int:
    return sum(len(text.strip()) for text in element.itertext())


class _BlockCollector:
    """Collects an element's paragraphs and tables."""

    def __init__(self) -> None:
        self._blocks: list[str | Table] = []
        self._parts: list[str] = []
        self._has_upright_text = False
        self._prefix = ""

    def add(self, element: Any, *, is_italic: bool = False) -> None:
        """Add an element and all that is in it."""
        tag = element.tag
        if tag == "pre":
            self._end_paragraph()
            self._blocks.append("".join(element.itertext()).strip("\n"))
            return
        if tag == "table" and (table := _table_of(element)):
            self._end_paragraph()
            self._blocks.append(table)
            return
        if tag in _BLOCK_TAGS:
            self._end_paragraph()
        if tag in _HEADING_TAGS:
            self._prefix = "#" * int(tag[1]) + " "
        if tag == "br":
            self._parts.append("\n")
        is_italic = is_italic or tag in ("i", "em")
        self._add_text(element.text, is_italic=is_italic)
        for child in element:
            self.add(child, is_italic=is_italic)
            self._add_text(child.tail, is_italic=is_italic)
        if tag in _BLOCK_TAGS:
            self._end_paragraph()

    def finish(self) -> list[str | Table]:
        """Return the blocks."""
        self._end_paragraph()
        return self._blocks

    def _add_text(self, text: str | None, *, is_italic: bool) -> None:
        if text:
            self._parts.append(_WHITESPACE.sub(" ", text))
            self._has_upright_text |= not is_italic and not text.isspace()

    def _end_paragraph(self) -> None:
        lines = (" ".join(line.split()) for line in "".join(self._parts).split("\n"))
        text = "\n".join(lines).strip()
        if text:
            is_plain = self._has_upright_text or self._prefix
            self._blocks.append(self._prefix + (text if is_plain else as_italics(text)))
        self._parts = []
        self._has_upright_text = False
        self._prefix = ""


def _table_of(table: Any) -> Table | None:
    """Return a table's cells, or None if it only lays the page out."""
    if next(table.iterdescendants("table", "pre"), None) is not None:
        return None
    rows = list(_rows(table))
    is_layout = any(len(cell) > _MAX_CELL_CHARS for row in rows for cell in row)
    return None if is_layout else rows


def _rows(table: Any) -> Iterator[list[str]]:
    """Yield each row's cells, with those that reach down into it from a row above."""
    spanning: dict[int, tuple[str, int]] = {}
    for number, row in enumerate(table.iter("tr")):
        spanning = {column: span for column, span in spanning.items() if span[1] > number}
        cells: list[str] = []
        for cell in (*row.iterchildren("td", "th"), None):
            while len(cells) in spanning:
                cells.append(spanning[len(cells)][0])
            if cell is None:
                break
            text = _cell_text(cell)
            height = cell.get("rowspan", "")[:5]
            if height.isdecimal() and len(spanning) < _MAX_SPANNING_CELLS:
                spanning[len(cells)] = (repeated_cell(text), number + int(height))
            cells.append(text)
        yield cells


def _cell_text(cell: Any) -> str:
    collector = _BlockCollector()
    collector.add(cell)
    return "\n".join(block for block in collector.finish() if isinstance(block, str))
