"""Starting, following and stopping a job through the Ray Jobs API."""

import logging
import os
import re
import shlex
import sys
import time
import urllib.error
import urllib.request
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ..schemas.errors import BadInput
from ..schemas.shipping import as_submitted
from .entry import RESULT

_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Left alone, Ray kills a stopped job after 3 s, and the replies in flight with it.
    "RAY_JOB_STOP_SIGNAL": "SIGINT",
    "RAY_JOB_STOP_WAIT_TIME_S": "1800",
}
_RAYS_OWN = re.compile(r"Running entrypoint for job |.* Runtime env is setting up\.$")
_PATIENCE_SECONDS = 120


class Cluster:
    def __init__(self, address: str) -> None:
        """Raises `BadInput` unless Ray's Jobs server is there, and takes this machine's token."""
        from ray.job_submission import JobSubmissionClient

        self.address = _jobs_server(address)
        self._shown: dict[str, int] = {}
        logging.getLogger("ray.dashboard.modules.dashboard_sdk").setLevel(logging.WARNING)
        # Ray lets these two beat the address that it is given.
        with self._explained(), _unset("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS"):
            self._client: Any = JobSubmissionClient(self.address)

    def start(self, bundle: Path, stage: str, arguments: Sequence[str]) -> str:
        """Nothing of this machine's environment goes along. Returns the job's id."""
        with self._explained():
            return self._client.submit_job(
                entrypoint="exec python3 -m rolecast.cluster.entry "
                + shlex.join([stage, *arguments]),
                submission_id=f"rolecast-{stage}-{uuid.uuid4().hex[:8]}",
                runtime_env={"working_dir": str(bundle), "env_vars": _ENVIRONMENT},
            )

    def stop(self, job_id: str) -> None:
        """Ask for what Ctrl-C does to a local run."""
        with self._explained(job_id):
            self._client.stop_job(job_id)

    def follow(self, job_id: str) -> int:
        """Pass on the job's results and progress until it ends, and return its exit code."""
        heard = time.monotonic()
        while True:
            with self._explained(job_id):
                try:
                    job = self._client.get_job_info(job_id)
                    log = self._client.get_job_logs(job_id)
                except OSError:
                    # A forwarded port drops now and then.
                    if time.monotonic() - heard > _PATIENCE_SECONDS:
                        raise
                    time.sleep(2)
                    continue
            heard = time.monotonic()
            self._show(job_id, log + "\n" * (job.status.is_terminal() and log[-1:] not in "\n"))
            if job.status.is_terminal():
                return _exit_code(job)
            # Each request brings the whole log, so a long one is asked for less often.
            time.sleep(0.5 + len(log) / 100_000)

    def _show(self, job_id: str, log: str) -> None:
        lines = log.split("\n")[:-1]
        for line in map(as_submitted, lines[self._shown.get(job_id, 0) :]):
            if line.startswith(RESULT):
                print(line.removeprefix(RESULT), flush=True)
            elif not _RAYS_OWN.match(line):
                print(line, file=sys.stderr, flush=True)
        self._shown[job_id] = max(len(lines), self._shown.get(job_id, 0))

    @contextmanager
    def _explained(self, job_id: str | None = None) -> Iterator[None]:
        from ray.exceptions import AuthenticationError

        try:
            yield
        except AuthenticationError:
            raise BadInput(
                f"{self.address} needs the cluster's token, and this machine has none or another. "
                "Put it in RAY_AUTH_TOKEN or ~/.ray/auth_token; `ray get-auth-token` prints it on "
                "the head."
            ) from None
        except OSError as error:
            again = f" The job may still be running: try --attach {job_id}." if job_id else ""
            raise BadInput(f"lost {self.address} ({type(error).__name__}).{again}") from None
        except RuntimeError as error:
            if job_id and "status code 404" in str(error):
                raise BadInput(
                    f"{self.address} has no job {job_id}; `ray job list` shows those it has"
                ) from None
            cause = str(error).strip().rpartition("\n")[2]
            raise BadInput(f"{self.address} refuses the request: {cause}") from None


def _jobs_server(address: str) -> str:
    """Ray's client would wait for ever on a silent port, and hand the token to any server."""
    url = (address if "://" in address else f"http://{address}").rstrip("/")
    remedy = (
        "Give the address of the head's dashboard, such as http://HEAD:8265, and forward that "
        "port if it listens only on the head itself."
    )
    try:
        if urlsplit(url).scheme not in ("http", "https"):
            raise ValueError("not an HTTP address")
        with urllib.request.urlopen(f"{url}/api/version", timeout=15) as answer:
            if b"ray_version" in answer.read(4096):
                return url
        cause = "another server answers"
    except urllib.error.HTTPError as error:
        if error.code in (401, 403):
            return url
        cause = f"HTTP {error.code}"
    except (OSError, ValueError) as error:
        cause = str(getattr(error, "reason", error))
    except HTTPException:
        cause = "it does not speak HTTP"
    raise BadInput(f"no Ray Jobs server at {url} ({cause}). {remedy}")


def _exit_code(job: Any) -> int:
    if job.status in ("SUCCEEDED", "STOPPED"):
        return 0 if job.status == "SUCCEEDED" else 3
    if job.driver_exit_code in (1, 2, 3):
        return job.driver_exit_code
    cause = (job.message or "").partition(", last available logs")[0]
    print(f"The job failed on the cluster: {cause}", file=sys.stderr)
    return 1


@contextmanager
def _unset(*names: str) -> Iterator[None]:
    former = {name: os.environ.pop(name) for name in names if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(former)
