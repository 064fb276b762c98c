"""The keys that describe a model."""

import pytest
from pydantic import ValidationError

from rolecast.schemas.models import ModelSpec
from rolecast.schemas.sampling import Sampling


def test_a_local_model_takes_no_batch():
    with pytest.raises(ValidationError, match="batch needs kind: api"):
        ModelSpec(kind="local", model="m", batch=True)


@pytest.mark.parametrize("ending", ["", "/", "/chat/completions"])
def test_a_base_url_is_the_same_however_it_ends(ending):
    spec = ModelSpec(model="m", base_url=f"http://localhost:11434/v1{ending}")
    assert spec.base_url == "http://localhost:11434/v1"


def test_models_that_differ_only_in_sampling_share_a_backend():
    assert ModelSpec(model="m").key == ModelSpec(model="m", sampling={"temperature": 1}).key


def test_a_copy_of_a_model_has_its_own_key():
    original = ModelSpec(model="m")
    assert original.key != original.model_copy(update={"model": "other"}).key


def test_an_override_replaces_only_the_sampling_keys_that_it_sets():
    spec = ModelSpec(model="m", sampling={"temperature": 1, "top_k": 5})
    assert spec.sampling_with(Sampling(temperature=0)) == {"temperature": 0, "top_k": 5}


@pytest.mark.parametrize("kind", ["api", "local"])
@pytest.mark.parametrize(
    ("name", "is_small"),
    [
        ("HuggingFaceTB/SmolLM2-360M-Instruct", True),
        ("llama3.2:3b", True),
        ("org/SmolLM3-3B-GGUF:Q4_K_M", True),
        ("gemma-3n-E4B-it", True),
        ("TinyLlama-1.1B-step-1431k-3T", True),
        ("stablelm-2-1_6b", True),
        ("llama3.1:8b", False),
        ("llama_3_8b", False),
        ("Qwen/Qwen3-32B-bnb-4bit", False),
        ("Qwen3-30B-A3B", False),
        ("Mixtral-8x7B", False),
        ("Qwen2.5-14B-Instruct-1M", False),
    ],
)
def test_the_size_in_a_name_decides_wherever_the_model_runs(kind, name, is_small):
    assert ModelSpec(kind=kind, model=name).is_small == is_small


@pytest.mark.parametrize("name", ["gpt-4o-mini", "long-context-1m", "model-4bit", "3b-labs/chat"])
def test_a_model_of_unknown_size_is_small_only_if_it_is_local(name):
    assert not ModelSpec(model=name).is_small
    assert ModelSpec(kind="local", model=name).is_small


@pytest.mark.parametrize(("gigabytes", "is_small"), [(6, True), (64, False)])
def test_a_folder_is_sized_by_its_weights(tmp_path, gigabytes, is_small):
    with (tmp_path / "model.safetensors").open("wb") as sparse:
        sparse.truncate(gigabytes * 10**9)
    assert ModelSpec(kind="local", model=str(tmp_path)).is_small == is_small
    assert ModelSpec(kind="served", server="vllm", model=str(tmp_path)).is_small == is_small


def test_the_size_key_wins_and_names_no_other_backend():
    sized = ModelSpec(model="mine-70b", size="1.5B")
    assert sized.is_small
    assert sized.key == ModelSpec(model="mine-70b").key


@pytest.mark.parametrize("size", [7, "7", "big", "0B"])
def test_a_size_needs_a_number_and_a_unit(size):
    with pytest.raises(ValidationError, match="such as 360M or 8B"):
        ModelSpec(model="m", size=size)
