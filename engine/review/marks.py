"""What a decision makes of a row, and how the row's `meta` records it."""

from dataclasses import replace
from typing import Any, TypeVar

import orjson
import polars as pl

from ...schemas.records import Message, Sample
from .decisions import Decision

REVIEWED = "reviewed"
"""The key in `meta` of an object with the `action`, and any of the keys below."""
UNEDITED = "unedited"
"""The turns before an edit, without the system prompt."""
RESTORED_FROM = "restored_from"
"""The reason for which the row had been rejected."""
SOURCE_GONE = "source_gone"
"""True if lines or lore that it was written from have left the sources."""

_Row = TypeVar("_Row", bound=Sample)


def has_mark(action: str = "") -> pl.Expr:
    """Select the rows that a run has applied a decision to, or one with this action."""
    start = f'"{REVIEWED}":{{"action":"{action}'
    return pl.col("meta").str.contains(start, literal=True).fill_null(False)


def read_mark(meta: str | None) -> dict[str, Any]:
    """Return the object under `REVIEWED`, or an empty one."""
    if not meta or f'"{REVIEWED}":{{"action":' not in meta:
        return {}
    return orjson.loads(meta).get(REVIEWED, {})


def with_decision(row: _Row, decision: Decision, *, source_gone: bool = False) -> _Row:
    """Return a row with any edit made, and with a mark from which `as_made` can undo it all."""
    mark: dict[str, Any] = {"action": decision.action}
    messages = row.messages
    if decision.messages:
        mark[UNEDITED] = messages[1:]
        messages = [messages[0], *decision.messages]
    if row.reason:
        mark[RESTORED_FROM] = row.reason
    if source_gone:
        mark[SOURCE_GONE] = True
    meta = orjson.dumps(orjson.loads(row.meta) | {REVIEWED: mark}).decode()
    return replace(row, messages=messages, meta=meta)


def as_made(row: _Row) -> _Row:
    """Return a row as it was before any decision."""
    mark = read_mark(row.meta)
    if not mark:
        return row
    meta = {key: value for key, value in orjson.loads(row.meta).items() if key != REVIEWED}
    return replace(
        row,
        messages=[row.messages[0], *mark.get(UNEDITED, row.messages[1:])],
        meta=orjson.dumps(meta).decode(),
        reason=mark.get(RESTORED_FROM),
    )


def without_mark(meta: dict[str, Any]) -> dict[str, Any]:
    """Return an imported row's `meta` without another job's mark. A user's own key stays."""
    mark = meta.get(REVIEWED)
    is_mark = isinstance(mark, dict) and "action" in mark
    return {key: value for key, value in meta.items() if key != REVIEWED or not is_mark}


def without_unedited(meta: str) -> str:
    """Return a `meta` that may be passed on: what the user has edited out may be private."""
    if UNEDITED not in read_mark(meta):
        return meta
    fields = orjson.loads(meta)
    del fields[REVIEWED][UNEDITED]
    return orjson.dumps(fields).decode()


def has_new_question(made: Sample, edited: Sample) -> bool:
    """Tell whether an edit has changed what comes before the last reply."""
    return made.messages[1:-1] != edited.messages[1:-1]


def replaced_replies(turns: list[Message], unedited: list[Message]) -> dict[int, Message]:
    """Return the replies that an edit replaced, by their index in `turns`.

    A reply whose question was edited too answered something else, and is left out.
    """
    return {
        index: before
        for index, (after, before) in enumerate(zip(turns, unedited, strict=False))
        if after["role"] == before["role"] == "assistant"
        if before["content"].strip() not in ("", after["content"].strip())
        if index == 0 or turns[index - 1] == unedited[index - 1]
    }
