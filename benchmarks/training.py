"""Samples per second of rolecast's LoRA step and of TRL's SFTTrainer, on the same samples.

    python benchmarks/training.py OUTPUT --trl-python /path/to/a/venv/with/trl/bin/python

Both sides get the same model, tokens, LoRA settings, global batch, float32, threads and allocator
settings, each in a process of its own, one after the other. Only optimiser steps are timed, after
a warm-up. TRL first takes one step under each of several settings, and then runs at the fastest
of those whose loss equals ours.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

GROUPED = {"train_sampling_strategy": "group_by_length"}
SWEEP = [
    {"per_device_train_batch_size": 1},
    {"per_device_train_batch_size": 2, **GROUPED},
    {"per_device_train_batch_size": 4, **GROUPED},
    {"per_device_train_batch_size": 8, **GROUPED},
    {"per_device_train_batch_size": 2, "padding_free": True, "max_length": None},
    {"per_device_train_batch_size": 4, "padding_free": True, "max_length": None},
    {"per_device_train_batch_size": 1, "packing": True},
]


def main() -> None:
    """Run each side in its own process. They pass settings and results on in one JSON file."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("output", help="a folder that `rolecast generate` wrote")
    parser.add_argument("--trl-python", required=True)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--batch-size", type=int, default=16)
    parser.add_argument("--steps", type=int, default=4, help="timed steps on each side")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    settings = vars(parser.parse_args())

    from rolecast.engine.models.local.cpu import cpu_environment

    with tempfile.TemporaryDirectory() as folder:
        state_file = Path(folder, "state.json")
        state_file.write_text(json.dumps(settings))
        for python, side in ((sys.executable, "ours"), (settings["trl_python"], "trl")):
            command = [python, __file__, "--side", side, str(state_file)]
            subprocess.run(
                command, check=True, env=os.environ | cpu_environment(), stdout=sys.stderr
            )
        print_report(json.loads(state_file.read_text()))


def print_report(run: dict[str, Any]) -> None:
    """Print the workload, TRL's sweep, and both sides' rates."""
    samples = [sample for batch in run["batches"] for sample in batch]
    tokens = sum(len(sample["input_ids"]) for sample in samples) / len(samples)
    print(
        f"{run['model']}, float32, rank {run['rank']}, {run['threads']} threads, batches of "
        f"{run['batch_size']}; {len(samples)} samples of {tokens:.0f} tokens on average"
    )
    print(f"\nTRL {run['trl_version']}, one step (our loss on it: {run['loss']:.4f})")
    for trial in run["sweep"]:
        print(f"  {trial['rate']:6.2f} samples/s  loss {trial['loss']:.4f}  {trial['settings']}")
    print(f"\nTRL       {run['trl']:6.2f} samples/s  {run['best']}")
    print(f"rolecast  {run['ours']:6.2f} samples/s")
    print(f"ratio     {run['ours'] / run['trl']:6.2f}")


def measure_rolecast(run: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Time our steps, and return the rate together with the batches, for TRL to train on."""
    import numpy as np
    import torch

    from rolecast.engine.store.output import Output
    from rolecast.engine.training.batches import epoch_batches
    from rolecast.engine.training.dataset import tokenize_dataset
    from rolecast.engine.training.run import plan_training_runs
    from rolecast.engine.training.trainer import Trainer
    from rolecast.schemas.students import Student

    torch.set_num_threads(run["threads"])
    student = Student(model=run["model"], batch_size=run["batch_size"], dtype="float32")
    [training_run] = plan_training_runs(Output.at(run["output"]), "benchmark", student, seed=0)
    dataset = tokenize_dataset(training_run, folder / "dataset")
    planned = epoch_batches(
        dataset.index, student.batch_size, balance_languages=False, seed=0, epoch=1
    )
    batches = [batch for batch in planned if len(batch) == student.batch_size][: run["steps"]]
    if not batches:
        sys.exit(f"{run['output']} has too few train samples for one batch")
    trainer = Trainer(student, dataset, seed=0, device=torch.device("cpu"))
    loss = trainer.step(trainer.sample_losses(batches[0]), 1e-4)
    started = time.perf_counter()
    for batch in batches:
        trainer.step(trainer.sample_losses(batch), 1e-4)
    seconds = time.perf_counter() - started

    def tokenised(sample: int) -> dict[str, list[int]]:
        [sequence] = dataset.sequences(sample)
        labels = np.where(sequence.loss_mask, sequence.tokens, -100)
        return {"input_ids": sequence.tokens.tolist(), "labels": labels.tolist()}

    timed = [sample for batch in batches for sample in batch]
    return {
        "ours": len(timed) / seconds,
        "loss": loss,
        "rank": student.rank,
        "batches": [[tokenised(sample) for sample in batch] for batch in batches],
    }


def measure_trl(run: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Find TRL's fastest settings that give our loss, and time it on our batches."""
    import torch
    from trl import __version__

    torch.set_num_threads(run["threads"])
    first = run["batches"][0]
    _fit_with_trl(run, folder, first[:2], SWEEP[0])
    sweep = [
        {"settings": settings, **_fit_with_trl(run, folder, first, settings)}
        for settings in SWEEP
        if run["batch_size"] % settings["per_device_train_batch_size"] == 0
    ]
    # Where samples in one row can see each other, the loss differs and the speed does not count.
    correct = [trial for trial in sweep if math.isclose(trial["loss"], run["loss"], rel_tol=1e-3)]
    if not correct:
        sys.exit(f"no setting of TRL gave our loss of {run['loss']}: {sweep}")
    best = max(correct, key=lambda trial: trial["rate"])["settings"]
    samples = [sample for batch in run["batches"] for sample in batch]
    rate = _fit_with_trl(run, folder, samples, best)["rate"]
    return {"trl": rate, "best": best, "sweep": sweep, "trl_version": __version__}


def _fit_with_trl(
    run: dict[str, Any], folder: Path, samples: list[dict[str, Any]], settings: dict[str, Any]
) -> dict[str, float]:
    from datasets import Dataset
    from peft import LoraConfig
    from transformers import TrainerCallback
    from trl import SFTConfig, SFTTrainer

    class Stopwatch(TrainerCallback):
        seconds = 0.0

        def on_step_begin(self, *_: Any, **__: Any) -> None:
            self.seconds -= time.perf_counter()

        def on_step_end(self, *_: Any, **__: Any) -> None:
            self.seconds += time.perf_counter()

    longest = max(len(sample["input_ids"]) for sample in samples)
    config = SFTConfig(
        output_dir=str(folder / "trl"),
        model_init_kwargs={"dtype": "float32"},
        use_cpu=True,
        bf16=False,
        gradient_checkpointing=False,
        num_train_epochs=1,
        learning_rate=1e-4,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
        **{"max_length": max(512, longest)} | settings,
    )
    lora = LoraConfig(
        task_type="CAUSAL_LM",
        r=run["rank"],
        lora_alpha=2 * run["rank"],
        target_modules="all-linear",
    )
    stopwatch = Stopwatch()
    trainer = SFTTrainer(
        run["model"],
        config,
        train_dataset=Dataset.from_list(samples),
        peft_config=lora,
        callbacks=[stopwatch],
    )
    # Packing makes fewer rows than samples, so the passes of a step are known only now.
    passes = len(trainer.train_dataset) / config.per_device_train_batch_size
    steps = math.ceil(len(samples) / run["batch_size"])
    trainer.args.gradient_accumulation_steps = math.ceil(passes / steps)
    loss = trainer.train().training_loss
    return {"rate": len(samples) / stopwatch.seconds, "loss": loss}


def _run_side(side: str, state_file: Path) -> None:
    run = json.loads(state_file.read_text())
    measure = measure_rolecast if side == "ours" else measure_trl
    state_file.write_text(json.dumps(run | measure(run, state_file.parent)))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--side"]:
        _run_side(sys.argv[2], Path(sys.argv[3]))
    else:
        main()
