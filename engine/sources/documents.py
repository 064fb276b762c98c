"""Extracting the text of EPUB and PDF files, and the rows of Excel workbooks."""

import io
import logging
import posixpath
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from ..text.encoding import UnreadableContent, clean_text, decode
from .cells import cell_text
from .limits import MAX_COLUMNS, MAX_PAGES, MAX_ROWS, too_large
from .markup import html_text, open_archive, parse_xml, read_entry
from .tables.header import Row


def epub_text(content: bytes) -> tuple[str, str | None]:
    """Return the text of a book's chapters in reading order, and its title."""
    archive = open_archive(content)
    container = parse_xml(_entry_text(archive, "META-INF/container.xml"))
    root_file = container.find(".//{*}rootfile")
    package_path = "" if root_file is None else root_file.get("full-path", "")
    package = parse_xml(_entry_text(archive, package_path))
    chapter_paths = _chapter_paths(package, posixpath.dirname(package_path))
    try:
        chapters = [html_text(_entry_text(archive, path)) for path in chapter_paths]
    except UnreadableContent:
        if "META-INF/encryption.xml" in archive.namelist():
            raise UnreadableContent("this EPUB is encrypted; use a copy without DRM") from None
        raise
    title = package.findtext(".//{*}title", default="").strip()
    return clean_text("\n\n".join(chapters)), title or None


def pdf_text(content: bytes) -> str:
    """Return a PDF's text layer, with the margins by which a screenplay is read."""
    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    with reporting_damage("PDF"):
        pages = PdfReader(io.BytesIO(content)).pages
        if len(pages) > MAX_PAGES:
            raise too_large(f"{len(pages):,} pages", f"{MAX_PAGES:,}")
        texts = [
            page.extract_text(extraction_mode="layout") for page in pages if "/Contents" in page
        ]
    if not any(text.strip() for text in texts):
        raise UnreadableContent("this PDF has no text layer; run OCR on it first")
    return clean_text("\n\n".join(texts))


def workbook_sheets(content: bytes) -> dict[str, list[Row]]:
    """Return the rows of each sheet by its name, without the empty ones."""
    from openpyxl import load_workbook

    open_archive(content)  # openpyxl has no limit of its own on what an archive expands to.
    sheets: dict[str, list[Row]] = {}
    with reporting_damage("workbook"), warnings.catch_warnings(action="ignore"):
        workbook = load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        for sheet in workbook.worksheets:
            sheet.reset_dimensions()  # type: ignore[attr-defined]  # Some writers misstate them.
            sheets[sheet.title] = _sheet_rows(sheet.iter_rows(values_only=True))
    return sheets


def _entry_text(archive: zipfile.ZipFile, name: str) -> str:
    text, _ = decode(read_entry(archive, name))
    return text


def _chapter_paths(package: Element, folder: str) -> list[str]:
    """List the archive entries of an EPUB's spine, each once."""
    href_by_id = {item.get("id"): item.get("href", "") for item in package.iterfind(".//{*}item")}
    spine = [href_by_id.get(item.get("idref")) for item in package.iterfind(".//{*}itemref")]
    return [
        posixpath.normpath(posixpath.join(folder, unquote(href)))
        for href in dict.fromkeys(spine)
        if href
    ]


def _sheet_rows(values_by_row: Iterable[tuple[object, ...]]) -> list[Row]:
    rows: list[Row] = []
    for number, values in enumerate(values_by_row, 1):
        if number > MAX_ROWS:
            raise too_large("more rows", f"{MAX_ROWS:,}")
        if any(value is not None for value in values):
            rows.append((number, [cell_text(value) for value in values[:MAX_COLUMNS]]))
    return rows


@contextmanager
def reporting_damage(kind: str) -> Iterator[None]:
    """Turn any error into a refusal: the libraries raise every type on a broken file."""
    try:
        yield
    except UnreadableContent:
        raise
    except Exception as error:
        raise UnreadableContent(
            f"this {kind} is damaged or locked ({error}); export it again"
        ) from None
