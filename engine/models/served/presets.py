"""Building the command that starts a served model's server, from a preset or the user's own."""

import json
import os
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

from ....schemas.errors import BadInput
from ....schemas.models import ModelSpec
from ....schemas.server import PLACEHOLDER, Preset, Server
from ...store.locations import local_model_path
from ..hf.loading import check_adapter
from .process import HOST

_ADAPTER_NAME = "adapter"
_NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_UPDATE_CHECK": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "VLLM_NO_USAGE_STATS": "1",
}
_CUSTOM_CPU_CONCURRENCY = 4
_CUSTOM_GPU_CONCURRENCY = 64
_VLLM_LORA_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)
"""The values that vLLM accepts as the highest rank."""
_VLLM_MEMORY_SHARE = 0.9
_SGLANG_MEMORY_SHARE = 0.8


@dataclass(frozen=True, slots=True)
class ServerResources:
    """What one replica gives its server."""

    gpus: float
    threads: int
    concurrency: int
    """The requests that the server is sent at once."""
    port: int

    @property
    def tensor_parallel_size(self) -> int:
        """The number of devices that the model is split over."""
        return max(1, int(self.gpus))

    def gpu_memory_fraction(self, share: float) -> str:
        """Return the fraction of a GPU's memory that is `share` of this replica's part of it."""
        return f"{share * min(self.gpus or 1, 1):.3g}"


@dataclass(frozen=True, slots=True)
class Launch:
    """How to start a server, and what to call its model."""

    command: list[str]
    model_name: str
    """The `model` of a request."""
    environment: dict[str, str] = field(default_factory=dict)


def plan_launch(spec: ModelSpec, server: Server, resources: ServerResources) -> Launch:
    """Build a server's command and environment.

    Call it on the replica's node, since it reads that node's files and environment.
    """
    spec = _with_local_paths(spec)
    values = _placeholder_values(spec, resources)

    def substitute(text: str) -> str:
        # One pass, so braces in a value stay as they are.
        return PLACEHOLDER.sub(lambda match: str(values[match[1]]), text)

    if server.preset:
        launch = _PRESETS[server.preset].launch(spec, resources)
        arguments = [*launch.command, "--host", HOST, "--port", str(resources.port)]
    else:
        arguments = [substitute(argument) for argument in (server.command or ())[1:]]
        launch = Launch(arguments, _ADAPTER_NAME if spec.adapter else spec.weights)

    environment = {
        **os.environ,
        "OMP_NUM_THREADS": str(resources.threads),
        "PYTHONUNBUFFERED": "1",
        **_NO_TELEMETRY,
        **launch.environment,
    }
    if not resources.gpus:
        environment["CUDA_VISIBLE_DEVICES"] = ""
    environment |= {name: substitute(value) for name, value in server.env.items()}
    program = find_program(server)
    environment["PATH"] = _path_with_tools_of(program, os.get_exec_path(environment))
    command = [program, *arguments, *map(substitute, server.args)]
    return Launch(command, launch.model_name, environment)


def find_program(server: Server) -> str:
    """Return the path of the server's program, looking in rolecast's own environment first."""
    if server.preset == "sglang" and not (server.executable or find_spec("sglang")):
        raise BadInput(
            "SGLang needs an environment of its own, since the versions that it pins conflict with "
            "rolecast's. Install it in one, and give that one's Python as server.executable."
        )
    if server.preset:
        program = server.executable or _PRESETS[server.preset].program
        job_key = "server.executable"
    else:
        program = server.executable or (server.command or [""])[0]
        job_key = "server.command"
    folders = [os.path.dirname(sys.executable), *os.get_exec_path(os.environ | server.env)]
    if path := shutil.which(os.path.expanduser(program), path=os.pathsep.join(folders)):
        return path
    raise BadInput(
        f"the server's program, {program}, is not on this node's PATH, or cannot be run. "
        f"Install it on every node, or give its full path in {job_key}."
    )


def default_concurrency(server: Server, gpus: float) -> int:
    """Return how many requests one server is sent at once, unless the job sets `concurrency`."""
    if not server.preset:
        return _CUSTOM_GPU_CONCURRENCY if gpus else _CUSTOM_CPU_CONCURRENCY
    preset = _PRESETS[server.preset]
    return preset.gpu_concurrency if gpus else preset.cpu_concurrency


def _path_with_tools_of(program: str, folders: list[str]) -> str:
    """Extend PATH as activating the program's environment would: servers run its `ninja` by name.

    A folder that is already there keeps its place, or `/usr/bin/bash` would hide the user's tools.
    """
    own_folder = os.path.dirname(os.path.abspath(program))
    leading = [] if own_folder in folders else [own_folder]
    # pipx and uv link to the program from outside its environment.
    link_target_folder = os.path.dirname(os.path.realpath(program))
    return os.pathsep.join(dict.fromkeys([*leading, *folders, link_target_folder]))


def _with_local_paths(spec: ModelSpec) -> ModelSpec:
    """The spec with its model and adapter as paths on this node, which are checked to exist."""
    paths = {"model": local_model_path(spec.model), "adapter": local_model_path(spec.adapter or "")}
    spec = spec.model_copy(update=paths)
    if spec.model.startswith((".", "~", "/")) or Path(spec.weights).is_absolute():
        _require_path(spec.weights)
    if spec.adapter:
        _require_path(spec.adapter)
    return spec


def _placeholder_values(spec: ModelSpec, resources: ServerResources) -> dict[str, object]:
    return {
        "model": spec.weights,
        "revision": spec.revision,
        "adapter": spec.adapter,
        "dtype": spec.dtype,
        "host": HOST,
        "port": resources.port,
        "gpus": resources.tensor_parallel_size if resources.gpus else 0,
        "threads": resources.threads,
        "context": spec.context,
        "concurrency": resources.concurrency,
    }


def _vllm(spec: ModelSpec, resources: ServerResources) -> Launch:
    command = ["serve", spec.weights, *_loading_options(spec), "--max-model-len", str(spec.context)]
    # Otherwise the model's own sampling settings would fill the gaps in a request.
    command += ["--generation-config", "vllm", "--enable-prefix-caching"]
    command += ["--tensor-parallel-size", str(resources.tensor_parallel_size)]
    if resources.gpus:
        command += ["--gpu-memory-utilization", resources.gpu_memory_fraction(_VLLM_MEMORY_SHARE)]
    if resources.tensor_parallel_size > 1:
        # Its workers must be its own children, and not actors that ask Ray for further GPUs.
        command += ["--distributed-executor-backend", "mp"]
    if spec.adapter:
        rank = _lora_rank(spec.adapter)
        max_rank = next((allowed for allowed in _VLLM_LORA_RANKS if allowed >= rank), rank)
        module = json.dumps({"name": _ADAPTER_NAME, "path": spec.adapter})
        command += ["--enable-lora", "--max-lora-rank", str(max_rank), "--lora-modules", module]
    model_name = _ADAPTER_NAME if spec.adapter else spec.weights
    return Launch(command, model_name, environment={"VLLM_HOST_IP": HOST})


def _sglang(spec: ModelSpec, resources: ServerResources) -> Launch:
    command = ["-m", "sglang.launch_server", "--model-path", spec.weights, *_loading_options(spec)]
    # A colon in a request's model names an adapter, so the model's own name is not used.
    command += ["--served-model-name", "base", "--context-length", str(spec.context)]
    # Otherwise the model's own sampling settings would fill the gaps in a request.
    command += ["--sampling-defaults", "openai"]
    command += ["--tp-size", str(resources.tensor_parallel_size)]
    if not resources.gpus:
        command += ["--device", "cpu"]
    elif resources.gpus < 1:
        command += ["--mem-fraction-static", resources.gpu_memory_fraction(_SGLANG_MEMORY_SHARE)]
    if spec.adapter:
        check_adapter(spec.adapter)
        command += ["--enable-lora", "--lora-paths", f"{_ADAPTER_NAME}={spec.adapter}"]
    return Launch(command, f"base:{_ADAPTER_NAME}" if spec.adapter else "base")


def _llama_cpp(spec: ModelSpec, resources: ServerResources) -> Launch:
    weights = Path(spec.weights)
    if weights.is_absolute() and weights.is_dir():
        raise BadInput(
            f"{weights} is a folder, and llama.cpp needs a .gguf file. Name one, or convert the "
            "folder with llama.cpp's convert_hf_to_gguf.py."
        )
    if weights.suffix == ".gguf":
        _require_path(spec.weights)
    command = ["--model" if weights.is_absolute() else "--hf-repo", spec.weights]
    # Its context is divided among its slots.
    total_context = resources.concurrency * spec.context
    command += ["--parallel", str(resources.concurrency), "--ctx-size", str(total_context)]
    command += ["--threads", str(resources.threads), "--top-k", "0", "--min-p", "0"]
    command += ["--jinja", "--no-webui"]
    if resources.gpus:
        command += ["--n-gpu-layers", "999"]
    if spec.adapter:
        command += ["--lora", spec.adapter]
    return Launch(command, spec.weights)


def _transformers(spec: ModelSpec, resources: ServerResources) -> Launch:
    model_name = spec.weights
    if spec.revision and not Path(spec.weights).is_absolute():
        model_name += f"@{spec.revision}"
    # Its `auto` is the checkpoint's type, and most CPUs emulate bfloat16 slowly.
    dtype = "float32" if spec.dtype == "auto" and not resources.gpus else spec.dtype
    command = ["serve", model_name, "--dtype", dtype, "--max-model-len", str(spec.context)]
    # Not --continuous-batching, which ignores a request's sampling unless the model's sets it too.
    command += ["--device", "auto" if resources.gpus else "cpu"]
    if spec.trust_remote_code:
        command.append("--trust-remote-code")
    return Launch(command, model_name)


def _loading_options(spec: ModelSpec) -> list[str]:
    """The options that vLLM and SGLang spell alike."""
    options = ["--dtype", spec.dtype]
    if spec.revision:
        options += ["--revision", spec.revision]
    if spec.trust_remote_code:
        options.append("--trust-remote-code")
    return options


def _lora_rank(adapter: str) -> int:
    """The highest rank of any of the adapter's layers."""
    check_adapter(adapter)
    path = Path(adapter, "adapter_config.json")
    try:
        config = json.loads(path.read_bytes())
        ranks = [config["r"], *(config.get("rank_pattern") or {}).values()]
        return int(max(ranks))
    except (ValueError, LookupError, TypeError):
        raise BadInput(f"{path} gives no LoRA rank. Name a folder that PEFT wrote.") from None


def _require_path(path: str) -> None:
    if not os.path.exists(path):
        raise BadInput(f"there is no {path}. Check the path, and that every node can read it.")


@dataclass(frozen=True, slots=True)
class _ServerPreset:
    """One known server: its program, its arguments, and the requests that it is sent at once."""

    program: str
    launch: Callable[[ModelSpec, ServerResources], Launch]
    """Gives the arguments, without the program, the host and the port."""
    cpu_concurrency: int
    gpu_concurrency: int


_PRESETS: dict[Preset, _ServerPreset] = {
    "vllm": _ServerPreset("vllm", _vllm, cpu_concurrency=16, gpu_concurrency=256),
    "sglang": _ServerPreset("python3", _sglang, cpu_concurrency=16, gpu_concurrency=256),
    "llama.cpp": _ServerPreset("llama-server", _llama_cpp, cpu_concurrency=4, gpu_concurrency=8),
    "transformers": _ServerPreset(
        "transformers", _transformers, cpu_concurrency=2, gpu_concurrency=2
    ),
}
