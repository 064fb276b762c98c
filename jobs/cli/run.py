"""The arguments and help of `rolecast demo` and `rolecast run`."""

from pathlib import Path
from typing import Annotated

import typer

from ...schemas.job import Job
from ..demo import DEFAULT_FOLDER, NEXT_STEPS, closing_words, set_up_demo
from ..job_file import load_job
from ..run import run_stages
from .options import JobFile, Overrides, SameModel


def demo_command(
    folder: Annotated[
        Path,
        typer.Argument(
            metavar="[OUT]", help="The folder for the play, its job file and the output."
        ),
    ] = DEFAULT_FOLDER,
    overrides: Overrides = [],
) -> None:
    """Run the whole pipeline on a bundled play, with small local models and no key."""
    job = set_up_demo(folder, overrides)
    _run_and_print(job)
    print(closing_words(job), end="\n\n")
    print(NEXT_STEPS.format(job=folder / "job.yaml"))


def run_command(job: JobFile, same_model: SameModel = False, overrides: Overrides = []) -> None:
    """Generate, train, judge and report.

    It trains only if the job has students, and judges only if it has students, candidates,
    playtests or further evaluations. Before it spends, it checks the keys and URLs for judging, and
    that each student can be found.
    """
    _run_and_print(load_job(job, overrides), same_model=same_model)


def _run_and_print(job: Job, *, same_model: bool = False) -> None:
    """Run all stages, and print each one's result as soon as it ends."""
    for result in run_stages(job, same_model=same_model):
        if result.report:
            latest = f"Report: {result.report}"
        else:
            latest = result.summary or result.training or result.generated
        print(latest, end="\n\n", flush=True)
