"""The job file's `recipes` and `filters`."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from .models import ModelSpec, Sampling
from .section import JobPath, Section, unknown_key

# These share the recipes' names in the journal, the plan and the counts of failures.
_STEPS = ("attribution", "profile", "instructions")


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

    def target(self, weight: float) -> int:
        # Rounding first keeps 10 x 1.1 from becoming 12.
        return math.ceil(round(self.samples * weight, 6))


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
    prompting: Literal["dialogue", "few_shot", "zero_shot"] = "dialogue"
    """The exchanges as chat turns, pasted into one prompt, or left out."""
    show_plain_answer: bool = False
    """Show the teacher an instruction's plain answer, to be said in the character's voice."""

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
    segment_words: int | None = Field(default=None, ge=40)
    """The longest passage, if `context` allows. Left out: 1,000, or 200 for a local teacher."""


class OwnExchange(Section):
    """Something said to a character, and their answer."""

    question: str = Field(min_length=1)
    answer: str = Field(min_length=1)


class PlotQuestionsOptions(RecipeOptions):
    """The Prompt Framework: What, Where and Why questions on plots."""

    source: Literal["passages", "memory"] | None = None
    """Where plots come from. Left out: passages, or the teacher's memory if there are none."""
    segment_words: int | None = Field(default=None, ge=40)
    """The longest passage. Left out: 1000, or 200 for a local teacher."""
    review: bool = True
    """Ask whether each plot is authentic, interactive and self-contained."""
    examples: int = Field(default=5, ge=0)
    """Exchanges retrieved from the script for each question."""
    exchanges: dict[str, list[OwnExchange]] = {}
    """By Name or Work/Name: the user's own examples, shown in place of retrieved ones."""


class ExperiencesOptions(RecipeOptions):
    """Character-LLM's experiences: whole scenes, with the character's thoughts."""

    rounds: int = Field(default=6, ge=1, le=40)
    """A round is the partner's line, and the character's thought and reply."""
    words: int = Field(default=600, ge=30)
    """The length asked for a dialogue, thoughts included."""
    scenes: int | None = Field(default=None, ge=1, le=20)
    """Asked for in one call on a passage. Left out: 5, or 1 of a local teacher."""
    segment_words: int | None = Field(default=None, ge=40)
    """The longest passage. Left out: 1000, or 200 for a local teacher."""


class ProtectiveOptions(RecipeOptions):
    """Character-LLM's protective experiences: staying puzzled by what lies outside one's world."""

    rounds: int = Field(default=3, ge=1, le=20)
    topics: list[str] | None = Field(default=None, min_length=1)
    """What the partner presses on, in place of the built-in topics."""
    review: bool = True
    """Ask whether each topic really lies outside the character's world."""


class PersonalityOptions(RecipeOptions):
    """RolePersonality: interviews with the questions of psychological scales."""

    scales: list[str] | None = Field(default=None, min_length=1)
    """Left out, all of them."""
    items: JobPath | None = None
    """A file of items (`scale`, `dimension`, `question` or `item`) to replace the built-in ones."""
    conversation_share: float = Field(default=0.2, ge=0, le=1)
    """The share of samples that are conversations across the dimensions of one scale."""
    turns: int = Field(default=5, ge=2, le=20)
    """Questions in a conversation."""
    examples: int = Field(default=5, ge=0)
    """Exchanges retrieved from the script for each sample."""
    review: bool = True
    """Ask whether each question suits the character."""
    labels: dict[str, dict[str, dict[str, Literal["high", "low"]]]] = {}
    """By Name or Work/Name, scale and dimension. An answer that contradicts one is rejected."""


class CustomRecipeOptions(RecipeOptions):
    """A user's own recipe. Further keys are handed to it as attributes."""

    model_config = ConfigDict(extra="allow")

    use: str
    """`package.module:function`, or `file.py:function` beside the job file."""


class Recipes(Section):
    """Built-in recipes by their names; any other name needs `use`."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, CustomRecipeOptions] = Field(init=False)  # pyright: ignore[reportIncompatibleVariableOverride]

    role_gpt: RoleGptOptions | None = None
    context_instruct: ContextInstructOptions | None = None
    plot_questions: PlotQuestionsOptions | None = None
    experiences: ExperiencesOptions | None = None
    protective: ProtectiveOptions | None = None
    personality: PersonalityOptions | None = None
    script: RecipeOptions | None = None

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
            if name.lower() in _STEPS:
                raise ValueError(f"'{name}' is one of rolecast's own steps; rename the recipe")
        return {name: {} if options is None else options for name, options in data.items()}


class Review(Section):
    """A model's review of each reply that the other filters pass, at one more request each."""

    model: ModelSpec | None = None
    """Left out, the recipe's teacher."""
    questions: list[Literal["answers", "in_style", "correct"]] = ["answers", "in_style", "correct"]
    """Which of RoleLLM's audit questions are asked."""
    policy: str | None = Field(default=None, pattern=r"\S")
    """What the data must not hold, in your own words. A breach is rejected as `unsafe`."""

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if not self.questions and not self.policy:
            raise ValueError("a review needs `questions` or a `policy`")
        return self


def _switch(given: Any) -> Any:
    return ({} if given else None) if isinstance(given, bool) else given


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
            "shared_reply",
        ]
    ] = []
    """Built-in filters that are not applied."""
    custom: list[str] = []
    """The user's own filters, each `package.module:function` or `file.py:function`."""
    review: Annotated[
        Review | None, BeforeValidator(_switch, json_schema_input_type=Review | bool | None)
    ] = None
    """`true`, or its settings, to have a model review the samples."""

    @property
    def models(self) -> list[ModelSpec]:
        """Those that the filters name for themselves."""
        return [self.review.model] if self.review and self.review.model else []
