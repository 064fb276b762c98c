"""The job file's top-level keys. Each of its sections has a module of its own."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, PrivateAttr, ValidationInfo, field_validator, model_validator

from .addresses import filters_with_addresses, judge_with_addresses, recipe_with_addresses
from .datasets import Dataset
from .errors import BadInput
from .facts import FactSpec
from .filters import Filters
from .judge import JudgeSpec
from .models import ModelSpec
from .recipe_options import (
    ChatsOptions,
    PersonalityOptions,
    RecipeOptions,
    ScenesOptions,
)
from .recipes import Recipes
from .section import JobPath, Section, job_folder, string_means_key
from .sources import CastSpec, Source
from .students import Student, StudentName

SourceOrPath = Annotated[Source, string_means_key("path", accepts=Source | str)]
DatasetOrPath = Annotated[Dataset, string_means_key("path", accepts=Dataset | str)]
FactOrText = Annotated[FactSpec, string_means_key("text", accepts=FactSpec | str)]
Share = Annotated[float, Field(ge=0, le=1)]


class Splits(Section):
    """What is held out of training."""

    test: Share = 0.1
    """The share of samples that go to `test`. The source's lines are divided first, and a sample
    has the split of the lines that it rests on. Other samples are divided by their group, such as
    an instruction or a topic.
    """
    canon: Share = 0.15
    """The share of each character's real lines that is held out to measure likeness. Nothing but
    judging sees them. A character with under 30 speeches keeps them all. Lowering it gives lines
    back for good; raising it applies only to new text, until `generate --redraft`.
    """
    unseen: Share | list[str] = 0.0
    """Characters who are held out whole, as a share of the cast or a list of names. All their
    samples go to `unseen`, and no other character's prompts or samples hold their speeches. This
    covers imported characters too, whatever their rows say.
    """


class Job(Section):
    """A job file: the sources, the teacher, what to generate, whom to train and how to judge.

    Paths are relative to the job file. Only `output`, `sources` and `teacher` are needed.

    An unknown key is refused with its line and the nearest known key. The file may have 64 levels,
    and its YAML aliases may repeat 5,000,000 characters.
    """

    output: JobPath
    """Where the tables, the journal and the adapters go: a folder that every node can reach, or
    `s3://bucket/prefix`. On S3, a run holds the output by rewriting `.hold` every 5 s. A second run
    is refused, or takes over once that object is 60 s old. A run that finds its lock taken stops
    buying, and publishes nothing. Each shard uploads its replies every 0.1 s, which adds that and
    one or two uploads to a request's time.
    """
    sources: list[SourceOrPath] = []
    """The scripts, novels, tables, cards and biographies to read. They may be left out if
    `cast.characters` describes the whole cast, or if the job has `datasets`.
    """
    datasets: list[DatasetOrPath] = []
    """Ready-made samples, which are published beside any that are generated."""
    teacher: ModelSpec | None = None
    """The model that writes the samples. It may be left out if they all come from `datasets` or
    from the `scenes` and `script` recipes, and then no profile is drafted.
    """
    seed: int = 0
    """Fixes the splits and every other random choice, including the order of training samples, the
    groups held out for loss, and LoRA's first weights. Changing it buys most samples anew, and
    leaves the stored split of the source as it is.
    """
    workers: int | None = Field(default=None, gt=0)
    """The number of Ray actors that run shards. By default there is one for each CPU, at most 32,
    but never fewer than one for each node that offers CPUs. They reserve nothing, so they neither
    wait for room nor make an autoscaler add nodes. While no node offers CPUs, one runs on the head.
    """
    budget_usd: float | None = Field(default=None, ge=0)
    """A hard cap in US dollars over all runs into this output and all API models. Every API model
    then needs a `price`.
    """
    cast: CastSpec = CastSpec()
    """Which speakers become characters, and what you know about them."""
    facts: list[FactOrText] = []
    """Who knows what, and [what is secret](lore.md)."""
    splits: Splits = Splits()
    """What is held out of training."""
    recipes: Recipes = Recipes(scenes=ScenesOptions(), chats=ChatsOptions())
    """The kinds of sample to make, and how many for each character. Only the recipes listed are
    run, and `lore` and `secrets` if the job has a secret. Without this key, an output keeps those
    of its first run: `scenes`, 5 to 20 `chats` (5 from a small teacher), and any that a student
    names. If someone has no scenes, as with a card, `role_gpt` and `context_instruct` are added.
    Above 25 cards, each gets fewer samples.
    """
    prompts: JobPath | None = None
    """A folder of Jinja templates that replace the built-in ones of the same name."""
    filters: Filters = Filters()
    """Which replies are rejected. By default every rule is on, and the review is off."""
    exclude: list[str] = []
    """Ids of samples to reject as `excluded`. The next `generate` replaces each with a sample on
    another question, which does not count against `patience`. An id that no stored sample has is
    refused. Taking an id off the list restores the sample at no cost.
    """
    review: JobPath = Field(default="review.jsonl", validate_default=True)
    """The local file of [your decisions on samples](review.md), which need not exist yet."""
    students: dict[StudentName, Student] = {}
    """The models to train, by name. The names `teacher`, `base` and `NAME-base` are reserved for
    judging.
    """
    judge: JudgeSpec = JudgeSpec()
    """How the students and other candidates are scored."""

    _folder: Path = PrivateAttr(default_factory=Path.cwd)
    _file: Path | None = PrivateAttr(default=None)
    _overridden_recipes: tuple[str, ...] = PrivateAttr(default=())

    @property
    def file(self) -> Path | None:
        """The path of the job file, or None if the job was not read from one."""
        return self._file

    @property
    def folder(self) -> Path:
        """The folder that the job's relative paths start from."""
        return self._folder

    @property
    def own_files(self) -> list[Path]:
        """The job file and its decisions, which may lie in a folder of inputs and are none."""
        return [*filter(None, [self._file]), Path(self.review)]

    @property
    def overridden_recipes(self) -> tuple[str, ...]:
        """The recipes that `--set` changes or adds, if the job file itself lists none."""
        return self._overridden_recipes

    @property
    def lists_recipes(self) -> bool:
        """Whether the job names its recipes, and so takes none of the output's default ones."""
        return "recipes" in self.model_fields_set and not self._overridden_recipes

    @property
    def generates(self) -> bool:
        """Whether the job has a cast to write samples for, rather than only importing samples."""
        characters = self.cast.characters.values()
        return bool(self.sources) or any(character.description for character in characters)

    @property
    def judge_model(self) -> ModelSpec | None:
        """The LLM judge: `judge.model`, or else the teacher."""
        return self.judge.model or self.teacher

    @property
    def required_teacher(self) -> ModelSpec:
        """The job's teacher. Raises `BadInput` if the job has none."""
        if self.teacher is None:
            raise BadInput(f"{self._file or 'the job'}: add the key 'teacher'")
        return self.teacher

    @property
    def has_judging(self) -> bool:
        """Whether `run` has a student, a candidate or an evaluation to judge."""
        evaluations = (self.judge.interviews, self.judge.personality, self.judge.motivation)
        return bool(
            self.students or self.judge.candidates or self.judge.playtest or any(evaluations)
        )

    @property
    def personality_labels(self) -> Mapping[str, Mapping[str, Mapping[str, str]]]:
        """The labels that the personality evaluation compares with: its own, or the recipe's."""
        for section in (self.judge.personality, *self._personality_recipes()):
            if section and section.labels:
                return section.labels
        return {}

    @property
    def personality_items(self) -> str | None:
        """The user's file of items for the personality evaluation: its own, or the recipe's."""
        for section in (self.judge.personality, *self._personality_recipes()):
            if section and section.items:
                return section.items
        return None

    def teacher_of(self, options: RecipeOptions) -> ModelSpec | None:
        """Return the model that writes a recipe's samples: its own teacher, or else the job's."""
        return options.teacher or self.teacher

    def models_of(self, options: RecipeOptions) -> list[ModelSpec]:
        """Return the models that a recipe's samples need. Fallbacks are not among them."""
        return [*filter(None, [self.teacher_of(options), options.helper]), *self.filters.models]

    def models(self, stage: Literal["generate", "judge"]) -> list[ModelSpec]:
        """Return the models that the job file names for a stage. Students are not among them."""
        if stage == "judge":
            return self.judge.models()
        if not self.generates:
            return []
        recipes = self.recipes.chosen().values()
        return [model for options in recipes for model in self.models_of(options)]

    def _personality_recipes(self) -> list[PersonalityOptions]:
        return [options for _, options in self.recipes if isinstance(options, PersonalityOptions)]

    @field_validator("review")
    @classmethod
    def _check_review_is_local(cls, path: str) -> str:
        if "://" in path:
            raise ValueError("name a local file")
        return path

    @field_validator("recipes")
    @classmethod
    def _fill_recipes_addresses(cls, recipes: Recipes, info: ValidationInfo) -> Recipes:
        placed = {
            name: recipe_with_addresses(options, info.data.get("teacher"))
            for name, options in recipes.chosen().items()
            if options.teacher or options.helper
        }
        return recipes.model_copy(update=placed) if placed else recipes

    @field_validator("filters")
    @classmethod
    def _fill_reviewers_address(cls, filters: Filters, info: ValidationInfo) -> Filters:
        return filters_with_addresses(filters, info.data.get("teacher"))

    @field_validator("judge")
    @classmethod
    def _fill_judges_addresses(cls, judge: JudgeSpec, info: ValidationInfo) -> JudgeSpec:
        return judge_with_addresses(judge, info.data.get("teacher"))

    @model_validator(mode="after")
    def _check_required_keys(self) -> Self:
        if not self.generates and not self.datasets:
            raise ValueError(
                "add the key 'sources', or describe someone under cast.characters, "
                "or bring ready-made samples under 'datasets'"
            )
        if self.facts and not self.generates:
            raise ValueError(
                "'facts' need a cast: add 'sources', or describe someone under cast.characters"
            )
        if self.generates and self.teacher is None:
            if any(options.needs_teacher for options in self.recipes.chosen().values()):
                raise ValueError("add the key 'teacher', or list only `scenes` under 'recipes'")
            if self.filters.review and not self.filters.review.model:
                raise ValueError("add the key 'teacher', or give filters.review a `model`")
        return self

    @model_validator(mode="after")
    def _remember_location(self, info: ValidationInfo) -> Self:
        self._folder = job_folder(info)
        context = info.context or {}
        self._file = context.get("file")
        self._overridden_recipes = context.get("overridden_recipes", ())
        return self
