"""How a command ends when it fails or is stopped: its last message, and its exit code."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from ..engine.progress import log
from ..engine.stopping import INTERRUPTED
from ..schemas.errors import BadInput, StoppedEarly

_EXIT_BAD_INPUT = 2
_EXIT_STOPPED_EARLY = 3
_EXIT_INTERRUPTED = 130
"""The code that typer exits with after a KeyboardInterrupt."""


@contextmanager
def exit_on_failure() -> Iterator[None]:
    """Turn each expected failure into one message and an exit code."""
    try:
        yield
    except BadInput as error:
        _exit(_EXIT_BAD_INPUT, f"Error: {error}")
    except StoppedEarly as stop:
        if stop.result:
            _print_if_possible(stop.result)
        _exit_stopped_early(str(stop))
    except SystemExit as system_exit:
        if system_exit.code != _EXIT_INTERRUPTED:
            raise
        _exit_stopped_early(INTERRUPTED)
    except KeyboardInterrupt:
        _exit_stopped_early(INTERRUPTED)
    except OSError as error:
        _exit_after_os_error(error)


def _print_if_possible(result: object) -> None:
    """The signal that stopped the run may also have ended the program that reads stdout."""
    try:
        print(result, flush=True)
    except OSError:
        # Python would try again as it exits, and then change the exit code.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _exit_after_os_error(error: OSError) -> NoReturn:
    """Name the file and the system's reason. A full disk is a stop, and the rest bad input."""
    files = " -> ".join(str(name) for name in (error.filename, error.filename2) if name)
    cause = error.strerror or str(error)
    message = f"{files}: {cause}" if files else cause
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        _exit_stopped_early(f"{message}. Stored replies are safe; make room and run again.")
    _exit(_EXIT_BAD_INPUT, f"Error: {message}. Stored replies are safe; mend this and run again.")


def _exit_stopped_early(reason: str) -> NoReturn:
    _exit(_EXIT_STOPPED_EARLY, f"Stopped early: {reason}")


def _exit(code: int, message: str) -> NoReturn:
    log(message)
    sys.exit(code)
