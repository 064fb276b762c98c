"""Check local models and training on this machine's GPU, and print the figures.

    python -m benchmarks.gpu

It needs no network, since its models are built from configs with random weights. Without a GPU it
is a rehearsal with tiny models. A check that needs a GPU, Ray or vLLM where there is none is named
as not run. The exit code is 1 if a check fails.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import torch

from . import decoding, jobs, memory, serving, training
from .inputs import HAS_GPU

CHECKS = {
    "equal": decoding.replies_equal_generate,
    "speed": decoding.speed_beside_generate,
    "vllm": decoding.speed_beside_vllm,
    "split": decoding.layers_on_two_devices,
    "memory": memory.out_of_memory,
    "replicas": jobs.two_replicas,
    "generate": jobs.generate_job,
    "serve": serving.serve_chats,
    "lora": training.lora_with_resume,
    "ray-train": training.resume_through_ray_train,
    "dpo": training.dpo_with_resume,
}
_NEED_GPU = {"vllm", "split", "memory"}
_NEED_RAY = {"replicas", "ray-train"}
_TIMEOUT_SECONDS = 240


def main() -> None:
    """Run each check in a process of its own, so that none inherits another's GPU memory."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--only", nargs="+", choices=CHECKS, default=list(CHECKS))
    parser.add_argument("--in-process", choices=CHECKS, help="run one check here, to debug it")
    options = parser.parse_args()
    if options.in_process:
        with tempfile.TemporaryDirectory() as folder:
            CHECKS[options.in_process](Path(folder))
        return

    device = torch.cuda.get_device_name() if HAS_GPU else "No GPU: a rehearsal on the CPU"
    libraries = ", ".join(f"{name} {version(name)}" for name in ("torch", "transformers", "peft"))
    print(f"{device}; {libraries}", flush=True)
    outcomes = {name: _run(name) for name in options.only}
    print()
    for name, outcome in outcomes.items():
        print(f"{name:<10} {outcome}")
    sys.exit(any(outcome.startswith("FAILED") for outcome in outcomes.values()))


def _run(name: str) -> str:
    has_ray = find_spec("ray") is not None
    if name in _NEED_GPU and not HAS_GPU:
        return "not run: it needs a GPU"
    if name in _NEED_RAY and not has_ray:
        return "not run: it needs Ray"
    if name == "vllm" and find_spec("vllm") is None:
        return "not run: it needs vLLM"
    print(f"\n{name}: {CHECKS[name].__doc__}", flush=True)
    environment = os.environ | {
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_DISABLE_PROGRESS_BARS": "1",
        "PYTHONUNBUFFERED": "1",
        "RAY_ADDRESS": "local",
        "ROLECAST_EXECUTOR": "ray" if has_ray else "inline",
    }
    command = [sys.executable, "-m", "benchmarks.gpu", "--in-process", name]
    started = time.monotonic()
    try:
        subprocess.run(command, env=environment, timeout=_TIMEOUT_SECONDS, check=True)
    except subprocess.CalledProcessError:
        return "FAILED"
    except subprocess.TimeoutExpired:
        return f"FAILED: no end in {_TIMEOUT_SECONDS} s"
    return f"passed in {time.monotonic() - started:.0f} s"


if __name__ == "__main__":
    main()
