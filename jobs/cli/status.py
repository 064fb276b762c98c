"""The arguments and help of `rolecast status`."""

import json
from dataclasses import asdict

from ..job_file import load_job
from ..status import status
from .options import AsJson, JobFile, Overrides


def status_command(job: JobFile, as_json: AsJson = False, overrides: Overrides = []) -> None:
    """Show stored replies, spending, published rows and open batches.

    It reads only the output's files, so it works during a run and asks no provider.
    """
    result = status(load_job(job, overrides))
    print(json.dumps(asdict(result), indent=2, default=str) if as_json else result)
