import os
import shutil
import sys
from pathlib import Path

import pytest

from rolecast.engine.store.output import Output
from rolecast.engine.store.tables import to_arrow
from rolecast.schemas import Character, Job
from tests.support.tables import publish_table
from tests.support.tiny_model import save_tiny_model, single_threaded
from tests.support.training import cast_samples, publish, sample, turns


def character_of(row):
    return Character(
        row.character_id, row.character, row.work, row.language, description="You fish."
    )


@pytest.fixture
def make_job(tmp_path):
    """A function that publishes samples, with a character for each speaker, and returns the job."""

    def make(samples=None, rejects=(), **keys):
        samples = samples or [
            *(sample(name, number) for name in ("Ada", "Bo") for number in range(6)),
            sample("Ada", 6, split="test", references=["Quite so.", "Just so."]),
            sample("Cy", 0, split="unseen", references=["Hmm, no."], plain_answer="No."),
            sample("Bo", 7, messages=turns("You are Bo, at sea.\nA gale.", "A?", "B.", "C?", "D.")),
        ]
        output = publish(Output.at(tmp_path / "out"), samples)
        cast = sorted(set(map(character_of, samples)), key=lambda character: character.character_id)
        publish_table(output, "characters", [to_arrow("characters", cast)])
        publish_table(output, "rejects", [to_arrow("rejects", rejects)])
        publish_table(output, "lines", [])
        keys |= {"output": "out", "sources": ["play.txt"], "teacher": {"model": "any"}}
        return Job.model_validate(keys, context={"folder": tmp_path})

    return make


@pytest.fixture
def train_student(make_job, tmp_path, one_thread):
    """A function that trains a tiny student with these settings, and returns its job."""
    import torch

    from rolecast.engine.training.dataset import tokenize_dataset
    from rolecast.engine.training.loop import train_adapter
    from rolecast.engine.training.run import plan_training_runs

    def train(base_config=None, **keys):
        base = save_tiny_model(tmp_path / "tiny", **base_config or {})
        keys = {"model": str(base), "rank": 4, "epochs": 1} | keys
        job = make_job(cast_samples(4), students={"small": keys | {"learning_rate": 0.01}})
        output = Output.at(job.output)
        for run in plan_training_runs(output, "small", job.students["small"], seed=0):
            dataset = tokenize_dataset(run, output.scratch / "examples")
            train_adapter(run, dataset, torch.device("cpu"), lambda progress: False)
        return job

    return train


@pytest.fixture
def load_dataset(tmp_path, monkeypatch):
    """`datasets.load_dataset`, offline and with a cache of its own."""
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    return lambda folder, *config: datasets.load_dataset(
        str(folder), *config, cache_dir=str(tmp_path / "cache")
    )


@pytest.fixture
def one_thread():
    """Limits torch to one thread, since a tiny model is far slower on several threads."""
    with single_threaded():
        yield


@pytest.fixture
def llama_cpp(monkeypatch):
    """Puts the llama.cpp that `make test` fetched on the PATH. Without any, the test is skipped."""
    fetched = Path(sys.prefix, "llama.cpp", "bin")
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{fetched}")
    if not shutil.which("llama-server"):
        pytest.skip("needs llama.cpp: put it on the PATH, or micromamba for `make test`")
