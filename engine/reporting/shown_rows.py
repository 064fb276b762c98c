"""Samples, rejects and a profile's facts as the page is given them.

Source lines and the lines of system prompts are held once, and the rows cite them by number.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import orjson
import polars as pl

from ...schemas.records import Message
from ..lore.knowledge import secret_id
from ..lore.published import read_published_lore
from ..recipes.interface import LORE_IDS
from ..review.decisions import Decision
from ..review.marks import UNEDITED, read_mark
from ..store.output import Output
from .queries import scan_or_empty, version_with
from .truncate import MAX_NAME_BYTES, TruncatedChat, json_size, truncate, truncate_chat
from .withheld import Withheld

Row = Mapping[str, Any]
Note = tuple[str, str]
"""A label, and a text that a row was written from."""

_COLUMNS = ("id", "character_id", "recipe", "split", "messages", "evidence", "teacher", "meta")
_NO_LIMIT = 1 << 30
_MIN_LINE_BYTES = 120
_MIN_SYSTEM_PROMPT_BYTES = 500
_MAX_NOTE_BYTES = 400


class SourceLine(NamedTuple):
    """A line of the source. Narration has no `speaker`, and `at` is its file and line."""

    speaker: str | None
    text: str
    at: str
    held_out: bool


def scan_rows(output: Output, table: str) -> pl.LazyFrame:
    """Open `samples` or `rejects` with the columns that the page needs, the same for both."""
    rows = scan_or_empty(output, table)
    if table == "samples":
        rows = rows.with_columns(reason=pl.lit(None, pl.String), detail=pl.lit(None, pl.String))
    return rows.select(*_COLUMNS, "plain_answer", "reason", "detail")


def scan_lines(output: Output) -> pl.LazyFrame:
    """Open the source's lines as `line_id`, `work` and the fields of `SourceLine`."""
    lines = scan_or_empty(output, "lines")
    location = pl.concat_str("file", "file_line", separator=":", ignore_nulls=True)
    # The page is made to be passed on, and a source may lie in someone's home folder.
    without_folders = location.str.replace(r"^.*[/\\]", "")
    held_out = pl.col("held_out") if "held_out" in lines.collect_schema() else pl.lit(False)
    return lines.select("line_id", "work", "speaker", "text", at=without_folders, held_out=held_out)


def lines_by_id(lines: pl.LazyFrame, ids: Iterable[str]) -> dict[str, SourceLine]:
    """Read some lines of `scan_lines`."""
    wanted = pl.Series(list(set(ids)), dtype=pl.String).implode()
    cited = lines.filter(pl.col("line_id").is_in(wanted)).select("line_id", *SourceLine._fields)
    return {line_id: SourceLine(*fields) for line_id, *fields in cited.collect().iter_rows()}


def lore_notes(output: Output, *, with_secrets: bool) -> dict[str, Note]:
    """Return a note for each id of lore that a row may cite."""
    entries = read_published_lore(version_with(output, "lines")).world.entries
    notes = {entry.id: ("lore", entry.text) for entry in entries}
    if with_secrets:
        notes |= {secret_id(entry): ("secret", entry.text) for entry in entries}
    return notes


class RowWriter:
    """Turns rows into the page's objects, and gathers the `lines` and `prompts` that they cite."""

    def __init__(
        self, source: Mapping[str, SourceLine], lore: Mapping[str, Note], withheld: Withheld
    ) -> None:
        self.lines: list[dict[str, Any]] = []
        self.prompts: list[str] = []
        self.shared_bytes = 0
        """The size of those two lists."""
        self._source = source
        self._lore = lore
        self._withheld = withheld
        self._line_numbers: dict[str, int] = {}
        self._prompt_numbers: dict[str, int] = {}

    def row(
        self, row: Row, decision: Decision | None, max_bytes: int = _NO_LIMIT
    ) -> dict[str, Any] | None:
        """Fit the chat, then its lines, then its system prompt. None if the row is withheld.

        Empty fields are left out.
        """
        system, published = _split_system(row["messages"] or [])
        unedited = read_mark(row["meta"]).get(UNEDITED, published)
        turns = (decision and decision.messages) or unedited
        if self._withheld.is_in_chat(turns) or self._withheld.is_in_text(row["detail"]):
            return None
        chat_bytes = max_bytes * 2 // 3 if row["evidence"] else max_bytes
        is_whole = json_size(turns) <= chat_bytes
        chat = TruncatedChat(turns, 0) if is_whole else truncate_chat(turns, chat_bytes)
        byte_limit = self.shared_bytes + max_bytes - json_size(chat)
        lines = self._cite(row["evidence"] or (), byte_limit)
        shown = {
            "id": row["id"],
            "character": row["character_id"],
            "recipe": row["recipe"],
            "split": row["split"],
            "teacher": truncate((row["teacher"] or "").rpartition("/")[2], MAX_NAME_BYTES),
            "reason": row["reason"],
            "detail": truncate(row["detail"], _MAX_NOTE_BYTES),
            "doubts": row.get("doubts"),
            "decision": decision and decision.action,
            "turns": chat.turns,
            "more_turns": chat.more,
            "shortened": not is_whole,
            "unedited": unedited if self._withheld.is_off and turns != unedited else None,
            "lines": lines,
            "more_lines": len(row["evidence"] or ()) - len(lines),
            "origin": list(self._origin(row, max_bytes // 8)),
            "system": self._system_prompt(system, byte_limit),
        }
        return {key: value for key, value in shown.items() if value}

    def facts(self, facts: Iterable[Row], max_bytes: int = _NO_LIMIT) -> list[dict[str, Any]]:
        """Return a profile's facts, each with the numbers of the lines that it rests on."""
        byte_limit = self.shared_bytes + max_bytes
        return [
            {"kind": kind, "text": text, "lines": self._cite(line_ids, byte_limit)}
            for kind, text, line_ids in ((f["kind"], f["text"], f["line_ids"]) for f in facts)
            if not self._withheld.is_in_text(text)
        ]

    def _cite(self, line_ids: Iterable[str], byte_limit: int) -> list[int]:
        numbers: list[int] = []
        for line_id in line_ids:
            if line_id not in self._line_numbers:
                line = self._source.get(line_id)
                room = byte_limit - self.shared_bytes
                is_full = room < _MIN_LINE_BYTES and numbers
                if line is None or is_full or self._withheld.is_in_text(line.text):
                    continue
                self._line_numbers[line_id] = len(self.lines)
                self.lines.append(shown_line(line, max(room, _MIN_LINE_BYTES)))
                self.shared_bytes += json_size(self.lines[-1]) + len(",")
            numbers.append(self._line_numbers[line_id])
        return numbers

    def _system_prompt(self, prompt: str, byte_limit: int) -> list[int]:
        parts = prompt.split("\n") if prompt else []
        new = [part for part in dict.fromkeys(parts) if part not in self._prompt_numbers]
        if new:
            room = byte_limit - self.shared_bytes
            fits = room > max(json_size(new), _MIN_SYSTEM_PROMPT_BYTES)
            if not fits or self._withheld.is_in_text(prompt):
                return []
            self.shared_bytes += json_size(new)
        for part in new:
            self._prompt_numbers[part] = len(self.prompts)
            self.prompts.append(part)
        return [self._prompt_numbers[part] for part in parts]

    def _origin(self, row: Row, max_bytes: int) -> Iterator[Note]:
        """Yield what the row was written from beside lines: lore, a topic or a plain answer."""
        notes = orjson.loads(row["meta"] or "{}") | {"plain answer": row["plain_answer"]}
        # An imported row's `meta` may hold anything under this key.
        cited = notes[LORE_IDS] if isinstance(notes.get(LORE_IDS), list) else []
        lore = [self._lore[key] for key in map(str, cited) if key in self._lore]
        for label, text in lore:
            if not self._withheld.is_in_text(text):
                yield label, truncate(text, max_bytes // len(lore))
        for label, text in notes.items():
            if text and isinstance(text, str) and not self._withheld.is_in_text(text):
                yield label.replace("_", " "), truncate(text, min(max_bytes, _MAX_NOTE_BYTES))


def shown_line(line: SourceLine, max_bytes: int = _NO_LIMIT) -> dict[str, Any]:
    """Return a source line as the page is given it, without its empty fields."""
    shown = {
        "speaker": truncate(line.speaker, MAX_NAME_BYTES),
        "text": truncate(line.text, max_bytes),
        "at": truncate(line.at, MAX_NAME_BYTES),
        "held_out": line.held_out,
    }
    return {key: value for key, value in shown.items() if value}


def _split_system(messages: list[Message]) -> tuple[str, list[Message]]:
    if messages and messages[0]["role"] == "system":
        return messages[0]["content"], messages[1:]
    return "", messages
