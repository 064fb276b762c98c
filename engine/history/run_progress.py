"""`OUT/.rolecast/progress.json`: how far the latest run is, for `status`."""

import os
import socket
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import orjson
import psutil

from ...schemas.errors import BadInput
from ...schemas.job import Job
from ..hashing import digest
from ..models.spending import JournalSpending
from ..progress import Metric
from ..store.output import Output
from ..store.versioned import read_versioned
from .run_record import Command

FORMAT_VERSION = 1
HEARTBEAT_SECONDS = 2.0
"""How often a run rewrites the file."""

RunState = Literal["running", "silent", "killed", "finished", "stopped", "failed"]
"""A `silent` run has missed its heartbeats, but is not known to be dead."""

_SILENT_AFTER_SECONDS = 15
_KILLED_AFTER_SECONDS = 60


@dataclass
class StepProgress:
    """The figures of a recipe, or of a step without samples, such as the profiles."""

    samples: int = 0
    target: int = 0
    rejects: int = 0
    replies: int = 0
    usd: float = 0.0
    """With `replies`: what this run has bought. The other figures include earlier runs."""


@dataclass(frozen=True)
class TeacherProgress:
    """What this run has had from one model."""

    replies: int = 0
    errors: int = 0
    """The attempts that its provider failed or refused, including those that were retried."""
    usd: float = 0.0


@dataclass(frozen=True)
class RunProcess:
    """Names the process of a run, so that a reader on its machine sees at once if it has died."""

    machine: str
    pid: int

    @classmethod
    def current(cls) -> "RunProcess":
        """Return this process. Containers with one host name count as different machines."""
        namespace = ""
        with suppress(OSError):
            namespace = os.readlink("/proc/self/ns/pid")
        return cls(digest(socket.gethostname(), namespace), os.getpid())

    @property
    def is_known_dead(self) -> bool:
        """Whether it ran on this machine, and is gone."""
        if self.machine != RunProcess.current().machine:
            return False
        try:
            return psutil.Process(self.pid).status() == psutil.STATUS_ZOMBIE
        except psutil.Error as error:
            return isinstance(error, psutil.NoSuchProcess)


@dataclass(frozen=True, kw_only=True)
class RunProgress:
    """One run of `generate` or `judge`, as of its latest heartbeat."""

    id: str
    command: Command
    state: RunState
    stopped: str | None = None
    """Why it stopped or failed."""
    activity: str
    """What it is doing, such as `Profiles: 120/2,000`."""
    started: float
    updated: float
    """With `started`: in seconds since 1970."""
    samples: int
    target: int
    rejects: int
    replies: int
    errors: int
    usd: float
    samples_per_minute: float
    replies_per_minute: float
    """Both rates are over the last five minutes."""
    seconds_left: float | None
    """None until samples are being made."""
    by_recipe: dict[str, StepProgress]
    by_teacher: dict[str, TeacherProgress]
    warnings: list[str]
    """Why each model stopped that the run has gone on without."""

    @property
    def is_alive(self) -> bool:
        """Whether it has not ended, as far as can be told."""
        return self.state in ("running", "silent")

    def metrics(self) -> Iterator[Metric]:
        """Yield its figures, for a cluster's dashboard."""
        run = {"run": self.id}
        yield Metric("samples_per_minute", run, self.samples_per_minute)
        yield Metric("replies_per_minute", run, self.replies_per_minute)
        if self.seconds_left is not None:
            yield Metric("seconds_left", run, self.seconds_left)
        for tag, rows in (("recipe", self.by_recipe), ("teacher", self.by_teacher)):
            for name, row in rows.items():
                for figure, value in vars(row).items():
                    yield Metric(f"{tag}_{figure}", run | {tag: name}, value)


@dataclass(frozen=True, kw_only=True)
class ProgressFile:
    """The content of the file."""

    format: int = FORMAT_VERSION
    run: RunProgress
    process: RunProcess
    spending: JournalSpending | None = None
    """The replies of all runs, this one's so far included. None until they have been counted."""
    calls_are_current: bool = False
    """Whether the run ended with every reply of the journal in the `calls` table."""

    def write(self, output: Output) -> None:
        """Replace the output's file."""
        output.progress.write_atomic(orjson.dumps(self), sync=False)

    def state(self, *, output_is_locked: bool) -> RunState:
        """Return the state of its run now. A killed run's file still says `running`."""
        if self.run.state != "running":
            return self.run.state
        if self.process.is_known_dead:
            return "killed"
        silence = time.time() - self.run.updated
        if silence < _SILENT_AFTER_SECONDS:
            return "running"
        # A lock need not reach this machine, and two machines' clocks need not agree.
        return "silent" if output_is_locked or silence < _KILLED_AFTER_SECONDS else "killed"


def read_progress(output: Output) -> ProgressFile | None:
    """Return the latest run's file. Nothing depends on it, so a damaged one counts as none."""
    try:
        return read_versioned(output.progress, ProgressFile, FORMAT_VERSION, if_damaged="")
    except (FileNotFoundError, NotADirectoryError, BadInput):
        return None


def stored_spending(job: Job, output: Output, progress: ProgressFile | None) -> JournalSpending:
    """Total the stored replies. The `calls` table gives that far sooner than the journal does."""
    from_calls = None
    if progress and progress.calls_are_current:
        from_calls = JournalSpending.from_calls(job, output)
    return from_calls or JournalSpending.read(job, output)
