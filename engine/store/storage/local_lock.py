"""The lock on a local output, which stops the run if the output is moved away under it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ....schemas.errors import BadInput
from ...stopping import stop_from_thread
from .storage_path import LockHeld

_LOCK_WAIT_SECONDS = 0.5
_SECONDS_BETWEEN_CHECKS = 0.5


@contextmanager
def hold_file_lock(path: Path) -> Iterator[None]:
    """Lock a file in an output for the block, or raise `LockHeld`.

    If the file goes, the output has been moved or deleted. The run would then find none of its
    stored replies and buy them again, so it is stopped, and the block ends with `BadInput`.
    """
    try:
        acquired = FileLock(path, timeout=_LOCK_WAIT_SECONDS).acquire()
    except Timeout:
        raise LockHeld from None
    with acquired:
        try:
            with _interrupting_if_gone(path):
                yield
        finally:
            if _is_gone(path):
                raise _moved_error(path.parent) from None


@contextmanager
def _interrupting_if_gone(path: Path) -> Iterator[None]:
    finished = threading.Event()
    is_main_thread = threading.current_thread() is threading.main_thread()

    def watch() -> None:
        while is_main_thread and not finished.wait(_SECONDS_BETWEEN_CHECKS):
            if _is_gone(path):
                stop_from_thread()
                return

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()


def _is_gone(path: Path) -> bool:
    try:
        path.stat()
    except OSError as error:
        # Any other error may be a network mount's passing trouble.
        return isinstance(error, FileNotFoundError)
    return False


def _moved_error(output: Path) -> BadInput:
    message = f"{output}: this output was moved or deleted during the run."
    if (output / "journal").exists():
        message += (
            " The last replies are in a new folder of that name: copy its journal/ into the moved "
            "one's, and delete it."
        )
    return BadInput(f"{message} Move the output back, or give its new name as `output`.")
