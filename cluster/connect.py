"""Connecting to a running Ray cluster, or starting a local one."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..schemas.errors import BadInput
from . import ray_compat


@contextmanager
def ray_connection() -> Iterator[None]:
    """Hold a connection to Ray for the block.

    It is the first of these that exists: the caller's own connection, the cluster that RAY_ADDRESS
    names, a cluster that is running on this machine, or a new local one.
    """
    ray_compat.disable_uv_runtime_env()
    import ray
    from ray.exceptions import AuthenticationError

    if ray.is_initialized():
        yield
        return
    try:
        init_ray()
    except AuthenticationError:
        raise BadInput(
            "the Ray cluster needs its token, and this machine has none or another. Put it in "
            "RAY_AUTH_TOKEN or ~/.ray/auth_token, or set RAY_ADDRESS=local to run on this machine."
        ) from None
    except ConnectionError as error:
        raise BadInput(
            f"cannot reach the Ray cluster ({error}). Start it, or set RAY_ADDRESS=local "
            "to run on this machine."
        ) from None
    with ray_compat.notices_on_stderr():
        try:
            yield
        finally:
            ray.shutdown()


def init_ray(**options: Any) -> Any:
    """Call `ray.init` without anything that gathers or reports usage."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    import ray

    with ray_compat.without_unused_processes():
        return ray.init(
            include_dashboard=False, logging_level=logging.ERROR, log_to_driver=False, **options
        )
