"""Measure a table of characters against one ten times its size, with a simulated provider.

    python -m benchmarks.personas

Each table goes through `init` and `generate`, for three samples of `role_gpt` a character, and the
smaller one through `plan` and `export` too. The exit code is 1 if a target is missed.
"""

import argparse
import random
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import polars as pl

from .generation.figures import Figure, at_least, at_most, print_figures
from .generation.processes import Measurement, start_simulator
from .generation.trials import THIS_VERSION, JobSize, Trial, write_initial_job

_SAMPLES = 3
_POLL_SECONDS = 0.1
_TRADES = "baker", "smith", "pilot", "nurse", "judge", "thief", "monk", "farmer", "sailor", "clerk"
_TEMPERS = "gloomy", "brisk", "vain", "shy", "loud", "patient", "sly", "kind"
_THINGS = "bread", "clocks", "horses", "maps", "rain", "bees", "letters", "boats", "music"


class _Run(NamedTuple):
    """The figures of one `generate`."""

    generate: Measurement
    first_request: float
    status_while_running: float
    status_afterwards: float


def main() -> None:
    """Run both tables, and print each figure beside its target."""
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.personas",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--characters", type=int, default=2000, help="the rows of the smaller table")
    add("--limit", type=float, default=5400, help="seconds after which a command is killed")
    options = parser.parse_args()
    sys.exit(print_figures(_figures(options.characters, options.limit)))


def _figures(characters: int, limit: float) -> Iterator[Figure]:
    with _trial(characters, limit) as trial:
        small = _generate(trial)
        yield from _figures_of(trial, small)
        trial.run("plan", "--set", "output=planned")
        trial.run("export", "--format", "messages", "--output", str(trial.folder / "export"))
        rows = pl.read_ndjson(trial.folder / "export" / "*.jsonl")
        questions = rows["messages"].list.get(1).struct.field("content")
        share = questions.unique_counts().to_numpy().max() / len(questions)
        yield at_most("share of the commonest question", share, 0.01, ".2%")
    with _trial(10 * characters, limit) as trial:
        large = _generate(trial)
        yield from _figures_of(trial, large)
    yield at_most("times the time", large.generate.seconds / small.generate.seconds, 11, ".1f")
    yield at_most("times the memory", large.generate.peak_gb / small.generate.peak_gb, 2, ".2f")


def _figures_of(trial: Trial, run: _Run) -> Iterator[Figure]:
    cast = f"{trial.size.characters:,} characters"
    yield at_least(f"{cast}: samples kept", trial.kept(), trial.size.samples)
    yield Figure(f"{cast}: seconds", f"{run.generate.seconds:,.0f}")
    yield Figure(f"{cast}: GB of PSS", f"{run.generate.peak_gb:.2f}")
    yield at_most(f"{cast}: seconds to a request", run.first_request, 15, ".1f")
    yield at_most(f"{cast}: `status` in mid-run, s", run.status_while_running, 2, ".1f")
    yield at_most(f"{cast}: `status` afterwards, s", run.status_afterwards, 2, ".1f")


@contextmanager
def _trial(characters: int, limit: float) -> Iterator[Trial]:
    """The job that `init` writes for a new table, with the simulator as its teacher."""
    with (
        tempfile.TemporaryDirectory() as name,
        start_simulator([], 3 * limit) as simulator,
    ):
        folder = Path(name)
        pl.DataFrame(map(_persona, range(characters))).write_csv(folder / "characters.csv")
        recipes = {"role_gpt": {"samples": _SAMPLES}}
        write_initial_job(folder, folder / "characters.csv", simulator, recipes=recipes)
        yield Trial(folder, JobSize(characters, _SAMPLES), simulator, limit, THIS_VERSION)


def _generate(trial: Trial) -> _Run:
    began = time.monotonic()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(trial.run, "generate")

        def wait_for_replies(count: int) -> None:
            while trial.simulator.counts()["paid"] < count and not running.done():
                time.sleep(_POLL_SECONDS)

        # The first reply may only be the check of the endpoint.
        wait_for_replies(2)
        first_request = time.monotonic() - began
        wait_for_replies(trial.size.samples // 2)
        status_while_running = trial.run("status").seconds
        generate = running.result()
    return _Run(generate, first_request, status_while_running, trial.run("status").seconds)


def _persona(number: int) -> dict[str, str]:
    choose = random.Random(number).choice
    trade = choose(_TRADES)
    liked = choose(_THINGS)
    return {
        "id": f"npc-{number}",
        "name": f"{choose(_TEMPERS).title()} {trade.title()}",
        "description": f"She is the {trade} of house {number}, and she is fond of {liked}.",
        "greeting": f"Come in, {{{{user}}}}! This is house {number}.",
        "examples": f"I have no time for {choose(_THINGS)}.\nGive me {liked}, and I am content.",
        "tags": f"{trade}, town",
    }


if __name__ == "__main__":
    main()
