"""Connecting to a running Ray cluster, or starting a local one."""

import logging
import os
import socket
from collections.abc import Iterator, Sized
from contextlib import contextmanager
from typing import Any

from ..engine.stopping import stop_at_once
from ..schemas.errors import BadInput
from . import ray_compat

_CONNECT_SECONDS = 5


@contextmanager
def ray_connection() -> Iterator[None]:
    """Hold a connection to Ray for the block.

    It is the first of these that exists: the caller's own connection, the cluster that RAY_ADDRESS
    names, a cluster that is running on this machine, or a new local one.
    """
    ray_compat.set_variables_read_at_import()
    import ray

    from .local_processes import own_ray_processes

    if ray.is_initialized():
        yield
        return
    with own_ray_processes() as processes:
        try:
            _connect(processes)
            with ray_compat.notices_on_stderr():
                yield
        finally:
            ray.shutdown()


def _connect(local_processes: Sized) -> None:
    """Join or start Ray. `local_processes` fills up if it is started here."""
    from ray.exceptions import AuthenticationError

    try:
        with stop_at_once(), ray_compat.without_sigterm_handler():
            init_ray()
    except AuthenticationError:
        raise BadInput(
            "the Ray cluster needs its token, and this machine has none or another. Put it in "
            "RAY_AUTH_TOKEN or ~/.ray/auth_token, or set RAY_ADDRESS=local to run on this machine."
        ) from None
    except Exception as error:
        if local_processes or not isinstance(error, ConnectionError):
            cause = str(error).strip().partition("\n")[0] or type(error).__name__
            raise BadInput(
                f"Ray could not start ({cause}). Raise any limit on memory or processes "
                "(`ulimit -a`), or set ROLECAST_EXECUTOR=inline to generate and judge without Ray."
            ) from None
        raise BadInput(
            f"cannot reach the Ray cluster ({error}). Start it, or set RAY_ADDRESS=local "
            "to run on this machine."
        ) from None


def is_listening(address: str) -> bool:
    """Return whether a cluster's head still takes connections at its `HOST:PORT`.

    Ray's own calls cannot tell: they wait for a minute, and then end this process.
    """
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
    except OSError:
        return False
    return True


def init_ray(**options: Any) -> Any:
    """Call `ray.init` without anything that gathers or reports usage."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # Ray would run its workers at nice 15, where a busy machine starves them.
    os.environ.setdefault("RAY_worker_niceness", "0")
    # Ray's metrics would go to this machine by way of `http_proxy`. Only gRPC reads this variable.
    os.environ.setdefault("no_grpc_proxy", "0.0.0.0/0,::/0,localhost")
    import ray

    with ray_compat.without_unused_processes():
        return ray.init(
            include_dashboard=False, logging_level=logging.ERROR, log_to_driver=False, **options
        )
