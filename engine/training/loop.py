"""The training loop of one adapter, from its start or its checkpoint to its saved folder."""

import math
import time
from collections.abc import Callable

import torch

from ...schemas.errors import BadInput
from ...schemas.students import Student
from .batches import epoch_batches
from .checkpoints import checkpoint_path, load_checkpoint, save_checkpoint
from .dataset import TokenizedDataset
from .held_out import can_choose_step, steps_to_check
from .record import Epoch, HeldOutLoss, Step
from .run import TrainingProgress, TrainingRun
from .save_student import save_student
from .trainer import Trainer


def train_adapter(
    run: TrainingRun,
    dataset: TokenizedDataset,
    device: torch.device,
    report: Callable[[TrainingProgress], bool],
) -> bool:
    """Train and save one adapter. Every worker makes this call.

    The worker of rank 0 calls `report` after each step. If that returns True, all workers stop and
    return False, with a checkpoint saved.
    """
    return _TrainingLoop(run, dataset, device).train(report)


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


class _TrainingLoop:
    """One worker's way through the epochs, resumed from the checkpoint if there is one."""

    def __init__(self, run: TrainingRun, dataset: TokenizedDataset, device: torch.device) -> None:
        self._run = run
        self._dataset = dataset
        self._checkpoint = checkpoint_path(run, dataset)
        self._trainer = Trainer(run.student, dataset, run.seed, device)
        self._is_leader = self._trainer.rank == 0
        state, self._log = load_checkpoint(self._checkpoint)
        self._trainer.load_state(state)
        del state  # It is as large as the weights and the optimiser's state together.
        if not self._log.epochs:
            base_loss = self._trainer.held_out_loss() if dataset.counts.held_out else None
            self._log.epochs.append(Epoch(epoch=0, train_loss=None, held_out_loss=base_loss))
        self._resumed_steps = len(self._log.steps)
        self._resumed_seconds = self._log.seconds
        self._started_at = time.monotonic()
        self._saved_at = self._started_at

    def train(self, report: Callable[[TrainingProgress], bool]) -> bool:
        student = self._run.student
        for epoch in range(len(self._log.epochs), student.epochs + 1):
            batches = epoch_batches(
                self._dataset.index,
                batch_size=student.batch_size,
                balance_languages=student.balance_languages,
                seed=self._run.seed,
                epoch=epoch,
            )
            steps_per_epoch = len(batches)
            total_steps = steps_per_epoch * student.epochs
            done_in_epoch = len(self._log.steps) - (epoch - 1) * steps_per_epoch
            checked_steps = steps_to_check(self._dataset, steps_per_epoch)
            for step_in_epoch, batch in enumerate(batches[done_in_epoch:], done_in_epoch + 1):
                self._step(batch, total_steps)
                if step_in_epoch in checked_steps:
                    self._check_held_out_loss()
                if step_in_epoch == steps_per_epoch:
                    self._end_epoch(epoch, steps_per_epoch)
                if self._checkpoint_and_report(report, total_steps):
                    return False
        if self._log.best:
            self._trainer.restore_best()
        if self._is_leader:
            save_student(self._run, self._trainer, self._log)
        return True

    def _step(self, batch: list[int], total_steps: int) -> None:
        trainer = self._trainer
        steps_done = len(self._log.steps)
        factor = learning_rate_factor(self._run.student, steps_done, total_steps)
        learning_rate = trainer.peak_learning_rate * factor
        loss = trainer.step(batch, learning_rate)
        if not math.isfinite(loss) or not trainer.gradient.sum().isfinite():
            raise BadInput(
                f"students.{self._run.title}: training diverged at step {steps_done + 1}; set a "
                f"learning_rate below {trainer.peak_learning_rate:.2g}, or dtype: float32"
            )
        tokens = self._dataset.count_loss_tokens(batch)
        step = Step(step=steps_done + 1, loss=loss, learning_rate=learning_rate, tokens=tokens)
        self._log.steps.append(step)

    def _end_epoch(self, epoch: int, steps_per_epoch: int) -> None:
        steps = self._log.steps[-steps_per_epoch:]
        tokens = sum(step.tokens for step in steps)
        train_loss = sum(step.loss * step.tokens for step in steps) / tokens
        result = Epoch(epoch=epoch, train_loss=train_loss, held_out_loss=self._latest_held_out())
        self._log.epochs.append(result)

    def _check_held_out_loss(self) -> None:
        """Measure it, and set the weights aside if it is the lowest so far."""
        log = self._log
        measured = HeldOutLoss(step=len(log.steps), loss=self._trainer.held_out_loss())
        log.held_out_losses.append(measured)
        is_lowest = log.best is None or measured.loss < log.best.loss
        if is_lowest and can_choose_step(self._dataset):
            log.best = measured
            self._trainer.keep_as_best()

    def _latest_held_out(self) -> float | None:
        measured = self._log.held_out_losses
        return measured[-1].loss if measured else self._log.epochs[-1].held_out_loss

    def _checkpoint_and_report(
        self, report: Callable[[TrainingProgress], bool], total_steps: int
    ) -> bool:
        """Save a checkpoint if one is due, and report the step. Returns whether to stop early."""
        elapsed = time.monotonic() - self._started_at
        self._log.seconds = self._resumed_seconds + elapsed
        has_steps_left = len(self._log.steps) < total_steps
        is_due = time.monotonic() - self._saved_at >= self._run.student.checkpoint_seconds
        if has_steps_left and is_due:
            self._save_checkpoint()

        stop_requested = self._is_leader and report(self._progress(total_steps, elapsed))
        # Only the leader hears the request, and all workers must stop at the same step.
        should_stop = self._trainer.sum_over_workers(float(stop_requested)) > 0
        if has_steps_left and should_stop:
            self._save_checkpoint()
            return True
        return False

    def _save_checkpoint(self) -> None:
        if self._is_leader:
            save_checkpoint(self._checkpoint, self._trainer.state(), self._log)
            self._saved_at = time.monotonic()

    def _progress(self, total_steps: int, elapsed: float) -> TrainingProgress:
        steps_done = len(self._log.steps)
        seconds_per_step = elapsed / (steps_done - self._resumed_steps)
        return TrainingProgress(
            title=self._run.title,
            step=steps_done,
            steps=total_steps,
            loss=self._log.steps[-1].loss,
            held_out_loss=self._latest_held_out(),
            seconds_left=seconds_per_step * (total_steps - steps_done),
        )
