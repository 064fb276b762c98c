"""An output that the real recipes make with the simulator, for benchmarks of prompts or samples."""

import os
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from rolecast.jobs.generate import generate
from rolecast.jobs.job_file import load_job

from .generation.processes import start_simulator

DEMO = Path(str(files("rolecast.jobs") / "demo_files"))
# A made-up word is over two tokens, so a reply has about 45, as a small teacher's has.
_REPLY_WORDS = 20
_LIFETIME_SECONDS = 1800


def write_simulated_output(job_file: Path, recipes: Mapping[str, Any], output: Path) -> None:
    """Run the recipes on a job's sources and cast, with the prompts of a small teacher."""
    os.environ["ROLECAST_EXECUTOR"] = "inline"
    job = load_job(job_file)
    keys = {"output": str(output), "sources": job.sources, "cast": job.cast, "recipes": recipes}
    with start_simulator(["--words", str(_REPLY_WORDS)], _LIFETIME_SECONDS) as simulator:
        generate(keys | {"teacher": {"model": "sim", "base_url": simulator.url, "size": "1B"}})
