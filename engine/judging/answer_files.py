"""Replies that were made elsewhere, matched to the held-out questions."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson
import polars as pl

from ...schemas.errors import BadInput
from ..store.output import Output
from .questions import held_out

_FORM = (
    'write {"sample_id": ..., "reply": ...} or {"character": ..., "question": ..., "reply": ...}'
)


def read_answers(path: Path, output: Output) -> tuple[dict[str, str], int]:
    """Replies by sample id, and the number of lines that answer no held-out question."""
    known = _samples_by_key(output)
    replies: dict[str, str] = {}
    lines: dict[str, int] = {}
    strays = 0
    for number, row in json_lines(path, "answers", "judge.candidates", _FORM):
        keys = ("sample_id",) if "sample_id" in row else ("character", "question")
        if lacking := [key for key in (*keys, "reply") if not isinstance(row.get(key), str)]:
            raise BadInput(f"{path}:{number}: no text under '{lacking[0]}'; {_FORM}")
        samples = known.get(_key(*(row[key] for key in keys)), ())
        strays += not samples
        for sample in samples:
            if sample in replies:
                raise BadInput(
                    f"{path}:{number}: line {lines[sample]} answers the same question; "
                    "keep one reply for each"
                )
            replies[sample], lines[sample] = row["reply"], number
    if not replies:
        raise BadInput(
            f"{path}: no line answers a held-out question; take the questions from the rows of "
            f"{output.table('samples')} whose split is test or unseen"
        )
    return replies, strays


def baseline_answers(output: Output) -> dict[str, dict[str, str]]:
    """The replies that ready-made data came with, by their name and then by sample id."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    rows = held_out(output).filter(pl.col("meta").str.contains('"baselines"', literal=True))
    for sample, meta in rows.select("id", "meta").collect().iter_rows():
        given = orjson.loads(meta).get("baselines")
        # A user's recipe may keep anything in `meta`.
        for name, reply in given.items() if isinstance(given, dict) else ():
            if isinstance(reply, str):
                found[name][sample] = reply
    return dict(sorted(found.items()))


def json_lines(path: Path, what: str, key: str, form: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object with its line's number. `key` is where the job file names the file."""
    try:
        content = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    except OSError as error:
        raise BadInput(f"{path}: cannot read the {what} ({error.strerror}); check {key}") from None
    for number, line in enumerate(content.splitlines(), 1):
        if not line.strip():
            continue
        try:
            row = orjson.loads(line)
        except orjson.JSONDecodeError:
            row = None
        if not isinstance(row, dict):
            raise BadInput(f"{path}:{number}: not a JSON object in UTF-8; on each line {form}")
        yield number, row


def _samples_by_key(output: Output) -> dict[tuple[str, ...], set[str]]:
    question = pl.col("messages").list.get(-2).struct.field("content")
    rows = held_out(output).select("id", "character_id", "character", "work", question).collect()
    known: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for sample, character_id, name, work, asked in rows.iter_rows():
        known[_key(sample)].add(sample)
        for called in (character_id, name, f"{work}/{name}"):
            known[_key(called, asked)].add(sample)
    return known


def _key(*parts: str) -> tuple[str, ...]:
    return tuple(" ".join(part.casefold().split()) for part in parts)
