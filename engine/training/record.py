"""`training.json`: the record, beside trained weights, of how they were trained."""

from typing import Any

import orjson
from pydantic import BaseModel, ConfigDict

from ...schemas.errors import BadInput
from ..store.storage.storage_path import StoragePath
from ..store.versioned import check_version

RECORD_FILE = "training.json"
CARD_FILE = "README.md"
TRAINED_ON_FILE = "trained_on.parquet"
"""One row for each sample trained on: `id`, `character_id`, `group` and a `question` hash."""
FORMAT_VERSION = 2


class DamagedRecord(BadInput):
    """A `training.json` cannot be read, so its adapter must be trained again."""


class _FrozenModel(BaseModel):
    """The base of the stored records, which do not change once made."""

    model_config = ConfigDict(frozen=True)


class TrainedCharacter(_FrozenModel):
    """A character, and how many of their samples were trained on."""

    character_id: str
    name: str
    work: str
    samples: int


class Counts(_FrozenModel):
    """What became of the student's samples. All counts but `cut` add up to their total."""

    trained: int
    held_out: int
    too_long: int
    """Left out: `max_length` ends before the character's first reply begins."""
    no_reply: int
    """Left out: the character never speaks."""
    refused: int = 0
    """Left out: the model's chat template refuses the turns."""
    cut: int
    """Kept, without what lies beyond `max_length`."""

    @property
    def left_out(self) -> int:
        """The samples that were neither trained on nor held out."""
        return self.too_long + self.no_reply + self.refused


class Step(_FrozenModel):
    """One optimiser step, counted from 1."""

    step: int
    loss: float
    learning_rate: float
    tokens: int
    """Those that carry loss."""


class Epoch(_FrozenModel):
    """One epoch's losses, in nats per token. Epoch 0 is the base model, before any training."""

    epoch: int
    train_loss: float | None
    held_out_loss: float | None


class HeldOutLoss(_FrozenModel):
    """The loss on the held-out samples after a step, in nats per token."""

    step: int
    loss: float


class PreferenceLog(BaseModel):
    """How preference training went, or has gone so far."""

    pairs: int = 0
    """Those in which the student's own reply differs from the preferred one."""
    edits: int = 0
    """The pairs that the user's edits gave."""
    steps: list[Step] = []
    held_out_loss: float | None = None
    """After the last step, on the same samples and scale as in supervised training."""


class WrittenFile(_FrozenModel):
    """A file as training wrote it."""

    size: int
    digest: str


class TrainingRecord(_FrozenModel):
    """The contents of `training.json`: settings, data and losses of one finished run."""

    format: int = FORMAT_VERSION
    student: str
    model: str
    character_id: str | None
    """Set where this is one of a per-character student's adapters."""
    settings: dict[str, Any]
    defaults: dict[str, Any] = {}
    """The settings' defaults at the time, by which a removed key is told from a changed default."""
    samples_digest: str
    samples_run: str | None = None
    """The run that published the samples."""
    weights_digest: str
    fault: str | None = None
    """What a later release found wrong with this training, which must then be done again."""
    files: dict[str, WrittenFile] = {}
    characters: list[TrainedCharacter]
    recipes: dict[str, int]
    languages: dict[str, int]
    counts: Counts
    workers: int
    packed: bool
    """Whether samples shared their prefix in a row; otherwise they ran as padded batches."""
    seconds: float
    epochs: list[Epoch]
    steps: list[Step]
    held_out_losses: list[HeldOutLoss] = []
    kept: HeldOutLoss | None = None
    """The step whose weights were kept, for its lowest held-out loss. Without one, the last was."""
    preference: PreferenceLog | None = None
    """The DPO that followed, from the kept step's weights."""


def read_record(folder: StoragePath) -> TrainingRecord | None:
    """Read a folder's `training.json`, or return None if it holds no finished training."""
    path = folder / RECORD_FILE
    if not path.is_file():
        return None
    content = path.read_bytes()
    try:
        check_version(path, orjson.loads(content)["format"], FORMAT_VERSION)
        return TrainingRecord.model_validate_json(content)
    except (ValueError, KeyError, TypeError):
        raise DamagedRecord(f"{path}: the file is damaged; run `rolecast train`") from None


def write_record(folder: StoragePath, record: TrainingRecord) -> None:
    """Write `training.json`, which makes the folder a finished adapter."""
    (folder / RECORD_FILE).write_atomic(record.model_dump_json(indent=1).encode())
