"""The request rate beside that of datatrove and of a bare client, on the same requests."""

import math
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import orjson

from rolecast.engine.models.local.cpu import usable_cores

from ..peers.environments import ROOT, datatrove_python
from .figures import Figure, at_least
from .processes import measure_command, start_simulator
from .trials import Benchmark, CommandFailed, JobSize, paid_requests

_DRIVERS = ROOT / "benchmarks" / "peers"
_OFFLINE = {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_OFFLINE": "1"}
_DATATROVE_REQUESTS = 5000
_DATATROVE_CONCURRENCY = (32, 128, 500)
"""The last is its default."""


def speed(benchmark: Benchmark) -> Iterator[Figure]:
    """Paid requests a second with no limit or latency. datatrove is credited with its best."""
    python = datatrove_python()
    with benchmark.trial("speed", JobSize(30, 1000)) as trial:
        trial.run("generate")
        ours = trial.simulator.counts()["paid_per_s"]
    yield Figure("paid requests a second, role_gpt", f"{ours:,.0f}")
    requests = [
        {"model": "sim", "messages": request.messages, **request.sampling}
        for request in paid_requests(trial.folder / "out", recipe="role_gpt")
    ]

    bare = _rate(benchmark, sys.executable, "run_bare_client.py", requests)
    yield Figure(f"share of a bare client's {bare:,.0f}", f"{ours / bare:.0%}")

    some = requests[: math.ceil(_DATATROVE_REQUESTS * benchmark.scale)]
    rates = []
    for tasks in sorted({1, usable_cores()}):
        for concurrency in _DATATROVE_CONCURRENCY:
            rates.append(_rate(benchmark, python, "run_datatrove.py", some, tasks, concurrency))
            yield Figure(f"datatrove, {tasks} task(s), {concurrency} at once", f"{rates[-1]:,.0f}")
    yield at_least("times datatrove's best", ours / max(rates), 5, ".1f")


def _rate(
    benchmark: Benchmark,
    python: str | Path,
    driver: str,
    requests: Sequence[dict[str, Any]],
    *settings: int,
) -> float:
    """Return a peer's paid requests a second, from its first request to its last reply."""
    folder = Path(tempfile.mkdtemp(prefix=f"{Path(driver).stem}-", dir=benchmark.folder))
    path = folder / "requests.jsonl"
    path.write_bytes(b"\n".join(map(orjson.dumps, requests)))
    with start_simulator([], benchmark.limit) as simulator:
        command = [python, _DRIVERS / driver, simulator.url, path, *map(str, settings)]
        measurement = measure_command(command, folder / "run", _OFFLINE, benchmark.limit)
        counts = simulator.counts()
    if measurement.code or counts["paid"] != len(requests):
        raise CommandFailed(
            f"{driver} ended with {measurement.code}, after {counts['paid']} of {len(requests)} "
            f"requests:\n{measurement.stderr[-2000:]}"
        )
    return counts["paid_per_s"]
