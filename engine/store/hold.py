"""One run holds an output at a time."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from ...schemas.errors import BadInput
from .output import Output


@contextmanager
def held(output: Output) -> Iterator[None]:
    """Hold the output for the block. The system drops the hold of a run that dies."""
    try:
        output.root.mkdir(parents=True, exist_ok=True)
        lock = FileLock(output.root / ".hold", timeout=0)
        lock.acquire()
    except Timeout:
        raise BadInput(
            f"{output.root}: another run is using this output; wait for it, or name another"
        ) from None
    except OSError as error:
        raise BadInput(f"{output.root}: cannot write the output here ({error.strerror})") from None
    try:
        yield
    finally:
        lock.release()
