"""Calling a function in a new Python, so that the memory it takes goes back to the system.

`multiprocessing` would run the user's own script again, or fork a process that has Ray's threads.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any, TypeVar

from ..schemas.errors import BadInput, StoppedEarly
from .stopping import stop_signals_blocked

Value = TypeVar("Value")


def call_in_subprocess(function: Callable[..., Value], *arguments: Any) -> Value:
    """Return what the function returns there. Its `BadInput` or `OSError` is raised here."""
    call = pickle.dumps((function, arguments))
    with stop_signals_blocked():
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )
    with process:
        try:
            answer, _ = process.communicate(call)
        finally:
            process.kill()
    if process.returncode < 0:
        raise StoppedEarly(
            f"a step was killed by signal {-process.returncode}, most likely for lack of memory. "
            "Free some, or use fewer sources, and run again."
        )
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    value, error = pickle.loads(answer)
    if error:
        raise error
    return value


def _serve_call() -> None:
    """In the subprocess: read the call from stdin, and write its value and error to stdout."""
    function, arguments = pickle.load(sys.stdin.buffer)
    try:
        with redirect_stdout(sys.stderr):
            answer = function(*arguments), None
    except (BadInput, OSError) as error:
        answer = None, error
    pickle.dump(answer, sys.stdout.buffer)


if __name__ == "__main__":
    _serve_call()
