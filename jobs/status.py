"""`rolecast status`: show a job's progress from its output's files. Safe beside a running job."""

import json
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace

from ..engine.history.run_progress import (
    HEARTBEAT_SECONDS,
    RunProgress,
    read_progress,
    stored_spending,
)
from ..engine.migration.leftovers import check_uploads_ended
from ..engine.models.batch.batch_job import BatchRecord, open_batches
from ..engine.store.lock import is_locked
from ..engine.store.manifest import read_one_version
from ..engine.store.output import Output
from ..engine.store.storage.s3_lease import EXPIRY_SECONDS
from ..engine.store.storage.storage_path import StoragePath
from ..engine.store.table_files import is_published, published_rows
from ..schemas.tables import TABLES
from .job_file import JobLike, load_job
from .status_text import describe_state, progress_lines, progress_tables

_DEAD_LOCK_SECONDS = EXPIRY_SECONDS + 10
"""On S3 a killed run's lock outlasts it. One that is held after this is another command's."""


@dataclass(frozen=True)
class OpenBatch:
    """A batch that was submitted to a provider, and whose replies are not collected yet."""

    batch_id: str | None
    """None if a run ended while submitting it; the next one finds out."""
    model: str
    requests: int
    reserved_usd: float
    submitted: str
    """In UTC, as ISO 8601."""

    def __str__(self) -> str:
        max_cost = f", at most ${self.reserved_usd:,.4f}" if self.reserved_usd else ""
        return (
            f"{self.batch_id or 'unconfirmed'}, {self.requests:,} requests for {self.model}"
            f"{max_cost}, submitted {self.submitted}"
        )


@dataclass(frozen=True)
class Status:
    """What a job has stored, spent, published and trained so far."""

    output: StoragePath
    running: bool
    replies: dict[str, int]
    """The number in the journal, by step."""
    usd: float
    """What those replies cost."""
    counted_usd: float
    """What counts against the budget: also money held for requests in flight, or by a crash."""
    budget_usd: float | None
    rows: dict[str, int]
    """The row count of each published table."""
    students: dict[str, bool]
    """Whether each has been trained, and its files are whole."""
    batches: list[OpenBatch]
    damaged_students: dict[str, str] = field(default_factory=dict)
    """What is wrong with the files of each student that must be trained again."""
    run: RunProgress | None = None
    """The latest run of `generate` or `judge`."""

    def json(self, indent: int | None = None) -> str:
        """Return it as JSON, on one line unless there is an `indent`."""
        return json.dumps(asdict(self), indent=indent, default=str)

    def __str__(self) -> str:
        replies = ", ".join(f"{step} {count:,}" for step, count in self.replies.items())
        rows = ", ".join(f"{table} {count:,}" for table, count in self.rows.items())
        cost = f"${self.usd:,.4f}"
        if self.budget_usd is not None:
            cost += f"; ${self.counted_usd:,.4f} counts against the ${self.budget_usd:,.2f} budget"
        lines = [f"{self.output}: {'a run is going on' if self.running else 'no run is going on'}"]
        if self.run:
            lines += [f"  latest:    {describe_state(self.run)}", *progress_lines(self.run)]
        lines += [
            f"  replies:   {replies or 'none'}",
            f"  cost:      {cost}",
            f"  published: {rows or 'nothing'}",
        ]
        lines += [f"  batch:     {batch}" for batch in self.batches]
        if self.batches and not self.running:
            lines.append("             `rolecast generate` collects the replies")
        for name, trained in self.students.items():
            state = "trained" if trained else "not trained"
            if name in self.damaged_students:
                state = f"unusable: {self.damaged_students[name]}; run `rolecast train`"
            lines.append(f"  student:   {name}, {state}")
        if self.run:
            lines += progress_tables(self.run)
        return "\n".join(lines)


def status(job: JobLike) -> Status:
    """Read a job's progress from its output. No provider is asked, even about an open batch."""
    job = load_job(job)
    output = Output.at(job.output)
    check_uploads_ended(output)
    running = is_locked(output)
    progress = read_progress(output)
    run = None
    spending = None
    if progress:
        run = replace(progress.run, state=progress.state(output_is_locked=running))
        if run.is_alive:
            running = True
            spending = progress.spending
        elif run.state == "killed":
            running = running and time.time() - run.updated > _DEAD_LOCK_SECONDS
    spending = spending or stored_spending(job, output, progress)
    checks = {name: list(_check_adapters(output, name)) for name in job.students}
    damaged = {name: damage for name in checks for damage in checks[name] if damage}
    return Status(
        output=output.root,
        running=running,
        replies={step: total.replies for step, total in spending.by_step.items()},
        usd=spending.usd,
        counted_usd=spending.ledger(output).total,
        budget_usd=job.budget_usd,
        rows=read_one_version(output, lambda _: _row_counts(output)),
        students={name: bool(checks[name]) and name not in damaged for name in job.students},
        batches=[_describe_batch(batch.record) for batch in open_batches(output)],
        damaged_students=damaged,
        run=run,
    )


def watch_status(job: JobLike) -> Iterator[Status]:
    """Yield the status at each of a run's heartbeats, until no run is going on."""
    job = load_job(job)
    current = status(job)
    yield current
    while current.running:
        time.sleep(HEARTBEAT_SECONDS)
        current = status(job)
        yield current


def _row_counts(output: Output) -> dict[str, int]:
    # `calls` is left out because the journal's count of replies is more recent.
    names = [name for name in TABLES if name != "calls"]
    return {name: published_rows(output, name) for name in names if is_published(output, name)}


def _check_adapters(output: Output, name: str) -> Iterator[str | None]:
    """Yield what is wrong with each of a student's adapters, or None for one that is whole."""
    student_folder = output.student(name)
    if not student_folder.exists():
        return
    # Importing these takes a good part of the time that `status` may.
    from ..engine.migration.students import in_current_format
    from ..engine.training.adapter_files import find_damage
    from ..engine.training.record import RECORD_FILE, DamagedRecord, read_record
    from ..engine.training.run import adapter_folder

    # A student with an adapter for each character keeps its records in subfolders.
    subfolders = [] if (student_folder / RECORD_FILE).exists() else student_folder.glob("[!.]*/")
    for folder in [student_folder, *subfolders]:
        try:
            record = read_record(folder)
        except DamagedRecord:
            yield f"its {RECORD_FILE} is damaged"
            continue
        if record and folder == adapter_folder(output, name, record.character_id):
            yield find_damage(output, folder, in_current_format(folder, record))


def _describe_batch(record: BatchRecord) -> OpenBatch:
    return OpenBatch(
        batch_id=record.batch_id,
        model=record.model,
        requests=record.requests,
        reserved_usd=record.reserved_usd,
        submitted=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created)),
    )
