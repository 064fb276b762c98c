"""Trials: jobs over a table of plays, run by the real command against a simulator."""

import json
import math
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
import yaml

from rolecast.schemas.requests import Request

from .made_up_data import INSTRUCTIONS, PLAYS
from .processes import Measurement, Simulator, measure_command, start_simulator

_MIN_SPEECHES = 25
THIS_VERSION = Path(sys.executable).with_name("rolecast")


class CommandFailed(Exception):
    """A command did not end as it should, so there is nothing to measure."""


@dataclass(frozen=True)
class JobSize:
    """A number of characters, and each one's samples by recipe."""

    characters: int
    role_gpt: int
    context_instruct: int = 0

    @property
    def samples(self) -> int:
        return self.characters * (self.role_gpt + self.context_instruct)


@dataclass(frozen=True)
class Trial:
    """One job, with a simulator and an output of its own."""

    folder: Path
    size: JobSize
    simulator: Simulator
    limit: float
    program: Path

    def run(
        self, *words: str, code: int = 0, kill_when: Callable[[], bool] | None = None
    ) -> Measurement:
        """Run `rolecast WORDS job.yaml`, which must end with `code`, or else be killed."""
        command = [self.program, *words, self.folder / "job.yaml"]
        logs = self.folder / f"{len(list(self.folder.glob('*.err')))}-{words[0]}"
        measurement = measure_command(
            command, logs, {"RAY_ADDRESS": "local"}, self.limit, kill_when
        )
        if measurement.code != (-9 if kill_when else code) or measurement.seconds >= self.limit:
            raise CommandFailed(
                f"`{words[0]}` ended with {measurement.code} after {measurement.seconds:.0f} s:\n"
                f"{measurement.stderr[-2000:]}"
            )
        return measurement

    def table(self, name: str) -> pl.LazyFrame:
        return pl.scan_parquet(self.folder / "out" / name)

    def kept(self) -> int:
        return self.table("samples").select(pl.len()).collect().item()

    def disk_mb(self) -> float:
        return sum(path.stat().st_size for path in (self.folder / "out").rglob("*")) / 1e6

    def max_table_files(self) -> int:
        """Return the number of files of the table that has the most."""
        tables = ("characters", "lines", "samples", "rejects")
        return max(len(list((self.folder / "out" / name).rglob("*.parquet"))) for name in tables)


@dataclass(frozen=True)
class Benchmark:
    """The settings of the command line, from which trials are made."""

    data: Path
    folder: Path
    scale: float
    limit: float
    baseline: str
    """The git revision that is compared with this one."""

    def scaled(self, size: JobSize) -> JobSize:
        """Characters and samples each shrink by the root of the scale."""

        def shrink(count: int) -> int:
            return math.ceil(count * math.sqrt(self.scale))

        return JobSize(
            shrink(size.characters), shrink(size.role_gpt), shrink(size.context_instruct)
        )

    @contextmanager
    def trial(
        self,
        name: str,
        size: JobSize,
        flags: str = "",
        teacher: Mapping[str, Any] | None = None,
        program: Path = THIS_VERSION,
        **keys: Any,
    ) -> Iterator[Trial]:
        """`flags` are the simulator's; `teacher` and `keys` go into the job file."""
        folder = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=self.folder))
        size = self.scaled(size)
        instructions = str(self.data / INSTRUCTIONS)
        with start_simulator(flags.split(), 3 * self.limit) as simulator:
            job = {
                "output": "out",
                "sources": [str(self._plays(size.characters, folder))],
                "cast": {"top": size.characters},
                "teacher": {"model": "sim", "base_url": simulator.url, **(teacher or {})},
                "recipes": {
                    "role_gpt": {"samples": size.role_gpt, "instructions": instructions},
                    "context_instruct": {"samples": size.context_instruct},
                },
            }
            (folder / "job.yaml").write_text(yaml.safe_dump(job | keys))
            yield Trial(folder, size, simulator, self.limit, program)

    def _plays(self, characters: int, folder: Path) -> Path:
        """The plays, copied under other names until they have enough sizeable parts."""
        path = self.data / PLAYS
        plays = pl.read_csv(path)
        parts = (plays.group_by("play", "speaker").len()["len"] >= _MIN_SPEECHES).sum()
        copies = math.ceil(characters / parts)
        if copies == 1:
            return path
        renamed = (plays.with_columns(pl.col("play") + f"_{n}") for n in range(copies))
        path = folder / "plays.csv"
        pl.concat(renamed).write_csv(path)
        return path


def paid_requests(output: Path, **columns: str) -> list[Request]:
    """Return, in order, the requests of an output's `calls` whose columns have these values."""
    calls = pl.scan_parquet(output / "calls").filter(**columns).sort("time", "call_id")
    rows = calls.select("messages", "sampling").collect().iter_rows()
    return [Request(messages, json.loads(sampling)) for messages, sampling in rows]


def write_initial_job(folder: Path, source: Path, simulator: Simulator, **keys: Any) -> None:
    """Write the job that `init` makes of a source, with these keys and the simulator as teacher."""
    subprocess.run([THIS_VERSION, "init", source], cwd=folder, check=True, capture_output=True)
    job = yaml.safe_load((folder / "job.yaml").read_text())
    job |= {"output": "out", "teacher": {"model": "sim", "base_url": simulator.url}, **keys}
    (folder / "job.yaml").write_text(yaml.safe_dump(job))
