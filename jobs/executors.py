"""Choosing the executor that the commands run their shards on."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext

from ..cluster import ray_compat
from ..cluster.connect import ray_connection
from ..engine.background import entered_in_background
from ..engine.execution.executor import Executor, ExecutorFactory
from ..engine.stopping import stop_at_once
from ..engine.store.output import Output
from ..schemas.errors import BadInput


@contextmanager
def open_executor(
    output: Output, workers: int | None, budget_usd: float | None
) -> Iterator[Executor]:
    """Open the Ray executor, or the inline one if ROLECAST_EXECUTOR says `inline`."""
    # Each is imported late, so that a command that runs no shard starts quickly.
    if _is_inline():
        with open_inline_executor(output, workers, budget_usd) as executor:
            yield executor
        return
    with ray_connection():
        from ..actors.executor import RayExecutor

        with RayExecutor(output, workers, budget_usd) as executor:
            yield executor


@contextmanager
def warm_executor(
    output: Output, workers: int | None, shard_type: type
) -> Iterator[ExecutorFactory]:
    """Yield what stands in for `open_executor`, while Ray and its workers start in the background.

    It is for a job without a budget.
    """
    if _is_inline():
        yield open_executor
        return
    # Another thread would take far longer over this import, while this one keeps Python busy.
    ray_compat.set_variables_read_at_import()
    from ..actors.executor import RayExecutor

    @contextmanager
    def started() -> Iterator[Executor]:
        with ray_connection(), closing(RayExecutor(output, workers, None)) as executor:
            executor.warm_up(shard_type)
            yield executor

    def wait_for_start(*_: object) -> Executor:
        with stop_at_once():
            return starting.result()

    with entered_in_background(started()) as starting:
        yield wait_for_start


def open_inline_executor(output: Output, workers: int | None, budget_usd: float | None) -> Executor:
    """Return the executor that runs shards in this process, whatever `workers` says."""
    from ..engine.execution.inline import InlineExecutor

    return InlineExecutor(output, budget_usd)


def shared_connection() -> AbstractContextManager[None]:
    """Hold one Ray connection for several stages, unless they run inline."""
    return nullcontext() if _is_inline() else ray_connection()


def _is_inline() -> bool:
    name = os.environ.get("ROLECAST_EXECUTOR") or "ray"
    if name not in ("ray", "inline"):
        raise BadInput(f"ROLECAST_EXECUTOR is '{name}'; set it to ray or inline")
    return name == "inline"
