"""Reading one source file, and refusing one that is of no use."""

import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from ...schemas.errors import BadInput
from ...schemas.sources import Source
from ..text.encoding import UnreadableContent
from .chat_logs.exports import CHAT_FORMATS
from .formats import ParsedFile, parse_file
from .limits import MAX_FILE_BYTES, too_large
from .misread import check_speakers

_API_KEY = re.compile(r"""["']?(?=\D*\d)[\w+/=.-]{20,}["']?""", re.ASCII)
_SPEECHES_CHECKED_FOR_KEYS = 20


@dataclass
class ReadFile:
    """A file that has been parsed by itself."""

    path: Path
    name: str
    """Its path as the user knows it."""
    source: Source
    parsed: ParsedFile
    project: str | None = None
    """The title of the work that it shares with other files, if its source has no `work`."""
    named_chapter: int | None = None
    """The chapter in its name, or for a game's script in that of a folder."""


def read_file(path: Path, source: Source, file: str) -> ParsedFile:
    """Parse one file. Every fault becomes a `BadInput` that names it."""
    try:
        size = len(source.parquet) if source.parquet else path.stat().st_size
        if size > MAX_FILE_BYTES:
            raise too_large(f"the file has {size >> 20} MB", f"{MAX_FILE_BYTES >> 20} MB")
        if size == 0:
            raise UnreadableContent("the file is empty; remove it from the sources")
        parsed = parse_file(source.parquet or path.read_bytes(), path, source)
        # Lore has no speakers, and a game's are known only when its other files have been read.
        if parsed.game or parsed.lore:
            return parsed
        if not source.format and not source.columns.speaker and not _has_phone_for_name(parsed):
            check_speakers(parsed.scripts)
    except OSError as error:
        raise BadInput(f"{file}: {error.strerror}; check the file and its permissions") from None
    except UnreadableContent as error:
        location = f"{file}:{error.line}" if error.line else file
        raise BadInput(f"{location}: {error}") from None
    usable_without_speeches = any(
        script.descriptions or script.quotations for script in parsed.scripts
    )
    if not parsed.speech_share and not usable_without_speeches:
        raise BadInput(
            f"{file}: no dialogue found; give each speech its speaker, as in `NAME: words`, "
            f"or name the source's `format` in the job file if it is not `{parsed.format}`. "
            "If it is no source, move it or name the others alone."
        )
    if parsed.format not in CHAT_FORMATS and _is_list_of_keys(parsed):
        raise BadInput(f"{file}: this looks like a list of keys; move it out of the sources")
    return parsed


def _has_phone_for_name(parsed: ParsedFile) -> bool:
    """In a chat log, a sender such as `+7 900 123-45-67` is a person, and no date."""
    speakers = (line.speaker or "" for script in parsed.scripts for line in script.lines)
    return parsed.format in CHAT_FORMATS and any(name.startswith("+") for name in speakers)


def _is_list_of_keys(parsed: ParsedFile) -> bool:
    """Lines such as `OpenAI: sk-...` read as a play, and would go into prompts and tables."""
    speeches = (line.text for script in parsed.scripts for line in script.lines if line.speaker)
    first_speeches = list(islice(speeches, _SPEECHES_CHECKED_FOR_KEYS))
    keys = sum(1 for speech in first_speeches if _API_KEY.fullmatch(speech))
    return keys > 0 and keys >= len(first_speeches) / 2
