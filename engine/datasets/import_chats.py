"""Reading chat files for import: OpenAI messages, ShareGPT or Alpaca, with optional fields."""

import re
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import orjson

from ...schemas.errors import BadInput
from ...schemas.records import Message, Split
from ..hashing import digest
from ..ready_made.chat_rows import LAYOUTS, RowChat, read_chat, read_task
from ..ready_made.row_files import numbered_rows
from ..ready_made.turns import Row
from ..review.marks import without_mark
from ..sources.globbing import find_files
from .imported_row import ImportedRow, RowSpeaker
from .masked_turns import MASKED_TURNS

_SUFFIXES = (".jsonl", ".ndjson", ".json", ".parquet")
# These stand beside the chats in a folder that `export` or `filter` wrote.
_METADATA_FILES = ("dataset_info.json", "characters.parquet")
_SPLIT_BY_NAME: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "unseen": "unseen",
    "test": "test",
    "validation": "test",
    "valid": "test",
    "val": "test",
    "dev": "test",
    "eval": "test",
}
_VALID_BASELINE_NAME = re.compile(r"(?!(?i:teacher|base|.*-base)$)[A-Za-z0-9][\w.-]*")
_MIN_LANGUAGE_CODE_CHARS = 2


def find_chat_files(pattern: str, skip: list[Path]) -> list[Path]:
    """List the chat files that a path or glob names. A folder's rejects are not among them."""
    files = find_files(pattern, _SUFFIXES, skip)
    if not Path(pattern).is_dir():
        return files
    rejects = Path(pattern, "rejects")
    return [
        file
        for file in files
        if file.name not in _METADATA_FILES and not file.is_relative_to(rejects)
    ]


def read_chats(
    files: list[Path],
    default_character: str | None,
    job_folder: Path,
    warnings: list[str],
    published_names: Collection[str] = (),
) -> Iterator[ImportedRow]:
    """Stream the files' rows, and append any warnings to the list.

    `default_character` replies in the rows that name nobody. `published_names` are those of the
    output's characters.
    """
    unnamed = _UnnamedCharacter(warnings, published_names)
    for file in files:
        file_split = _split_of_file(file, job_folder)
        for number, row in numbered_rows(file):
            chat = read_chat(row, default_character)
            if chat is None:
                raise BadInput(f"{file}:{number}: no conversation; {LAYOUTS}")
            name = chat.character or unnamed.name_for(chat.system, f"{file}:{number}")
            yield _read_row(row, chat, name, file, number, file_split)


class _UnnamedCharacter:
    """The one character of a data set whom a system prompt describes without a name."""

    def __init__(self, warnings: list[str], published_names: Collection[str]) -> None:
        self._warnings = warnings
        self._published_names = published_names
        self._system: str | None = None

    def name_for(self, system: str, where: str) -> str:
        """Make up their name. A second such prompt may or may not be theirs, and is refused.

        It is not if the output has its character already, whose students would be lost.
        """
        problem = (
            f"{where}: nothing says who replies; give the row a `character`, or the data set a "
            "`character` in the job file"
        )
        name = f"Character {digest(system, size=4)}"
        is_accepted = self._system in (None, system) or name in self._published_names
        if not system or not is_accepted:
            raise BadInput(problem)
        if self._system is None:
            self._system = system
            self._warnings.append(f"{problem}. Until then they are called {name}")
        return name


def _read_row(
    row: Row, chat: RowChat, name: str, file: Path, number: int, file_split: Split | None
) -> ImportedRow:
    where = f"{file}:{number}"
    text_field = partial(_text_field, row, where)
    if isinstance(row.get("character"), dict | list):
        raise _not_text_error(where, "character")
    split = _parse_split(text_field("split"), where) or file_split
    language = text_field("language") or text_field("lang")
    if len(language) < _MIN_LANGUAGE_CODE_CHARS:
        language = ""
    meta = _meta_with_baselines(row, where)
    masked = _masked_replies(chat, meta.pop(MASKED_TURNS, None))
    description = chat.description or chat.system
    return ImportedRow(
        path=file,
        line=number,
        speaker=RowSpeaker(
            name, work=text_field("work"), language=language, description=description
        ),
        recipe=text_field("recipe") or "imported",
        turns=[Message(role=turn.role, content=turn.text) for turn in chat.turns],
        system=chat.system,
        split=split,
        group=text_field("group"),
        references=_parse_references(row.get("references"), where) or _further_answers(row, chat),
        plain_answer=text_field("plain_answer") or None,
        teacher=text_field("teacher"),
        meta=meta,
        masked=masked,
        fault=chat.fault,
    )


def _text_field(row: Row, where: str, key: str) -> str:
    value = row.get(key)
    if isinstance(value, dict | list):
        raise _not_text_error(where, key)
    return "" if value is None else str(value).strip()


def _not_text_error(where: str, key: str) -> BadInput:
    return BadInput(f"{where}: `{key}` must be text; mend it, or give the field another name")


def _masked_replies(chat: RowChat, exported: Any) -> frozenset[int]:
    """Return the indexes of the masked replies. Those of an export count the system turn too."""
    in_export = exported if isinstance(exported, list) else []
    return frozenset(
        index
        for index, turn in enumerate(chat.turns)
        if turn.role == "assistant" and (turn.masked or index + 1 in in_export)
    )


def _further_answers(row: Row, chat: RowChat) -> list[str]:
    """Return all the answers of a row that has several, as RoleBench's do."""
    task = read_task(row) if chat.field == "generated" else None
    return [answer for answer in task.answers if answer.strip()] if task else []


def _parse_split(name: str, where: str) -> Split | None:
    if name and name.lower() not in _SPLIT_BY_NAME:
        raise BadInput(f"{where}: unknown split '{name}'; write train, test or unseen")
    return _SPLIT_BY_NAME.get(name.lower())


def _split_of_file(file: Path, job_folder: Path) -> Split | None:
    """Return the split that the file's name gives, or else the one that its folder's does."""
    name_words = re.split(r"[^a-z]+", file.stem.lower())
    splits: set[Split] = {_SPLIT_BY_NAME[word] for word in name_words if word in _SPLIT_BY_NAME}
    if len(splits) == 1:
        return splits.pop()
    # People keep whole projects in folders called `dev` or `test`.
    if job_folder.resolve().is_relative_to(file.parent.resolve()):
        return None
    return _SPLIT_BY_NAME.get(file.parent.name.lower())


def _parse_references(value: Any, where: str) -> list[str]:
    if not value:
        return []
    texts = [value] if isinstance(value, str) else value
    if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
        raise BadInput(f"{where}: `references` must be a list of texts")
    return [text for text in texts if text.strip()]


def _meta_with_baselines(row: Row, where: str) -> dict[str, Any]:
    """Return the row's `meta`, with the baselines' replies from the row or from `meta` itself."""
    meta = without_mark(_parse_meta(row.get("meta")))
    baselines = row.get("baselines") or meta.pop("baselines", None) or {}
    if not _are_valid_baselines(baselines):
        raise BadInput(
            f'{where}: write `baselines` as {{"name": "reply"}}, with names of letters and digits '
            "other than teacher, base and NAME-base"
        )
    # Parquet gives every row every baseline's name, with a null where it has no reply.
    replies = {name: reply for name, reply in baselines.items() if reply is not None}
    if replies:
        meta["baselines"] = replies
    return meta


def _parse_meta(value: Any) -> dict[str, Any]:
    """Return an object, or the JSON text of one, as plain JSON data. Anything else is dropped."""
    try:
        meta = orjson.loads(value if isinstance(value, str) else orjson.dumps(value, default=str))
    except orjson.JSONDecodeError:
        return {}
    return meta if isinstance(meta, dict) else {}


def _are_valid_baselines(baselines: Any) -> bool:
    return isinstance(baselines, dict) and all(
        _VALID_BASELINE_NAME.fullmatch(name) and isinstance(reply, str | None)
        for name, reply in baselines.items()
    )
