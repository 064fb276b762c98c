"""New tokens a second, prefill included, of rolecast's decoder and of transformers' two.

    python benchmarks/decoding.py

All sides answer the same requests greedily, with the same weights, precision, threads and process
settings, one after the other, each after a warm-up and from an empty cache. `generate` gets its
prompts sorted by length, and is credited with its best batch size. Exits with 1 if a reply of
ours differs from `generate`'s in float32.
"""

import argparse
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

from rolecast.engine.characters.examples import ExampleRetriever
from rolecast.engine.models.hf.chat_template import end_of_turn_ids, prompt_ids
from rolecast.engine.models.hf.loading import load_model, load_tokenizer
from rolecast.engine.models.local.cpu import cpu_environment
from rolecast.engine.recipes.instruction_pool import read_instructions
from rolecast.engine.recipes.interface import Role
from rolecast.engine.recipes.prompting import chat_with_examples, with_reminder
from rolecast.engine.templates import Prompts
from rolecast.jobs.cast import cast
from rolecast.schemas.models import ModelSpec
from rolecast.schemas.requests import Request

SHARED_TOKENS = 400
DESCRIPTION = "You hold strong opinions, and you voice them in a manner that is all your own."


@dataclass(frozen=True)
class Result:
    seconds: float
    lengths: list[int]
    """The number of tokens in each reply."""
    texts: list[str]

    @property
    def tokens(self) -> int:
        return sum(self.lengths)

    @property
    def rate(self) -> float:
        return self.tokens / self.seconds


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--play", default=str(files("rolecast.jobs") / "demo_files" / "play.txt"))
    parser.add_argument("--requests", type=int, default=16)
    parser.add_argument("--examples", type=int, default=5, help="retrieved for a role_gpt prompt")
    parser.add_argument("--new-tokens", type=int, default=48)
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[8, 16])
    parser.add_argument("--only", choices=["shared", "role_gpt"], help="one set of prompts")
    args = parser.parse_args()

    spec = ModelSpec(kind="local", model=args.model, dtype=args.dtype)
    tokenizer = load_tokenizer(spec.weights)
    sides: dict[str, Callable[..., Result]] = {
        **{f"generate, batch {size}": partial(generate, size) for size in args.batch_sizes},
        "generate_batch": generate_batch,
    }
    print(f"{args.model}, {args.dtype}, at most {args.new_tokens} new tokens")
    equal = True
    for name, requests in workloads(args, tokenizer).items():
        if args.only not in (None, name):
            continue
        length = sum(len(prompt_ids(tokenizer, each.messages)) for each in requests) / len(requests)
        print(f"\n{name}: {len(requests)} prompts of {length:.0f} tokens on average", flush=True)
        mine = ours(load_model(spec), tokenizer, requests)
        print(f"  {'rolecast':<20}{mine.rate:7.1f} tokens/s{mine.seconds:7.1f} s", flush=True)
        for side, run in sides.items():
            try:
                result = run(load_model(spec), tokenizer, requests)
            except Exception as error:
                if run is not generate_batch:
                    raise
                print(f"  {side:<20}does not run here: {error!r}")
                continue
            same = sum(one == other for one, other in zip(mine.texts, result.texts, strict=True))
            equal &= same == len(requests) or run is generate_batch
            print(
                f"  {side:<20}{result.rate:7.1f} tokens/s{result.seconds:7.1f} s   rolecast is "
                f"{mine.rate / result.rate:.2f} times as fast; {same} replies equal",
                flush=True,
            )
    sys.exit(args.dtype == "float32" and not equal)


def workloads(args: argparse.Namespace, tokenizer: Any) -> dict[str, list[Request]]:
    """The starter questions, put to the play's largest part."""
    casting = cast(args.play)
    character = replace(casting.speakers[0], description=DESCRIPTION, machine=False)
    role = Role(character, casting.lines, prompts=Prompts.load())
    starter = Path(str(files("rolecast.engine.recipes") / "starter.en.jsonl"))
    questions = [each.text for each in read_instructions(starter)[: args.requests]]
    system = role.text("role_gpt")
    speeches = " ".join(line.text for line in casting.lines if line.speaker == character.name)
    tokens = tokenizer.encode(f"{system}\nYou once said: {speeches}", add_special_tokens=False)
    persona = tokenizer.decode(tokens[:SHARED_TOKENS])
    retrieved = ExampleRetriever(role).retrieve(questions, args.examples, room=4096)
    asked = [with_reminder(role, question) for question in questions]
    prompts = {
        "shared": [chat_with_examples(persona, (), question) for question in questions],
        "role_gpt": [
            chat_with_examples(system, *pair) for pair in zip(retrieved, asked, strict=True)
        ],
    }
    sampling = {"temperature": 0, "max_tokens": args.new_tokens}
    return {name: [Request(each, sampling) for each in group] for name, group in prompts.items()}


def ours(model: Any, tokenizer: Any, requests: list[Request]) -> Result:
    from rolecast.engine.models.local.engine import Engine

    engine = Engine(model, tokenizer)
    for notice in engine.notices:
        print(f"  The model {notice}")
    engine.complete([Request([{"role": "user", "content": "Hello."}], {"max_tokens": 2})])
    engine.decoder.reset()
    started = time.perf_counter()
    replies = engine.complete(requests)
    seconds = time.perf_counter() - started
    return Result(seconds, [r.output_tokens for r in replies], [r.text for r in replies])


def generate(size: int, model: Any, tokenizer: Any, requests: list[Request]) -> Result:
    def run(prompts: list[list[int]], config: Any) -> list[list[int]]:
        order = sorted(range(len(prompts)), key=lambda index: len(prompts[index]))
        written: dict[int, list[int]] = {}
        for start in range(0, len(order), size):
            indices = order[start : start + size]
            ids = {"input_ids": [prompts[index] for index in indices]}
            batch = tokenizer.pad(ids, padding_side="left", return_tensors="pt").to(model.device)
            output = model.generate(**batch, generation_config=config)
            written |= zip(indices, output[:, batch["input_ids"].shape[1] :].tolist(), strict=True)
        return [written[index] for index in range(len(prompts))]

    return _timed(run, model, tokenizer, requests)


def generate_batch(model: Any, tokenizer: Any, requests: list[Request]) -> Result:
    from transformers import ContinuousBatchingConfig

    def run(prompts: list[list[int]], config: Any) -> list[list[int]]:
        # Left to itself it takes most of the machine's memory, and setting that up would be timed.
        pages = sum((len(prompt) + config.max_new_tokens) // 64 + 2 for prompt in prompts)
        batching = ContinuousBatchingConfig(page_size=64, num_blocks=pages, max_batch_tokens=512)
        outputs = list(model.generate_batch(prompts, config, batching).values())
        if len(outputs) < len(prompts) or any(output.error for output in outputs):
            raise RuntimeError(next((each.error for each in outputs if each.error), "lost replies"))
        written = {tuple(output.prompt_ids): output.generated_tokens for output in outputs}
        return [written[tuple(prompt)] for prompt in prompts]

    return _timed(run, model, tokenizer, requests)


def _timed(
    run: Callable[..., list[list[int]]], model: Any, tokenizer: Any, requests: list[Request]
) -> Result:
    from transformers import GenerationConfig

    ends = sorted(end_of_turn_ids(tokenizer, model))
    greedy = partial(GenerationConfig, do_sample=False, eos_token_id=ends, pad_token_id=ends[0])
    run([list(range(10, 40))], greedy(max_new_tokens=2))
    started = time.perf_counter()
    prompts = [prompt_ids(tokenizer, request.messages) for request in requests]
    outputs = run(prompts, greedy(max_new_tokens=requests[0].sampling["max_tokens"]))
    seconds = time.perf_counter() - started
    cut = [row[: next((i + 1 for i, t in enumerate(row) if t in ends), None)] for row in outputs]
    texts = tokenizer.decode(cut, skip_special_tokens=True, clean_up_tokenization_spaces=False)
    return Result(seconds, list(map(len, cut)), texts)


def restart_in_cpu_environment() -> None:
    """Give every side a replica's settings. The C library reads some of them only at start-up."""
    tuned = dict(os.environ) | cpu_environment()
    if tuned != dict(os.environ):
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], tuned)


if __name__ == "__main__":
    restart_in_cpu_environment()
    main()
