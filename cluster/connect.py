"""Joining the cluster that is up, or starting a local one."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

from ..schemas.errors import BadInput


@contextmanager
def connected() -> Iterator[None]:
    """A Ray connection for the block: the caller's own, RAY_ADDRESS, one that is up, or new."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # Under `uv run`, Ray would upload the working folder and reinstall in every worker.
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
    import ray

    if ray.is_initialized():
        yield
        return
    try:
        ray.init(include_dashboard=False, logging_level=logging.ERROR, log_to_driver=False)
    except ConnectionError as error:
        raise BadInput(
            f"cannot reach the Ray cluster ({error}). Start it, or set RAY_ADDRESS=local "
            "to run on this machine."
        ) from None
    try:
        yield
    finally:
        ray.shutdown()
