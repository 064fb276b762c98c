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
Only = Annotated[
    str | None,
    typer.Option(
        metavar="WHERE",
        help="Work only on what meets this Polars SQL condition, and leave the rest of the tables "
        "as they are, even after an edit of the job. It may name character, character_id, "
        "character_number (from 1, in the cast's order), source_id, tags, work, language, recipe, "
        "and the other columns of a table of characters, as text.",
    ),
]
Redo = Annotated[
    str | None,
    typer.Option(
        metavar="WHERE",
        help="Buy new replies for the published samples that meet this condition, and work on no "
        "other character or recipe. It may also name the columns of samples, question (the first) "
        "and reply (all of a sample's).",
    ),
]
