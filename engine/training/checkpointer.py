"""What happens between two steps: saving a checkpoint, reporting progress, and stopping."""

import time
from collections.abc import Callable

from .checkpoints import checkpoint_path, load_checkpoint, save_checkpoint
from .pairs import SampledReplies
from .run import TrainingProgress, TrainingRun
from .trainer import Trainer

ReportProgress = Callable[[TrainingProgress], bool]
"""Shows how far training has come, and returns whether it should stop."""


class Checkpointer:
    """Holds all that a checkpoint does. Creating it resumes the trainer, if there is one.

    Every worker has one, and must make the same calls.
    """

    def __init__(self, run: TrainingRun, trainer: Trainer, report: ReportProgress) -> None:
        self._run = run
        self._trainer = trainer
        self._report = report
        self._path = checkpoint_path(run, trainer.dataset)
        state, self.log = load_checkpoint(self._path)
        trainer.load_state(state)
        self.sampled = SampledReplies.from_state(state)
        self.start_stage("step", done=0, total=0)
        self._saved_at = time.monotonic()

    def start_stage(self, unit: str, *, done: int, total: int) -> None:
        """Begin to count and time a stage of `total` units, such as steps."""
        self._unit = unit
        self._total = total
        self._done_at_start = done
        self._seconds_at_start = self.log.seconds
        self._started_at = time.monotonic()

    def should_stop(self, done: int, loss: float | None) -> bool:
        """Save a checkpoint if one is due, and report. If this returns True, one has been saved."""
        elapsed = time.monotonic() - self._started_at
        self.log.seconds = self._seconds_at_start + elapsed
        has_work_left = done < self._total
        is_due = time.monotonic() - self._saved_at >= self._run.student.checkpoint_seconds
        if has_work_left and is_due:
            self.save()

        progress = TrainingProgress(
            title=self._run.title,
            unit=self._unit,
            step=done,
            steps=self._total,
            loss=loss,
            held_out_loss=None if self.log.preference else self.log.latest_held_out_loss,
            seconds_left=elapsed / (done - self._done_at_start) * (self._total - done),
        )
        stop_requested = self._trainer.rank == 0 and self._report(progress)
        # Only the worker of rank 0 hears the request, and all must stop at the same step.
        should_stop = self._trainer.sum_over_workers(float(stop_requested)) > 0
        if has_work_left and should_stop:
            self.save()
            return True
        return False

    def save(self) -> None:
        """Replace the checkpoint."""
        if self._trainer.rank == 0:
            save_checkpoint(self._path, self._trainer.state() | self.sampled.state(), self.log)
            self._saved_at = time.monotonic()
