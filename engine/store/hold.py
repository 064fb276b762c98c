"""One run holds an output at a time."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from ...schemas.errors import BadInput
from .output import Output

_HOLD = ".hold"


@contextmanager
def held(output: Output) -> Iterator[None]:
    """Hold the output, with an empty scratch folder. The system drops a dead run's hold."""
    try:
        output.root.mkdir(parents=True, exist_ok=True)
        lock = FileLock(output.root / _HOLD, timeout=0.5)
        lock.acquire()
    except Timeout:
        raise BadInput(
            f"{output.root}: another run is using this output; wait for it, or name another"
        ) from None
    except OSError as error:
        raise BadInput(f"{output.root}: cannot write the output here ({error.strerror})") from None
    try:
        shutil.rmtree(output.scratch, ignore_errors=True)
        yield
    finally:
        shutil.rmtree(output.scratch, ignore_errors=True)
        lock.release()


def is_held(output: Output) -> bool:
    if not (output.root / _HOLD).exists():
        return False
    try:
        with FileLock(output.root / _HOLD, timeout=0):
            return False
    except Timeout:
        return True
