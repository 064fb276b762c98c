"""The arguments and help of `rolecast status`."""

import sys
from contextlib import suppress
from typing import Annotated

import typer

from ...engine.stopping import default_signals
from ..job_file import load_job
from ..status import status, watch_status
from .options import AsJson, JobFile, Overrides

_CLEAR_SCREEN = "\x1b[H\x1b[2J"


def status_command(
    job: JobFile,
    watch: Annotated[
        bool,
        typer.Option(
            "--watch",
            help="Show it again every two seconds, until no run is going on. With --json, each "
            "is one line.",
        ),
    ] = False,
    as_json: AsJson = False,
    overrides: Overrides = [],
) -> None:
    """Show how far a run is, whether it is alive, and what is stored, spent and published.

    It reads only the output's files, so it works from any machine that reaches them, and asks no
    provider. `run` in the JSON is the latest `generate` or `judge`: its samples against the target,
    rejects, rates, `seconds_left`, and what it has bought, also `by_recipe` and `by_teacher`. Its
    `errors` are the attempts that a provider failed or refused, retried or not.

    Its `state` is `running`, `finished`, `stopped`, `failed` or `killed`. A kill shows at once on
    the run's own machine. From another, the run is `silent` after 15 seconds without a heartbeat,
    and `killed` after 60. After a kill, the totals are counted from the journal, which is slower.
    """
    loaded_job = load_job(job, overrides)
    if not watch:
        result = status(loaded_job)
        print(result.json(indent=2) if as_json else result)
        return
    with default_signals(), suppress(KeyboardInterrupt):
        for result in watch_status(loaded_job):
            if as_json:
                print(result.json(), flush=True)
            elif sys.stdout.isatty():
                print(f"{_CLEAR_SCREEN}{result}", flush=True)
            else:
                print(result, end="\n\n", flush=True)
