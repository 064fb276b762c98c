"""Finding the replies that format 1 paid for and never published, as after a kill.

Format 1 did not link a row to its replies, so they are matched by their text.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import polars as pl

from ...schemas.job import Job
from ..models.batch.batch_job import open_batches
from ..models.batch.pending import read_pending
from ..store.journal import parse_records
from ..store.output import Output
from ..store.storage.segments import list_journal
from ..store.storage.storage_path import StoragePath
from ..store.tables import scan_table

KeysByPartition = dict[StoragePath, set[str]]
"""Journal keys, by the folder of their partition."""

# The templates of these steps are pinned, so an upgrade leaves their requests as they are.
_PINNED_STEPS = ("profile", "attribution")
_JUDGING_PREFIX = "judge."
_POOL_PREFIX = "pool-"
# Reviews, outlines and the like stand in no row, so a published segment may match only in part.
_MIN_SHARE_IN_ROWS = 0.1
_MIN_TURN_BYTES = 12


def unpublished_replies(job: Job, output: Output, versions: Sequence[Output]) -> KeysByPartition:
    """Return the job's models' replies that are in an open batch, or newer than the tables."""
    keys: KeysByPartition = defaultdict(set)
    folders = [folder for folder in list_journal(output.journal) if not _is_pinned(folder.name)]
    turns = _published_turns(versions)
    for folder in folders:
        for record in _records_after_publication(folder, turns):
            if _is_of_job(job, record["model"], record["source"]):
                keys[folder].add(record["key"])
    for batch in open_batches(output):
        record = batch.record
        if record.file_id and _is_of_job(job, record.model, record.base_url):
            for pending in read_pending(batch.pending_file):
                keys[output.journal / pending.character_id / pending.partition].add(pending.key)
    return dict(keys)


def _is_pinned(step: str) -> bool:
    return step in _PINNED_STEPS or step.startswith(_JUDGING_PREFIX)


def _is_of_job(job: Job, name: str, source: str) -> bool:
    """A `revision` at a new address is how the user says that it is another model."""
    return any(
        model.model == name and not (model.revision and source not in (model.base_url, model.kind))
        for model in job.models("generate")
    )


def _published_turns(versions: Sequence[Output]) -> pl.DataFrame:
    """Return the questions and replies in the tables, with their rows' characters and recipes."""
    columns = ["character_id", "recipe", "teacher", "role", "content"]
    if not versions:
        return pl.DataFrame(schema=dict.fromkeys(columns, pl.String))
    tables = [scan_table(version, name) for version in versions for name in ("samples", "rejects")]
    rows = pl.concat(
        table.select("character_id", "recipe", "teacher", "messages") for table in tables
    )
    turns = rows.explode("messages").unnest("messages").filter(pl.col("role") != "system")
    is_telling = pl.col("content").str.len_bytes() >= _MIN_TURN_BYTES
    return turns.filter(is_telling).select(columns).collect()


def _records_after_publication(folder: StoragePath, turns: pl.DataFrame) -> list[dict[str, Any]]:
    """Return a partition's replies in the segments that follow the last published one.

    Tables were made from the whole journal, so an older reply is in them or was no longer wanted.
    """
    owner = folder.parent.name
    if owner.startswith(_POOL_PREFIX):
        texts = turns.filter(role="user")["content"].unique()
    else:
        own_turns = turns.filter(character_id=owner, recipe=folder.name)
        if set(own_turns["teacher"]) == {""}:
            return []  # No teacher wrote these rows, so the replies are their reviews.
        texts = own_turns["content"]
    unpublished: list[dict[str, Any]] = []
    for path, lines in folder.read_segments():
        # Only today's format names the run.
        records = [record for record in parse_records(path, lines) if not record["run"]]
        replies = [record for record in records if record["finish"] != "error"]
        if replies and _share_holding_any(replies, texts) >= _MIN_SHARE_IN_ROWS:
            unpublished.clear()
        else:
            unpublished += replies
    return unpublished


def _share_holding_any(records: list[dict[str, Any]], texts: pl.Series) -> float:
    if texts.is_empty():
        return 0
    replies = pl.Series([record["text"] for record in records], dtype=pl.String)
    return int(replies.str.contains_any(texts.to_list()).sum()) / len(replies)
