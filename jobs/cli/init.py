"""The arguments and help of `rolecast init`."""

from pathlib import Path
from typing import Annotated

import typer

from ..init import init
from .options import Sources


def init_command(
    sources: Sources,
    job: Annotated[Path, typer.Option(help="Where to write the job file.")] = Path("job.yaml"),
) -> None:
    """Write a commented job file for some sources."""
    path = init(sources, job)
    print(f"Wrote {path}. Name your teacher in it, then: rolecast plan {job}")
