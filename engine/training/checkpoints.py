"""Checkpoints: one safetensors file of weights and optimiser state, with the log in its header."""

import torch
from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from ...schemas.errors import BadInput
from ..hashing import digest
from ..store.storage.storage_path import StoragePath
from .dataset import TokenizedDataset
from .record import Epoch, HeldOutLoss, PreferenceLog, Step
from .run import TrainingRun
from .write_errors import as_os_errors

FORMAT_VERSION = 1


class TrainingLog(BaseModel):
    """The steps and epochs that are done. Training resumes after the last of `steps`."""

    seconds: float = 0
    epochs: list[Epoch] = []
    steps: list[Step] = []
    held_out_losses: list[HeldOutLoss] = []
    best: HeldOutLoss | None = None
    """The lowest so far of a step that may be kept. Its weights are in the checkpoint too."""
    preference: PreferenceLog | None = None
    """Set once supervised training is over and preference training has begun."""

    @property
    def latest_held_out_loss(self) -> float | None:
        """The held-out loss as it was last measured in supervised training."""
        measured = self.held_out_losses
        return measured[-1].loss if measured else self.epochs[-1].held_out_loss


def checkpoint_path(run: TrainingRun, dataset: TokenizedDataset) -> StoragePath:
    """Name a checkpoint by all that its weights depend on, so that no other run can find it."""
    settings = dict(run.settings)
    if not run.student.preference:
        # Stored checkpoints of supervised training are named without it.
        del settings["preference"]
    key = digest(FORMAT_VERSION, settings, run.samples_digest, dataset.digest)
    return run.checkpoint_folder / f"{key}.safetensors"


def save_checkpoint(path: StoragePath, state: dict[str, torch.Tensor], log: TrainingLog) -> None:
    """Replace the checkpoint atomically."""
    # A kill while saving leaves a temporary file, which is as large as the weights.
    for leftover in path.parent.glob(f".{path.name}.*"):
        leftover.unlink()
    header = {"rolecast.format": str(FORMAT_VERSION), "log": log.model_dump_json()}
    tensors = {name: tensor.contiguous() for name, tensor in state.items()}
    with path.atomic_file() as temp_path, as_os_errors(temp_path):
        save_file(tensors, temp_path, header)


def load_checkpoint(path: StoragePath) -> tuple[dict[str, torch.Tensor], TrainingLog]:
    """Read a checkpoint's state and log. Both are empty where there is no checkpoint."""
    if not path.exists():
        return {}, TrainingLog()
    try:
        with path.as_local() as local_path, safe_open(local_path, "pt") as file:
            names = file.keys()
            state = {name: file.get_tensor(name) for name in names}
            return state, TrainingLog.model_validate_json(file.metadata()["log"])
    except SafetensorError:
        raise BadInput(f"{path}: the checkpoint is damaged; delete it to train anew") from None
