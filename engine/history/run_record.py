"""`OUT/runs/ID/run.json`: what a run was asked to do, how it ended, and what it made and cost."""

from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any, Literal

import orjson

from ...schemas.errors import BadInput
from ..progress import log
from ..store.manifest import Manifest, read_manifest
from ..store.output import Output
from ..store.storage.storage_path import StoragePath, in_parallel
from ..store.table_files import published_run
from ..store.versioned import read_versioned
from .job_copy import JobCopy

FORMAT_VERSION = 1
RECORD_FILE = "run.json"
UNKNOWN_RUN_ID = "00000000T000000000Z-000000"
"""The id of the run that made tables which had no record. It sorts before all others."""

Command = Literal["generate", "judge"]
Destination = Literal["main", "preview", "unfinished"]

_RUNS_FOLDER = "runs"
# The user may keep files of their own under `runs`.
_RECORD_PATTERN = f"????????T?????????Z-*/{RECORD_FILE}"


@dataclass(frozen=True)
class RunCost:
    """What one run bought."""

    requests: int
    input_tokens: int
    output_tokens: int
    usd: float


@dataclass(frozen=True)
class StoredSnapshot:
    """Where the snapshot of a generation's tables is."""

    run: str
    """The run whose folder holds it: an earlier one, if this run changed nothing."""
    digest: str
    """Equal for two runs with the same samples, profiles and source lines."""


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    """One run of `generate` or `judge`.

    For tables that were found with no record, all that they do not tell is None.
    """

    format: int = FORMAT_VERSION
    id: str
    command: Command
    flags: dict[str, Any] | None = None
    """The command's options that were given, such as `redraft`."""
    started: str | None = None
    """In UTC, as ISO 8601."""
    ended: str | None = None
    version: str | None = None
    """The version of rolecast."""
    finished: bool | None = None
    stopped: str | None = None
    """Why it did not finish."""
    published: Destination | None = None
    """Where its tables went, or None if it published none."""
    counts: dict[str, int] = field(default_factory=dict)
    """The rows of its tables, by table."""
    cost: RunCost | None = None
    samples_run: str | None = None
    """For a judging, the run that published the samples."""
    content_key: str | None = None
    """A text that is equal for two runs which would publish the same tables."""
    snapshot: StoredSnapshot | None = None
    job: JobCopy | None = None

    def to_json(self) -> bytes:
        """Return the content of its `run.json`."""
        return orjson.dumps(self, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


def run_folder(run_id: str) -> str:
    """Return the path in the output of the folder with a run's record and snapshot."""
    return f"{_RUNS_FOLDER}/{run_id}"


def run_file(output: Output, manifest: Manifest, run_id: str, name: str) -> StoragePath:
    """Return where a file of a run is: still staged, if the run was killed while it published."""
    path = f"{run_folder(run_id)}/{name}"
    return manifest.locate(output, path) or output.root / path


def published_record(output: Output) -> RunRecord | None:
    """Return the record of the run that published the samples, or None if there is none."""
    run_id = published_run(output, "samples")
    return read_run_record(output, run_id) if run_id else None


def read_run_record(output: Output, run_id: str) -> RunRecord | None:
    """Return a run's record, or None if it has none that can be read."""
    return _read_record(run_file(output, read_manifest(output), run_id, RECORD_FILE))


def _read_record(path: StoragePath) -> RunRecord | None:
    """No work depends on a record, so a damaged one gets a warning and stops no command."""
    remedy = "this record is damaged, so its run is left out. Restore it, or delete its folder."
    try:
        return read_versioned(path, RunRecord, FORMAT_VERSION, if_damaged=remedy)
    except FileNotFoundError:
        return None
    except BadInput as error:
        log(f"Warning: {error}")
        return None


def run_records(output: Output) -> list[RunRecord]:
    """Return the records of all runs, the oldest first."""
    manifest = read_manifest(output)
    staged = map(PurePosixPath, manifest.pending.staged if manifest.pending else ())
    run_ids = {path.parent.name for path in staged if path.match(_RECORD_PATTERN)}
    run_ids |= {path.parent.name for path in (output.root / _RUNS_FOLDER).glob(_RECORD_PATTERN)}
    records = in_parallel(
        lambda run_id: _read_record(run_file(output, manifest, run_id, RECORD_FILE)),
        sorted(run_ids),
    )
    return [record for record in records if record]
