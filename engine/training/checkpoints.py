"""A run's state between steps: one safetensors file, with the log as JSON in its header."""

import os
from pathlib import Path

import torch
from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from ...schemas.errors import BadInput
from ..hashing import digest
from .examples import Examples
from .record import Epoch, Step
from .selection import Course

FORMAT_VERSION = 1


class Log(BaseModel):
    """What has happened so far. The next step is the one after the last in `steps`."""

    seconds: float = 0
    epochs: list[Epoch] = []
    steps: list[Step] = []


def checkpoint_path(course: Course, examples: Examples) -> Path:
    """Named by all that the weights depend on, so that no other run can find it."""
    key = digest(FORMAT_VERSION, course.settings, course.samples_digest, examples.digest)
    return course.checkpoints / f"{key}.safetensors"


def save_checkpoint(path: Path, state: dict[str, torch.Tensor], log: Log) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    header = {"rolecast.format": str(FORMAT_VERSION), "log": log.model_dump_json()}
    save_file({name: tensor.contiguous() for name, tensor in state.items()}, partial, header)
    with partial.open("rb+") as file:
        os.fsync(file.fileno())
    partial.replace(path)


def load_checkpoint(path: Path) -> tuple[dict[str, torch.Tensor], Log]:
    """Both are empty where there is no checkpoint."""
    if not path.exists():
        return {}, Log()
    try:
        with safe_open(path, "pt") as file:
            names = file.keys()
            state = {name: file.get_tensor(name) for name in names}
            return state, Log.model_validate_json(file.metadata()["log"])
    except SafetensorError:
        raise BadInput(f"{path}: the checkpoint is damaged; delete it to train anew") from None
