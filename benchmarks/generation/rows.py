"""One function a target: it runs what it needs, and yields figures."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

import polars as pl

from .bench import Bench, Size, Trial
from .processes import Ran

_TRANSPORT_FAULTS = ("http500", "http503", "drop", "hang", "html", "error_in_200")
_REPLY_FAULTS = ("refusal", "ai_identity", "truncated", "null", "filtered", "fenced", "think")
# The simulator's sound replies are sentences of made-up words, so any other text is a fault's.
_SOUND_REPLY = r"^[A-Z][a-z]{3}( [a-z]{4})+\.$"
_PRICE = {"input": 1.0, "output": 4.0}
_IN_FLIGHT = 64


@dataclass(frozen=True)
class Figure:
    """`met` is None for a figure that has no target."""

    what: str
    value: str
    target: str = ""
    met: bool | None = None

    def __str__(self) -> str:
        verdict = {True: "met", False: "MISSED", None: ""}[self.met]
        return f"{self.what:48}{self.value:>12}   {self.target:24}{verdict}".rstrip()


def at_least(what: str, value: float, bound: float, form: str = ",.0f") -> Figure:
    return Figure(what, format(value, form), f"at least {bound:{form}}", value >= bound)


def at_most(what: str, value: float, bound: float, form: str = ",.0f") -> Figure:
    return Figure(what, format(value, form), f"at most {bound:{form}}", value <= bound)


def speed(bench: Bench) -> Iterator[Figure]:
    with bench.trial("speed", Size(30, 1000)) as trial:
        trial.run("generate")
        ours = trial.simulator.books()["paid_per_s"]
    yield Figure("paid requests a second, role_gpt", f"{ours:,.0f}")
    if theirs := bench.curator_rate(3000):
        yield Figure("paid requests a second, Curator", f"{theirs:,.0f}")
        yield at_least("times Curator", ours / theirs, 4, ".1f")
    else:
        yield Figure("times Curator", "not run", "give --curator-python")


def quota(bench: Bench) -> Iterator[Figure]:
    return _quota_used(bench, "", least=0.97, most_refused=0.01)


def blind(bench: Bench) -> Iterator[Figure]:
    return _quota_used(bench, "--no-headers", least=0.90, most_refused=0.03)


def faults(bench: Bench) -> Iterator[Figure]:
    flags = " ".join(
        f"--fault {name}={0.05 / len(kinds)}"
        for kinds in (_TRANSPORT_FAULTS, _REPLY_FAULTS)
        for name in kinds
    )
    with bench.trial("faults", Size(20, 400, 100), flags, {"timeout": 5}) as trial:
        trial.run("generate")
        books = trial.simulator.books()
    met = {name: count for name, count in books.items() if name.startswith("fault_")}
    yield Figure(f"faults injected, of {len(met)} kinds", f"{sum(met.values()):,}")
    yield at_least("samples kept", trial.kept(), trial.size.samples)
    answer = pl.col("messages").list.last().struct.field("content")
    replies = trial.table("samples").select(reply=pl.concat_list(answer, "references"))
    texts = replies.collect()["reply"].explode()
    yield at_most("bad replies kept", len(texts.filter(~texts.str.contains(_SOUND_REPLY))), 0)


def kill(bench: Bench) -> Iterator[Figure]:
    setting = Size(10, 250, 50), "--repeatable --latency 0.3", {"concurrency": _IN_FLIGHT}
    with bench.trial("unbroken", *setting) as unbroken:
        unbroken.run("generate")
        books = unbroken.simulator.books()
    with bench.trial("killed", *setting) as killed:
        _kill_at(killed, books["paid"] / 2)
        killed.run("generate")
        extra = killed.simulator.books()["paid"] - books["paid"]
    allowed = min(_IN_FLIGHT, books["peak_in_flight"]) + books["paid_per_s"] / 4
    yield at_most(f"extra requests over {books['paid']:,}", extra, allowed)
    differing = sum(
        not unbroken.table(name).collect().equals(killed.table(name).collect())
        for name in ("characters", "lines", "samples", "rejects")
    )
    yield at_most("tables unlike an unbroken run's", differing, 0)


def budget(bench: Bench) -> Iterator[Figure]:
    size = Size(20, 400, 100)
    cap = bench.scaled(size).samples * 0.0003  # Under half of what the job costs.
    setting = size, "--latency 0.1", {"price": _PRICE}
    with bench.trial("budget", *setting, budget_usd=cap) as trial:
        trial.run("generate", code=3)
        books = trial.simulator.books()
    yield at_most(f"share of ${cap:.2f} billed", _billed(books) / cap, 1, ".1%")
    yield at_least(f"share of ${cap:.2f} used", _billed(books) / cap, 0.9, ".1%")
    with bench.trial("budget-killed", *setting, budget_usd=cap) as trial:
        _kill_at(trial, books["paid"] / 2)
        trial.run("generate", code=3)
        billed = _billed(trial.simulator.books())
    yield at_most("share billed across a kill", billed / cap, 1, ".1%")


def plan(bench: Bench) -> Iterator[Figure]:
    with bench.trial("plan", Size(20, 300)) as trial:
        planned = json.loads(trial.run("plan", "--json").stdout)
        yield at_most("requests made by plan", trial.simulator.books()["received"], 0)
        trial.run("generate")
        books = trial.simulator.books()
    for ours, theirs, margin in ("requests", "paid", 0.1), ("input_tokens", "prompt_tokens", 0.25):
        what = f"error in {ours}: {planned[ours]:,} for {books[theirs]:,}"
        yield at_most(what, abs(planned[ours] / books[theirs] - 1), margin, ".1%")


def large(bench: Bench) -> Iterator[Figure]:
    trial, ran, _, _ = _large_run(bench)
    what = f"samples kept, of {trial.size.characters:,} characters"
    yield at_least(what, trial.kept(), trial.size.samples)
    yield at_most("seconds", ran.seconds, 300)
    yield at_most("GB of PSS", ran.peak_gb, 3, ".2f")


def tenfold(bench: Bench) -> Iterator[Figure]:
    _, base, _, _ = _large_run(bench)
    with bench.trial("tenfold", Size(5000, 280, 60)) as trial:
        ran = trial.run("generate")
    what = f"samples kept, of {trial.size.characters:,} characters"
    yield at_least(what, trial.kept(), trial.size.samples)
    what = f"times the time: {ran.seconds:,.0f} s for {base.seconds:,.0f}"
    yield at_most(what, ran.seconds / base.seconds, 12, ".1f")
    what = f"times the memory: {ran.peak_gb:.2f} GB for {base.peak_gb:.2f}"
    yield at_most(what, ran.peak_gb / base.peak_gb, 1.5, ".2f")
    yield at_most("files in a table", trial.most_files(), 200)


def again(bench: Bench) -> Iterator[Figure]:
    _, _, ran, requests = _large_run(bench)
    yield at_most("requests", requests, 0)
    yield at_most("seconds", ran.seconds, 60)


ROWS: dict[str, Callable[[Bench], Iterator[Figure]]] = {
    row.__name__: row
    for row in (speed, quota, blind, faults, kill, budget, plan, large, again, tenfold)
}


def _quota_used(bench: Bench, flags: str, least: float, most_refused: float) -> Iterator[Figure]:
    # Either limit lets about a hundred requests a second through.
    for limit in ("--rpm 6000", "--tpm 5000000"):
        with bench.trial(
            "quota", Size(16, 400), f"{limit} --latency 1 {flags}", workers=4
        ) as trial:
            trial.run("generate")
            books = trial.simulator.books()
        yield at_least(f"quota used, {limit}", books["quota_used"], least, ".3f")
        yield at_most(f"429s, {limit}", books["http_429"] / books["received"], most_refused, ".2%")


@cache
def _large_run(bench: Bench) -> tuple[Trial, Ran, Ran, int]:
    """A job of RoleBench's size: its first run, its second, and the requests of the second."""
    with bench.trial("large", Size(100, 1400, 300)) as trial:
        first = trial.run("generate")
        before = trial.simulator.books()["received"]
        second = trial.run("generate")
        return trial, first, second, trial.simulator.books()["received"] - before


def _kill_at(trial: Trial, paid: float) -> None:
    trial.run("generate", kill_when=lambda: trial.simulator.books()["paid"] >= paid)


def _billed(books: Counter[str]) -> float:
    read, written = books["prompt_tokens"], books["completion_tokens"]
    return (read * _PRICE["input"] + written * _PRICE["output"]) / 1e6
