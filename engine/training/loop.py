"""The training loop of one adapter, from its start or its checkpoint to its saved folder."""

import torch

from .batches import epoch_batches
from .checkpointer import Checkpointer, ReportProgress
from .dataset import TokenizedDataset
from .held_out import can_choose_step, steps_to_check
from .preference import PreferenceLoop
from .record import Epoch, HeldOutLoss
from .run import TrainingRun
from .save_student import save_student
from .steps import take_step
from .trainer import Trainer


def train_adapter(
    run: TrainingRun, dataset: TokenizedDataset, device: torch.device, report: ReportProgress
) -> bool:
    """Train and save one adapter. Every worker makes this call.

    The worker of rank 0 calls `report` after each step. If that returns True, all workers stop and
    return False, with a checkpoint saved.
    """
    trainer = Trainer(run.student, dataset, run.seed, device)
    checkpointer = Checkpointer(run, trainer, report)
    resumes_preference = checkpointer.log.preference is not None
    if not resumes_preference and not _SupervisedLoop(run, trainer, checkpointer).train():
        return False
    preference = run.student.preference
    if preference and not PreferenceLoop(run, preference, trainer, checkpointer).train():
        return False
    if trainer.rank == 0:
        save_student(run, trainer, checkpointer.log)
    return True


class _SupervisedLoop:
    """One worker's way through the epochs, from where the checkpoint left off."""

    def __init__(self, run: TrainingRun, trainer: Trainer, checkpointer: Checkpointer) -> None:
        self._run = run
        self._trainer = trainer
        self._dataset = trainer.dataset
        self._checkpointer = checkpointer
        self._log = checkpointer.log

    def train(self) -> bool:
        """Return whether it finished. If so, the trainer has the weights that are to be kept."""
        log = self._log
        if not log.epochs:
            base_loss = self._trainer.held_out_loss() if self._dataset.counts.held_out else None
            log.epochs.append(Epoch(epoch=0, train_loss=None, held_out_loss=base_loss))
        steps_per_epoch = len(self._batches(epoch=1))
        total_steps = steps_per_epoch * self._run.student.epochs
        checked_steps = steps_to_check(self._dataset, steps_per_epoch)
        self._checkpointer.start_stage("step", done=len(log.steps), total=total_steps)
        for epoch in range(len(log.epochs), self._run.student.epochs + 1):
            done_in_epoch = len(log.steps) - (epoch - 1) * steps_per_epoch
            batches = self._batches(epoch)[done_in_epoch:]
            for step_in_epoch, batch in enumerate(batches, done_in_epoch + 1):
                self._step(batch, total_steps)
                if step_in_epoch in checked_steps:
                    self._check_held_out_loss()
                if step_in_epoch == steps_per_epoch:
                    self._end_epoch(epoch, steps_per_epoch)
                if self._checkpointer.should_stop(len(log.steps), log.steps[-1].loss):
                    return False
        if log.best:
            self._trainer.restore_best()
        return True

    def _batches(self, epoch: int) -> list[list[int]]:
        student = self._run.student
        return epoch_batches(
            self._dataset.index,
            batch_size=student.batch_size,
            balance_languages=student.balance_languages,
            seed=self._run.seed,
            epoch=epoch,
        )

    def _step(self, batch: list[int], total_steps: int) -> None:
        step = take_step(
            self._run,
            self._trainer,
            self._trainer.sample_losses(batch),
            steps_done=len(self._log.steps),
            total_steps=total_steps,
            peak_rate=self._trainer.peak_learning_rate,
            tokens=self._dataset.count_loss_tokens(batch),
        )
        self._log.steps.append(step)

    def _check_held_out_loss(self) -> None:
        """Measure it, and set the weights aside if it is the lowest so far."""
        log = self._log
        measured = HeldOutLoss(step=len(log.steps), loss=self._trainer.held_out_loss())
        log.held_out_losses.append(measured)
        is_lowest = log.best is None or measured.loss < log.best.loss
        if is_lowest and can_choose_step(self._dataset):
            log.best = measured
            self._trainer.keep_as_best()

    def _end_epoch(self, epoch: int, steps_per_epoch: int) -> None:
        log = self._log
        steps = log.steps[-steps_per_epoch:]
        tokens = sum(step.tokens for step in steps)
        train_loss = sum(step.loss * step.tokens for step in steps) / tokens
        result = Epoch(epoch=epoch, train_loss=train_loss, held_out_loss=log.latest_held_out_loss)
        log.epochs.append(result)
