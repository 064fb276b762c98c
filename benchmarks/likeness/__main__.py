"""Measure likeness on real sources, with candidates whose right order is known.

    python -m benchmarks.likeness validity SOURCE... --prose FILE...
    python -m benchmarks.likeness coverage SOURCE... --prose FILE... [--trials 100]
    python -m benchmarks.likeness verdicts SOURCE... --prose FILE... [--trials 100]
    python -m benchmarks.likeness speed SOURCE [--characters 100]

A SOURCE is a play, a novel or a table. `--prose` names JSON Lines files with an assistant's answers
under `output`, in the languages of the sources.
"""

import argparse
from pathlib import Path

from .coverage import print_coverage
from .speed import print_speed
from .validity import print_validity
from .verdicts import print_verdicts
from .works import read_work


def main() -> None:
    """Run the benchmark that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=["validity", "coverage", "verdicts", "speed"])
    parser.add_argument("sources", nargs="+", type=Path)
    parser.add_argument("--prose", nargs="+", type=Path, default=[])
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--characters", type=int, default=100)
    arguments = parser.parse_args()
    if arguments.benchmark != "speed" and not arguments.prose:
        parser.error(f"{arguments.benchmark} needs --prose")
    for source in arguments.sources:
        if arguments.benchmark == "speed":
            print_speed(source, arguments.characters)
        elif arguments.benchmark == "validity":
            print_validity(read_work(source, arguments.prose))
        elif arguments.benchmark == "verdicts":
            print_verdicts(read_work(source, arguments.prose), arguments.trials)
        else:
            print_coverage(read_work(source, arguments.prose), arguments.trials)


if __name__ == "__main__":
    main()
