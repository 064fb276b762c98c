"""The settings that a student's weights depend on, and which of them the user has changed."""

from pathlib import Path
from typing import Any

from ...schemas.students import Preference, Retrieval, Student
from ..models.weight_hashes import hash_base_model
from ..store.locations import local_model_path
from ..store.output import Output
from .record import TrainingRecord
from .retrieval import retrieval_digest

# These choose the samples, which are hashed themselves, or change only how the work is done.
_NOT_IN_SETTINGS = {
    "preset",
    "recipes",
    "characters",
    "per_character",
    "thoughts",
    "trust_remote_code",
    "workers",
    "gpus",
    "tokens_per_pass",
    "gradient_checkpointing",
    "checkpoint_seconds",
}


def training_settings(output: Output, student: Student, seed: int) -> dict[str, Any]:
    """Return all that the weights depend on, apart from the samples."""
    settings = student.model_dump(exclude=_NOT_IN_SETTINGS)
    settings["seed"] = seed
    settings["model"] = base_model_identity(student)
    if not student.thoughts:
        settings["thoughts"] = False
    if student.retrieval:
        settings["retrieved_from"] = retrieval_digest(output)
    return settings


def base_model_identity(student: Student) -> str:
    """Identify the base model by its Hugging Face name, or by a digest of its folder."""
    folder = Path(local_model_path(student.weights))
    if folder.is_absolute() and folder.is_dir():
        return hash_base_model(folder)
    return student.model


def setting_defaults() -> dict[str, Any]:
    """Return today's default of each setting that has one. A nested key has a dot in its name."""
    defaults = Student(model="any").model_dump(exclude={"model", *_NOT_IN_SETTINGS})
    sections = {"retrieval": Retrieval().model_dump(), "preference": Preference().model_dump()}
    return _flattened(sections) | _flattened(defaults)


def changed_settings(
    student: Student, settings: dict[str, Any], record: TrainingRecord
) -> list[str]:
    """List the settings that differ from the record's because the user wrote or removed a key.

    One that had its default then, and is not written now, differs only because our default moved.
    So does one that is newer than the record.
    """
    # What a preset gives counts as written.
    unwritten = (
        setting_defaults().keys() - _flattened(student.model_dump(exclude_unset=True)).keys()
    )
    recorded = _flattened(record.settings)
    changed = []
    for key, value in _flattened(settings).items():
        had_default = key not in recorded or recorded[key] == record.defaults.get(key)
        if recorded.get(key) != value and not (key in unwritten and had_default):
            changed.append(key.partition(".")[0])
    return list(dict.fromkeys(changed))


def _flattened(settings: dict[str, Any]) -> dict[str, Any]:
    """Replace each section by True, followed by its keys as `section.key`."""
    flat = {}
    for key, value in settings.items():
        if isinstance(value, dict):
            flat[key] = True
            flat |= {f"{key}.{name}": nested for name, nested in value.items()}
        else:
            flat[key] = value
    return flat
