"""One logged optimiser step, at the learning rate that the schedule gives it."""

import math
from collections.abc import Iterable

import torch

from ...schemas.errors import BadInput
from ...schemas.students import Student
from .record import Step
from .run import TrainingRun
from .trainer import Trainer


def take_step(
    run: TrainingRun,
    trainer: Trainer,
    losses: Iterable[torch.Tensor],
    *,
    steps_done: int,
    total_steps: int,
    peak_rate: float,
    tokens: int,
    rate_key: str = "learning_rate",
) -> Step:
    """Step on `losses`. If that diverges, raise a `BadInput` that names `rate_key`."""
    learning_rate = peak_rate * learning_rate_factor(run.student, steps_done, total_steps)
    loss = trainer.step(losses, learning_rate)
    if not math.isfinite(loss) or not trainer.gradient.sum().isfinite():
        raise BadInput(
            f"students.{run.title}: training diverged at step {steps_done + 1}; set a "
            f"{rate_key} below {peak_rate:.2g}, or dtype: float32"
        )
    return Step(step=steps_done + 1, loss=loss, learning_rate=learning_rate, tokens=tokens)


def learning_rate_factor(student: Student, step: int, total_steps: int) -> float:
    """Return the fraction of the peak learning rate at a step, counted from 0. It is never 0."""
    warmup_steps = math.ceil(student.warmup * total_steps)
    if step < warmup_steps:
        return (step + 1) / (warmup_steps + 1)
    decayed = (step - warmup_steps) / (total_steps - warmup_steps)
    factors = {
        "constant": 1.0,
        "linear": 1 - decayed,
        "cosine": (1 + math.cos(math.pi * decayed)) / 2,
    }
    return factors[student.schedule]
