"""The job file's `students`."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PrivateAttr,
    ValidationInfo,
    model_validator,
)

from .models import find_weights
from .section import Section

# RoleLLM's rank and rate are second-hand; the rest are as published.
PRESETS: dict[str, dict[str, Any]] = {
    "role_llm": {"recipes": ["role_gpt", "context_instruct"], "rank": 8, "learning_rate": 2e-4},
    "prompt_framework": {"epochs": 10, "learning_rate": 1e-4, "batch_size": 8},
    "character_llm": {
        "method": "full",
        "per_character": True,
        "epochs": 10,
        "learning_rate": 2e-5,
        "schedule": "cosine",
        "warmup": 0.04,
        "weight_decay": 0.1,
        "batch_size": 64,
        "max_length": 2048,
    },
    "role_personality": {"rank": 8, "epochs": 3},
}


class Retrieval(Section):
    """Prompting with the character's own exchanges, retrieved from the script for each question."""

    examples: int = Field(default=5, gt=0)
    keep_instruction: bool = False
    """Keep the description and catchphrases too. Otherwise the system prompt only names them."""


RetrievalOrOff = Annotated[
    Retrieval | None,
    BeforeValidator(
        lambda data: ({} if data else None) if isinstance(data, bool) else data,
        json_schema_input_type=Retrieval | bool | None,
    ),
]


class Student(Section):
    """A model to train."""

    model: str = Field(min_length=1)
    """A Hugging Face name, or a folder."""
    revision: str | None = None
    """The model's branch or commit."""
    trust_remote_code: bool = False
    """Run the Python code that comes with the model."""
    preset: Literal["role_llm", "prompt_framework", "character_llm", "role_personality"] | None = (
        None
    )
    """A paper's settings. Keys written beside it win."""

    recipes: list[str] | None = Field(default=None, min_length=1)
    """The recipes whose samples it learns from. Left out: all."""
    characters: list[str] | None = Field(default=None, min_length=1)
    """Whom it learns to play, each as Name or Work/Name. Left out: the whole cast."""
    per_character: bool = False
    """Train one adapter for each character, and not one for all of them."""
    balance_languages: bool = False
    """Give each language an equal share of an epoch, by repeating the rarer ones' samples."""
    thoughts: bool = True
    """Whether it learns the character's `<thought>` passages, or only what they say."""
    retrieval: RetrievalOrOff = None
    """Train and ask it with retrieved examples in place of the system instruction."""
    held_out: float = Field(default=0.05, ge=0, le=0.5)
    """The share of `train`, up to about 500 samples, that is kept back to measure loss on."""
    max_length: int = Field(default=2048, ge=16)
    """The most tokens of a sample. A longer one is cut at its end."""

    method: Literal["lora", "qlora", "full"] = "lora"
    """`qlora` is LoRA over a 4-bit base, and needs bitsandbytes. `full` tunes every weight."""
    rank: int = Field(default=16, gt=0)
    """LoRA's rank."""
    alpha: int | None = Field(default=None, gt=0)
    """LoRA's alpha. Left out: twice the rank."""
    target_modules: list[str] | None = Field(default=None, min_length=1)
    """The layers that get LoRA weights. Left out: every linear layer but the output."""
    epochs: int = Field(default=2, gt=0)
    batch_size: int = Field(default=16, gt=0)
    """Samples in one optimiser step, over all workers."""
    learning_rate: float | None = Field(default=None, gt=0)
    """The peak. Left out: 0.6 over the model's width for LoRA, a tenth of that for `full`."""
    schedule: Literal["linear", "cosine", "constant"] = "linear"
    """How the learning rate falls after the warm-up."""
    warmup: float = Field(default=0.05, ge=0, lt=1)
    """The share of steps over which the learning rate rises."""
    weight_decay: float = Field(default=0, ge=0)
    dtype: Literal["auto", "float32", "bfloat16"] = "auto"
    """The arithmetic's precision. The weights that are trained stay in float32."""

    workers: int = Field(default=1, gt=0)
    """Data-parallel workers, each with a copy of the model."""
    gpus: int | None = Field(default=None, ge=0, le=1)
    """GPUs for each worker. Left out: one if the cluster has any."""
    tokens_per_pass: int = Field(default=1024, gt=0)
    """The most tokens that a worker puts through the model at once. Lower it to save memory."""
    gradient_checkpointing: bool = False
    """Recompute activations: much less memory, and more time."""
    checkpoint_seconds: float = Field(default=60, ge=0)
    """The time between checkpoints. With 0, one is saved after every step."""

    _folder: Path | None = PrivateAttr(default=None)

    @property
    def weights(self) -> str:
        """As `ModelSpec.weights`."""
        return str(self._folder or self.model)

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, data: Any) -> Any:
        if isinstance(data, dict) and isinstance(data.get("preset"), str):
            return PRESETS.get(data["preset"], {}) | data
        return data

    @model_validator(mode="after")
    def _find_folder(self, info: ValidationInfo) -> Self:
        self._folder = self._folder or find_weights(self.model, info)
        return self


def _not_a_candidates_name(name: str) -> str:
    if name.lower() in ("teacher", "base") or name.lower().endswith("-base"):
        raise ValueError(
            f"rename the student '{name}': the judge keeps teacher, base and NAME-base for itself"
        )
    return name


StudentName = Annotated[
    str, Field(pattern=r"^[A-Za-z0-9][\w.-]*$"), AfterValidator(_not_a_candidates_name)
]
