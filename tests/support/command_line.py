"""Running the `rolecast` command in the test's own process."""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

from rolecast.jobs.cli import main


class CommandResult(NamedTuple):
    code: int
    stdout: str
    stderr: str


def rolecast(*arguments):
    """Run a command. An error that would end in a traceback is raised."""
    stdout, stderr = io.StringIO(), io.StringIO()
    code = 0
    with (
        patch.object(sys, "argv", ["rolecast", *map(str, arguments)]),
        redirect_stdout(stdout),
        redirect_stderr(stderr),
    ):
        try:
            main()
        except SystemExit as system_exit:
            code = system_exit.code or 0
    return CommandResult(code, stdout.getvalue(), stderr.getvalue())


def refusal(*arguments):
    """Run a command that must be refused, and return its one message."""
    result = rolecast(*arguments)
    assert result.code == 2, result
    assert result.stderr.count("Error: ") == 1, result
    return result.stderr[result.stderr.index("Error: ") :]
