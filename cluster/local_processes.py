"""The processes of a Ray that rolecast starts on this machine, which only the driver ends."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import psutil

from ..engine.stopping import stop_signals_blocked
from . import ray_compat


@contextmanager
def own_ray_processes() -> Iterator[list[subprocess.Popen[bytes]]]:
    """Keep the stop signals from the processes that Ray starts in the block, and yield their list.

    None outlives the block, even if Ray was interrupted halfway through its start.
    """
    processes: list[subprocess.Popen[bytes]] = []

    class RayProcess(subprocess.Popen[bytes]):
        """One of Ray's processes. `ray.shutdown` calls its `terminate`."""

        def __init__(self, command: list[str], **options: Any) -> None:
            # Only the reaper reads from the driver. Where there is no Linux to do it, it ends the
            # others after a killed driver, and for that it must get SIGTERM itself.
            is_reaper = options.get("stdin") is not None
            with nullcontext() if is_reaper else stop_signals_blocked():
                super().__init__(command, **options)
                processes.append(self)

        def terminate(self) -> None:
            if self.poll() is None:
                _kill_with_descendants(self.pid)

    try:
        with ray_compat.starting_processes_with(RayProcess):
            yield processes
    finally:
        for process in reversed(processes):
            process.terminate()
            process.wait()


def _kill_with_descendants(pid: int) -> None:
    """Ray's agents and workers would otherwise linger, some for a minute."""
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        parent.suspend()  # It must start no other child meanwhile.
        for process in [*parent.children(recursive=True), parent]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
