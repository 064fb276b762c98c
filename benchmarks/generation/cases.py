"""The benchmark's cases. Each is a function that runs its trials and yields figures."""

import json
from collections.abc import Callable, Iterator
from functools import cache
from statistics import median
from typing import Any, NamedTuple

import polars as pl

from ..peers.environments import rolecast_at
from ..simulator.replies import REPLY_FAULTS, SOUND_REPLY, TRANSPORT_FAULTS
from .figures import Figure, at_least, at_most
from .processes import Measurement
from .scaling import latency, one_work, start_up
from .speed import speed
from .teachers import failover, keys
from .trials import Benchmark, JobSize, Trial

_PRICE = {"input": 1.0, "output": 4.0}
_IN_FLIGHT = 64
_BASELINE_ROUNDS = 3
_LARGE = JobSize(100, 1400, 300)


def quota(benchmark: Benchmark) -> Iterator[Figure]:
    """The share of a rate limit that is used, when the provider's headers state it."""
    return _quota_used(benchmark, "", min_used=0.97, max_refused=0.01)


def no_headers(benchmark: Benchmark) -> Iterator[Figure]:
    """The same, when the limit has to be found from 429s."""
    return _quota_used(benchmark, "--no-headers", min_used=0.90, max_refused=0.03)


def faults(benchmark: Benchmark) -> Iterator[Figure]:
    """Whether injected faults cost a sample, or get a bad reply kept."""
    flags = " ".join(
        f"--fault {name}={0.05 / len(kinds)}"
        for kinds in (TRANSPORT_FAULTS, REPLY_FAULTS)
        for name in kinds
    )
    with benchmark.trial("faults", JobSize(20, 400, 100), flags, {"timeout": 5}) as trial:
        trial.run("generate")
        counts = trial.simulator.counts()
    met = {name: count for name, count in counts.items() if name.startswith("fault_")}
    yield Figure(f"faults injected, of {len(met)} kinds", f"{sum(met.values()):,}")
    yield at_least("samples kept", trial.kept(), trial.size.samples)
    answer = pl.col("messages").list.last().struct.field("content")
    replies = trial.table("samples").select(reply=pl.concat_list(answer, "references"))
    texts = replies.collect()["reply"].explode()
    yield at_most("bad replies kept", len(texts.filter(~texts.str.contains(SOUND_REPLY))), 0)


def kill(benchmark: Benchmark) -> Iterator[Figure]:
    """What a `kill -9` halfway costs, and whether the tables are the same."""
    setting = JobSize(10, 250, 50), "--repeatable --latency 0.3", {"concurrency": _IN_FLIGHT}
    with benchmark.trial("unbroken", *setting) as unbroken:
        unbroken.run("generate")
        counts = unbroken.simulator.counts()
    with benchmark.trial("killed", *setting) as killed:
        _kill_at(killed, counts["paid"] / 2)
        killed.run("generate")
        extra = killed.simulator.counts()["paid"] - counts["paid"]
    allowed = min(_IN_FLIGHT, counts["peak_in_flight"]) + counts["paid_per_s"] / 4
    yield at_most(f"extra requests over {counts['paid']:,}", extra, allowed)
    differing = sum(
        not _without_run(unbroken.table(name)).equals(_without_run(killed.table(name)))
        for name in ("characters", "lines", "samples", "rejects")
    )
    yield at_most("tables unlike an unbroken run's", differing, 0)


def budget(benchmark: Benchmark) -> Iterator[Figure]:
    """How much of a cap is billed, with and without a kill."""
    size = JobSize(20, 400, 100)
    cap = benchmark.scaled(size).samples * 0.0003  # Under half of what the job costs.
    setting = size, "--latency 0.1", {"price": _PRICE}
    with benchmark.trial("budget", *setting, budget_usd=cap) as trial:
        trial.run("generate", code=3)
        counts = trial.simulator.counts()
        billed = trial.simulator.billed(_PRICE)
    yield at_most(f"share of ${cap:.2f} billed", billed / cap, 1, ".1%")
    yield at_least(f"share of ${cap:.2f} used", billed / cap, 0.9, ".1%")
    with benchmark.trial("budget-killed", *setting, budget_usd=cap) as trial:
        _kill_at(trial, counts["paid"] / 2)
        trial.run("generate", code=3)
        billed = trial.simulator.billed(_PRICE)
    yield at_most("share billed across a kill", billed / cap, 1, ".1%")


def plan(benchmark: Benchmark) -> Iterator[Figure]:
    """How close `plan` comes to what is then bought."""
    with benchmark.trial("plan", JobSize(20, 300)) as trial:
        planned = json.loads(trial.run("plan", "--json").stdout)
        yield at_most("requests made by plan", trial.simulator.counts()["received"], 0)
        trial.run("generate")
        counts = trial.simulator.counts()
    for ours, theirs, margin in ("requests", "paid", 0.1), ("input_tokens", "prompt_tokens", 0.25):
        what = f"error in {ours}: {planned[ours]:,} for {counts[theirs]:,}"
        yield at_most(what, abs(planned[ours] / counts[theirs] - 1), margin, ".1%")


def large(benchmark: Benchmark) -> Iterator[Figure]:
    """The time and memory of a job of RoleBench's size."""
    trial, measurement, *_ = _large_run(benchmark)
    what = f"samples kept, of {trial.size.characters:,} characters"
    yield at_least(what, trial.kept(), trial.size.samples)
    yield at_most("seconds", measurement.seconds, 300)
    yield at_most("GB of PSS", measurement.peak_gb, 3, ".2f")


def tenfold(benchmark: Benchmark) -> Iterator[Figure]:
    """How time and memory grow for ten times that job."""
    base = _large_run(benchmark).first
    with benchmark.trial("tenfold", JobSize(5000, 280, 60)) as trial:
        measurement = trial.run("generate")
    what = f"samples kept, of {trial.size.characters:,} characters"
    yield at_least(what, trial.kept(), trial.size.samples)
    what = f"times the time: {measurement.seconds:,.0f} s for {base.seconds:,.0f}"
    yield at_most(what, measurement.seconds / base.seconds, 12, ".1f")
    what = f"times the memory: {measurement.peak_gb:.2f} GB for {base.peak_gb:.2f}"
    yield at_most(what, measurement.peak_gb / base.peak_gb, 1.5, ".2f")
    yield at_most("files in a table", trial.max_table_files(), 200)


def rerun(benchmark: Benchmark) -> Iterator[Figure]:
    """What running the large job again takes, unchanged and with one character edited."""
    run = _large_run(benchmark)
    yield at_most("requests", run.repeated_requests, 0)
    for name, again, bound in ("unchanged", run.unchanged, 0.1), ("one edit", run.edited, 0.15):
        what = f"share of the time, {name}: {again.seconds:.1f} s of {run.first.seconds:.0f}"
        yield at_most(what, again.seconds / run.first.seconds, bound, ".1%")


def large_ratio(benchmark: Benchmark) -> Iterator[Figure]:
    """The large job's time, memory and disk, as ratios to another version's."""
    program = rolecast_at(benchmark.baseline)
    ours = _large_run(benchmark)
    with benchmark.trial("large-baseline", _LARGE, program=program) as trial:
        theirs = trial.run("generate")
    yield at_least("samples kept by the baseline", trial.kept(), trial.size.samples)
    what = f"times as fast: {ours.first.seconds:.0f} s for {theirs.seconds:.0f}"
    yield at_least(what, theirs.seconds / ours.first.seconds, 1.5, ".2f")
    for unit, our_value, their_value, bound in (
        ("GB of PSS", ours.first.peak_gb, theirs.peak_gb, 1),
        ("MB on disk", ours.disk_mb, trial.disk_mb(), 2),
    ):
        what = f"times the {unit}: {our_value:.4g} for {their_value:.4g}"
        yield at_most(what, our_value / their_value, bound, ".2f")


def baseline(benchmark: Benchmark) -> Iterator[Figure]:
    """Request rate, time and memory as ratios to another version's, in alternating runs."""
    program = rolecast_at(benchmark.baseline)
    ours = []
    theirs = []
    for _ in range(_BASELINE_ROUNDS):
        theirs.append(_rate_time_and_memory(benchmark, program=program))
        ours.append(_rate_time_and_memory(benchmark))
    for name in ours[0]:
        our_values = [run[name] for run in ours]
        their_values = [run[name] for run in theirs]
        what = f"{name}: {_span(our_values)} for {_span(their_values)}"
        yield Figure(what, f"{median(our_values) / median(their_values):.2f} times")


CASES: dict[str, Callable[[Benchmark], Iterator[Figure]]] = {
    case.__name__: case
    for case in (
        speed,
        quota,
        no_headers,
        faults,
        kill,
        budget,
        keys,
        failover,
        plan,
        start_up,
        one_work,
        latency,
        large,
        rerun,
        large_ratio,
        tenfold,
        baseline,
    )
}


def _rate_time_and_memory(benchmark: Benchmark, **settings: Any) -> dict[str, float]:
    with benchmark.trial("baseline", JobSize(30, 840, 180), **settings) as trial:
        measurement = trial.run("generate")
        rate = trial.simulator.counts()["paid_per_s"]
    return {"requests a second": rate, "seconds": measurement.seconds, "GB": measurement.peak_gb}


def _span(values: list[float]) -> str:
    return f"{min(values):.4g} to {max(values):.4g}"


def _quota_used(
    benchmark: Benchmark, flags: str, min_used: float, max_refused: float
) -> Iterator[Figure]:
    # Either limit lets about a hundred requests a second through.
    for limit in ("--rpm 6000", "--tpm 5000000"):
        with benchmark.trial(
            "quota", JobSize(16, 400), f"{limit} --latency 1 {flags}", workers=4
        ) as trial:
            trial.run("generate")
            counts = trial.simulator.counts()
        yield at_least(f"quota used, {limit}", counts["quota_used"], min_used, ".3f")
        yield at_most(f"429s, {limit}", counts["http_429"] / counts["received"], max_refused, ".2%")


class _LargeRun(NamedTuple):
    """A job of RoleBench's size: its first run, a second, and a third with one description new."""

    trial: Trial
    first: Measurement
    disk_mb: float
    unchanged: Measurement
    repeated_requests: int
    edited: Measurement


@cache
def _large_run(benchmark: Benchmark) -> _LargeRun:
    with benchmark.trial("large", _LARGE) as trial:
        first = trial.run("generate")
        disk_mb = trial.disk_mb()
        before = trial.simulator.counts()["received"]
        unchanged = trial.run("generate")
        repeated = trial.simulator.counts()["received"] - before
        names = trial.table("characters").filter(pl.col("name").is_unique()).collect()["name"]
        edit = {names[0]: {"description": "You are tired of this whole affair."}}
        edited = trial.run("generate", "--set", f"cast.characters={json.dumps(edit)}")
        return _LargeRun(trial, first, disk_mb, unchanged, repeated, edited)


def _without_run(table: pl.LazyFrame) -> pl.DataFrame:
    return table.drop("run", strict=False).collect()


def _kill_at(trial: Trial, paid: float) -> None:
    trial.run("generate", kill_when=lambda: trial.simulator.counts()["paid"] >= paid)
