"""The arguments and help of `rolecast review`."""

from typing import Annotated

import typer

from ..job_file import load_job
from ..review import review
from .options import JobFile, Overrides


def review_command(
    job: JobFile,
    port: Annotated[int, typer.Option(help="The port, or 0 for any free one.")] = 0,
    preview: Annotated[
        bool, typer.Option("--preview", help="Show the preview even if the output has a full run.")
    ] = False,
    unfinished: Annotated[
        bool, typer.Option("--unfinished", help="Show what a stopped run left in OUT/unfinished.")
    ] = False,
    overrides: Overrides = [],
) -> None:
    """Search, approve, reject and edit every sample on a local page, and print its URL.

    Decisions go to the job's `review` file, and the next `generate` applies them. The samples are
    held in memory, and are read again when the page is loaded after a run.

    A sample is shown first if its source lines have gone, or if its last reply has an assistant's
    phrases or lists, ends in a word, begins as its question does, is over three times or under a
    fifth of the usual length, or has the first three words of a tenth of the character's replies.
    The source's own lines come last.
    """
    review(load_job(job, overrides), port=port, preview=preview, unfinished=unfinished)
