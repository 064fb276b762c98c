"""A local model's loss, speed and memory in int8, beside float32.

    python -m benchmarks.int8 --text BOOK.txt

The loss is on the middle of the text. The speed is that of `role_gpt`'s requests, in CPU time on
one thread. Each precision runs in a process of its own. Exits with 1 if int8's loss is more than
2% above float32's.
"""

import argparse
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from importlib.resources import files
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import psutil

from rolecast.engine.models.hf.loading import load_model, load_tokenizer
from rolecast.engine.models.local.cpu import cpu_environment
from rolecast.schemas.models import ModelSpec

from .decoding import workloads

_MAX_LOSS_RATIO = 1.02
_CHARS_PER_TOKEN = 8


class Figures(NamedTuple):
    loss: float
    seconds_per_token: float
    """For each new token, prefill included."""
    gigabytes: float
    """After loading, without the pages that are mapped from files."""


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    play = str(files("rolecast.jobs") / "demo_files" / "play.txt")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--text", default=play)
    parser.add_argument("--tokens", type=int, default=1024, help="of the text")
    parser.add_argument("--play", default=play)
    parser.add_argument("--requests", type=int, default=8)
    parser.add_argument("--examples", type=int, default=2)
    parser.add_argument("--new-tokens", type=int, default=24)
    args = parser.parse_args()
    os.environ.update(cpu_environment())
    figures = {}
    for dtype in ("float32", "int8"):
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            figures[dtype] = process.submit(measure, args, dtype).result()
        loss, seconds, gigabytes = figures[dtype]
        print(f"{dtype:<8} loss {loss:.4f}, {1 / seconds:.1f} tokens/s, {gigabytes:.2f} GB")
    loss_ratio = figures["int8"].loss / figures["float32"].loss
    speed_ratio = figures["float32"].seconds_per_token / figures["int8"].seconds_per_token
    print(f"int8: loss {loss_ratio - 1:+.2%}, {speed_ratio:.2f} times as fast")
    sys.exit(loss_ratio > _MAX_LOSS_RATIO)


def measure(args: argparse.Namespace, dtype: str) -> Figures:
    import torch

    from rolecast.engine.models.local.engine import Engine

    torch.set_num_threads(1)
    tokenizer = load_tokenizer(args.model)
    model = load_model(
        ModelSpec.model_validate({"kind": "local", "model": args.model, "dtype": dtype, "gpus": 0})
    )
    memory = psutil.Process().memory_info()
    text = Path(args.text).read_text(encoding="utf-8")
    passage = text[len(text) // 2 :][: _CHARS_PER_TOKEN * args.tokens]
    tokens = torch.tensor([tokenizer.encode(passage)[: args.tokens]])
    loss = model(tokens, labels=tokens).loss.item()

    engine = Engine(model, tokenizer)
    for notice in engine.notices:
        print(f"{dtype} {notice}")
    requests = workloads(args, tokenizer)["role_gpt"]
    started = time.process_time()
    new_tokens = sum(reply.output_tokens for reply in engine.complete(requests))
    seconds = time.process_time() - started
    return Figures(loss, seconds / new_tokens, (memory.rss - memory.shared) / 1e9)


if __name__ == "__main__":
    main()
