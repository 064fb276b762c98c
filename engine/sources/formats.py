"""Telling a file's format, and handing it to that format's reader."""

from dataclasses import dataclass
from pathlib import Path

from ...schemas.sources import Format, Source
from .decoding import decode
from .plays import read_play
from .rows import csv_rows, find_separator, json_rows, json_values, parquet_rows
from .script import Script, Unreadable
from .tables import read_table

SUFFIXES: dict[str, Format | None] = {
    ".txt": None,
    ".md": None,
    ".csv": "csv",
    ".tsv": "csv",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
}
"""The files that are read from a folder. Where a suffix gives no format, the content does."""


@dataclass(frozen=True)
class Parsed:
    format: Format
    encoding: str | None
    scripts: list[Script]
    size: int = 0
    """The visible characters of running text, where the readers leave some of it out."""

    @property
    def speech_share(self) -> float:
        passages = [passage for script in self.scripts for passage in script.passages]
        said = sum(_visible(passage.text) for passage in passages if passage.speaker)
        rest = sum(_visible(passage.text) for passage in passages if not passage.speaker)
        return said / max(self.size, said + rest, 1)


def parse(content: bytes, path: Path, source: Source) -> Parsed:
    format = source.format or SUFFIXES.get(path.suffix.lower())
    if format == "parquet" or (format is None and content.startswith(b"PAR1")):
        return Parsed("parquet", None, read_table(parquet_rows(content), source.columns))
    text, encoding = decode(content, source.encoding)
    if not text.strip():
        raise Unreadable("the file is empty; remove it from the sources")
    if format is None and find_separator(text, source.columns):
        format = "csv"
    match format:
        case "csv":
            scripts = read_table(csv_rows(text, source.columns), source.columns)
        case "json" | "jsonl":
            scripts = read_table(json_rows(json_values(text)), source.columns)
        case _:
            format, scripts = "play", read_play(text)
    return Parsed(format, encoding, scripts, _visible(text) if format == "play" else 0)


def _visible(text: str) -> int:
    return len(text) - text.count(" ") - text.count("\n")
