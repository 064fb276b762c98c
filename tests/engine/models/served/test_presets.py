import json
import os
import sys

import pytest
from pydantic import ValidationError

from rolecast.engine.models.journal_key import model_identity
from rolecast.engine.models.served.presets import ServerResources, find_program, plan_launch
from rolecast.schemas.errors import BadInput
from rolecast.schemas.models import ModelSpec
from rolecast.schemas.server import Server


def plan(preset, gpus=1, model="org/name", **keys):
    server = {"preset": preset, "executable": sys.executable}
    spec = ModelSpec(kind="served", model=str(model), server=server, **keys)
    return plan_launch(
        spec, spec.server, ServerResources(gpus, threads=3, concurrency=8, port=4321)
    )


def option_value(launch, option):
    return launch.command[launch.command.index(option) + 1]


@pytest.mark.parametrize("preset", ["vllm", "sglang", "llama.cpp", "transformers"])
def test_every_preset_listens_on_loopback_with_telemetry_off(preset, monkeypatch):
    monkeypatch.setenv("VLLM_NO_USAGE_STATS", "0")
    launch = plan(preset)
    assert (option_value(launch, "--host"), option_value(launch, "--port")) == ("127.0.0.1", "4321")
    for name in ("DO_NOT_TRACK", "VLLM_NO_USAGE_STATS", "HF_HUB_DISABLE_TELEMETRY"):
        assert launch.environment[name] == "1"
    assert "org/name" in launch.command


def test_gpus_set_the_tensor_parallelism_or_the_share_of_memory():
    assert option_value(plan("vllm", 4), "--tensor-parallel-size") == "4"
    assert option_value(plan("sglang", 4), "--tp-size") == "4"
    assert option_value(plan("vllm", 0.5), "--tensor-parallel-size") == "1"
    assert option_value(plan("vllm", 0.5), "--gpu-memory-utilization") == "0.45"


def test_each_slot_of_llama_cpp_has_the_whole_context():
    launch = plan("llama.cpp", context=1000)
    assert (option_value(launch, "--parallel"), option_value(launch, "--ctx-size")) == ("8", "8000")


def test_requests_name_the_adapter_and_not_its_base(tmp_path):
    (tmp_path / "adapter_config.json").write_text('{"r": 8, "rank_pattern": {"q_proj": 24}}')
    vllm = plan("vllm", adapter=str(tmp_path))
    sglang = plan("sglang", adapter=str(tmp_path))
    module = json.loads(option_value(vllm, "--lora-modules"))
    assert module == {"name": vllm.model_name, "path": str(tmp_path)}
    assert option_value(vllm, "--max-lora-rank") == "32"
    assert sglang.model_name == "base:adapter"
    assert option_value(sglang, "--lora-paths") == f"adapter={tmp_path}"


def test_gguf_files_are_told_apart_by_their_weights(tmp_path):
    first = tmp_path / "first.gguf"
    second = tmp_path / "second.gguf"

    def identity(model, adapter):
        keys = {"model": str(model), "adapter": str(adapter)}
        return model_identity(ModelSpec(kind="served", server="llama.cpp", **keys))

    first.write_text("1")
    second.write_text("2")
    assert len({identity(first, first), identity(first, second), identity(second, first)}) == 3
    second.write_text("1")
    assert identity(second, second) == identity(first, first)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "needs a `server`"),
        ({"server": "vllm", "kind": "local"}, "needs kind: served"),
        ({"server": "transformers", "adapter": "tuned"}, "takes no adapter"),
        ({"server": "llama.cpp", "adapter": "tuned"}, "convert_lora_to_gguf"),
        ({"server": {"command": ["serve", "{port}"]}, "adapter": "tuned"}, "would not load"),
        ({"server": {"command": "serve --port {port}"}}, "as a list"),
        ({"server": {"command": ["serve", {"port": None}]}}, "quote the items"),
        ({"server": {"command": ["serve", "{prot}"]}}, "did you mean {port}"),
        ({"server": {"command": ["serve"]}}, "must listen on {port}"),
        ({"server": {"preset": "vllm", "args": ["--port=80"]}}, "loopback"),
        ({"server": "vllm", "model": "--help"}, "as an option"),
    ],
)
def test_a_server_that_could_not_work_is_refused_in_the_job_file(keys, message):
    with pytest.raises(ValidationError, match=message):
        ModelSpec(**{"kind": "served", "model": "name"} | keys)


def test_what_a_node_lacks_is_named(tmp_path):
    spec = ModelSpec(kind="served", model="name", server={"command": ["./absent", "{port}"]})
    with pytest.raises(BadInput, match=r"absent, is not on this node's PATH"):
        plan_launch(spec, spec.server, ServerResources(0, threads=1, concurrency=1, port=4321))
    with pytest.raises(BadInput, match=r"there is no absent\.gguf"):
        plan("llama.cpp", model="absent.gguf")
    with pytest.raises(BadInput, match=r"needs a \.gguf file"):
        plan("llama.cpp", model=tmp_path)


def test_a_server_finds_the_tools_of_its_own_environment_first(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    folders = plan("vllm").environment["PATH"].split(os.pathsep)
    assert folders[:2] == [os.path.dirname(sys.executable), str(tmp_path)]


def test_sglang_needs_its_own_python_and_ignores_the_models_sampling():
    assert option_value(plan("sglang"), "--sampling-defaults") == "openai"
    with pytest.raises(BadInput, match=r"server\.executable"):
        find_program(Server(preset="sglang"))
