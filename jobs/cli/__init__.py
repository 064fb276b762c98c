"""The command line: each command calls the function of its name, and prints the result.

A command's arguments and help stand in a file of this folder, and it is listed below.
"""

import ast
import io
import sys
from collections.abc import Iterator, Mapping
from importlib import import_module
from importlib.resources import files
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from ...engine.progress import ignore_stderr_errors
from ...engine.stopping import finish_before_stopping, stop_at_once
from ..exit_codes import exit_on_failure

# Each command is `NAME_command` in the module beside it. `--help` lists them in this order.
_MODULES = {
    "demo": "run",
    "init": "init",
    "cast": "cast",
    "plan": "plan",
    "generate": "generate",
    "train": "train",
    "judge": "judge",
    "sheets": "sheets",
    "ratings": "sheets",
    "report": "report",
    "review": "review",
    "run": "run",
    "submit": "submit",
    "chat": "chat",
    "serve": "serve",
    "status": "status",
    "diff": "diff",
    "export": "export",
    "filter": "filter",
}


class _Commands(Mapping[str, Any]):
    """The commands by name. Each is imported when it is looked up, so that one starts quickly."""

    def __getitem__(self, name: str) -> Any:
        module = import_module(f".{_MODULES[name]}", __name__)
        single = typer.Typer(add_completion=False, rich_markup_mode=None)
        single.command(name)(getattr(module, f"{name}_command"))
        return typer.main.get_command(single)

    def __iter__(self) -> Iterator[str]:
        return iter(_MODULES)

    def __len__(self) -> int:
        return len(_MODULES)


class _Group(TyperGroup):
    """The `rolecast` command, whose subcommands are `_Commands`."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.commands = _Commands()  # pyright: ignore[reportAttributeAccessIssue]

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """List the commands without importing them, which would take seconds."""
        listed = [TyperCommand(name, help=_read_docstring(name)) for name in _MODULES]
        TyperGroup(commands=listed).format_commands(ctx, formatter)


def _read_docstring(command: str) -> str | None:
    source = (files(__name__) / f"{_MODULES[command]}.py").read_text(encoding="utf-8")
    functions = {
        node.name: node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)
    }
    return ast.get_docstring(functions[f"{command}_command"])


app = typer.Typer(
    cls=_Group,
    help="Teach language models to play characters, from one job file.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    # A traceback with local variables could show an API key.
    pretty_exceptions_enable=False,
)


def import_named_command() -> None:
    """Import the command that the arguments name, for a caller that guards against signals."""
    if sys.argv[1:]:
        _Commands().get(sys.argv[1])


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
