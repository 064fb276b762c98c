"""Making the record of a run of `generate` or `judge`."""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

import polars as pl

from ...schemas.job import Job
from ..shard_stats import ShardStats
from ..store.output import Output
from ..store.publication import Publication
from ..store.table_files import published_run
from ..store.tables import scan_table
from ..text.words import replace_surrogates
from .job_copy import JobCopy
from .redaction import redact_text
from .run_record import (
    RECORD_FILE,
    UNKNOWN_RUN_ID,
    Command,
    Destination,
    RunCost,
    RunRecord,
    StoredSnapshot,
    run_folder,
)
from .snapshot import Snapshot

ROLECAST_VERSION = "0.2.0"
"""The same as `rolecast.__version__`, which no layer imports."""

_CUT_OFF = "it is still going on, or it failed or was killed"


class RunRecorder:
    """Records one run. Create it as the run starts, since the user may edit the job meanwhile.

    Each method replaces what another stored. `stopped` is why the run did not finish, if so.
    """

    def __init__(self, command: Command, job: Job, output: Output, **flags: Any) -> None:
        self._output = output
        self._record = RunRecord(
            id=output.run_id,
            command=command,
            flags={name: value for name, value in flags.items() if value},
            started=_now(),
            version=ROLECAST_VERSION,
            job=JobCopy.of(job),
        )

    def write_started(self) -> None:
        """Write the record that remains if the run fails or is killed. Call it before buying."""
        record = replace(self._record, finished=False, stopped=_CUT_OFF)
        _store(partial(_write_file, self._output), record)

    def add_generation(
        self,
        publication: Publication,
        spent: ShardStats,
        stopped: object = None,
        *,
        content_key: str | None = None,
    ) -> None:
        """Add the record and snapshot, once the publication has its tables and destination."""
        record = replace(
            self._ended(spent, stopped),
            published=_destination(publication.output),
            content_key=content_key,
        )
        snapshot = Snapshot.of(publication.scan)
        _store(publication.add_file, _with_snapshot(record, snapshot), snapshot)

    def add_judging(
        self,
        publication: Publication,
        spent: ShardStats,
        stopped: object = None,
        *,
        unchanged: bool = False,
    ) -> None:
        """Add the record, once the publication has its `scores` and destination.

        `unchanged` says that these scores will be dropped, since the published ones equal them.
        """
        record = replace(
            self._ended(spent, stopped),
            published=None if unchanged else _destination(publication.output),
            counts={"scores": publication.scan("scores").select(pl.len()).collect().item()},
            samples_run=published_run(self._output, "samples"),
        )
        _store(publication.add_file, record)

    def write_unpublished(self, spent: ShardStats, stopped: object) -> None:
        """Write the record of a run that stopped with nothing to publish."""
        _store(partial(_write_file, self._output), self._ended(spent, stopped))

    def write_unchanged(self, spent: ShardStats, published: RunRecord) -> None:
        """Write the record of a run that left the tables of the run `published` as they are."""
        record = replace(
            self._ended(spent, stopped=None),
            counts=published.counts,
            content_key=published.content_key,
            snapshot=published.snapshot,
        )
        _store(partial(_write_file, self._output), record)

    def _ended(self, spent: ShardStats, stopped: object) -> RunRecord:
        return replace(
            self._record,
            ended=_now(),
            finished=not stopped,
            stopped=without_examples(str(stopped)) if stopped else None,
            cost=RunCost(
                requests=spent.bought,
                input_tokens=spent.input_tokens,
                output_tokens=spent.output_tokens,
                usd=spent.usd,
            ),
        )


def record_published_tables(output: Output, run_id: str = UNKNOWN_RUN_ID) -> RunRecord:
    """Write the record and snapshot of tables that were published with none. Safe to repeat."""
    snapshot = Snapshot.of(partial(scan_table, output))
    record = RunRecord(id=run_id, command="generate", published=_destination(output))
    record = _with_snapshot(record, snapshot)
    _store(partial(_write_file, output), record, snapshot)
    return record


def _with_snapshot(record: RunRecord, snapshot: Snapshot) -> RunRecord:
    stored = StoredSnapshot(run=record.id, digest=snapshot.digest())
    return replace(record, counts=snapshot.counts(), snapshot=stored)


def _store(
    write: Callable[[str, bytes], None], record: RunRecord, snapshot: Snapshot | None = None
) -> None:
    """Pass a run's files to `write`, by their paths in the output. The record is the last."""
    files = snapshot.to_files() if snapshot else {}
    files[RECORD_FILE] = record.to_json()
    for name, content in files.items():
        write(f"{run_folder(record.id)}/{name}", content)


def _write_file(output: Output, path: str, content: bytes) -> None:
    (output.root / path).write_atomic(content)


def _destination(output: Output) -> Destination:
    if output.preview:
        return "preview"
    return "unfinished" if output.unfinished else "main"


def without_examples(message: str) -> str:
    """Return the first line of a message, since the others may quote replies."""
    first_line = replace_surrogates(message.partition("\n")[0])
    return redact_text(first_line).removesuffix(", such as:")


def _now() -> str:
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
