"""Samples a second of rolecast's LoRA step and of TRL's SFTTrainer, on the same samples.

    python -m benchmarks.training [OUTPUT]

`role_gpt` samples are measured apart from scenes and chats. Without an output, one is made from the
demo's play, with made-up words for the teacher's. Both sides get the same model, tokens, LoRA
settings, first weights, global batch, precision, threads and allocator settings. Only optimiser
steps are timed, after a warm-up. TRL first takes a step on half a batch under each of several
settings, and then runs at the fastest of those whose loss equals ours. The loss after that step
must equal ours too. The exit code is 1 if a target is missed.
"""

import argparse
import math
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from rolecast.engine.models.local.cpu import usable_cores
from rolecast.engine.store.output import Output
from rolecast.engine.store.tables import scan_table
from rolecast.engine.training.batches import epoch_batches
from rolecast.engine.training.dataset import TokenizedDataset, tokenize_dataset
from rolecast.engine.training.run import plan_training_runs
from rolecast.engine.training.trainer import Trainer
from rolecast.schemas.students import Student

from .decoding import restart_in_cpu_environment
from .generation.figures import Figure, at_least, at_most, print_figures
from .peers import run_trl
from .simulated_output import DEMO, write_simulated_output

_MIN_RATIOS = {("role_gpt",): 4, ("scenes", "chats"): 1.5}
_MADE_UP_RECIPES = {"role_gpt": {"references": 1}, "scenes": {}, "chats": {"samples": 5}}
_LEARNING_RATE = 1e-3
_ROUNDING_ERRORS = {"float32": 1e-3, "bfloat16": 5e-3}
_MAX_TRAINED_LOSS_ERRORS = {"float32": 0.005, "bfloat16": 0.01}


class _OurRun(NamedTuple):
    """Our rate, and our loss on half a batch before and after a step on it."""

    rate: float
    first_weights: dict[str, torch.Tensor]
    first_loss: float
    trained_loss: float


def main() -> None:
    """Print each figure beside its target."""
    options = _options()
    torch.set_num_threads(options.threads)
    print(f"{options.model} in {options.dtype}, {options.threads} thread(s)")
    with tempfile.TemporaryDirectory() as folder:
        missed = print_figures(_figures(options, Path(folder)))
    sys.exit(missed)


def _figures(options: argparse.Namespace, folder: Path) -> Iterator[Figure]:
    if not options.output:
        write_simulated_output(DEMO / "job.yaml", _MADE_UP_RECIPES, folder / "out")
    output = Output.at(options.output or str(folder / "out"))
    train = scan_table(output, "samples").filter(split="train")
    present = set(train.select("recipe").unique().collect()["recipe"])
    for recipes, min_ratio in _MIN_RATIOS.items():
        if options.only not in (None, *recipes):
            continue
        if present.isdisjoint(recipes):
            yield Figure(" and ".join(recipes), "not run", "the output has none")
            continue
        student = Student(
            model=options.model,
            recipes=[recipe for recipe in recipes if recipe in present],
            batch_size=options.batch_size,
            learning_rate=_LEARNING_RATE,
            dtype=options.dtype,
        )
        [run] = plan_training_runs(output, "benchmark", student, seed=0)
        dataset = tokenize_dataset(run, folder / recipes[0])
        yield from _compare(student, dataset, options.steps, min_ratio)


def _compare(
    student: Student, dataset: TokenizedDataset, steps: int, min_ratio: float
) -> Iterator[Figure]:
    name = " and ".join(student.recipes or ())
    planned = epoch_batches(
        dataset.index, student.batch_size, balance_languages=False, seed=0, epoch=1
    )
    batches = [batch for batch in planned if len(batch) == student.batch_size][:steps]
    if not batches:
        sys.exit(f"there are too few train samples of {name} for one batch")
    timed = [sample for batch in batches for sample in batch]
    samples = [_as_trl_sample(dataset, sample) for sample in timed]
    tokens = sum(len(sample["input_ids"]) for sample in samples) / len(samples)
    with_loss = dataset.count_loss_tokens(timed) / len(samples)
    yield Figure(f"{name}: tokens a sample, with loss", f"{tokens:.0f}, {with_loss:.0f}")

    half = math.ceil(student.batch_size / 2)
    ours = _run_rolecast(student, dataset, batches, timed[:half])
    yield Figure(f"  rolecast, samples a second, of {len(samples)}", f"{ours.rate:.2f}")

    fit = partial(run_trl.fit, student, ours.first_weights)
    fit(samples[:1], "one at a time")
    rounding_error = _ROUNDING_ERRORS[student.dtype]
    trials = {}
    for setting in run_trl.SETTINGS:
        trial = fit(samples[:half], setting)
        # If the samples in a row see each other, the loss differs and the speed does not count.
        if math.isclose(trial.training_loss, ours.first_loss, rel_tol=rounding_error):
            trials[setting] = trial
        what = f"  TRL's trial, {setting}: loss {trial.training_loss:.4f}"
        yield Figure(what, f"{trial.rate:.2f}")
    if not trials:
        sys.exit(f"no setting of TRL gave our loss of {ours.first_loss:.4f}")
    best = max(trials, key=lambda setting: trials[setting].rate)
    theirs = fit(samples, best)
    yield Figure(f"  TRL, samples a second, {best}", f"{theirs.rate:.2f}")

    their_loss = run_trl.mean_loss(trials[best].model, samples[:half])
    what = f"  loss from {ours.first_loss:.4f} to {ours.trained_loss:.4f}, TRL's {their_loss:.4f}"
    error = abs(ours.trained_loss / their_loss - 1)
    yield at_most(what, error, _MAX_TRAINED_LOSS_ERRORS[student.dtype], ".2%")
    yield at_least("  times TRL", ours.rate / theirs.rate, min_ratio, ".2f")


def _run_rolecast(
    student: Student, dataset: TokenizedDataset, batches: Sequence[list[int]], checked: list[int]
) -> _OurRun:
    trainer = Trainer(student, dataset, seed=0, device=torch.device("cpu"))
    first_weights = {
        name.removeprefix("weight/"): weight.clone() for name, weight in trainer.state().items()
    }
    first_loss = trainer.step(trainer.sample_losses(checked), _LEARNING_RATE)
    with torch.no_grad():
        trained_loss = sum(loss.item() for loss in trainer.sample_losses(checked))
    started = time.perf_counter()
    for batch in batches:
        trainer.step(trainer.sample_losses(batch), _LEARNING_RATE)
    seconds = time.perf_counter() - started
    return _OurRun(sum(map(len, batches)) / seconds, first_weights, first_loss, trained_loss)


def _as_trl_sample(dataset: TokenizedDataset, sample: int) -> run_trl.TokenizedSample:
    sequences = dataset.sequences(sample)
    if len(sequences) > 1:
        sys.exit("this model's template rewrites earlier turns, so TRL cannot take a chat whole")
    [sequence] = sequences
    labels = np.where(sequence.loss_mask, sequence.tokens, -100)
    return {"input_ids": sequence.tokens.tolist(), "labels": labels.tolist()}


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.training",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("output", nargs="?", help="a folder that `rolecast generate` wrote")
    add("--only", choices=["role_gpt", "scenes"], help="one kind of sample")
    add("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    add("--dtype", choices=list(_ROUNDING_ERRORS), default="float32", help="of both sides")
    add("--batch-size", type=int, default=16)
    add("--steps", type=int, default=2, help="timed steps on each side")
    add("--threads", type=int, default=usable_cores())
    return parser.parse_args()


if __name__ == "__main__":
    restart_in_cpu_environment()
    main()
