"""Running a submitted stage on the cluster's head: check the nodes, then run the command."""

import sys

from ..cluster.connect import ray_connection
from ..engine.progress import log
from ..engine.stopping import INTERRUPTED
from ..engine.store.output import Output
from ..schemas.errors import BadInput
from ..schemas.job import Job
from ..schemas.models import ModelSpec
from . import cli
from .job_file import load_job

_STAGES_WITH_NODE_CHECK = ("run", "generate", "train", "judge")


def main() -> None:
    """Run the command line in `sys.argv`: a stage, the job file, and the stage's options."""
    stage, job_file = sys.argv[1:3]
    if stage not in _STAGES_WITH_NODE_CHECK:
        cli.main()
        return
    try:
        with ray_connection():
            _check_nodes(load_job(job_file), stage)
            cli.main()
    except BadInput as error:
        log(f"Error: {error}")
        sys.exit(2)
    except KeyboardInterrupt:
        log(f"Stopped early: {INTERRUPTED}")
        sys.exit(3)


def _check_nodes(job: Job, stage: str) -> None:
    """Raise `BadInput` for what any node lacks for any step, before the first step spends."""
    from ..actors.nodes import NodeCheck, live_nodes
    from ..actors.trainer import gpus_per_worker

    models: list[ModelSpec] = []
    if stage in ("run", "generate"):
        models += job.models("generate")
    if stage == "judge" or (stage == "run" and job.has_judging):
        models += job.models("judge")
    students = {} if stage == "generate" else job.students
    node_check = NodeCheck(Output.at(job.output), [*models, *students.values()])
    node_check.require(live_nodes())
    if stage == "run":
        for name, student in students.items():
            # Called for its check that the cluster can hold the student's workers.
            gpus_per_worker(name, student)
