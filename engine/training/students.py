"""Trained students as later stages see them: their models, staleness and leaked test samples.

Nothing here imports torch.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import polars as pl

from ...schemas.errors import BadInput
from ...schemas.job import Job
from ...schemas.models import ModelSpec
from ...schemas.students import Student
from ..hashing import digest
from ..name_lookup import matches_name
from ..store.output import Output
from ..store.tables import read_part, scan_table
from .adapter_files import check_no_other_weights, find_damage
from .record import (
    RECORD_FILE,
    TRAINED_ON_FILE,
    DamagedRecord,
    TrainingRecord,
    read_record,
)
from .run import ROWS_PER_READ, TrainingRun, adapter_folder, plan_training_runs, question_digest
from .settings import base_model_identity, changed_settings


def base_model(student: Student) -> ModelSpec:
    """Return the model that the student starts from."""
    return _local_spec(student, model=student.weights, revision=student.revision)


def tuned_model(output: Output, name: str, student: Student, character_id: str) -> ModelSpec | None:
    """Return the model that plays a character, or None if a per-character student has none.

    Stale weights are still returned, unless they are damaged or belong to another base.
    """
    folder = adapter_folder(output, name, character_id if student.per_character else None)
    record = read_record(folder)
    if record is None or not _is_in_use(record, student):
        training_records(output, name, student)  # It raises if the student is not trained at all.
        return None
    damage = find_damage(output, folder, record)
    if damage:
        raise BadInput(f"{folder}: {damage}; run `rolecast train`")
    check_no_other_weights(folder, record)
    settings = record.settings
    if (
        settings["model"] != base_model_identity(student)
        or settings["revision"] != student.revision
    ):
        raise BadInput(
            f"students.{name}: it was trained from another model or revision than {student.model} "
            "is now; run `rolecast train`, or name the one that it was trained from"
        )
    if settings["method"] == "full":
        # The folder's name outlives its weights, and stored replies are found by name.
        return _local_spec(student, model=str(folder), revision=record.weights_digest)
    return _local_spec(
        student, model=student.weights, revision=student.revision, adapter=str(folder)
    )


def training_records(output: Output, name: str, student: Student) -> list[TrainingRecord]:
    """Read the record of each of the student's adapters. Raises `BadInput` if it has none yet."""
    folder = output.student(name)
    if student.per_character:
        stored = list(_character_records(output, name))
    else:
        stored = [read_record(folder)]
    records = [record for record in stored if record and _is_in_use(record, student)]
    if not records:
        raise BadInput(f"{folder}: the student '{name}' is not trained yet; run `rolecast train`")
    return records


def weights_digest(records: Iterable[TrainingRecord]) -> str:
    """Combine the digests of all of a student's adapters into one."""
    return digest(sorted(record.weights_digest for record in records))


def stale_warning(job: Job, output: Output, name: str) -> str | None:
    """Return a warning if the student's weights are not those that the job would train now."""
    try:
        reason = stale_reason(output, name, job.students[name], job.seed)
    except BadInput as error:
        reason = str(error)
    if not reason:
        return None
    return f"{name} is stale: {reason}. `rolecast train` brings it up to date."


def stale_reason(output: Output, name: str, student: Student, seed: int) -> str | None:
    """Say why `train` would train this student now, such as "the samples changed", or None."""
    for run in plan_training_runs(output, name, student, seed):
        if reason := reason_to_train(run):
            return f"{reason} ({run.character_id})" if run.character_id else reason
    return None


def reason_to_train(run: TrainingRun) -> str | None:
    """Say why a run must be trained, or None if its folder is up to date."""
    try:
        record = read_record(run.folder)
    except DamagedRecord:
        return f"its {RECORD_FILE} is damaged"
    if record is None:
        return "it is not trained yet"
    damage = find_damage(run.output, run.folder, record)
    if damage:
        return damage
    if record.fault:
        return record.fault
    changed = changed_settings(run.student, run.settings, record)
    if changed:
        return f"{', '.join(changed)} changed"
    if record.samples_digest != run.samples_digest:
        return "the samples changed"
    return None


def leaked_samples(output: Output, name: str, student: Student) -> set[str]:
    """Find the ids of samples now in `test` or `unseen` that are no fair test of this student.

    It was trained on a test sample's group or question, or on an unseen character. That happens
    when `splits` changes after training, or imported rows divide a group between splits.
    """
    eval_samples = scan_table(output, "samples").filter(pl.col("split") != "train")
    leaked: set[str] = set()
    for character_id, trained_on in _trained_on(output, name, student):
        samples = eval_samples
        if character_id:
            samples = samples.filter(character_id=character_id)
        leaked.update(_overlapping_ids(samples, trained_on))
    return leaked


def trained_groups(output: Output, name: str, student: Student) -> set[str]:
    """Return the groups that the student's weights were trained on, whatever their split is now."""
    return {group for _, rows in _trained_on(output, name, student) for group in rows["group"]}


def _trained_on(
    output: Output, name: str, student: Student
) -> Iterator[tuple[str | None, pl.DataFrame]]:
    """Yield each adapter's character, if it has one of its own, and its `TRAINED_ON_FILE`."""
    for record in training_records(output, name, student):
        folder = adapter_folder(output, name, record.character_id)
        # A damaged adapter plays nobody: `tuned_model` refuses it.
        if not find_damage(output, folder, record):
            yield record.character_id, read_part(folder / TRAINED_ON_FILE)


def _character_records(output: Output, name: str) -> Iterator[TrainingRecord]:
    """Yield the readable records of a student's subfolders, but not of the user's copies."""
    for path in sorted(output.student(name).glob(f"[!.]*/{RECORD_FILE}")):
        with suppress(DamagedRecord):
            record = read_record(path.parent)
            if record and path.parent == adapter_folder(output, name, record.character_id):
                yield record


def _overlapping_ids(samples: pl.LazyFrame, trained_on: pl.DataFrame) -> Iterator[str]:
    characters = set(trained_on["character_id"])
    groups = set(trained_on["group"])
    questions = set(trained_on.select("character_id", "question").drop_nulls().rows())
    columns = samples.select("id", "character_id", "split", "group", "messages")
    for batch in columns.collect_batches(chunk_size=ROWS_PER_READ):
        for sample_id, character_id, split, group, messages in batch.iter_rows():
            if split == "unseen":
                overlaps = character_id in characters
            else:
                overlaps = group in groups or (character_id, question_digest(messages)) in questions
            if overlaps:
                yield sample_id


def _is_in_use(record: TrainingRecord, student: Student) -> bool:
    """Dropping a character from the job file keeps their adapter, but puts it out of use."""
    if not student.per_character or not student.characters:
        return True
    return any(
        matches_name(query, character.character_id, character.name, character.work)
        for query in student.characters
        for character in record.characters
    )


def _local_spec(student: Student, **fields: Any) -> ModelSpec:
    return ModelSpec(
        kind="local", gpus=student.gpus, trust_remote_code=student.trust_remote_code, **fields
    )
