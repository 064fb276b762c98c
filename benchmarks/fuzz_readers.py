"""Feed every reader damaged files, in one process.

    python -m benchmarks.fuzz_readers [--seconds 600] [--first 0] [--only PATTERN]

Any error but a refusal fails, and so does an input that takes over three processor seconds. A
failure's name and seed give its input again: `mangling.mangle(name, seed, REPEAT_CHARS)`.
"""

import argparse
import re
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

from tests.support.mangling import SAMPLES, mangle, read_and_check

REPEAT_CHARS = 40_000
MAX_SECONDS_PER_INPUT = 3


class ReaderTimeout(BaseException):
    """An input took too long. The PDF and workbook readers take any `Exception` for damage."""


def main() -> None:
    """Fuzz for the time given, and exit with 1 if any input failed."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seconds", type=float, default=600, help="of processor time")
    parser.add_argument("--first", type=int, default=0, help="the first input's seed")
    parser.add_argument("--only", default="", help="a regular expression for the samples' names")
    options = parser.parse_args()
    names = [name for name in SAMPLES if re.search(options.only, name)]
    if not names:
        parser.error(f"no sample matches; they are {', '.join(SAMPLES)}")
    with tempfile.TemporaryDirectory() as folder:
        outcomes = fuzz(names, options.seconds, options.first, Path(folder))
    seconds = time.process_time()
    print(f"{outcomes.total():,} inputs in {seconds:.0f} processor seconds: {dict(outcomes)}")
    sys.exit(1 if outcomes["failed"] else 0)


def fuzz(names: list[str], seconds: float, first_seed: int, folder: Path) -> Counter[str]:
    """Count the inputs that were read, were refused and failed. Each fault is printed once."""
    signal.signal(signal.SIGPROF, _raise_timeout)
    outcomes: Counter[str] = Counter()
    printed_faults: set[object] = set()
    deadline = time.process_time() + seconds
    seed = first_seed
    while time.process_time() < deadline:
        for name in names:
            content, format = mangle(name, seed, REPEAT_CHARS)
            signal.setitimer(signal.ITIMER_PROF, MAX_SECONDS_PER_INPUT)
            try:
                was_read = read_and_check(folder / name, content, format)
                outcomes["read" if was_read else "refused"] += 1
            except (Exception, ReaderTimeout) as error:
                outcomes["failed"] += 1
                _print_once(f"{name} {seed}", error, printed_faults)
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
        seed += 1
    return outcomes


def _print_once(label: str, error: BaseException, printed_faults: set[object]) -> None:
    frames = traceback.extract_tb(error.__traceback__)
    frames = [frame for frame in frames if "engine" in frame.filename] or frames
    fault = (type(error), frames[-1].filename, frames[-1].lineno)
    if fault not in printed_faults:
        printed_faults.add(fault)
        print(label, repr(error)[:200], flush=True)
        print("".join(traceback.format_list(frames[-2:])), flush=True)


def _raise_timeout(*_: object) -> None:
    raise ReaderTimeout


if __name__ == "__main__":
    main()
