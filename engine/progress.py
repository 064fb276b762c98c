"""Telling the user how a run is going, on stderr."""

import io
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from .pace import Pace, PaceMeter
from .shard_stats import ShardStats

_SECONDS_BETWEEN_LOG_LINES = 15


class Metric(NamedTuple):
    """The present value of one of a run's figures."""

    name: str
    tags: dict[str, str]
    value: float


class _LastOutput:
    """When the user was last shown anything."""

    at = time.monotonic()


def log(message: str) -> None:
    """Write a line to stderr at once. Stdout is kept for results."""
    _LastOutput.at = time.monotonic()
    # Ctrl-C also ends a `tee` that reads stderr, and a dropped connection takes the terminal.
    with suppress(OSError):
        print(message, file=sys.stderr, flush=True)


def seconds_since_output() -> float:
    """Return how long it is since a line was logged, or a bar was drawn."""
    return time.monotonic() - _LastOutput.at


def ignore_stderr_errors() -> None:
    """Make a closed stderr harmless to all that writes to it, libraries and Python's exit too."""
    if sys.stderr is None:
        # This takes the free descriptor, which a file of the output would otherwise get.
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115
    elif sys.stderr is sys.__stderr__:
        file = _LossyFile(sys.stderr.fileno(), "w", closefd=False)
        sys.stderr = io.TextIOWrapper(
            io.BufferedWriter(file), sys.stderr.encoding, "backslashreplace", line_buffering=True
        )


class _LossyFile(io.FileIO):
    """A file that drops what it cannot write."""

    def write(self, content: Any, /) -> int:
        try:
            return super().write(content) or len(content)
        except OSError:
            return len(content)


def format_duration(seconds: float) -> str:
    """Return a duration as `H:MM:SS`."""
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02d}:{seconds:02d}"


class ProgressBar:
    """Shows a step's progress: a live bar on a terminal, and otherwise a line now and then.

    `count_tokens` says how many tokens local models have computed. It moves before a reply ends.
    """

    def __init__(self, label: str, total: int, count_tokens: Callable[[], int] = lambda: 0) -> None:
        self.pace: Pace | None = None
        """As of the counts that were last shown."""
        self._meter = PaceMeter()
        self._count_tokens = count_tokens
        self._label = label
        self._total = total
        self._started_at = time.monotonic()
        self._logged_at = self._started_at
        self._counts = ""
        self._bar = Progress(
            BarColumn(bar_width=12),
            TextColumn("{task.description}", markup=False),
            console=Console(stderr=True),
            transient=True,
            disable=not sys.stderr.isatty(),
        )
        self._task = self._bar.add_task(label, total=total)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, error_class: type[BaseException] | None, *_: object) -> None:
        if not self._bar.disable:
            with suppress(OSError):
                self._bar.stop()
        if self._counts and error_class is None:
            log(f"{self._counts}, in {format_duration(time.monotonic() - self._started_at)}")

    def show(self, stats: ShardStats) -> None:
        """Show the step's counts so far."""
        now = time.monotonic()
        rate = stats.bought / max(now - self._started_at, 1e-3)
        self._counts = self._format_counts(stats, rate)
        line = self._counts
        if tokens := self._count_tokens():
            line += f", {tokens:,} tokens"
        self.pace = self._meter.measure(stats, now - self._started_at)
        if self.pace and stats.done < self._total:
            seconds_left = self.pace.seconds_for(self._total - stats.done)
            line += f", {format_duration(seconds_left)} left"
        self._bar.update(self._task, completed=stats.done, description=line)
        if not self._bar.disable:
            _LastOutput.at = now
        elif now - self._logged_at >= _SECONDS_BETWEEN_LOG_LINES:
            self._logged_at = now
            log(line)

    def _format_counts(self, stats: ShardStats, rate: float) -> str:
        parts = [
            f"{self._label}: {stats.done:,}/{self._total:,}",
            f"{stats.rejected:,} rejected",
            f"{rate:,.1f} replies/s" if rate >= 1 else f"{rate * 60:.0f} replies/min",
        ]
        if stats.usd:
            parts.append(f"${stats.usd:,.2f}")
        return ", ".join(parts)
