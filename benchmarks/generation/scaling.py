"""The cases on what a user waits for: a command's start, a crowded work, and a slow provider."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import polars as pl

from rolecast.schemas.recipe_options import ChatsOptions

from .figures import Figure, at_most
from .made_up_data import PLAY, PLAYS, made_up_name
from .processes import start_simulator
from .trials import THIS_VERSION, Benchmark, JobSize, Trial, write_initial_job

_START_ROUNDS = 3
_SMALL_WORK = JobSize(200, 40, 10)
_SPEECHES_EACH = 30
_SPEAKERS_IN_SCENE = 2
_LATENCY_SECONDS = 4
# A profile takes its facts and then its description. A chat's first line is not bought.
_CHAIN_OF_REQUESTS = 2 + 2 * ChatsOptions().turns - 1


def start_up(benchmark: Benchmark) -> Iterator[Figure]:
    """The seconds of the commands that buy nothing, on one play and the job that `init` writes."""
    with _initial_trial(benchmark, "start-up", latency=0) as trial:
        for command, bound in ("--help", 1), ("cast", 3), ("plan", 5):
            seconds = median(trial.run(command).seconds for _ in range(_START_ROUNDS))
            yield at_most(f"seconds of `{command}`", seconds, bound, ".1f")


def one_work(benchmark: Benchmark) -> Iterator[Figure]:
    """How the time from the first request to the last grows with ten times a work's cast."""
    seconds = []
    for times in 1, 10:
        characters = times * benchmark.scaled(_SMALL_WORK).characters
        source = _crowded_play(benchmark, characters)
        keys = {"sources": [str(source)], "cast": {"top": characters}}
        with benchmark.trial("one-work", _SMALL_WORK, **keys) as trial:
            whole = trial.run("generate").seconds
            seconds.append(trial.simulator.counts()["span_s"])
        what = f"seconds of requests, {characters:,} characters, of {whole:.0f}"
        yield Figure(what, f"{seconds[-1]:.1f}")
    yield at_most("times the time", seconds[1] / seconds[0], 11, ".1f")


def latency(benchmark: Benchmark) -> Iterator[Figure]:
    """The time of `init`'s job on a slow provider, over that of its longest chain of requests."""
    reply_seconds = _LATENCY_SECONDS * benchmark.scale
    with _initial_trial(benchmark, "latency", reply_seconds) as trial:
        seconds = trial.run("generate").seconds
        paid = trial.simulator.counts()["paid"]
    chain = _CHAIN_OF_REQUESTS * reply_seconds
    what = f"times the chain: {seconds:.0f} s for {chain:.0f}, {paid:,} requests"
    yield at_most(what, seconds / chain, 2, ".2f")


@contextmanager
def _initial_trial(benchmark: Benchmark, name: str, latency: float) -> Iterator[Trial]:
    folder = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=benchmark.folder))
    flags = ["--latency", str(latency)]
    with start_simulator(flags, 3 * benchmark.limit) as simulator:
        write_initial_job(folder, benchmark.data / PLAY, simulator)
        yield Trial(folder, JobSize(0, 0), simulator, benchmark.limit, THIS_VERSION)


def _crowded_play(benchmark: Benchmark, characters: int) -> Path:
    """Deal the plays' speeches out to this many speakers, who talk in pairs."""
    texts = pl.read_csv(benchmark.data / PLAYS)["text"].drop_nulls()
    rows = []
    for number in range(characters * _SPEECHES_EACH):
        scene = number // (_SPEECHES_EACH * _SPEAKERS_IN_SCENE)
        speaker = scene * _SPEAKERS_IN_SCENE + number % _SPEAKERS_IN_SCENE
        rows.append((f"Scene {scene}", made_up_name(speaker), texts[number % len(texts)]))
    path = benchmark.folder / f"crowd-{characters}.csv"
    pl.DataFrame(rows, ["scene", "speaker", "text"], orient="row").write_csv(path)
    return path
