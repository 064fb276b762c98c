"""Generation and judging against real llama.cpp and Ollama servers, which conda-forge has."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from rolecast.engine.store.journal import read_records
from rolecast.engine.store.output import Output
from rolecast.jobs import generate, judge
from rolecast.schemas import BadInput
from tests.support.generation import read_table, write_job
from tests.support.real_servers import (
    MODEL,
    OLLAMA_URL,
    PROGRAMS,
    running_llama_cpp,
    running_ollama,
)
from tests.support.s3_server import free_ports

pytestmark = [
    pytest.mark.real_model,
    pytest.mark.skipif(
        not (os.environ.get("ROLECAST_SLOW") and all(map(shutil.which, PROGRAMS))),
        reason=f"set ROLECAST_SLOW=1, with {', '.join(PROGRAMS)} on the PATH",
    ),
]

ROLECAST = Path(sys.executable).with_name("rolecast")
OLLAMA_NAME = "me/Smol"
SAMPLES = 4
BRINE = {
    "description": "You are a gruff pirate. You answer in one sentence.",
    "catchphrases": ["Arr"],
    "machine": False,
}
SAMPLING = {"temperature": 0.6, "repetition_penalty": 1.1, "max_tokens": 100}


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    with running_ollama(tmp_path_factory.mktemp("ollama")) as server:
        yield server


@pytest.fixture(scope="module")
def weights(ollama, tmp_path_factory):
    """The model as a GGUF file. Ollama has it as `OLLAMA_NAME`."""
    from huggingface_hub import snapshot_download

    folder = tmp_path_factory.mktemp("model")
    snapshot_download(MODEL, allow_patterns=["*.json", "*.safetensors"], local_dir=folder / "hub")
    blob = ollama.create(OLLAMA_NAME, folder / "hub", "--quantize", "q8_0")
    return Path(shutil.copy(blob, folder / "base.gguf"))


def small_job(folder, samples=SAMPLES, description=BRINE["description"], **teacher):
    teacher = {"context": 4096, "timeout": 600} | teacher
    return write_job(
        folder,
        teacher=teacher | {"sampling": SAMPLING},
        cast={"top": 1, "characters": {"Brine": BRINE | {"description": description}}},
        recipes={"role_gpt": {"samples": samples, "examples": 1, "references": 1}},
        splits={"test": 0.5},
        workers=1,
        judge={
            # Under the teacher's own label, the judge would be asked for no verdict.
            "model": teacher | {"revision": "judge"},
            "candidates": {"warm": teacher | {"sampling": {"temperature": 0.8}}},
            "sampling": {"max_tokens": 40},
            "questions": 1,
            "checks": 1,
        },
    )


def stored_replies(folder):
    partitions = Output.at(folder / "out").journal.glob("*/*")
    return [record for partition in partitions for record in read_records(partition)]


def assert_generated_and_judged(folder):
    assert len(read_table(folder, "samples")) == SAMPLES
    scores = read_table(folder, "scores")
    assert set(scores["candidate"]) == {"teacher", "warm"}
    replies = stored_replies(folder)
    assert all(reply["input_tokens"] and reply["finish"] != "error" for reply in replies)
    assert any(reply["text"].lstrip().startswith("{") for reply in replies), "no verdict is JSON"


def test_llama_cpp_generates_judges_and_is_told_from_a_model_of_the_same_size(weights, tmp_path):
    [port] = free_ports(1)
    with running_llama_cpp(weights, port) as url:
        job = small_job(tmp_path, model="teacher", base_url=url)
        generate(job)
        judge(job)
    assert_generated_and_judged(tmp_path)

    with running_llama_cpp(weights, port):
        assert generate(job).requests == 0
    other_weights = Path(shutil.copy(weights, tmp_path / "tuned.gguf"))
    with running_llama_cpp(other_weights, port), pytest.raises(BadInput, match="--same-model"):
        generate(small_job(tmp_path, SAMPLES + 2, model="teacher", base_url=url))


def test_the_llama_cpp_preset_generates_and_judges(weights, tmp_path, ray_cluster):
    server = {"preset": "llama.cpp", "args": ["--threads", "1"]}
    job = small_job(tmp_path, kind="served", model=str(weights), server=server)
    generate(job)
    judge(job)
    assert_generated_and_judged(tmp_path)


@pytest.mark.usefixtures("weights")
def test_ollama_generates_judges_and_is_told_from_a_new_model_of_its_name(ollama, tmp_path):
    teacher = {"model": OLLAMA_NAME.lower(), "base_url": OLLAMA_URL}
    job = small_job(tmp_path, **teacher)
    generated = ollama.run(ROLECAST, "generate", job)
    assert generated.returncode == 0, generated.stderr
    assert generated.stderr.count("Ollama ignores `repetition_penalty`") == 1
    judged = ollama.run(ROLECAST, "judge", job)
    assert judged.returncode == 0, judged.stderr
    assert_generated_and_judged(tmp_path)

    ollama.create(OLLAMA_NAME, OLLAMA_NAME, context=8192)
    refused = ollama.run(ROLECAST, "generate", small_job(tmp_path, SAMPLES + 2, **teacher))
    assert refused.returncode == 2
    assert "--same-model" in refused.stderr


@pytest.mark.usefixtures("weights")
def test_a_prompt_that_ollama_cuts_by_a_little_gives_no_sample(ollama, tmp_path):
    ollama.create("narrow", OLLAMA_NAME, context=256)
    description = "You are a gruff, weatherbeaten, cheese-loving pirate. " * 20
    job = small_job(tmp_path, description=description, model="narrow", base_url=OLLAMA_URL)
    refused = ollama.run(ROLECAST, "generate", job)
    assert refused.returncode == 2
    assert "OLLAMA_CONTEXT_LENGTH" in refused.stderr
    assert {reply["error"] for reply in stored_replies(tmp_path)} == {"prompt_cut"}
