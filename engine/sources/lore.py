"""Reading lore: a world bible or a lorebook, as entries that stand alone."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..text.encoding import UnreadableContent
from ..text.json_lines import read_json_values
from ..text.words import words
from .card_fields import as_list, as_text
from .chapters import chapter_number

_LORE_FILE = re.compile(
    r"world[ _-]?(?:bible|info|building)|(?:story|series|game|show)[ _-]?bible|^lore(?:book)?$",
    re.IGNORECASE,
)
_OTHER_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".rpy", ".yarn", ".ink")
_HEADING = re.compile(r"(#{1,6}) +(.*)")
_UNDERLINE = re.compile(r"={3,}|-{3,}")
_LIST_ITEM = re.compile(r"(?:[-*+•]|\d{1,3}[.)]) +(.*)")
_TABLE_RULE = re.compile(r"[\s|:-]+")
_EMPHASIS = re.compile(r"\*+|`|(?<!\w)_+|_+(?!\w)")
_KNOWN_BY = r"(?:only )?known(?: only)?[ _](?:by|to)|who knows(?: it| this)?\??|知情[者人]"
_KNOWN_BY_COLUMN = re.compile(_KNOWN_BY, re.IGNORECASE)
# `(known only to Ann)` or `Known by: Ann` ends an entry. "He is known to drink" is neither.
_KNOWN_BY_NOTE = re.compile(
    rf"(?:[(（\[](?i:{_KNOWN_BY})(?:[:：] ?| (?=[A-Z]))|(?i:{_KNOWN_BY})[:：] ?)"
    r"(?P<names>[^()（）\[\]]{1,200}?)[.。]?[)）\]]?[.。]?$"
)
_KNOWN_BY_HEADING = re.compile(
    rf"(?i:{_KNOWN_BY})[:：]? ?+(?![a-z]|(?i:what)\b)(?P<names>.+)"
    r"|(?i:what (?:only )?)(?P<knower>[A-Z].*) (?i:knows)"
)
_NAME_SEPARATOR = re.compile(r"[,;、，&]| and ")
_NO = ("no", "n", "false", "-", "—", "public", "否")
_EVERYONE = ("everyone", "everybody", "all", "public", "所有人")
# These sections speak to the writers, and tell nothing of the world.
_NOT_LORE = re.compile(r"(?:writing )?style(?: guide)?|tone|to-?do|change ?log", re.IGNORECASE)
_LABEL = r"(?:top |gm )?(?:secrets?|spoilers?|confidential|秘密|机密|機密|剧透|劇透)"
_SECRET_COLUMN = re.compile(rf"(?:is )?{_LABEL}(?: until)?\??", re.IGNORECASE)
# "A secret passage" and "the Secret Service" are no marks.
_SECRET_MARK = re.compile(
    r"\b(?:SECRETS?|SPOILERS?)\b(?! [A-Z]{2})"
    rf"|(?i:^\W*{_LABEL}(?:\s*(?:$|[^\w\s'’-]|-\s)| (?:until|before)\b)|[(\[]{_LABEL}[)\]])"
    r"|(?i:\b(?:do not|don't|never|not to be|never to be) reveal(?:ed)?\b)",
    re.MULTILINE,
)
# In running text these are no marks.
_SECRET_HEADING = re.compile(
    r"(?:^the|^his|^her|^their|['’]s|s['’]) secrets?$|^(?:secrets|spoilers) (?:and|of|for)\b"
    r"|\b[gd]m(?:['’]?s)?[ -](?:only|eyes|notes)\b|的秘密$",
    re.IGNORECASE,
)
_MAX_SUBJECT_WORDS = 4
_MAX_PLAIN_HEADING_WORDS = 8
_DEEPEST_LEVEL = 8


@dataclass(frozen=True)
class WrittenLore:
    """A piece of lore as its file has it, with people's names as they are written."""

    text: str
    file_line: int
    known_by: tuple[str, ...] | None = None
    is_secret: bool = False
    chapter: int | None = None
    file: str = ""
    work: str | None = None
    keys: tuple[str, ...] = ()
    constant: bool = False


@dataclass
class _Block:
    """A heading, paragraph, list item or table row."""

    kind: str
    text: str
    file_line: int
    level: int = 0
    known_by: tuple[str, ...] | None = None
    is_secret: bool = False


def is_lore_file(path: Path) -> bool:
    """Return whether a file's name says that it is lore, as `world_bible.md` does."""
    return bool(_LORE_FILE.search(path.stem)) and path.suffix.lower() not in _OTHER_SUFFIXES


def is_marked_secret(text: str) -> bool:
    """Return whether a heading or entry says of itself that it is secret."""
    return bool(_SECRET_MARK.search(text))


def lorebook_entry(text: str, fields: Mapping[str, Any], number: int) -> WrittenLore:
    """Read an entry of a card's lorebook, or of SillyTavern's World Info."""
    keys = map(as_text, as_list(fields.get("keys") or fields.get("key")))
    titles = [as_text(fields.get(name)) for name in ("name", "comment")]
    return WrittenLore(
        text=text,
        file_line=number,
        is_secret=any(map(is_marked_secret, [text, *titles])),
        keys=tuple(key for key in keys if words(key)),
        constant=fields.get("constant") is True,
    )


def read_lore(text: str) -> list[WrittenLore]:
    """Read a lorebook in JSON, or make an entry of each paragraph, list item and table row."""
    entries = _read_lorebook(text) if text.lstrip().startswith("{") else _read_document(text)
    if not entries:
        raise UnreadableContent("this lore has no entry, paragraph, list item or table row")
    return entries


def _read_lorebook(text: str) -> list[WrittenLore]:
    books = [value for _, value in read_json_values(text) if isinstance(value, dict)]
    books = [book["data"] if isinstance(book.get("data"), dict) else book for book in books]
    entries = [entry for book in books for entry in as_list(book.get("entries"))]
    return [
        lorebook_entry(as_text(fields.get("content")), fields, number)
        for number, fields in enumerate(entries, 1)
        if isinstance(fields, dict) and as_text(fields.get("content"))
        if fields.get("enabled", True) and not fields.get("disable")
    ]


def _read_document(text: str) -> list[WrittenLore]:
    """A secret section's paragraphs are one entry, since "Only she knows" states no fact."""
    entries: list[WrittenLore] = []
    headings: list[_Block] = []
    previous_kind = ""
    for block in _blocks(text):
        if block.kind == "heading":
            headings = [*(outer for outer in headings if outer.level < block.level), block]
        elif not any(_NOT_LORE.fullmatch(heading.text) for heading in headings):
            entry = _entry(block, [heading.text for heading in headings])
            is_secret_section = any(_is_secret_heading(heading.text) for heading in headings)
            if is_secret_section and block.kind == previous_kind == "paragraph":
                entries[-1] = replace(entries[-1], text=f"{entries[-1].text} {block.text}")
            else:
                entries.append(entry)
        previous_kind = block.kind
    return entries


def _is_secret_heading(heading: str) -> bool:
    return is_marked_secret(heading) or bool(_SECRET_HEADING.search(heading))


def _entry(block: _Block, headings: list[str]) -> WrittenLore:
    """A short heading is the subject, which "Forty-six, a landlady" does not name."""
    subject = headings[-1] if headings else ""
    is_subject = 0 < len(words(subject)) <= _MAX_SUBJECT_WORDS and not is_marked_secret(subject)
    text = block.text
    known_by = block.known_by
    for knowers in filter(None, map(_KNOWN_BY_HEADING.fullmatch, headings)):
        is_subject = is_subject and knowers[0] != subject
        if block.known_by is None:
            known_by = _names(knowers["names"] or knowers["knower"])
    if note := _KNOWN_BY_NOTE.search(text):
        text = text[: note.start()].rstrip(" -–—;,") or text
        known_by = _names(note["names"])
    needs_subject = is_subject and block.kind != "row" and "(" not in subject
    is_marked = block.is_secret or is_marked_secret(block.text)
    chapters = [chapter_number(heading) for heading in headings if not is_marked_secret(heading)]
    return WrittenLore(
        text=f"{subject}: {text}" if needs_subject else text,
        file_line=block.file_line,
        known_by=known_by,
        is_secret=is_marked or any(map(_is_secret_heading, headings)),
        chapter=max((chapter for chapter in chapters if chapter is not None), default=None),
    )


def _blocks(text: str) -> Iterator[_Block]:
    for block in _marked_up_blocks(text):
        plain = _EMPHASIS.sub("", block.text).strip()
        if words(plain):
            yield replace(block, text=plain)


def _marked_up_blocks(text: str) -> list[_Block]:
    blocks: list[_Block] = []
    columns: list[str] = []
    is_open = False
    lines = [line.strip() for line in text.split("\n")]
    for number, (line, following) in enumerate(zip(lines, [*lines[1:], ""], strict=True), 1):
        # Markdown lets a table go without its outer bars.
        is_header = "|" in following and bool(_TABLE_RULE.fullmatch(following))
        is_row = line.startswith("|") or ("|" in line and (is_header or bool(columns)))
        if not is_row:
            columns = []
        if _TABLE_RULE.fullmatch(line) or _UNDERLINE.fullmatch(line) or not line:
            is_open = False
        elif heading := _HEADING.fullmatch(line):
            blocks.append(_Block("heading", heading[2].rstrip("# "), number, len(heading[1])))
            is_open = False
        elif is_row:
            cells = [cell.strip() for cell in line.strip("|").split("|")]
            if columns:
                blocks.append(_row(columns, cells, number))
            columns = columns or cells
            is_open = False
        elif item := _LIST_ITEM.fullmatch(line):
            blocks.append(_Block("item", item[1], number))
            is_open = True
        elif is_open:
            blocks[-1].text += f" {line}"
        elif _is_plain_heading(line, following):
            level = _plain_heading_level(line, following)
            blocks.append(_Block("heading", line.rstrip(":："), number, level))
        else:
            blocks.append(_Block("paragraph", line.lstrip("> "), number))
            is_open = True
    return blocks


def _is_plain_heading(line: str, following: str) -> bool:
    """Without Markdown, a heading is a short line that is no sentence and no `Label: value`."""
    if _UNDERLINE.fullmatch(following):
        return True
    is_short = len(words(line)) <= _MAX_PLAIN_HEADING_WORDS
    return is_short and not re.search(r"[.!?。！？,，]\W*$|[:：]\W*\w", line)


def _plain_heading_level(line: str, following: str) -> int:
    """One in capitals holds those that are not, as "SECRET" does a name."""
    if _UNDERLINE.fullmatch(following):
        return 1 if following.startswith("=") else 2
    return _DEEPEST_LEVEL - line.isupper()


def _row(columns: list[str], cells: list[str], file_line: int) -> _Block:
    """The first cell is the subject. A "Known by" column says who knows the row.

    Anything but "no" under "Secret" marks it as one.
    """
    known_by = None
    is_secret = False
    parts = []
    for index, cell in enumerate(cells):
        column = _EMPHASIS.sub("", columns[index]) if index < len(columns) else ""
        if _KNOWN_BY_COLUMN.fullmatch(column):
            known_by = _names(_EMPHASIS.sub("", cell))
        elif cell:
            is_secret |= bool(_SECRET_COLUMN.fullmatch(column)) and cell.lower() not in _NO
            parts.append(f"{column}: {cell}" if parts and column else cell)
    return _Block("row", "; ".join(parts), file_line, known_by=known_by, is_secret=is_secret)


def _names(listed: str) -> tuple[str, ...] | None:
    """Return the names in a list of those who know something, or None for everyone."""
    names = [name.strip().removesuffix(" only") for name in _NAME_SEPARATOR.split(listed)]
    return None if listed.lower() in _EVERYONE else tuple(filter(None, names))
