"""The heartbeat of a run: its progress file, its metrics, and a line when it has been quiet."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import replace

from ...schemas.errors import BadInput, StoppedEarly
from ...schemas.job import Job
from ..execution.executor import Executor, LiveStep
from ..models.spending import JournalSpending, Spending
from ..progress import format_duration, log, seconds_since_output
from ..shard_stats import ShardStats
from ..stopping import INTERRUPTED
from ..store.lock import has_lock_file
from ..store.output import Output
from .recorder import without_examples
from .run_counts import RunCounts
from .run_progress import (
    HEARTBEAT_SECONDS,
    ProgressFile,
    RunProcess,
    RunProgress,
    RunState,
    StepProgress,
    TeacherProgress,
    read_progress,
    stored_spending,
)
from .run_record import Command

_RATE_WINDOW_SECONDS = 300
_FIRST_LINE_SECONDS = 3
"""Most mistakes in a job are found before this, and their message should stand alone."""
_MAX_QUIET_SECONDS = 20
# Where the replies stand that no shard of a generation has counted.
_OTHER_STEP = {"generate": "batches", "judge": "judge"}


@contextmanager
def report_progress(command: Command, job: Job, output: Output) -> Iterator["ProgressReporter"]:
    """Report on a run for the length of the block. The caller holds the output's lock."""
    reporter = ProgressReporter(command, output)
    ended = threading.Event()

    def beat_until_ended() -> None:
        while not ended.wait(HEARTBEAT_SECONDS):
            reporter.beat()

    heartbeat = threading.Thread(target=beat_until_ended, daemon=True)
    heartbeat.start()
    error = None
    try:
        reporter.start(job)
        yield reporter
    except BaseException as raised:
        error = raised
        raise
    finally:
        ended.set()
        heartbeat.join()
        reporter.end(error)


class ProgressReporter:
    """Gathers a run's figures from its executor and its `counts`, and writes them."""

    def __init__(self, command: Command, output: Output) -> None:
        self.counts = RunCounts()
        self.activity = "Reading the job's files"
        """What the run is doing while no step is buying replies."""
        self._command: Command = command
        self._output = output
        self._started = time.time()
        self._announced = False
        self._previous = read_progress(output)
        self._earlier_spending = self._previous.spending if self._previous else None
        self._executor: Executor | None = None
        self._spent: ShardStats | None = None
        """What it has bought. None until it has had an executor to buy with."""
        self._warnings: list[str] = []
        self._sample_rate = _Rate()
        self._reply_rate = _Rate()
        self._lock = threading.Lock()

    def start(self, job: Job) -> None:
        """Write the first heartbeat, and count what earlier runs have bought."""
        self.beat()
        self._earlier_spending = stored_spending(job, self._output, self._previous)

    def announce(self) -> None:
        """Tell the user that the run has begun, unless that has been done."""
        if not self._announced:
            self._announced = True
            log(f"{self.activity}. `rolecast status` shows how far the run is.")

    @contextmanager
    def following(self, executor: Executor) -> Iterator[None]:
        """Report what this executor buys during the block, which must end before it closes."""
        with self._lock:
            self._executor = executor
            self._spent = ShardStats()
        try:
            yield
        finally:
            with self._lock:
                executor.record_metrics(self._progress("running").metrics())
                self._executor = None

    def beat(self) -> None:
        """Write the figures as they are now."""
        with self._lock:
            progress = self._progress("running")
            if self._executor:
                self._executor.record_metrics(progress.metrics())
        self._write(progress, calls_are_current=False)
        elapsed = time.time() - self._started
        if elapsed > _FIRST_LINE_SECONDS:
            self.announce()
        if min(elapsed, seconds_since_output()) > _MAX_QUIET_SECONDS:
            log(f"{progress.activity}, {format_duration(elapsed)} into the run")

    def end(self, error: BaseException | None) -> None:
        """Write the last figures, and how the run ended."""
        state: RunState = "finished"
        stopped = None
        if isinstance(error, KeyboardInterrupt):
            state, stopped = "stopped", INTERRUPTED
        elif error:
            state = "stopped" if isinstance(error, StoppedEarly) else "failed"
            stopped = without_examples(str(error))
        if self._spent is None:
            calls_are_current = bool(self._previous and self._previous.calls_are_current)
        else:
            # Publishing brings `calls` up to date, and is what gives a stopped run its result.
            calls_are_current = error is None or getattr(error, "result", None) is not None
        progress = replace(self._progress(state), stopped=stopped, activity="", seconds_left=None)
        self._write(progress, calls_are_current=calls_are_current)

    def _progress(self, state: RunState) -> RunProgress:
        step = self._executor.step if self._executor else None
        if self._executor:
            self._spent = self._executor.spent_so_far()
            reasons = list(self._executor.stopped_models.values())
            self._warnings = [without_examples(str(reason)) for reason in reasons]
        spent = self._spent or ShardStats()
        by_step = self._by_step(spent)
        return RunProgress(
            id=self._output.run_id,
            command=self._command,
            state=state,
            activity=str(step or self.activity),
            started=self._started,
            updated=time.time(),
            samples=sum(row.samples for row in by_step.values()),
            target=sum(row.target for row in by_step.values()),
            rejects=sum(row.rejects for row in by_step.values()),
            replies=spent.bought,
            errors=spent.provider_errors.total(),
            usd=spent.usd,
            samples_per_minute=self._sample_rate.per_minute(self.counts.made),
            replies_per_minute=self._reply_rate.per_minute(spent.bought),
            seconds_left=self._seconds_left(step),
            by_recipe=by_step,
            by_teacher={
                name: TeacherProgress(
                    spent.bought_by_teacher[name],
                    spent.provider_errors[name],
                    float(spent.usd_by_teacher.get(name, 0)),
                )
                for name in sorted({*spent.bought_by_teacher, *spent.provider_errors})
            },
            warnings=self._warnings,
        )

    def _seconds_left(self, step: LiveStep | None) -> float | None:
        """The pace of a step before the samples, such as the profiles, says nothing of theirs."""
        pace = step.pace if step else None
        if pace and (self.counts.made or pace.open_conversations):
            return pace.seconds_for(self.counts.to_make)
        return None

    def _by_step(self, spent: ShardStats) -> dict[str, StepProgress]:
        by_step = self.counts.by_step()
        replies = spent.bought - sum(row.replies for row in by_step.values())
        if replies > 0:
            usd = spent.usd - sum(row.usd for row in by_step.values())
            by_step[_OTHER_STEP[self._command]] = StepProgress(replies=replies, usd=max(usd, 0.0))
        return by_step

    def _write(self, progress: RunProgress, *, calls_are_current: bool) -> None:
        file = ProgressFile(
            run=progress,
            process=RunProcess.current(),
            spending=self._spending_with(progress),
            calls_are_current=calls_are_current,
        )
        # The run's own writes report a full disk or a lost connection.
        with suppress(OSError, BadInput, StoppedEarly):
            # Writing would make the folder of an output that has been moved away.
            if has_lock_file(self._output):
                file.write(self._output)

    def _spending_with(self, progress: RunProgress) -> JournalSpending | None:
        spending = deepcopy(self._earlier_spending)
        for step, row in progress.by_recipe.items():
            if spending and row.replies:
                bought = Spending(replies=row.replies, usd=row.usd)
                spending.by_step.setdefault(step, Spending()).add(bought)
        return spending


class _Rate:
    """How fast a count has risen lately, leaving out the time before it first rose."""

    def __init__(self) -> None:
        self._readings: deque[tuple[float, int]] = deque()

    def per_minute(self, count: int) -> float:
        now = time.monotonic()
        readings = self._readings
        if not count:
            readings.clear()
        readings.append((now, count))
        while len(readings) > 2 and now - readings[0][0] > _RATE_WINDOW_SECONDS:
            readings.popleft()
        then, count_then = readings[0]
        return 60 * max(count - count_then, 0) / (now - then) if now > then else 0.0
