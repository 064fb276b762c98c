"""Every use of a private or undocumented part of Ray.

Any release of Ray may change these, so pyproject.toml puts a ceiling on its version. Run
tests/cluster/test_ray_compat.py before raising it. Ray is imported only inside the functions.
"""

import logging
import os
import subprocess
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

GRACEFUL_STOP_ENV = {"RAY_JOB_STOP_SIGNAL": "SIGINT", "RAY_JOB_STOP_WAIT_TIME_S": "1800"}
"""Makes stopping a submitted job act like Ctrl-C.

By default Ray kills the job after 3 s, and the replies in flight are lost with it.
"""


def set_variables_read_at_import() -> None:
    """Turn off two of Ray's habits. Call it before Ray is imported."""
    # Its handler of SIGTERM would dump the stack and abort, where a run must stop in good order.
    os.environ.setdefault("RAY_DISABLE_FAILURE_SIGNAL_HANDLER", "1")
    # Under `uv run` it would upload the working folder, and reinstall in every worker.
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")


@contextmanager
def without_unused_processes() -> Iterator[None]:
    """Keep a head node that starts inside the block from starting three of Ray's processes.

    Without a dashboard, the API server holds only the usage module, which asks the cloud metadata
    addresses who hosts the machine, even when reporting is off. The autoscaler has no node to add,
    and the log monitor no listener; each takes about 50 MB. `ray.init` has no switch for any.
    """
    from ray._private.node import Node

    with ExitStack() as replaced:
        for name in ("start_api_server", "start_monitor", "start_log_monitor"):
            replaced.enter_context(_replace_attribute(Node, name, lambda *_, **__: None))
        yield


def starting_processes_with(popen: type[subprocess.Popen[bytes]]) -> AbstractContextManager[None]:
    """Have a node that starts inside the block create its processes with this class."""
    from ray._private import services

    return _replace_attribute(services, "ConsolePopen", popen)


def without_sigterm_handler() -> AbstractContextManager[None]:
    """Keep `ray.init` from replacing the handler of SIGTERM with one that exits with code 15."""
    from ray._private import utils

    return _replace_attribute(utils, "set_sigterm_handler", lambda _: None)


def notices_on_stderr() -> AbstractContextManager[None]:
    """Send Ray's notices of a dead worker or node to stderr, since stdout is for results."""
    from ray._private import worker

    original = worker.print_to_stdstream

    def print_to_stderr(data: dict[str, Any], **options: Any) -> None:
        original(data | {"is_err": True}, **options)

    return _replace_attribute(worker, "print_to_stdstream", print_to_stderr)


def silence_upload_log() -> None:
    """Keep the Jobs client from logging each upload."""
    logging.getLogger("ray.dashboard.modules.dashboard_sdk").setLevel(logging.WARNING)


def is_submitted_job() -> bool:
    """Return whether this process was started through the Ray Jobs API."""
    from ray._private.runtime_env.constants import RAY_JOB_CONFIG_JSON_ENV_VAR

    return RAY_JOB_CONFIG_JSON_ENV_VAR in os.environ


def autoscaler_max_resources() -> dict[str, int]:
    """Return the total of each resource that the cluster may grow to. Empty if it cannot grow."""
    from ray._private.state import state

    return state.get_max_resources_from_cluster_config() or {}


def train_worker_died(error: Exception) -> bool:
    """Return whether Ray Train failed because a worker died, and not because one raised."""
    from ray.exceptions import RayActorError
    from ray.train.v2._internal.exceptions import WorkerHealthCheckFailedError

    failures = getattr(error, "worker_failures", {}).values()
    deaths = (WorkerHealthCheckFailedError, RayActorError)
    return any(isinstance(failure, deaths) for failure in failures)


@contextmanager
def _replace_attribute(owner: object, name: str, replacement: object) -> Iterator[None]:
    """Raises `AttributeError` if Ray has dropped the name, so that no patch silently lapses."""
    original = getattr(owner, name)
    setattr(owner, name, replacement)
    try:
        yield
    finally:
        setattr(owner, name, original)
