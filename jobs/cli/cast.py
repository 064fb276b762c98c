"""The arguments and help of `rolecast cast`."""

from typing import Annotated

import typer

from ..cast import cast
from .options import AsJson, Overrides, Sources


def cast_command(
    sources: Sources,
    as_json: AsJson = False,
    output: Annotated[
        str | None,
        typer.Option(
            help="Also write the tables characters/ and lines/ in this folder, which must not be "
            "one that generate writes to."
        ),
    ] = None,
    overrides: Overrides = [],
) -> None:
    """Show how sources are read, and who speaks how much.

    Give a job file in place of the sources to apply its aliases. The JSON is a list of every
    speaker's work, name, aliases and speeches.
    """
    result = cast(sources, output, overrides)
    print(result.json() if as_json else result)
