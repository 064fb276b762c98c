"""Reading replies that were made elsewhere, and matching them to the held-out questions."""

from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import orjson
import polars as pl

from ...schemas.errors import BadInput
from ..characters.cues import Cue
from ..store.output import Output
from ..text.json_lines import InvalidJson, read_json_lines
from .questions import held_out_samples

_ANSWER_HINT = (
    'write {"sample_id": ..., "reply": ...} or {"character": ..., "question": ..., "reply": ...}'
)


def read_answers(path: Path, output: Output, cues: Iterable[Cue]) -> tuple[dict[str, str], int]:
    """Return a file's replies by the id of a sample or cue, and how many lines answer neither."""
    samples_by_key = _samples_by_key(output, cues)
    replies: dict[str, str] = {}
    line_by_sample: dict[str, int] = {}
    unmatched = 0
    rows = read_json_objects(path, what="answers", job_key="judge.candidates", hint=_ANSWER_HINT)
    for number, row in rows:
        key_fields = ("sample_id",) if "sample_id" in row else ("character", "question")
        for field in (*key_fields, "reply"):
            if not isinstance(row.get(field), str):
                raise BadInput(f"{path}:{number}: no text under '{field}'; {_ANSWER_HINT}")
        sample_ids = samples_by_key.get(_lookup_key(*(row[field] for field in key_fields)), ())
        if not sample_ids:
            unmatched += 1
        for sample_id in sample_ids:
            if sample_id in replies:
                raise BadInput(
                    f"{path}:{number}: line {line_by_sample[sample_id]} answers the same question; "
                    "keep one reply for each"
                )
            replies[sample_id] = row["reply"]
            line_by_sample[sample_id] = number
    if not replies:
        raise BadInput(
            f"{path}: no line answers a held-out question; "
            "`rolecast export --format questions` lists them"
        )
    return replies, unmatched


def baseline_answers(output: Output) -> dict[str, dict[str, str]]:
    """Return the replies that ready-made data came with, by baseline and then by sample id."""
    replies: dict[str, dict[str, str]] = defaultdict(dict)
    has_baselines = pl.col("meta").str.contains('"baselines"', literal=True)
    samples = held_out_samples(output).filter(has_baselines).select("id", "meta").collect()
    for sample_id, meta in samples.iter_rows():
        baselines = orjson.loads(meta).get("baselines")
        # A user's recipe may keep anything in `meta`.
        if not isinstance(baselines, dict):
            continue
        for name, reply in baselines.items():
            if isinstance(reply, str):
                replies[name][sample_id] = reply
    return dict(sorted(replies.items()))


def read_json_objects(
    path: Path, *, what: str, job_key: str, hint: str
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each object of a JSON Lines file in UTF-8, with its line's number.

    The other arguments are for messages: what the file holds, where the job file names it, and how
    to write a line.
    """
    try:
        content = path.read_bytes()
    except OSError as error:
        raise BadInput(
            f"{path}: cannot read the {what} ({error.strerror}); check {job_key}"
        ) from None
    try:
        for number, row in read_json_lines(_split_lines(content)):
            if not isinstance(row, dict):
                raise InvalidJson("not an object", number)
            yield number, row
    except InvalidJson as error:
        raise BadInput(
            f"{path}:{error.line}: not a JSON object in UTF-8; on each line {hint}"
        ) from None


def _split_lines(content: bytes) -> Iterator[bytes]:
    """Yield the lines of a file that may have a byte order mark only at its start."""
    for number, line in enumerate(content.removeprefix(BOM_UTF8).splitlines(), 1):
        if line.startswith(BOM_UTF8):
            raise InvalidJson("a byte order mark inside the file", number)
        yield line


def _samples_by_key(output: Output, cues: Iterable[Cue]) -> dict[tuple[str, ...], set[str]]:
    """Index the held-out samples and cues by their id, and by their character and question."""
    last_question = pl.col("messages").list.get(-2).struct.field("content")
    rows = held_out_samples(output).select("id", "character_id", "character", "work", last_question)
    samples_by_key: dict[tuple[str, ...], set[str]] = defaultdict(set)
    cue_rows = [
        (cue.id, cue.character.character_id, cue.character.name, cue.character.work, cue.question)
        for cue in cues
    ]
    for sample_id, character_id, name, work, question in [*rows.collect().rows(), *cue_rows]:
        samples_by_key[_lookup_key(sample_id)].add(sample_id)
        for spelling in (character_id, name, f"{work}/{name}"):
            samples_by_key[_lookup_key(spelling, question)].add(sample_id)
    return samples_by_key


def _lookup_key(*texts: str) -> tuple[str, ...]:
    """Build a key that ignores case and spacing."""
    return tuple(" ".join(text.casefold().split()) for text in texts)
