"""The signals that stop a run: Ctrl-C, SIGTERM and SIGHUP, which all mean the same.

Each phase of a run says, with `on_stop_signal`, what the first signal does. This module imports
only the standard library, so that it can be in force while the rest is being imported.
"""

import _thread
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from types import FrameType
from typing import Any

STOP_SIGNALS = [
    number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")
]
INTERRUPTED = "interrupted. Run again to go on from what is stored."
"""The reason that the user is given."""

_REPEAT_SECONDS = 0.5
"""`timeout` signals the process and then its group. So soon after, it is the same request."""

_open_blocks = 0
_first_signal_at: float | None = None


@contextmanager
def on_stop_signal(action: Callable[[], object]) -> Iterator[None]:
    """Call `action` at the first stop signal in the block, or at once if an outer block had one.

    After that, Ctrl-C raises `KeyboardInterrupt`. The other two are then ignored, since shells and
    service managers repeat them. Python gives signals to the main thread alone.
    """
    global _open_blocks, _first_signal_at
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def handle(number: int, _frame: FrameType | None) -> None:
        global _first_signal_at
        if _first_signal_at is None:
            _first_signal_at = time.monotonic()
            action()
        elif number == signal.SIGINT and time.monotonic() - _first_signal_at > _REPEAT_SECONDS:
            raise KeyboardInterrupt

    _open_blocks += 1
    try:
        with signal_handlers(dict.fromkeys(STOP_SIGNALS, handle)):
            if was_signalled():
                action()
            yield
    finally:
        _open_blocks -= 1
        if not _open_blocks:
            _first_signal_at = None


def stop_at_once() -> AbstractContextManager[None]:
    """Raise `KeyboardInterrupt` at a stop signal: for a phase with no paid request in flight."""
    return on_stop_signal(_interrupt)


def finish_before_stopping() -> AbstractContextManager[None]:
    """Let the block go on after a stop signal, which `was_signalled` then reports."""
    return on_stop_signal(lambda: None)


def was_signalled() -> bool:
    """Return whether a stop signal has come since the outermost block began."""
    return _first_signal_at is not None


def stop_from_thread() -> None:
    """Stop the run from another thread, as Ctrl-C does."""
    main_thread = threading.main_thread().ident
    if main_thread and hasattr(signal, "pthread_kill"):
        # Only a real signal wakes a main thread that is waiting on a lock.
        signal.pthread_kill(main_thread, signal.SIGINT)
    else:
        _thread.interrupt_main()


def default_signals() -> AbstractContextManager[None]:
    """Give the signals their usual meanings, for a command that has its own use for Ctrl-C."""
    handlers: dict[signal.Signals, Any] = dict.fromkeys(STOP_SIGNALS, signal.SIG_DFL)
    return signal_handlers(handlers | {signal.SIGINT: signal.default_int_handler})


@contextmanager
def signal_handlers(handlers: dict[signal.Signals, Any]) -> Iterator[None]:
    """Install the handlers for the block. Under `nohup`, SIGHUP stays ignored."""
    with ExitStack() as stack:
        for number, handler in handlers.items():
            if number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN:
                stack.callback(signal.signal, number, signal.signal(number, handler))
        yield


@contextmanager
def stop_signals_blocked() -> Iterator[None]:
    """Keep the stop signals from processes that start in the block, and from their descendants.

    A terminal signals a whole process group, and systemd or Slurm every process of a job. Only the
    driver should answer, since it needs the others to store the replies in flight.
    """
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)


def _interrupt() -> None:
    raise KeyboardInterrupt
