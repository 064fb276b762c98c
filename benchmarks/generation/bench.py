"""Jobs over Shakespeare's plays, and the real command that runs them."""

import math
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
import yaml

from .processes import Ran, Simulator, measured, simulated

_FEWEST_SPEECHES = 25
_OFFLINE = {
    "CURATOR_VIEWER": "0",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "TELEMETRY_ENABLED": "false",
}


class Failed(Exception):
    """A command did not end as it should, so there is nothing to measure."""


@dataclass(frozen=True)
class Size:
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
    size: Size
    simulator: Simulator
    limit: float

    def run(self, *words: str, code: int = 0, kill_when: Callable[[], bool] | None = None) -> Ran:
        """`rolecast WORDS job.yaml`, which must end with `code`, or else be killed."""
        command = [Path(sys.executable).with_name("rolecast"), *words, self.folder / "job.yaml"]
        logs = self.folder / f"{len(list(self.folder.glob('*.err')))}-{words[0]}"
        ran = measured(command, logs, {"RAY_ADDRESS": "local"}, self.limit, kill_when)
        if ran.code != (-9 if kill_when else code) or ran.seconds >= self.limit:
            raise Failed(
                f"`{words[0]}` ended with {ran.code} after {ran.seconds:.0f} s:\n"
                f"{ran.stderr[-2000:]}"
            )
        return ran

    def table(self, name: str) -> pl.LazyFrame:
        return pl.scan_parquet(self.folder / "out" / name)

    def kept(self) -> int:
        return self.table("samples").select(pl.len()).collect().item()

    def most_files(self) -> int:
        """Of any one table."""
        tables = ("characters", "lines", "samples", "rejects")
        return max(len(list((self.folder / "out" / name).rglob("*.parquet"))) for name in tables)


@dataclass(frozen=True)
class Bench:
    data: Path
    simulator: Path
    folder: Path
    scale: float
    limit: float
    curator: tuple[Path, Path] | None

    def scaled(self, size: Size) -> Size:
        """Characters and samples each shrink by the root of the scale."""

        def shrink(count: int) -> int:
            return math.ceil(count * math.sqrt(self.scale))

        return Size(shrink(size.characters), shrink(size.role_gpt), shrink(size.context_instruct))

    @contextmanager
    def trial(
        self,
        name: str,
        size: Size,
        flags: str = "",
        teacher: Mapping[str, Any] | None = None,
        **keys: Any,
    ) -> Iterator[Trial]:
        """`flags` are the simulator's; `teacher` and `keys` go into the job file."""
        folder = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=self.folder))
        size = self.scaled(size)
        instructions = str(self.data / "instructions" / "en.jsonl")
        with simulated(self.simulator, flags.split(), 3 * self.limit) as simulator:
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
            yield Trial(folder, size, simulator, self.limit)

    def curator_rate(self, rows: int) -> float | None:
        """Curator's paid requests a second, if it was named."""
        if not self.curator:
            return None
        folder = Path(tempfile.mkdtemp(prefix="curator-", dir=self.folder))
        with simulated(self.simulator, [], self.limit) as simulator:
            count = str(math.ceil(rows * self.scale))
            command = [*self.curator, simulator.url, count, folder / "state"]
            ran = measured(command, folder / "curator", _OFFLINE, self.limit)
            if ran.code:
                raise Failed(f"Curator ended with {ran.code}:\n{ran.stderr[-2000:]}")
            return simulator.books()["paid_per_s"]

    def _plays(self, characters: int, folder: Path) -> Path:
        """The plays, copied under other names until they have enough sizeable parts."""
        path = self.data / "tables" / "shakespeare.csv"
        plays = pl.read_csv(path)
        parts = (plays.group_by("play", "speaker").len()["len"] >= _FEWEST_SPEECHES).sum()
        if (copies := math.ceil(characters / parts)) == 1:
            return path
        renamed = (plays.with_columns(pl.col("play") + f"_{n}") for n in range(copies))
        pl.concat(renamed).write_csv(path := folder / "plays.csv")
        return path
