"""The job file's `students`."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    PrivateAttr,
    ValidationInfo,
    model_validator,
)

from .section import CANDIDATE_NAME_PATTERN, Section, true_means_defaults
from .weights import find_weights

TrainingPreset = Literal["role_llm", "prompt_framework", "character_llm", "role_personality"]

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
    """Prompting with the character's own exchanges, which are retrieved for each question.

    An example never holds the sample's answer, its `evidence` lines, or a line of a test question's
    passage, and the next best takes its place. So a candidate does not see the examples that a
    `role_gpt` sample's references were written with. Imported samples cite no lines, so their own
    passage may be shown. The `prompt tokens` column of `judge` shows the mean length of each
    candidate's prompts.
    """

    examples: int = Field(default=5, gt=0)
    """The exchanges that BM25 finds for the last question. They are shown as earlier turns, carry
    no loss, and take at most half of `max_length` or `context`. A character with no exchanges in
    their language keeps the system instruction.
    """
    keep_instruction: bool = False
    """Keep the description and catchphrases too. Otherwise the system prompt only names the
    character, and a sample's scene.
    """


RetrievalOrOff = Annotated[Retrieval | None, true_means_defaults(Retrieval)]


class Preference(Section):
    """DPO after supervised training, which prefers a sample's reply to the student's own."""

    pairs: int = Field(default=1000, gt=0)
    """The most pairs. Each is one of the character's turns in a sample that was trained on, and a
    reply that the supervised student draws for the same prompt. Replies that you edited in a review
    come first, each against the reply that it replaced.
    """
    beta: float = Field(default=0.1, gt=0)
    """DPO's beta. The higher it is, the nearer the student stays to its supervised weights."""
    nll_weight: float = Field(default=0.1, ge=0)
    """The weight of the ordinary loss on the preferred replies, which keeps them likely."""
    epochs: int = Field(default=1, gt=0)
    """The number of passes over the pairs, in the student's `batch_size` and `schedule`."""
    learning_rate: float | None = Field(default=None, gt=0)
    """The peak learning rate. The default is a tenth of the student's."""


# A checkpoint's digest covers these fields, so adding one makes interrupted training start again.
class Student(Section):
    """A model to train on the `train` split.

    Where a chat template rewrites earlier turns, as Qwen3's does, each turn becomes its own
    sequence. Turns alternate where it insists, and an open `<think>` is closed. A model with no
    template gets a plain one, saved with the student. A control token inside a message stays text.
    A sample is counted and left out as `too_long`, `no_reply`, or `refused` by the template.

    A base model that never learnt its template's end token ends on its own; lacking one, that
    token's weights are trained. Vision layers never are. Gradients are clipped to a norm of 1, and
    dropout is off. Training uses padded batches, and says so, if a trial shows that sharing
    openings makes a difference (as with state-space layers, convolutions or ALiBi), or if a sample
    exceeds the model's sliding window.
    """

    model: str = Field(min_length=1)
    """The base model: a Hugging Face name, or a folder relative to the job file or on S3."""
    revision: str | None = None
    """The model's branch or commit."""
    trust_remote_code: bool = False
    """Run the Python code that comes with the model."""
    preset: TrainingPreset | None = None
    """A paper's training settings. Keys written beside it take precedence. The rank and rate of
    `role_llm` are customary values, not confirmed as the paper's.
    """

    recipes: list[str] | None = Field(default=None, min_length=1)
    """The recipes whose samples it learns from. The default is all of them."""
    characters: list[str] | None = Field(default=None, min_length=1)
    """The characters that it learns, each written as Name or Work/Name. The default is the whole
    cast. In judging it answers for these, and also for `unseen` ones unless it is `per_character`.
    """
    per_character: bool = False
    """Train one adapter for each character. Otherwise one adapter plays them all, as the system
    message says.
    """
    balance_languages: bool = False
    """Give each language an equal share of an epoch, by repeating the rarer ones' samples."""
    thoughts: bool = True
    """Whether it learns the character's `<thought>` passages. With `false` they are removed, so it
    learns only what the character says.
    """
    retrieval: RetrievalOrOff = None
    """Prompt it with retrieved examples in place of the system instruction, in training, judging
    and `chat`. Its base model is prompted in the same way. `true` takes the defaults.
    """
    held_out: float = Field(default=0.05, ge=0, le=0.5)
    """The share of `train` that is kept back to measure loss on, in whole groups and up to about
    500 samples. It is measured up to four times an epoch, and the step with the lowest loss is
    kept. With fewer than 5 such samples, or 200 tokens of replies, the last step is.
    """
    max_length: int = Field(default=2048, ge=16)
    """The most tokens in a sample, unless the model's context is smaller. A longer sample is cut at
    its end. One that is cut before its first reply is left out as `too_long`.
    """

    method: Literal["lora", "qlora", "full"] = "lora"
    """`lora` trains an adapter. `qlora` does so over a 4-bit NF4 base, and needs `bitsandbytes`.
    `full` tunes every weight.
    """
    rank: int = Field(default=16, gt=0)
    """The rank of LoRA's matrices."""
    alpha: int | None = Field(default=None, gt=0)
    """LoRA's scale. The default is twice the rank."""
    target_modules: list[str] | None = Field(default=None, min_length=1)
    """The layers that get LoRA weights. The default is every linear layer but the output."""
    epochs: int = Field(default=2, gt=0)
    """The number of passes over the training samples."""
    batch_size: int = Field(default=16, gt=0)
    """The samples in one optimiser step, over all workers."""
    learning_rate: float | None = Field(default=None, gt=0)
    """The peak learning rate. The default is 0.6 divided by the model's width, which is 1e-3 for
    SmolLM2-135M and 1.5e-4 at a width of 4,096. For `full` it is a tenth of that.
    """
    schedule: Literal["linear", "cosine", "constant"] = "linear"
    """How the learning rate falls after the warm-up."""
    warmup: float = Field(default=0.05, ge=0, lt=1)
    """The share of steps over which the learning rate rises."""
    weight_decay: float = Field(default=0, ge=0)
    """AdamW's weight decay, which applies to matrices only."""
    dtype: Literal["auto", "float32", "bfloat16"] = "auto"
    """The precision of the arithmetic. `auto` is `bfloat16` where the hardware has it, and
    otherwise `float32`. The weights that are trained always stay in `float32`.
    """
    preference: Annotated[Preference | None, true_means_defaults(Preference)] = None
    """Follow supervised training with preference training. `true` takes the defaults."""

    workers: int = Field(default=1, gt=0)
    """The number of data-parallel workers. Each reserves one CPU and its GPU, and holds a whole
    copy of the model. CPU workers spread over the nodes, and those on one node divide all its
    cores.
    """
    gpus: int | None = Field(default=None, ge=0, le=1)
    """GPUs for each worker. The default is 1 if the cluster has any."""
    tokens_per_pass: int = Field(default=1024, gt=0)
    """The most tokens that a worker puts through the model at once, though a longer sample runs
    alone. Lower it to save memory.
    """
    gradient_checkpointing: bool = False
    """Recompute activations in the backward pass, which takes much less memory and more time."""
    checkpoint_seconds: float = Field(default=60, ge=0)
    """The seconds between checkpoints. With 0, one is saved after every step. Raise it for a large
    `full` model.
    """

    _folder: Path | None = PrivateAttr(default=None)

    @property
    def weights(self) -> str:
        """What to load: the absolute path of a folder, or else the model's name."""
        return str(self._folder or self.model)

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, data: Any) -> Any:
        if isinstance(data, dict) and isinstance(data.get("preset"), str):
            return PRESETS.get(data["preset"], {}) | data
        return data

    @model_validator(mode="after")
    def _find_weights_folder(self, info: ValidationInfo) -> Self:
        self._folder = self._folder or find_weights(self.model, info)
        return self


def _refuse_reserved_name(name: str) -> str:
    if name.lower() in ("teacher", "base") or name.lower().endswith("-base"):
        raise ValueError(
            f"rename the student '{name}': the judge keeps teacher, base and NAME-base for itself"
        )
    return name


StudentName = Annotated[
    str, Field(pattern=CANDIDATE_NAME_PATTERN), AfterValidator(_refuse_reserved_name)
]
