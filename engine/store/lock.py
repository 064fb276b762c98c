"""The lock that lets one run at a time write to an output."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from ...schemas.errors import BadInput
from .output import Output
from .storage.s3_lease import LEASE_KEY
from .storage.storage_path import LockHeld, StoragePath
from .swap import finish_pending_swap

_LOCK_FILE = ".hold"


@contextmanager
def lock_output(output: Output) -> Iterator[None]:
    """Lock the output, and complete any publication that was cut off.

    The scratch folder is emptied before and after the block. A dead run's lock ends by itself.
    """
    with ExitStack() as stack:
        try:
            output.root.mkdir(parents=True, exist_ok=True)
            if _is_users_file(output.root / _LOCK_FILE):
                raise BadInput(
                    f"{output.root / _LOCK_FILE}: rolecast did not write this, and needs its name "
                    "for a lock. Move it."
                )
            stack.enter_context((output.root / _LOCK_FILE).lock())
        except LockHeld:
            raise BadInput(
                f"{output.root}: another run is using this output; wait for it, or name another"
            ) from None
        except OSError as error:
            raise BadInput(
                f"{output.root}: cannot write the output here ({error.strerror})"
            ) from None
        finish_pending_swap(output)
        output.scratch.remove_tree()
        try:
            yield
        except OSError as error:
            names_file = error.filename or str(output.root) in str(error)
            if names_file or isinstance(error, ConnectionError | TimeoutError):
                raise
            # A failed write names no file, and a run writes only to its output.
            raise OSError(error.errno, error.strerror or str(error), str(output.root)) from error
        finally:
            # The next run empties it anyway, and this error would hide the run's own result.
            with suppress(BadInput):
                output.scratch.remove_tree()


def is_locked(output: Output) -> bool:
    """Whether a live run is using the output."""
    path = output.root / _LOCK_FILE
    return not _is_users_file(path) and path.is_locked()


def has_lock_file(output: Output) -> bool:
    """Whether the output is still where the run that holds its lock found it."""
    return (output.root / _LOCK_FILE).exists()


def _is_users_file(path: StoragePath) -> bool:
    """Whether locking would empty a file of the user's. Ours is empty already, or is a lease."""
    try:
        return (
            path.is_file()
            and path.stat().st_size > 0
            and LEASE_KEY not in path.read_text("latin-1")
        )
    except FileNotFoundError:
        return False  # Its holder has just released it.
