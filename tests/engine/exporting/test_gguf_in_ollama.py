"""Exports in real Ollama, which conda-forge has."""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from rolecast.engine.exporting.exported_student import ollama_settings
from rolecast.engine.exporting.gguf.architectures import find_architecture
from rolecast.engine.exporting.gguf.model_file import write_model_file
from rolecast.engine.exporting.gguf.quantizations import QUANTIZATIONS
from rolecast.engine.exporting.gguf.vocabulary import read_vocabulary
from rolecast.engine.exporting.ollama import render_modelfile
from rolecast.engine.models.hf.chat_template import prompt_ids
from rolecast.schemas.models import ModelSpec
from tests.support.fake_provider import FakeProvider
from tests.support.generation import PLAY
from tests.support.real_servers import OLLAMA_URL, PROGRAMS, running_ollama
from tests.support.tiny_families import FAMILIES, tiny_family
from tests.test_docs import code_blocks, run_command

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not (os.environ.get("ROLECAST_SLOW") and all(map(shutil.which, PROGRAMS))),
        reason=f"set ROLECAST_SLOW=1, with {', '.join(PROGRAMS)} on the PATH",
    ),
]

POST = (
    "import sys, urllib.request\n"
    "print(urllib.request.urlopen(sys.argv[1], sys.argv[2].encode()).read().decode())"
)


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    with running_ollama(tmp_path_factory.mktemp("ollama")) as server:
        yield server


@pytest.mark.parametrize("family", FAMILIES)
def test_ollama_prompts_each_family_as_training_did(ollama, family, tmp_path, one_thread):
    import torch

    # Ollama's own code for Gemma 3 draws the window otherwise, which a tiny one magnifies.
    model, tokenizer = tiny_family(family, **{"sliding_window": 128} if family == "Gemma 3" else {})
    architecture = find_architecture(model.config)
    vocabulary = read_vocabulary(tokenizer, model.config.vocab_size)
    path = tmp_path / "model.gguf"
    write_model_file(path, model, tokenizer, architecture, vocabulary, QUANTIZATIONS["f16"], {})
    model.config.max_position_embeddings = 256
    spec = ModelSpec(kind="local", model="any")
    settings = ollama_settings("./model.gguf", spec, model, tokenizer, vocabulary.opens_with_space)
    (tmp_path / "Modelfile").write_text(render_modelfile(settings, "You keep the light."))
    created = ollama.run("ollama", "create", "tiny", "--file", tmp_path / "Modelfile")
    assert created.returncode == 0, created.stderr

    for roles in (["user"], ["assistant", "user", "assistant", "user"]):
        turns = [{"role": role, "content": "Aye, 12."} for role in roles]
        options = {"temperature": 0, "num_predict": 1, "num_thread": 1}
        body = {"model": "tiny", "messages": turns, "options": options, "stream": False}
        body |= {"logprobs": True, "top_logprobs": 1}
        url = OLLAMA_URL.replace("/v1", "/api/chat")
        answered = ollama.run(sys.executable, "-S", "-c", POST, url, json.dumps(body))
        assert answered.returncode == 0, answered.stderr
        reply = json.loads(answered.stdout)
        ids = prompt_ids(tokenizer, [{"role": "system", "content": "You keep the light."}, *turns])
        assert reply["prompt_eval_count"] == len(ids)
        likeliest = model(torch.tensor([ids])).logits[0, -1].log_softmax(dim=0).max().item()
        # It gives none for a part of a character.
        for step in reply.get("logprobs", []):
            assert step["logprob"] == pytest.approx(likeliest, abs=0.02)


def test_the_readme_leads_from_a_script_to_a_character_in_ollama(
    ollama, ray_cluster, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Path("my_play.txt").write_text(PLAY)
    for part in tiny_family("SmolLM2"):
        part.save_pretrained("tiny")
    [block] = [block for block in code_blocks("README.md", "sh") if "ollama" in block]
    printed = {}
    with FakeProvider() as teacher:
        for program, *arguments in (
            shlex.split(line, comments=True) for line in block.splitlines()
        ):
            if program == "rolecast":
                printed[arguments[0]] = run_command(arguments, stdin="Howdy.\n")
            elif program == "ollama":
                finished = ollama.run(program, *arguments)
                assert finished.returncode == 0, finished.stderr
                printed[f"ollama {arguments[0]}"] = finished.stdout
            if arguments[0] == "init":
                name_small_models(teacher)
    assert "passed its checks" in printed["export"]
    assert printed["ollama run"].strip()


def name_small_models(teacher):
    """Edit `job.yaml` so that it runs in seconds, and the student learns to end a reply."""
    job = yaml.safe_load(Path("job.yaml").read_text())
    job["teacher"] = {"model": "fake", "base_url": teacher.url}
    job["workers"] = 1
    job["cast"] = {"top": 1}
    job["recipes"] = {"role_gpt": {"samples": 12}}
    job["students"]["small"] = {"model": "./tiny", "method": "full", "learning_rate": 0.02}
    job["students"]["small"] |= {"epochs": 6, "batch_size": 2, "held_out": 0}
    job["judge"] = {"questions": 1, "sample": 0, "sampling": {"max_tokens": 4}}
    Path("job.yaml").write_text(yaml.safe_dump(job))
