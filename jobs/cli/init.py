"""The arguments and help of `rolecast init`."""

from pathlib import Path
from typing import Annotated

import typer

from ..init import init
from .options import Sources


def init_command(
    sources: Sources,
    job: Annotated[Path, typer.Option(help="Where to write the job file.")] = Path("job.yaml"),
    local_teacher: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL",
            help="A Hugging Face model to run as the teacher. The recipes are sized to it.",
        ),
    ] = None,
) -> None:
    """Write a commented job file for some sources."""
    path = init(sources, job, local_teacher)
    next_step = "Next" if local_teacher else "Name your teacher in it, then"
    print(f"Wrote {path}. {next_step}: rolecast plan {job}")
