"""The arguments and flags that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

JobFile = Annotated[Path, typer.Argument(metavar="JOB", help="The job file.")]
Sources = Annotated[
    list[str], typer.Argument(metavar="SOURCE...", help="Source files, folders or globs.")
]
Overrides = Annotated[
    list[str],
    typer.Option(
        "--set",
        metavar="KEY.PATH=VALUE",
        help="Override a key of the job file with a YAML value. May be repeated.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
SameModel = Annotated[
    bool,
    typer.Option(
        "--same-model",
        help="Where it cannot be told which model a server has, take it for the one whose replies "
        "are stored under that name. This is remembered.",
    ),
]
