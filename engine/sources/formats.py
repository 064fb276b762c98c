"""Detecting a file's format, and handing the file to that format's reader."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ...schemas.sources import Columns, Format, Source
from ..text.encoding import UnreadableContent
from ..text.json_lines import read_json_values
from . import documents, rolebench, screenplays, subtitles
from .ass_subtitles import read_ass
from .card_fields import card_of, is_card
from .cards import read_card
from .chat_logs import exports
from .containers import extract_text
from .games.game import GAME_PARSERS
from .games.renpy import is_renpy
from .games.steps import GameFile
from .games.yarn import is_yarn
from .lore import WrittenLore, is_lore_file, read_lore
from .markup import open_archive
from .novels.biography import is_biography, read_biography
from .novels.novel import read_novel
from .plays.play import read_play
from .rich_documents import document_text, markdown_text
from .script import Script
from .speech import find_broken_words
from .tables.characters import (
    Record,
    holds_characters,
    is_table_of_speeches,
    read_characters,
    records_in_json,
    records_of,
)
from .tables.csv_rows import csv_rows, find_separator
from .tables.json_rows import json_rows
from .tables.parquet_rows import parquet_rows
from .tables.table import read_sheets, read_table
from .web_pages import is_web_page, page_text

WEB_PAGE_SUFFIXES = (".html", ".htm", ".xhtml")
SUFFIXES: dict[str, Format | None] = {
    **dict.fromkeys((".txt", ".md", ".markdown", ".epub", ".pdf", ".docx", *WEB_PAGE_SUFFIXES)),
    **dict.fromkeys((".csv", ".tsv"), "csv"),
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
    **dict.fromkeys((".png", ".charx"), "card"),
    **dict.fromkeys((".ass", ".ssa"), "ass"),
    ".json": "json",
    ".parquet": "parquet",
    ".xlsx": "xlsx",
    ".fountain": "fountain",
    ".fdx": "fdx",
    ".vtt": "vtt",
    ".srt": "srt",
    ".rpy": "renpy",
    ".yarn": "yarn",
    ".ink": "ink",
}
"""The files that are read from a folder. Where a suffix gives no format, the content does."""

_TEXT_READERS: dict[Format, Callable[[str], list[Script]]] = {
    "play": read_play,
    "novel": read_novel,
    "biography": read_biography,
    "screenplay": screenplays.read_indented,
    "fountain": screenplays.read_fountain,
    "fdx": screenplays.read_final_draft,
    "vtt": subtitles.read_timed_text,
    "srt": subtitles.read_timed_text,
    "ass": read_ass,
}

_ZIP_SIGNATURE = b"PK\3\4"
_PARQUET_SIGNATURE = b"PAR1\x15"

_JSON_OBJECT_START = re.compile(r'(?:\[\s*)?\{\s*"')
_NONBLANK_LINE_END = re.compile(r"\S\n")

_MAX_LINES_PER_PLAY_SPEECH = 40
_MIN_NOVEL_QUOTATIONS = 10
_MIN_NOVEL_SPEECHES = 3
_MIN_NOVEL_SPEECH_SHARE = 0.04


@dataclass(frozen=True)
class ParsedFile:
    """A file's scripts, with the format and the encoding in which it was read."""

    format: Format
    encoding: str | None
    scripts: list[Script]
    total_chars: int = 0
    """The visible characters of a play, whose reader leaves prefaces and notes out."""
    game: GameFile | None = None
    """A game's file has no `scripts` until it is read together with the game's others."""
    lore: Sequence[WrittenLore] = ()
    broken_words: frozenset[str] = frozenset()
    """The words that a line's end breaks after a hyphen."""

    @property
    def speech_share(self) -> float:
        """The share of the file's text that was given to a speaker."""
        return _speech_share(self.scripts, self.total_chars)


def suffix_format(path: Path) -> Format | None:
    """Return the format that a file's suffix gives, if it gives one."""
    return SUFFIXES.get(path.suffix.lower())


def parse_file(content: bytes, path: Path, source: Source) -> ParsedFile:
    """Parse a file in the format that the source, its suffix or its content gives."""
    format = source.format or suffix_format(path)
    columns = source.columns
    # A source that names its columns asks for a table.
    may_be_log = not source.format and columns == Columns()
    zip_entries = open_archive(content).namelist() if content.startswith(_ZIP_SIGNATURE) else []
    if format == "parquet" or content.startswith(_PARQUET_SIGNATURE):
        values = [(1, parquet_rows(content))]
        if characters := _as_characters(records_in_json(values), format, columns):
            return ParsedFile("characters", None, characters)
        return ParsedFile("parquet", None, read_table(json_rows(values), columns))
    if format == "xlsx" or "xl/workbook.xml" in zip_entries:
        sheets = documents.workbook_sheets(content)
        for rows in sheets.values() if may_be_log or format in exports.CHAT_FORMATS else ():
            if log_format := exports.chat_format_of_rows(rows):
                return ParsedFile(log_format, None, [exports.read_chat_rows(rows, log_format)])
        records = [record for rows in sheets.values() for record in records_of(rows)]
        # A workbook of speeches may list its cast on a sheet of its own.
        has_speeches = any(is_table_of_speeches(rows, columns) for rows in sheets.values())
        if format == "characters" or (records and not has_speeches):
            return ParsedFile("characters", None, read_characters(records))
        return ParsedFile("xlsx", None, read_sheets(sheets, columns))

    is_lore = format == "lore" or (not source.format and is_lore_file(path))
    if is_lore and suffix_format(path) == "csv":
        raise UnreadableContent("lore is not read from CSV; write it as a table in Markdown")
    write = markdown_text if is_lore else partial(document_text, columns=columns)
    extracted = extract_text(content, path, source, zip_entries, write)
    text = extracted.text
    if not text.strip():
        raise UnreadableContent("the file is empty; remove it from the sources")
    format = extracted.format or format
    if may_be_log and format in (None, "csv", "json", "jsonl"):
        format = exports.chat_format(text) or format
    if format in exports.CHAT_FORMATS:
        return ParsedFile(format, extracted.encoding, [exports.read_chat_text(text, format)])
    if is_web_page(text) or path.suffix.lower() in WEB_PAGE_SUFFIXES:
        text = page_text(text, write)
    if is_lore and not extracted.format:
        return ParsedFile("lore", extracted.encoding, [], lore=read_lore(text))
    format = format or _detect_by_syntax(text, columns)
    if format in GAME_PARSERS:
        return ParsedFile(format, extracted.encoding, [], game=GAME_PARSERS[format](text))
    format, scripts = _read_text(text, format, columns) if format else _read_running_text(text)
    if extracted.title and len(scripts) == 1:
        scripts = [replace(scripts[0], title=extracted.title)]
    if rolebench.is_profile(path):
        scripts = [rolebench.as_profile(script, path) for script in scripts]
    total_chars = _count_visible(text) if format == "play" else 0
    # A novel's stay as they are: another text would buy the teacher's attributions again.
    broken_words = find_broken_words(text) if format in ("play", "screenplay") else frozenset()
    return ParsedFile(format, extracted.encoding, scripts, total_chars, broken_words=broken_words)


def _detect_by_syntax(text: str, columns: Columns) -> Format | None:
    """Recognise the formats that have a syntax. Plays, novels and biographies have none."""
    head = text[:4000].lstrip()
    if _JSON_OBJECT_START.match(head):
        return "json"
    if head.startswith("<") and "<FinalDraft" in head:
        return "fdx"
    if is_yarn(text):
        return "yarn"
    if is_renpy(head):
        return "renpy"
    if head.startswith("[Script Info]"):
        return "ass"
    if subtitles.TIMING_LINE.search(head):
        return "vtt" if head.startswith("WEBVTT") else "srt"
    if find_separator(text, columns):
        return "csv"
    if screenplays.is_indented(text):
        return "screenplay"
    if screenplays.is_fountain(text):
        return "fountain"
    return None


def _read_text(text: str, format: Format, columns: Columns) -> tuple[Format, list[Script]]:
    """Read text in a known format. JSON may turn out to hold cards and not a table."""
    if format == "csv" or (format == "characters" and not _JSON_OBJECT_START.match(text.lstrip())):
        rows = csv_rows(text, columns)
        characters = _as_characters(records_of(rows), format, columns)
        return ("characters", characters) if characters else (format, read_table(rows, columns))
    if format in _TEXT_READERS:
        return format, _TEXT_READERS[format](text)
    values = list(read_json_values(text))
    items = []
    for _, value in values:
        items += value if isinstance(value, list) else [value]
    are_cards = bool(items) and columns == Columns() and all(map(is_card, items))
    # Several flat cards in one file are a table, whose bad rows are named by their line.
    if are_cards and len(items) > 1 and not any("data" in item for item in items):
        return "characters", read_characters(records_in_json(values))
    if format == "card" or are_cards:
        return "card", [read_card(card_of(item)) for item in items]
    if characters := _as_characters(records_in_json(values), format, columns):
        return "characters", characters
    return format, read_table(json_rows(values), columns)


def _as_characters(records: list[Record], format: Format | None, columns: Columns) -> list[Script]:
    """Read a table's rows as characters if they are, and otherwise return none."""
    is_cast = format == "characters" or holds_characters(records, columns)
    return read_characters(records) if is_cast else []


def _read_running_text(text: str) -> tuple[Format, list[Script]]:
    """Read text as a play or a novel, by which gives more speeches. A biography has few."""
    line_count = len(_NONBLANK_LINE_END.findall(text)) + 1
    min_speeches = line_count / _MAX_LINES_PER_PLAY_SPEECH
    play = read_play(text, min_cues=min_speeches)
    play_speeches = _count_speeches(play)
    # A novel has no more speeches than quotations, so counting those saves reading it.
    if play_speeches > max(_estimate_quotations(text), min_speeches):
        return "play", play
    novel = read_novel(text)
    novel_speeches = _count_speeches(novel)
    if play_speeches > max(novel_speeches, min_speeches):
        return "play", play
    has_little_speech = (
        novel_speeches < _MIN_NOVEL_SPEECHES or _speech_share(novel) < _MIN_NOVEL_SPEECH_SHARE
    )
    if has_little_speech and is_biography(text):
        return "biography", read_biography(text)
    if novel_speeches > 1 or len(novel[0].quotations) >= _MIN_NOVEL_QUOTATIONS:
        return "novel", novel
    return "play", []


def _estimate_quotations(text: str) -> float:
    """Count opening marks. A single one counts only at a line's start, for apostrophes' sake."""
    openings = sum(text.count(mark) for mark in ("“", "「", "«", "\n'", "\n‘"))
    return openings + text.count('"') / 2


def _count_speeches(scripts: list[Script]) -> int:
    return sum(1 for script in scripts for line in script.lines if line.speaker)


def _speech_share(scripts: list[Script], total_chars: int = 0) -> float:
    lines = [line for script in scripts for line in script.lines]
    speech = sum(_count_visible(line.text) for line in lines if line.speaker)
    narration = sum(_count_visible(line.text) for line in lines if not line.speaker)
    return speech / max(total_chars, speech + narration, 1)


def _count_visible(text: str) -> int:
    return len(text) - text.count(" ") - text.count("\n")
