"""The command line: each command calls the function of its name, and prints the result.

A command's arguments and help stand in a file of this folder, and it is registered below.
"""

import io
import sys
from typing import Annotated

import typer

from ...engine.progress import ignore_stderr_errors
from ...engine.stopping import finish_before_stopping, stop_at_once
from ..exit_codes import exit_on_failure
from .cast import cast_command
from .chat import chat_command
from .diff import diff_command
from .export import export_command
from .filter import filter_command
from .generate import generate_command, plan_command
from .init import init_command
from .judge import judge_command
from .report import report_command
from .run import demo_command, run_command
from .serve import serve_command
from .sheets import ratings_command, sheets_command
from .status import status_command
from .submit import submit_command
from .train import train_command

app = typer.Typer(
    help="Teach language models to play characters, from one job file.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    # A traceback with local variables could show an API key.
    pretty_exceptions_enable=False,
)

# `--help` lists the commands in this order.
app.command("demo")(demo_command)
app.command("init")(init_command)
app.command("cast")(cast_command)
app.command("plan")(plan_command)
app.command("generate")(generate_command)
app.command("train")(train_command)
app.command("judge")(judge_command)
app.command("sheets")(sheets_command)
app.command("ratings")(ratings_command)
app.command("report")(report_command)
app.command("run")(run_command)
app.command("submit")(submit_command)
app.command("chat")(chat_command)
app.command("serve")(serve_command)
app.command("status")(status_command)
app.command("diff")(diff_command)
app.command("export")(export_command)
app.command("filter")(filter_command)


def main() -> None:
    """Run the command that the arguments name."""
    # A name that the console cannot show must not end a command.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    ignore_stderr_errors()
    with finish_before_stopping(), exit_on_failure(), stop_at_once():
        app(prog_name="rolecast")


def _print_version(requested: bool) -> None:
    if requested:
        from importlib.metadata import version

        print(f"rolecast {version('rolecast')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", help="Print the version.", callback=_print_version),
    ] = False,
) -> None:
    pass
