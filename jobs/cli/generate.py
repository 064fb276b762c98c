"""The arguments and help of `rolecast generate`."""

from typing import Annotated

import typer

from ..generate import generate
from ..job_file import load_job
from .options import JobFile, Only, Overrides, Redo, SameModel


def generate_command(
    job: JobFile,
    preview: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Make only N samples for each character and recipe, under OUT/preview. The full "
            "run reuses their replies.",
        ),
    ] = None,
    redraft: Annotated[
        bool,
        typer.Option(
            "--redraft",
            help="Draft the profiles again, and take up the current built-in templates. This may "
            "buy every sample again.",
        ),
    ] = False,
    only: Only = None,
    redo: Redo = None,
    same_model: SameModel = False,
    overrides: Overrides = [],
) -> None:
    """Generate the samples, buying only the replies that are not yet stored.

    `--redo` keeps each question. A chat keeps its opening, and the player's later lines follow from
    the new replies; a dialogue that is written in one piece keeps its scene. The old sample stays
    if every try is rejected, and comes back if a later filter rejects the new one. After a stop,
    the same command goes on. After it has finished, the same command buys new replies again.
    """
    loaded_job = load_job(job, overrides)
    result = generate(
        loaded_job, preview=preview, redraft=redraft, only=only, redo=redo, same_model=same_model
    )
    print(result)
