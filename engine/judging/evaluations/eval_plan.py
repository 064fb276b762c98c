"""Dividing the interview, personality and motivation evaluations into shards."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ....schemas.errors import BadInput
from ....schemas.job import Job
from ....schemas.models import ModelSpec
from ....schemas.records import Character
from ...characters.published import read_characters, read_script
from ...execution.shard import ShardResult
from ...hashing import digest
from ...recipes.personality.published import trained_item_groups
from ...store.opencc_pins import pinned_chinese_script
from ...store.output import Output
from ...store.storage.storage_path import StoragePath
from ...templates import Prompts
from ...text.language import primary_language
from ..candidates import JudgedModel
from ..leakage import former_train_groups
from ..questions import cast_splits, trained_samples
from ..schedule import judge_model
from .eval_answers import EvalAnswerShard
from .eval_items import EvalCharacter, EvalItem, trait_of
from .eval_questions import EvalQuestions
from .eval_ratings import RatingShard
from .motivation import MotivationShard


class _CharacterItems(NamedTuple):
    """A character, and the questions that they are to be asked."""

    character: EvalCharacter
    items: list[EvalItem]


class EvalPlan:
    """The shards of three steps: the teacher writes questions, candidates answer, the judge rates.

    Creating it checks the user's files. It has no shards for a job that names no evaluation.
    """

    def __init__(
        self,
        job: Job,
        output: Output,
        candidates: Sequence[JudgedModel],
        folder: StoragePath,
    ) -> None:
        self._job = job
        self._output = output
        self._candidates = candidates
        self._folder = folder
        self._judge = judge_model(job)
        self._planned: list[_CharacterItems] = []
        self.warnings: list[str] = []
        self.motivation_shards: list[MotivationShard] = []
        if not (job.judge.interviews or job.judge.personality or job.judge.motivation):
            return
        if not self._judge:
            raise BadInput(
                "judge: interviews, personality and motivation need a model to ask and rate; "
                "name judge.model"
            )
        former_groups = former_train_groups(job, output)
        self._plan_items(former_groups)
        self._plan_motivation(job.teacher or self._judge, former_groups)
        self.warnings += _answer_file_warnings(candidates)

    def add_motivation_items(self, results: Sequence[ShardResult[list[EvalItem]]]) -> None:
        """Add the questions that `motivation_shards` wrote to their characters' items."""
        # There is a result for every character, or for none.
        for (character, items), result in zip(self._planned, results, strict=False):
            items.extend(result.value or ())
            name = character.profile.name
            failed = result.stats.failed.total()
            if failed:
                self.warnings.append(
                    f"{failed} of the teacher's motivation questions on {name} were unusable, "
                    "and are left out."
                )
            elif result.finished and not result.value:
                self.warnings.append(
                    f"{name} has no held-out scene to ask about motives. Raise splits.test, or "
                    "give judge.motivation.file."
                )

    def answer_shards(self) -> list[EvalAnswerShard]:
        """Return a shard for each candidate and each character whom it plays."""
        if not self._judge:
            return []
        spec = self._job.judge.interviews
        interviewer = spec.interviewer if spec and spec.interviewer else self._judge
        return [
            EvalAnswerShard(
                candidate=candidate.name,
                character=character,
                items=items,
                model=candidate.models[character.id],
                retrieval=candidate.retrieval,
                interviewer=interviewer,
                rounds=spec.rounds if spec else 0,
                part=self._folder / f"eval-answers-{digest(candidate.name, character.id)}.parquet",
            )
            for candidate in self._candidates
            for character, planned in self._planned
            if character.id in candidate.models
            if (items := _items_for(candidate, planned))
        ]

    def rating_shards(self) -> list[RatingShard]:
        """Return a shard for each character who has answers to be rated."""
        if not self._judge:
            return []
        rated = {candidate.name for candidate in self._candidates if not candidate.is_judge}
        answers = [shard for shard in self.answer_shards() if shard.candidate in rated]
        shards = [
            RatingShard(
                character=character,
                items=items,
                model=self._judge,
                answer_parts={
                    shard.candidate: shard.part for shard in answers if shard.character is character
                },
                part=self._folder / f"ratings-{digest(character.id)}.parquet",
            )
            for character, items in self._planned
        ]
        return [shard for shard in shards if shard.size]

    def _plan_items(self, former_groups: set[str]) -> None:
        """Choose the items of each character of the cast."""
        splits = dict(cast_splits(self._output).iter_rows())
        cast = read_characters(self._output)
        questions = EvalQuestions(self._job, self._output, cast)
        trained_groups = _trained_groups(self._output, former_groups)
        prompts = Prompts.load(self._output, self._job.prompts)
        for profile in cast:
            character = self._eval_character(profile, splits[profile.character_id], prompts)
            items = questions.items_for(character, trained_groups)
            self._planned.append(_CharacterItems(character, items))
            labels = questions.labels.get(character.id, {})
            self.warnings += _unscored_trait_warnings(profile.name, labels, items)

    def _plan_motivation(self, writer: ModelSpec, former_groups: set[str]) -> None:
        spec = self._job.judge.motivation
        if spec and not spec.file:
            self.motivation_shards = [
                MotivationShard(
                    character=character,
                    model=writer,
                    size=spec.questions,
                    former_train_groups=former_groups,
                )
                for character, _ in self._planned
            ]

    def _eval_character(self, profile: Character, split: str, prompts: Prompts) -> EvalCharacter:
        speaks_chinese = primary_language(profile.language) == "zh"
        lines = read_script(self._output, profile.work) if speaks_chinese else ()
        chinese = pinned_chinese_script(profile, lines, self._output)
        return EvalCharacter(
            profile=profile,
            split=split,
            prompts=prompts.in_script(chinese),
            seed=self._job.seed,
            traditional=chinese.traditional,
        )


def _items_for(candidate: JudgedModel, items: list[EvalItem]) -> list[EvalItem]:
    """Give the judge's own model only multiple choice, which is scored without the judge."""
    return [item for item in items if item.letters] if candidate.is_judge else items


def _trained_groups(output: Output, former_groups: set[str]) -> set[str]:
    """Return the group of every question that `train` asks, or that a student was trained on."""
    trained = trained_samples(output, former_groups)
    groups = set(trained.select("group").unique().collect()["group"])
    return groups | former_groups | trained_item_groups(trained)


def _unscored_trait_warnings(
    name: str, labels: dict[str, str], items: Sequence[EvalItem]
) -> Iterator[str]:
    asked = {trait_of(item.scale_item) for item in items if item.scale_item}
    unscored = [trait for trait in labels if trait not in asked]
    if unscored:
        yield (
            f"{name} is not scored on {', '.join(unscored)}: no item in their "
            "language is held out. Give more in judge.personality.items."
        )


def _answer_file_warnings(candidates: Sequence[JudgedModel]) -> Iterator[str]:
    names = [candidate.name for candidate in candidates if candidate.replies is not None]
    if names:
        yield (
            f"{', '.join(names)}: an answer file cannot be asked new questions, so it has no "
            "interview, personality or motivation scores."
        )
