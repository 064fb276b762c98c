"""The arguments and help of `rolecast plan` and `rolecast generate`."""

from typing import Annotated

import typer

from ..generate import generate
from ..job_file import load_job
from ..plan import plan
from .options import AsJson, JobFile, Overrides, SameModel


def plan_command(
    job: JobFile, as_json: AsJson = False, same_model: SameModel = False, overrides: Overrides = []
) -> None:
    """Estimate the remaining cost of generating and judging, without spending anything.

    It counts four bytes of a prompt as a token. Until a recipe has 30 stored replies, it assumes no
    rejects and replies of 35% of the output cap, plus any reasoning that the model has shown. It
    uses stand-ins for undrafted profiles, and the rules' cast for a novel that is not yet
    attributed. The `judge` row assumes typical lengths, and omits students' answers.

    The time is what `rpm`, `tpm` and `concurrency` allow at three seconds a request, a rough guess
    for a local model, and a day for each step in batch mode.
    """
    result = plan(load_job(job, overrides), same_model=same_model)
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
    same_model: SameModel = False,
    overrides: Overrides = [],
) -> None:
    """Generate the samples, buying only the replies that are not yet stored."""
    print(
        generate(load_job(job, overrides), preview=preview, redraft=redraft, same_model=same_model)
    )
