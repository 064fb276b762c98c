"""A real `transformers serve`. It downloads SmolLM2-135M-Instruct, 270 MB."""

import json

import psutil
import pytest

from rolecast.engine.store.journal import read_records
from rolecast.engine.store.storage.local_path import LocalPath
from rolecast.jobs import generate
from tests.support.generation import read_table, write_job
from tests.support.slowest import only_if_slow

pytestmark = pytest.mark.real_model

BRINE = {"description": "You are an old pirate.", "catchphrases": ["Arr, matey"], "machine": False}


@only_if_slow
def test_transformers_serve_writes_samples_and_leaves_no_process(tmp_path, ray_cluster):
    model = "HuggingFaceTB/SmolLM2-135M-Instruct"
    # An argument by which this test's server is told from any other process.
    marker = json.dumps({"unused": str(tmp_path)})
    job = write_job(
        tmp_path,
        workers=1,
        teacher={
            "kind": "served",
            "model": model,
            "server": {"preset": "transformers", "args": ["--chat-template-kwargs", marker]},
            "sampling": {"max_tokens": 80, "temperature": 0, "repetition_penalty": 1.1},
        },
        cast={"names": ["Brine"], "characters": {"Brine": BRINE}},
        recipes={"role_gpt": {"samples": 1, "examples": 1, "references": 1}},
    )
    summary = generate(job)
    assert summary.by_recipe == {"role_gpt": 1}
    assert set(read_table(tmp_path, "samples")["teacher"]) == {model}
    stored = [
        record
        for folder in tmp_path.glob("out/journal/*/*")
        for record in read_records(LocalPath(folder))
    ]
    assert len(stored) == summary.requests
    assert all(0 < record["output_tokens"] <= 80 for record in stored)
    processes = psutil.process_iter(["cmdline"])
    assert not any(marker in (process.info["cmdline"] or ()) for process in processes)
