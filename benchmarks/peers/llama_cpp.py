"""Timing llama.cpp's server on given tokens, and finding its fastest settings."""

import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import httpx2
from anyio.from_thread import start_blocking_portal

from rolecast.engine.exporting.gguf.llama_server import LlamaServer
from rolecast.engine.exporting.gguf.quantizations import QUANTIZATIONS
from rolecast.engine.models.hf.loading import load_model, load_tokenizer
from rolecast.engine.models.served.process import HOST, reserved_port, run_server
from rolecast.schemas.models import ModelSpec
from rolecast.schemas.sampling import LOCAL_SAMPLING_DEFAULTS

_FLAGS_TO_TRY = ("--flash-attn off", "--kv-unified")
_TIMEOUT_SECONDS = 3600


class Workload(NamedTuple):
    """The tokens of some prompts, and the number of tokens to write after each."""

    prompts: list[list[int]]
    lengths: list[int]


def write_gguf_files(model_name: str, types: Sequence[str], folder: Path) -> dict[str, Path]:
    """Write the model in each type that the folder lacks, and return all the files by type."""
    from rolecast.engine.exporting.gguf.architectures import find_architecture
    from rolecast.engine.exporting.gguf.model_file import write_model_file
    from rolecast.engine.exporting.gguf.vocabulary import read_vocabulary

    files = {name: folder / f"{model_name.replace('/', '--')}-{name}.gguf" for name in types}
    missing = [name for name, path in files.items() if not path.exists()]
    if not missing:
        return files
    folder.mkdir(parents=True, exist_ok=True)
    model = load_model(ModelSpec(kind="local", model=model_name, dtype="float32", gpus=0))
    tokenizer = load_tokenizer(model_name)
    config = model.config.get_text_config()
    architecture = find_architecture(config)
    vocabulary = read_vocabulary(tokenizer, config.vocab_size)
    for name in missing:
        path = files[name].with_suffix(".partial")
        write_model_file(path, model, tokenizer, architecture, vocabulary, QUANTIZATIONS[name], {})
        path.rename(files[name])
    return files


@dataclass(frozen=True)
class LlamaCpp:
    """The server with one model file, and the work that it is timed on."""

    program: Path
    model_file: Path
    threads: int
    workload: Workload

    def search_settings(
        self, slot_counts: Sequence[int], flags: str | None
    ) -> Iterator[tuple[str, float]]:
        """Yield each setting that is tried, with its new tokens a second, prefill included.

        The slots are chosen first. Unless `flags` are given, further ones are then added one at a
        time, and kept if they help.
        """
        given = (flags or "").split()
        rates = {}
        for slots in slot_counts:
            rates[slots] = self._rate(slots, given)
            yield " ".join([f"{slots} slots", *given]), rates[slots]
        if flags is not None:
            return
        best_rate, slots = max((rate, slots) for slots, rate in rates.items())
        kept: list[str] = []
        for flag in _FLAGS_TO_TRY:
            tried = kept + flag.split()
            rate = self._rate(slots, tried)
            yield " ".join([f"{slots} slots", *tried]), rate
            if rate > best_rate:
                best_rate = rate
                kept = tried

    def _rate(self, slots: int, flags: Sequence[str]) -> float:
        prompts, lengths = self.workload
        with self._serve(slots, flags) as client, ThreadPoolExecutor(slots) as senders:
            _complete(client, list(range(10, 40)), 2)
            started = time.perf_counter()
            written = list(senders.map(partial(_complete, client), prompts, lengths))
            seconds = time.perf_counter() - started
        if written != lengths:
            raise RuntimeError(f"llama.cpp wrote {written} tokens in place of {lengths}")
        return sum(written) / seconds

    @contextmanager
    def _serve(self, slots: int, flags: Sequence[str]) -> Iterator[httpx2.Client]:
        prompts, lengths = self.workload
        context = slots * (max(map(len, prompts)) + max(lengths) + 1)
        environment = {name: value for name, value in os.environ.items() if "LLAMA_" not in name}
        with reserved_port() as port, start_blocking_portal() as portal:
            command = [str(self.program.absolute()), "--model", str(self.model_file)]
            command += ["--host", HOST, "--port", str(port), "--no-webui", "--offline"]
            command += ["--threads", str(self.threads), "--device", "none"]
            command += ["--parallel", str(slots), "--ctx-size", str(context), *flags]
            url = f"http://{HOST}:{port}"
            with (
                portal.wrap_async_context_manager(run_server(command, environment)) as process,
                httpx2.Client(base_url=url, timeout=_TIMEOUT_SECONDS, trust_env=False) as client,
            ):
                LlamaServer(client, process, frozenset()).wait_until_ready()
                yield client


def _complete(client: httpx2.Client, prompt: list[int], length: int) -> int:
    """Ask for exactly this many tokens, and return how many were written."""
    body = {"prompt": prompt, "n_predict": length, "ignore_eos": True, "cache_prompt": True}
    response = client.post("/completion", json=body | LOCAL_SAMPLING_DEFAULTS)
    return response.raise_for_status().json()["tokens_predicted"]
