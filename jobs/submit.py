"""`rolecast submit`: run a stage on a Ray cluster, through the Jobs API."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..cluster.bundle import package_contents, write_bundle
from ..cluster.client import JobsClient
from ..engine.progress import log
from ..schemas.errors import BadInput, StoppedEarly
from .job_bundle import JobBundle
from .job_file import JobLike, load_job

STAGES = ("run", "generate", "train", "judge", "report", "plan", "status")
_STAGES_WITH_SELECTION = ("generate", "plan")


@dataclass(frozen=True)
class SubmitResult:
    """A job on the cluster, and how it ended."""

    id: str
    exit_code: int | None
    """The stage's own, or None if it was left running."""


def submit(
    job: JobLike | None = None,
    stage: str = "run",
    *,
    address: str,
    options: Sequence[str] = (),
    shared: Sequence[str | Path] = (),
    detach: bool = False,
    attach: str | None = None,
    stop: str | None = None,
) -> SubmitResult:
    """Start a stage of `job`, or `attach` to or `stop` one by its id. Then follow it to its end.

    `options` are the stage's own, such as `["--preview", "2"]`. Files under a `shared` folder are
    not uploaded. `detach` returns at once. Ctrl-C stops a job that this call started.
    """
    actions = [action for action in (job, attach, stop) if action is not None]
    if len(actions) != 1:
        raise BadInput("give one of: a job file, --attach ID, --stop ID")
    if job is not None:
        client, job_id = _upload_and_start(job, stage, address, options, shared)
    else:
        client = JobsClient(address)
        job_id = attach or stop or ""
    if stop:
        client.stop(job_id)
    if detach:
        return SubmitResult(job_id, exit_code=None)
    try:
        exit_code = client.follow(job_id) if job is None else _follow_own_job(client, job_id)
    except KeyboardInterrupt:
        raise StoppedEarly(
            f"no longer following {job_id}, which is left to the cluster. "
            f"--attach {job_id} follows it again, and --stop {job_id} ends it."
        ) from None
    return SubmitResult(job_id, exit_code)


def _upload_and_start(
    job: JobLike, stage: str, address: str, options: Sequence[str], shared: Sequence[str | Path]
) -> tuple[JobsClient, str]:
    """Return the client and the job's id. Local mistakes are raised before the cluster is asked."""
    if stage not in STAGES:
        raise BadInput(f"'{stage}' is no stage; submit one of {', '.join(STAGES)}")
    if any(option == "--set" or option.startswith("--set=") for option in options):
        # On the cluster, a relative output would land in a folder that Ray deletes.
        raise BadInput("give --set before the `--`, so that its paths are read on this machine")
    if stage not in _STAGES_WITH_SELECTION and any(map(_is_selection, options)):
        raise BadInput("--only and --redo are for the stages generate and plan")
    job = load_job(job)
    bundle = JobBundle(job, shared)
    with tempfile.TemporaryDirectory() as folder:
        archive = Path(folder, "job.zip")
        write_bundle({**bundle.contents, **package_contents()}, archive)
        client = JobsClient(address)
        job_id = client.start(archive, stage, [bundle.job_file, *bundle.options, *options])
    location = "" if "://" in job.output else ", on the cluster's file system"
    log(f"Submitted {job_id}. Its output is {job.output}{location}.")
    return client, job_id


def _is_selection(option: str) -> bool:
    return option.partition("=")[0] in ("--only", "--redo")


def _follow_own_job(client: JobsClient, job_id: str) -> int:
    """Follow a job that this process started, and pass the first Ctrl-C on to it."""
    try:
        return client.follow(job_id)
    except KeyboardInterrupt:
        client.stop(job_id)
        log(f"Stopping {job_id}. Ctrl-C again leaves it to finish that by itself.")
        return client.follow(job_id)
