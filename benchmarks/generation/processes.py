"""Starting the simulator and the commands under test, and measuring or killing only those."""

import json
import os
import subprocess
import sys
import time
import urllib.request
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from ..peers.environments import ROOT

_POLL_SECONDS = 0.05
# Reading PSS walks a process's page tables, which takes CPU from the run that is being timed.
_MEMORY_SECONDS = 1.0


@dataclass(frozen=True)
class Simulator:
    """A running provider simulator."""

    url: str

    def counts(self) -> Counter[str]:
        """Fetch its counts of requests and tokens so far. One that it lacks is 0."""
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(self.url.removesuffix("/v1") + "/stats", timeout=60) as response:
            return Counter(json.load(response))

    def billed(self, price: Mapping[str, float]) -> float:
        """Fetch its bill so far in USD, at a price for a million `input` and `output` tokens."""
        counts = self.counts()
        read = counts["prompt_tokens"]
        written = counts["completion_tokens"]
        return (read * price["input"] + written * price["output"]) / 1e6


@dataclass(frozen=True)
class Measurement:
    """How a command ended, and the time and memory that it took."""

    code: int
    seconds: float
    peak_gb: float
    """The largest sum of PSS over the command and all that it started."""
    stdout: str
    stderr: str


@contextmanager
def start_simulator(flags: Sequence[str], lifetime: float) -> Iterator[Simulator]:
    """Run a simulator on a free loopback port, for the length of the block."""
    with start_server("benchmarks.simulator", ["--lifetime", str(lifetime), *flags]) as url:
        yield Simulator(url)


@contextmanager
def start_server(module: str, arguments: Sequence[str]) -> Iterator[str]:
    """Run a module that prints its URL first. Yield that, and kill it when the block ends."""
    command = [sys.executable, "-m", module, *arguments]
    with subprocess.Popen(
        command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as child:
        try:
            assert child.stdout
            url = child.stdout.readline().strip()
            if not url:
                sys.exit(f"{module} did not start; run it by itself to see why")
            yield url
        finally:
            child.kill()


def measure_command(
    command: Sequence[str | Path],
    logs: Path,
    environment: Mapping[str, str],
    limit: float,
    kill_when: Callable[[], bool] | None = None,
) -> Measurement:
    """Run to the end, or until `kill_when()` or `limit` seconds, when all of it gets SIGKILL."""
    out = logs.with_suffix(".out")
    err = logs.with_suffix(".err")
    # Otherwise the command's own syncs would wait for an earlier trial's writes and deletions.
    os.sync()
    with out.open("w") as stdout, err.open("w") as stderr:
        began = time.monotonic()
        child = subprocess.Popen(
            command, stdout=stdout, stderr=stderr, env={**os.environ, **environment}
        )
    tree = _ProcessTree(child.pid)
    peak = 0
    sampled_at = began
    try:
        while child.poll() is None and time.monotonic() - began < limit:
            if kill_when and kill_when():
                break
            if time.monotonic() - sampled_at >= _MEMORY_SECONDS:
                sampled_at = time.monotonic()
                peak = max(peak, tree.pss())
            time.sleep(_POLL_SECONDS)
        seconds = time.monotonic() - began
    finally:
        tree.kill()
    return Measurement(
        child.wait(), seconds, peak / 1e9, out.read_text(), err.read_text(errors="replace")
    )


class _ProcessTree:
    """A process and its descendants, orphans included. psutil notices an id that is reused."""

    def __init__(self, pid: int) -> None:
        self._root = psutil.Process(pid)
        self._seen = {self._root}

    def pss(self) -> int:
        total = 0
        for process in self._living():
            with suppress(psutil.Error):
                total += process.memory_full_info().pss
        return total

    def kill(self) -> None:
        # All are frozen first, so that none lives to react to another's death.
        for end in (psutil.Process.suspend, psutil.Process.kill):
            for process in self._living():
                with suppress(psutil.Error):
                    end(process)

    def _living(self) -> list[psutil.Process]:
        with suppress(psutil.Error):
            self._seen.update(self._root.children(recursive=True))
        self._seen = {process for process in self._seen if process.is_running()}
        return list(self._seen)
