"""Reading XML, HTML and zip archives within the size limits."""

import io
import re
import zipfile
import zlib
from html.parser import HTMLParser
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from ..text.encoding import UnreadableContent
from .limits import MAX_DEPTH, MAX_EXPANDED_BYTES, too_large

_HEADING_TAGS = frozenset(["h1", "h2", "h3", "h4", "h5", "h6"])
_BLOCK_TAGS = _HEADING_TAGS | {"p", "div", "li", "tr", "blockquote", "section", "pre", "hr"}
_SKIPPED_TAGS = frozenset(["head", "script", "style", "nav", "sup", "rt", "rp", "aside"])
_WHITESPACE = re.compile(r"\s+")
_SPACES = re.compile(r" +")
_PADDED_LINE_END = re.compile(r" ?\n ?")


def parse_xml(text: str) -> Element:
    """Parse XML, refusing entity definitions and very deep nesting."""
    try:
        root = fromstring(text.lstrip())
    except ParseError as error:
        line, _ = error.position
        message = f"this is not well-formed XML ({error}); export it again"
        raise UnreadableContent(message, line) from None
    except DefusedXmlException:
        raise UnreadableContent(
            "this XML defines entities, which are not read; export it again"
        ) from None
    level = [root]
    for _ in range(MAX_DEPTH):
        level = [child for element in level for child in element]
    if level:
        raise too_large("XML nested deeper", f"{MAX_DEPTH} levels")
    return root


def open_archive(content: bytes) -> zipfile.ZipFile:
    """Open a zip archive, refusing one that would expand past the limit."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        raise UnreadableContent(
            "this is not a whole zip archive; save or download it again"
        ) from None
    # An entry is never expanded past the size that it declares.
    size = sum(entry.file_size for entry in archive.infolist())
    if size > MAX_EXPANDED_BYTES:
        raise too_large(f"the archive expands to {size >> 20} MB", f"{MAX_EXPANDED_BYTES >> 20} MB")
    return archive


def read_entry(archive: zipfile.ZipFile, name: str) -> bytes:
    """Read one file of an archive, up to the size that it declares."""
    try:
        with archive.open(name) as entry:
            return entry.read(archive.getinfo(name).file_size)
    except KeyError:
        raise UnreadableContent(f"the archive has no {name}; export it again") from None
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, ValueError, OSError):
        raise UnreadableContent(
            f"{name} in the archive is damaged or locked; export it again"
        ) from None


def html_text(html: str) -> str:
    """Return a page's paragraphs with blank lines between them, and headings as in Markdown."""
    parser = _HtmlTextParser()
    # The parser raises on a marked section that it does not know. As a comment, any is skipped.
    parser.feed(html.replace("<![", "<!"))
    parser.close()
    text = _SPACES.sub(" ", "".join(parser.parts))
    return _PADDED_LINE_END.sub("\n", text)


class _HtmlTextParser(HTMLParser):
    """Collects a page's running text in `parts`."""

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._skipped_depth = 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _SKIPPED_TAGS:
            self._skipped_depth += 1
        elif tag in _HEADING_TAGS:
            self.parts.append("\n\n# ")
        elif tag in _BLOCK_TAGS:
            self.parts.append("\n\n")
        elif tag == "br":
            self.parts.append("\n")
        elif tag == "td":
            self.parts.append(" ")

    def handle_endtag(self, tag: str) -> None:
        if tag in _SKIPPED_TAGS:
            self._skipped_depth = max(0, self._skipped_depth - 1)
        elif tag in _BLOCK_TAGS:
            self.parts.append("\n\n")

    def handle_data(self, data: str) -> None:
        if not self._skipped_depth:
            self.parts.append(_WHITESPACE.sub(" ", data))
