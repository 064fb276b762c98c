"""The arguments and help of `rolecast plan` and `rolecast generate`."""

from typing import Annotated

import typer

from ..generate import generate
from ..job_file import load_job
from ..plan import plan
from .options import AsJson, JobFile, Overrides, SameModel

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


def plan_command(
    job: JobFile,
    only: Only = None,
    redo: Redo = None,
    as_json: AsJson = False,
    same_model: SameModel = False,
    overrides: Overrides = [],
) -> None:
    """Estimate the remaining cost of generating and judging, without spending anything.

    It counts four bytes of a prompt as a token. Until a recipe has 30 stored replies, it assumes no
    rejects and replies of 35% of the output cap, plus any reasoning that the model has shown. It
    uses stand-ins for undrafted profiles, and the rules' cast for a novel that is not yet
    attributed. The `judge` row assumes typical lengths, and omits students' answers.

    The time is what `rpm`, `tpm` and `concurrency` allow at three seconds a request, a rough guess
    for a local model, and a day for each step in batch mode.
    """
    result = plan(load_job(job, overrides), only=only, redo=redo, same_model=same_model)
    print(result.json() if as_json else result)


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
