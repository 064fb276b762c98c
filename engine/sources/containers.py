"""Taking a file's text out of whatever holds it: a book, a document, a picture or an archive."""

import re
from pathlib import Path
from typing import NamedTuple

from ...schemas.sources import Format, Source
from ..text.encoding import UnreadableContent, decode
from . import documents
from .card_files import CHARX_ENTRY, card_in_picture
from .markup import open_archive, read_entry
from .rich_documents import WriteBlocks
from .word_files import word_text

_PDF_SIGNATURE = b"%PDF-"
_RTF_SIGNATURE = b"{\\rtf"
_OLD_OFFICE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_WHATSAPP_ENTRY = re.compile(r"_chat\.txt|[^/]*WhatsApp[^/]*\.txt")


class ExtractedText(NamedTuple):
    """A file's text, with whatever its container says about it."""

    text: str
    encoding: str | None = None
    format: Format | None = None
    title: str | None = None


def extract_text(
    content: bytes, path: Path, source: Source, zip_entries: list[str], write: WriteBlocks
) -> ExtractedText:
    """Return a file's text. `zip_entries` are the names in it, if it is a zip archive."""
    if "META-INF/container.xml" in zip_entries:
        text, title = documents.epub_text(content)
        return ExtractedText(text, title=title)
    if content.startswith(_PDF_SIGNATURE):
        return ExtractedText(documents.pdf_text(content))
    if (card_json := card_in_picture(content)) is not None:
        text, _ = decode(card_json)
        return ExtractedText(text, format="card")
    if CHARX_ENTRY in zip_entries or path.suffix.lower() == ".charx":
        text, _ = decode(read_entry(open_archive(content), CHARX_ENTRY))
        return ExtractedText(text, format="card")
    if "word/document.xml" in zip_entries:
        return ExtractedText(word_text(content, write))
    if content.startswith((_RTF_SIGNATURE, _OLD_OFFICE_SIGNATURE)):
        raise UnreadableContent(
            "this is an RTF or older Office file; save it as .docx, .xlsx or plain text"
        )
    if chat := next(filter(_WHATSAPP_ENTRY.fullmatch, zip_entries), None):
        content = read_entry(open_archive(content), chat)
    text, encoding = decode(content, source.encoding)
    return ExtractedText(text, encoding=encoding)
