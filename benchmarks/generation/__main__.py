"""Measure `rolecast generate` against a simulated provider, and print figures beside targets.

    python -m benchmarks.generation all [--data DATA]

DATA holds tables/shakespeare.csv, plays/earnest.txt and instructions/en.jsonl. Without it, files
of their shape are made up. datatrove and the baseline are installed under build/ when a case first
needs them. Retrieval, filters and the journal are on throughout. The exit code is 1 if a target is
missed.
"""

import argparse
import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from .cases import CASES
from .figures import print_figures
from .made_up_data import write_made_up_data
from .trials import Benchmark, CommandFailed


def main() -> None:
    """Run the cases that the command line names."""
    options = _options()
    names = list(CASES) if "all" in options.cases else options.cases
    print(f"{os.cpu_count()} CPUs, load {os.getloadavg()[0]:.1f}, scale {options.scale:g}")
    if options.scale != 1:
        print("The targets are for scale 1: this is only a smoke test.")
    missed = False
    with ExitStack() as stack:
        if options.keep:
            options.keep.mkdir(parents=True, exist_ok=True)
        folder = options.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        data = options.data or folder / "data"
        if not options.data:
            write_made_up_data(data)
        benchmark = Benchmark(
            data=data,
            folder=folder,
            scale=options.scale,
            limit=options.limit,
            baseline=options.baseline,
        )
        for name in names:
            try:
                missed |= print_figures(CASES[name](benchmark), f"{name:12}")
            except CommandFailed as failure:
                print(f"{name:12}FAILED: {failure}", flush=True)
                missed = True
    sys.exit(missed)


def _options() -> argparse.Namespace:
    def path(text: str) -> Path:
        return Path(text).absolute()

    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.generation",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("cases", nargs="+", choices=[*CASES, "all"])
    add("--data", type=path, help="the folder of real inputs")
    add("--baseline", default="25d160b", help="the git revision to compare with; 0.1.0 by default")
    add("--scale", type=float, default=1, help="the share of each run's samples to make")
    add("--limit", type=float, default=5400, help="seconds after which a command is killed")
    add("--keep", type=path, help="keep jobs, logs and outputs in this folder")
    options = parser.parse_args()
    if not 0 < options.scale <= 1:
        parser.error("--scale is above 0 and at most 1")
    return options


if __name__ == "__main__":
    main()
