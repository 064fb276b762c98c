"""`rolecast status`: progress, from the output's files alone. It is safe beside a running job."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from ..engine.store.hold import is_held
from ..engine.store.journal import read_records
from ..engine.store.ledger import spent_usd
from ..engine.store.output import Output
from ..engine.store.tables import scan_table
from ..engine.training.record import read_record
from ..schemas.tables import TABLES
from .loading import JobLike, load_job


@dataclass(frozen=True)
class Status:
    output: Path
    running: bool
    replies: dict[str, int]
    """Stored in the journal, by step."""
    usd: float
    """What those replies cost."""
    counted_usd: float
    """What counts against the budget: also money held for requests in flight, or by a crash."""
    budget_usd: float | None
    rows: dict[str, int]
    """Of each published table."""
    students: dict[str, bool]
    """Whether each has been trained."""

    def __str__(self) -> str:
        replies = ", ".join(f"{step} {count:,}" for step, count in self.replies.items())
        rows = ", ".join(f"{table} {count:,}" for table, count in self.rows.items())
        money = f"${self.usd:,.4f}"
        if self.budget_usd is not None:
            money += f"; ${self.counted_usd:,.4f} counts against the ${self.budget_usd:,.2f} budget"
        lines = [
            f"{self.output}: {'a run is going on' if self.running else 'no run is going on'}",
            f"  replies:   {replies or 'none'}",
            f"  cost:      {money}",
            f"  published: {rows or 'nothing'}",
        ]
        for name, trained in self.students.items():
            lines.append(f"  student:   {name}, {'trained' if trained else 'not trained'}")
        return "\n".join(lines)


def status(job: JobLike) -> Status:
    job = load_job(job)
    output = Output.at(job.output)
    replies, usd = Counter[str](), 0.0
    for partition in sorted(output.journal.glob("*/*")):
        for record in read_records(partition):
            replies[partition.name] += 1
            usd += record["usd"]
    rows = {
        name: scan_table(output, name).select(pl.len()).collect().item()
        for name in TABLES
        if output.table(name).is_dir()
    }
    students = {
        name: any(map(read_record, [output.student(name), *output.student(name).glob("*/")]))
        for name in job.students
    }
    return Status(
        output.root,
        is_held(output),
        dict(replies),
        usd,
        spent_usd(output),
        job.budget_usd,
        rows,
        students,
    )
