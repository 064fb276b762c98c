"""The lines in which `status` shows a run."""

import time
from collections.abc import Iterator, Sequence

from ..engine.history.run_progress import RunProgress
from ..engine.progress import format_duration


def describe_state(run: RunProgress) -> str:
    """Say in a phrase whether a run is alive, or how it ended."""
    age = format_duration(max(time.time() - run.updated, 0))
    length = format_duration(run.updated - run.started)
    match run.state:
        case "running":
            return f"`{run.command}` has been running for {length}"
        case "silent":
            return f"`{run.command}` has given no sign for {age}; it may be suspended or dead"
        case "killed":
            return f"`{run.command}` was killed {age} ago; run it again to go on from there"
        case "finished":
            return f"`{run.command}` finished {age} ago, in {length}"
    return f"`{run.command}` {run.state} {age} ago: {run.stopped}"


def progress_lines(run: RunProgress) -> Iterator[str]:
    """Yield the run's totals and rates, each after a label."""
    if run.state == "running":
        yield f"  now:       {run.activity}"
    if run.target:
        share = 100 * run.samples // run.target
        yield f"  samples:   {run.samples:,} of {run.target:,} ({share}%), {run.rejects:,} rejects"
    if run.state == "running" and run.replies_per_minute:
        rates = [f"{run.replies_per_minute:,.1f} replies/min"]
        if run.seconds_left is not None:
            rates.append(f"{run.samples_per_minute:,.1f} samples/min")
            rates.append(f"{format_duration(run.seconds_left)} left")
        yield f"  rate:      {', '.join(rates)}"
    yield f"  this run:  {run.replies:,} replies, {run.errors:,} provider errors, ${run.usd:,.4f}"
    for warning in run.warnings:
        yield f"  warning:   {warning}"


def progress_tables(run: RunProgress) -> Iterator[str]:
    """Yield the lines of a table by recipe and of one by teacher."""
    recipes = [
        (name, *_counts(row.samples, row.target, row.rejects, row.replies), f"{row.usd:,.4f}")
        for name, row in run.by_recipe.items()
    ]
    yield from _table(("recipe", "samples", "target", "rejects", "bought", "USD"), recipes)
    teachers = [
        (name, *_counts(row.replies, row.errors), f"{row.usd:,.4f}")
        for name, row in run.by_teacher.items()
    ]
    yield from _table(("teacher", "bought", "errors", "USD"), teachers)


def _counts(*counts: int) -> list[str]:
    return [f"{count:,}" for count in counts]


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    if not rows:
        return
    width = max(len(row[0]) for row in (header, *rows))
    yield ""
    for name, *figures in (header, *rows):
        yield f"  {name:{width}}" + "".join(f"{figure:>11}" for figure in figures)
