"""A local teacher in int8: its speed beside llama.cpp's server, and its loss beside float32's.

    python -m benchmarks.local_teacher --llama-server PATH [--job JOB] [--text BOOK.txt]

The prompts are those that `role_gpt` writes for the job's first character. All sides get the same
tokens and threads, start with an empty cache, and write as many tokens as rolecast did. llama.cpp
is credited with its best settings, and should be built with GGML_NATIVE=ON. Without a server, the
peer is rolecast in float32. The exit code is 1 if a target is missed.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import polars as pl
import psutil

from rolecast.engine.models.hf.chat_template import prompt_ids
from rolecast.engine.models.hf.loading import load_model, load_tokenizer
from rolecast.engine.models.local.cpu import cpu_environment, usable_cores
from rolecast.schemas.models import ModelSpec
from rolecast.schemas.requests import Request

from .decoding import Result, ours
from .generation.figures import Figure, at_least, at_most, print_figures
from .generation.trials import paid_requests
from .peers.llama_cpp import LlamaCpp, Workload, write_gguf_files
from .simulated_output import DEMO, write_simulated_output

_MAX_LOSS_INCREASE = 0.02
_MIN_SPEED_RATIOS = {"q8_0": 2, "q4_0": 1.5}
_CHARS_PER_TOKEN = 8

Returned = TypeVar("Returned")


class _Run(NamedTuple):
    """rolecast's figures in one precision."""

    loss: float
    gigabytes: float
    """After loading, without the pages that are mapped from files."""
    prompts: list[list[int]]
    result: Result


def main() -> None:
    """Print each figure beside its target."""
    options = _options()
    with tempfile.TemporaryDirectory() as folder:
        missed = print_figures(_figures(options, Path(folder)))
    sys.exit(missed)


def _figures(options: argparse.Namespace, folder: Path) -> Iterator[Figure]:
    requests = _role_gpt_requests(options, folder / "out")
    int8 = _in_own_process(_run_rolecast, options, "int8", requests)
    workload = Workload(int8.prompts, int8.result.lengths)
    lengths = f"{sum(map(len, int8.prompts)):,} + {int8.result.tokens:,}"
    yield Figure(f"tokens of {len(requests)} prompts, and of their replies", lengths)
    yield Figure(
        f"int8, new tokens a second, {options.threads} thread(s)", f"{int8.result.rate:.2f}"
    )

    float32 = _in_own_process(
        _run_rolecast, options, "float32", [] if options.llama_server else requests
    )
    what = f"loss above float32's: {int8.loss:.4f} for {float32.loss:.4f}"
    yield at_most(what, int8.loss / float32.loss - 1, _MAX_LOSS_INCREASE, ".2%")
    yield Figure("GB once loaded, and in float32", f"{int8.gigabytes:.2f}, {float32.gigabytes:.2f}")
    if not options.llama_server:
        yield Figure("times float32", f"{int8.result.rate / float32.result.rate:.2f}")
        return

    files = _in_own_process(
        write_gguf_files, options.model, list(_MIN_SPEED_RATIOS), options.gguf_folder or folder
    )
    for name, path in files.items():
        peer = LlamaCpp(options.llama_server, path, options.threads, workload)
        rates = []
        for settings, rate in peer.search_settings(options.slots, options.server_flags):
            rates.append(rate)
            yield Figure(f"{name} {settings}", f"{rate:.2f}")
        ratio = int8.result.rate / max(rates)
        yield at_least(f"times llama.cpp's best at {name}", ratio, _MIN_SPEED_RATIOS[name], ".2f")


def _role_gpt_requests(options: argparse.Namespace, output: Path) -> list[Request]:
    recipes = {"role_gpt": {"samples": options.requests, "references": 1}}
    write_simulated_output(options.job, recipes, output)
    first = pl.read_parquet(output / "characters")["character_id"][0]
    requests = paid_requests(output, recipe="role_gpt", character_id=first)[: options.requests]
    return [Request(request.messages, {"max_tokens": options.new_tokens}) for request in requests]


def _in_own_process(function: Callable[..., Returned], *arguments: Any) -> Returned:
    """Call it with a replica's environment variables, some of which are read only at start-up."""
    added = {name: value for name, value in cpu_environment().items() if name not in os.environ}
    os.environ.update(added)
    try:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            return process.submit(function, *arguments).result()
    finally:
        for name in added:
            del os.environ[name]


def _run_rolecast(options: argparse.Namespace, dtype: str, requests: list[Request]) -> _Run:
    import torch

    torch.set_num_threads(options.threads)
    tokenizer = load_tokenizer(options.model)
    spec = {"kind": "local", "model": options.model, "dtype": dtype, "gpus": 0}
    model = load_model(ModelSpec.model_validate(spec))
    memory = psutil.Process().memory_info()
    text = options.text.read_text(encoding="utf-8")
    passage = text[len(text) // 2 :][: _CHARS_PER_TOKEN * options.tokens]
    tokens = torch.tensor([tokenizer.encode(passage)[: options.tokens]])
    return _Run(
        loss=model(tokens, labels=tokens).loss.item(),
        gigabytes=(memory.rss - memory.shared) / 1e9,
        prompts=[prompt_ids(tokenizer, request.messages) for request in requests],
        result=ours(model, tokenizer, requests),
    )


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.local_teacher",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    add("--job", type=Path, default=DEMO / "job.yaml", help="gives the sources and the cast")
    add("--requests", type=int, default=16)
    add("--new-tokens", type=int, default=96, help="the most in a reply")
    add("--threads", type=int, default=usable_cores())
    add("--text", type=Path, default=DEMO / "play.txt", help="the loss is on its middle")
    add("--tokens", type=int, default=1024, help="of the text")
    add("--llama-server", type=Path, help="the program")
    add("--slots", type=int, nargs="+", default=[4, 8, 16], help="the server's, to try")
    add("--server-flags", help="as one text; no other flags are then tried")
    add("--gguf-folder", type=Path, help="keeps the model's GGUF files for the next run")
    options = parser.parse_args()
    if options.llama_server and not options.llama_server.is_file():
        parser.error(f"there is no program {options.llama_server}")
    return options


if __name__ == "__main__":
    main()
