"""The entry point of the `rolecast` command.

Importing the commands takes a second or more, so this first sees to it that a signal ends that
quietly. It imports only the standard library until then.
"""

import gc
import importlib
import os
import signal
import sys
from contextlib import suppress

from ..engine.garbage import collecting_seldom
from ..engine.stopping import INTERRUPTED, STOP_SIGNALS, on_stop_signal


def main() -> None:
    """Import the command line, and run it."""
    with on_stop_signal(_exit_at_once), collecting_seldom():
        cli = importlib.import_module("rolecast.jobs.cli")
        cli.import_named_command()
    # The modules stay to the end, so no collection need look through them, least of all at exit.
    gc.freeze()
    try:
        cli.main()
    finally:
        # The command has ended, and a late signal must not change its exit code.
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)


def _exit_at_once() -> None:
    """It raises nothing, since a library may turn that into an `ImportError`, or swallow it."""
    with suppress(OSError):
        print(f"Stopped early: {INTERRUPTED}", file=sys.stderr, flush=True)
    os._exit(3)
