"""The students' loss curves, as the report draws them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath
from statistics import fmean

import polars as pl

from ...schemas.job import Job
from ..store.output import Output
from ..store.parquet_files import read_footer
from ..store.storage.storage_path import StoragePath
from ..store.tables import read_part
from ..training.record import (
    RECORD_FILE,
    TRAINED_ON_FILE,
    DamagedRecord,
    TrainingRecord,
    read_record,
)
from .queries import scan_or_empty
from .truncate import MAX_NAME_BYTES, truncate

_MAX_ADAPTERS_PER_STUDENT = 8
_MAX_POINTS = 200


@dataclass(frozen=True)
class LossCurve:
    """One adapter's training and held-out losses, as points of a step and a loss."""

    student: str
    character: str | None
    """Set if the student has an adapter for each character."""
    adapters: int
    """The number that the student has in all."""
    model: str
    samples: int
    samples_held_out: int
    gone: int
    """The number of samples that it was trained on and that are no longer in `train`."""
    train: list[tuple[float, float]]
    held_out: list[tuple[float, float]]
    kept_step: int
    """The step whose weights the student has."""


def loss_curves(job: Job, output: Output) -> Iterator[LossCurve]:
    """Yield a curve for each of the first few trained adapters of each student."""
    train_ids = scan_or_empty(output, "samples").filter(split="train").select("id").collect()
    for name, student in job.students.items():
        pattern = f"[!.]*/{RECORD_FILE}" if student.per_character else RECORD_FILE
        folders = sorted(path.parent for path in output.student(name).glob(pattern))
        for folder in folders[:_MAX_ADAPTERS_PER_STUDENT]:
            record = _usable_record(folder)
            if not record:
                continue
            character = None
            if record.character_id:
                character = truncate(record.characters[0].name, MAX_NAME_BYTES)
            yield LossCurve(
                student=name,
                character=character,
                adapters=len(folders),
                # Only the name, since the page is made to be passed on and a model can be a folder.
                model=PurePath(record.model).name,
                samples=record.counts.trained,
                samples_held_out=record.counts.held_out,
                gone=_count_removed_samples(folder, train_ids),
                train=_train_points(record),
                held_out=_held_out_points(record),
                kept_step=record.kept.step if record.kept else len(record.steps),
            )


def _usable_record(folder: StoragePath) -> TrainingRecord | None:
    """Return the adapter's record, unless it is damaged or has no step to draw."""
    try:
        record = read_record(folder)
    except DamagedRecord:
        return None
    return record if record and record.steps else None


def _count_removed_samples(adapter_folder: StoragePath, train_ids: pl.DataFrame) -> int:
    path = adapter_folder / TRAINED_ON_FILE
    if not path.exists() or read_footer(path) is None:
        return 0
    trained_ids = read_part(path, ["id"])
    return len(trained_ids.join(train_ids, on="id", how="anti"))


def _train_points(record: TrainingRecord) -> list[tuple[float, float]]:
    """Return a point for each step, or on a long run for the mean of each window of steps."""
    width = len(record.steps) // _MAX_POINTS + 1
    windows = (record.steps[start : start + width] for start in range(0, len(record.steps), width))
    return [(steps[-1].step, round(fmean(step.loss for step in steps), 4)) for steps in windows]


def _held_out_points(record: TrainingRecord) -> list[tuple[float, float]]:
    steps_per_epoch = len(record.steps) / max(record.epochs[-1].epoch, 1)
    losses = {
        epoch.epoch * steps_per_epoch: epoch.held_out_loss
        for epoch in record.epochs
        if epoch.held_out_loss is not None
    }
    losses |= {measured.step: measured.loss for measured in record.held_out_losses}
    return [(step, round(loss, 4)) for step, loss in sorted(losses.items())]
