"""The cases on what a user waits for: a command's start, a crowded work, and a slow provider."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import polars as pl

from .figures import Figure, at_most
from .made_up_data import PLAY, PLAYS, made_up_name
from .processes import start_simulator
from .trials import THIS_VERSION, Benchmark, JobSize, Trial, write_initial_job

_START_ROUNDS = 3
_SMALL_WORK = JobSize(200, 40, 10)
_SPEECHES_EACH = 30
_SPEAKERS_IN_SCENE = 2
_LATENCY_SECONDS = 4
# A profile takes the facts of all its parts at once, and then its description.
_PROFILE_CHAIN = 2
_ONE_SHARD = JobSize(1, 3000)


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
    """The time of `init`'s job on a slow provider, and of one character's long `role_gpt` job.

    A chain is counted at the mean latency, although a run waits for the slowest of many chains.
    """
    reply_seconds = _LATENCY_SECONDS * benchmark.scale
    with _initial_trial(benchmark, "latency", reply_seconds) as trial:
        seconds = trial.run("generate").seconds
        counts = trial.simulator.counts()
        requests = _longest_chain(trial)
    chain = requests * reply_seconds
    yield Figure(f"seconds of the longest chain, of {requests} requests", f"{chain:.0f}")
    yield Figure(f"seconds of {counts['paid']:,} requests", f"{counts['span_s']:.0f}")
    yield at_most(f"times the chain: {seconds:.0f} s of `generate`", seconds / chain, 2, ".2f")
    yield from _one_shard(benchmark, reply_seconds)


def _longest_chain(trial: Trial) -> int:
    """Count the requests that had to follow one another: a profile's, and then a chat's turns."""
    in_profile = trial.table("calls").filter(recipe="profile").group_by("character_id").len()
    chats = trial.table("samples").filter(recipe="chats").join(in_profile, on="character_id")
    chain = pl.col("len").clip(upper_bound=_PROFILE_CHAIN) + pl.col("call_ids").list.len()
    return chats.select(chain.max()).collect().item()


def _one_shard(benchmark: Benchmark, reply_seconds: float) -> Iterator[Figure]:
    """Time each step from the last reply of the step before. The teacher writes the questions."""
    recipes = {"role_gpt": {"samples": benchmark.scaled(_ONE_SHARD).role_gpt}}
    flags = f"--latency {reply_seconds}"
    with benchmark.trial("one-shard", _ONE_SHARD, flags, recipes=recipes) as trial:
        trial.run("generate")
        steps = trial.table("calls").group_by("recipe").agg(pl.len(), pl.col("time").max())
        seconds = pl.col("time").diff().dt.total_milliseconds() / 1000
        rows = steps.sort("time").select("recipe", "len", seconds).drop_nulls().collect().rows()
    for step, requests, step_seconds in rows:
        yield Figure(
            f"seconds of one shard's {requests:,} `{step}` requests", f"{step_seconds:.0f}"
        )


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
