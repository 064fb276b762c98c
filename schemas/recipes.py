"""The job file's `recipes` and `filters`."""

from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from .models import ModelSpec, Sampling
from .section import JobPath, Section, unknown_key


class RecipeOptions(Section):
    """The keys that every recipe takes."""

    samples: int = Field(default=20, ge=0)
    """Kept samples a character (times its weight), all splits together."""
    tries: int = Field(default=3, ge=1, le=10)
    """Replies bought for one answer before its question is given up."""
    patience: float = Field(default=4, ge=0)
    """A shard gives up once it has lost this many candidates for each one kept, plus twenty."""
    teacher: ModelSpec | None = None
    """Stands in for the job's teacher."""
    sampling: Sampling = Sampling()


class RoleGptOptions(RecipeOptions):
    """RoleLLM's RoleGPT: general instructions, answered in the character's voice."""

    samples: int = Field(default=40, ge=0)
    instructions: JobPath | None = None
    """JSON Lines (`instruction`, optional `input` and `output`), or one instruction a line."""
    shuffle: bool = False
    """Give each character their own order of the file. Adding to the file then reshuffles."""
    examples: int = Field(default=5, ge=0)
    """Exchanges retrieved from the script for each instruction."""
    references: int = Field(default=5, ge=1, le=5)
    """Answers bought for a test or unseen question, the sample's own included."""

    @model_validator(mode="after")
    def _shuffle_needs_a_file(self) -> Self:
        if self.shuffle and not self.instructions:
            raise ValueError("shuffle needs an instructions file")
        return self


class ContextInstructOptions(RecipeOptions):
    """RoleLLM's Context-Instruct: questions on what the character knows."""

    script_share: float = Field(default=0.5, ge=0, le=1)
    """The share of questions drawn from the script; the rest come from the description."""
    questions: int | None = Field(default=None, ge=1, le=20)
    """Asked for in one call. Left out: 3 on a segment and 10 without; 1 of a local teacher."""
    segment_words: int = Field(default=1000, ge=40)
    """The longest segment. The teacher's `context` may lower it."""


class CustomRecipeOptions(RecipeOptions):
    """A user's own recipe. Further keys are handed to it as attributes."""

    model_config = ConfigDict(extra="allow")

    use: str
    """`package.module:function`, or `file.py:function` beside the job file."""


class Recipes(Section):
    """Built-in recipes by their names; any other name needs `use`."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, CustomRecipeOptions]  # pyright: ignore[reportIncompatibleVariableOverride]

    role_gpt: RoleGptOptions | None = None
    context_instruct: ContextInstructOptions | None = None

    def chosen(self) -> dict[str, RecipeOptions]:
        return {name: options for name, options in self if options and options.samples}

    @model_validator(mode="before")
    @classmethod
    def _check_names(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        for name, options in data.items():
            if name not in cls.model_fields and not (
                isinstance(options, dict) and "use" in options
            ):
                raise unknown_key(str(name), list(cls.model_fields))
            if not (str(name).isidentifier() and name.isascii() and name[0] != "_"):
                raise ValueError(f"name the recipe '{name}' with letters, digits and underscores")
        return {name: {} if options is None else options for name, options in data.items()}


class Filters(Section):
    """Settings of the filters. Changing one re-screens stored replies, and buys only the gap."""

    similarity: float = Field(default=0.65, gt=0, le=1)
    """Two questions at least this alike are near-duplicates; 1 finds only exact repeats."""
    blocklist: list[str] = []
    """Words and phrases that no question or reply may hold, matched whole and in any case."""
    off: list[
        Literal[
            "refusal",
            "ai_identity",
            "repetition",
            "wrong_language",
            "blocklist",
            "speaks_for_user",
            "third_person",
            "prompt_leak",
            "copied_example",
            "echo",
        ]
    ] = []
    """Built-in filters that are not applied."""
    custom: list[str] = []
    """The user's own filters, each `package.module:function` or `file.py:function`."""
