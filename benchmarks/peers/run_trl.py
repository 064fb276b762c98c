"""Timing TRL's SFTTrainer on tokenised samples, under the settings that may be its fastest."""

import math
import sys
import tempfile
import time
from contextlib import redirect_stdout
from typing import Any, NamedTuple

import torch
from datasets import Dataset
from peft import LoraConfig
from transformers import TrainerCallback
from trl import SFTConfig, SFTTrainer

from rolecast.schemas.students import Student

TokenizedSample = dict[str, list[int]]
"""`input_ids`, and `labels` that are -100 where there is no loss."""

_PADDING_FREE = {"padding_free": True, "max_length": None}
# On a CPU a padding token costs as much as any, so larger padded batches are only slower.
SETTINGS: dict[str, dict[str, Any]] = {
    "one at a time": {"per_device_train_batch_size": 1},
    "2 of like length": {
        "per_device_train_batch_size": 2,
        "train_sampling_strategy": "group_by_length",
    },
    "2 padding-free": {"per_device_train_batch_size": 2, **_PADDING_FREE},
    "4 padding-free": {"per_device_train_batch_size": 4, **_PADDING_FREE},
    "packing": {"per_device_train_batch_size": 1, "packing": True},
}
_MIN_PACKED_TOKENS = 512


class Fit(NamedTuple):
    """The result of one epoch."""

    rate: float
    """Samples a second, in the optimiser steps alone."""
    training_loss: float
    model: Any


class _Stopwatch(TrainerCallback):
    seconds = 0.0

    def on_step_begin(self, *_: Any, **__: Any) -> None:
        self.seconds -= time.perf_counter()

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self.seconds += time.perf_counter()


def fit(
    student: Student,
    first_weights: dict[str, torch.Tensor],
    samples: list[TokenizedSample],
    setting: str,
) -> Fit:
    """Train an adapter for one epoch, with the student's rank, rate, batch size and precision."""
    longest = max(len(sample["input_ids"]) for sample in samples)
    settings: dict[str, Any] = {"max_length": max(_MIN_PACKED_TOKENS, longest)} | SETTINGS[setting]
    lora = LoraConfig(
        task_type="CAUSAL_LM",
        r=student.rank,
        lora_alpha=2 * student.rank,
        target_modules="all-linear",
    )
    stopwatch = _Stopwatch()
    # Its logs would come between the figures.
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(sys.stderr):
        config = SFTConfig(
            output_dir=folder,
            model_init_kwargs={"dtype": student.dtype},
            use_cpu=True,
            bf16=student.dtype == "bfloat16",
            gradient_checkpointing=False,
            num_train_epochs=1,
            learning_rate=student.learning_rate or 0,
            lr_scheduler_type="constant",
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            **settings,
        )
        trainer: Any = SFTTrainer(
            student.weights,
            config,
            train_dataset=Dataset.from_list(samples),
            peft_config=lora,
            callbacks=[stopwatch],
        )
        trainer.model.load_state_dict(first_weights, strict=False)
        # Packing makes fewer rows than samples, so the passes of a step are known only now.
        passes = len(trainer.train_dataset) / config.per_device_train_batch_size
        steps = math.ceil(len(samples) / student.batch_size)
        trainer.args.gradient_accumulation_steps = math.ceil(passes / steps)
        loss = trainer.train().training_loss
    return Fit(len(samples) / stopwatch.seconds, loss, trainer.model)


@torch.no_grad()
def mean_loss(model: Any, samples: list[TokenizedSample]) -> float:
    """Return the loss of a token, by a plain forward pass for each sample."""
    total = 0.0
    tokens = 0
    for sample in samples:
        inputs = {name: torch.tensor([values]) for name, values in sample.items()}
        count = sum(label != -100 for label in sample["labels"][1:])
        total += model(**inputs).loss.item() * count
        tokens += count
    return total / tokens
