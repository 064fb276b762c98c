"""The arguments and help of `rolecast submit`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ...engine.stopping import default_signals
from ..job_file import load_job
from ..submit import STAGES, submit
from .options import Overrides


def submit_command(
    address: Annotated[
        str, typer.Option(metavar="URL", help="The address of the head node's dashboard.")
    ],
    job: Annotated[
        Path | None,
        typer.Argument(metavar="[JOB]", help="The job file, unless you attach or stop."),
    ] = None,
    stage: Annotated[
        str, typer.Argument(metavar="[STAGE]", help=f"The stage to run: {', '.join(STAGES)}.")
    ] = "run",
    options: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- OPTION...]", help="Options to pass to the stage."),
    ] = None,
    shared: Annotated[
        list[Path],
        typer.Option(
            metavar="FOLDER",
            help="Upload nothing under this folder, which the head has at the same path. May be "
            "repeated.",
        ),
    ] = [],
    detach: Annotated[
        bool, typer.Option("--detach", help="Print the job's id and return without waiting.")
    ] = False,
    attach: Annotated[
        str | None,
        typer.Option(
            metavar="ID",
            help="Show a job's log from its start, and follow it. Ctrl-C leaves it running.",
        ),
    ] = None,
    stop: Annotated[
        str | None,
        typer.Option(
            metavar="ID",
            help="Stop a job as Ctrl-C stops a local run: replies in flight are stored, finished "
            "work is published, and the exit code is 3.",
        ),
    ] = None,
    overrides: Overrides = [],
) -> None:
    """Run a stage on a Ray cluster.

    Ctrl-C stops a job that the same command started, as it would a local run, though Ray kills one
    that is still stopping after 30 minutes.

    A path that your machine lacks is sought on the head, and a relative `output` means the same
    absolute path as on your machine. The tables equal a local run's, except that a model folder is
    recorded by its absolute path.

    Whatever `.gitignore` says, it uploads your installed rolecast, which replaces the nodes' own;
    the job file, with `--set` applied; the files that it names, once they read as inputs; and the
    `.py` files of your recipes and filters, unless they are installed. It does not upload
    rolecast's dependencies, your environment or keys, other files that your code opens, or model
    folders and adapters, which every node needs at your absolute path.
    """
    # A dropped connection ends this command, and leaves the job running.
    with default_signals():
        submission = submit(
            load_job(job, overrides) if job else None,
            stage,
            address=address,
            options=options or (),
            shared=shared,
            detach=detach,
            attach=attach,
            stop=stop,
        )
    if submission.exit_code is None:
        print(submission.id)
    sys.exit(submission.exit_code)
