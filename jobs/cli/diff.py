"""The arguments and help of `rolecast diff`."""

from typing import Annotated

import typer

from ..diff import diff
from ..job_file import load_job
from .options import AsJson, JobFile, Overrides


def diff_command(
    job: JobFile,
    before: Annotated[
        str | None,
        typer.Argument(metavar="RUN", help="The run to compare from, by the start of its id."),
    ] = None,
    after: Annotated[
        str | None,
        typer.Argument(metavar="RUN", help="The run to compare to. The default is the latest."),
    ] = None,
    as_json: AsJson = False,
    overrides: Overrides = [],
) -> None:
    """Show which samples were added, removed and changed between two runs, and why.

    By default these are the last two runs of generate that differ, leaving out previews and
    unfinished work. The JSON has the samples' ids.

    It names the keys, sources and profiles behind the changes. Each run keeps its cost and job file
    in `OUT/runs/ID`, with secrets hidden, but no text of samples or sources.
    """
    result = diff(load_job(job, overrides), before, after)
    print(result.json() if as_json else result)
