"""Dividing the interview, personality and motivation evaluations into shards."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ....schemas.errors import BadInput
from ....schemas.job import Job
from ....schemas.models import ModelSpec
from ...characters.published import read_characters
from ...execution.shard import ShardResult
from ...hashing import digest
from ...interleave import interleave
from ...recipes.personality.published import trained_item_groups
from ...store.output import Output
from ...store.storage.storage_path import StoragePath
from ...templates import Prompts
from ...text.language import primary_language
from ..candidates import JudgedModel
from ..leakage import former_train_groups
from ..questions import cast_splits, trained_samples
from ..schedule import judge_model
from ..scores import Evaluation
from .eval_answers import EvalAnswerShard
from .eval_items import EvalCharacter, EvalItem
from .eval_questions import EvalQuestions
from .eval_ratings import RatingShard
from .motivation import MotivationShard, trained_scenes_by_work
from .motivation_checks import MotivationCheckShard
from .rater_checks import RaterCheckShard, are_enough_checks, rater_check_shard

_MAX_NAMES_SHOWN = 5
_NO_SCENE = (
    "no score, since they are in no scene that is held out for test questions. Raise "
    "`splits.test`, or give `judge.motivation.file`"
)
_NO_USABLE_QUESTION = "no score, since the teacher wrote no usable question"


class _CharacterItems(NamedTuple):
    """A character, and the questions that they are to be asked."""

    character: EvalCharacter
    items: list[EvalItem]


class EvalPlan:
    """The shards of three steps: the teacher writes questions, candidates answer, the judge rates.

    Creating it checks the user's files. It has no shards for a job that names no evaluation.
    """

    def __init__(
        self, job: Job, output: Output, candidates: Sequence[JudgedModel], folder: StoragePath
    ) -> None:
        self._job = job
        self._output = output
        self._candidates = candidates
        self._folder = folder
        self._judge = judge_model(job)
        self._planned: list[_CharacterItems] = []
        self._names_by_gap: dict[tuple[Evaluation, str], list[str]] = defaultdict(list)
        self.warnings: list[str] = []
        self.motivation_shards: list[MotivationShard] = []
        if not (job.judge.interviews or job.judge.personality or job.judge.motivation):
            return
        if not self._judge:
            raise BadInput(
                "judge: interviews, personality and motivation need a model to ask and rate; "
                "name judge.model"
            )
        self._prompts = Prompts.load(output, job.prompts)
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
            if result.finished and not result.value:
                reason = _NO_USABLE_QUESTION if failed else _NO_SCENE
                self._names_by_gap["motivation", reason].append(name)
            elif failed:
                self.warnings.append(
                    f"{failed} of the teacher's motivation questions on {name} were unusable, "
                    "and are left out."
                )

    def not_evaluated(self) -> dict[Evaluation, list[str]]:
        """Return, by evaluation, sentences that say who has no score and why."""
        sentences: dict[Evaluation, list[str]] = {}
        for (evaluation, reason), names in self._names_by_gap.items():
            shown = ", ".join(names[:_MAX_NAMES_SHOWN])
            if len(names) > _MAX_NAMES_SHOWN:
                shown += f" and {len(names) - _MAX_NAMES_SHOWN} more"
            sentences.setdefault(evaluation, []).append(f"{shown}: {reason}.")
        return sentences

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

    def rating_shards(self) -> list[RatingShard | RaterCheckShard | MotivationCheckShard]:
        """Return the judge's shards: its checks, and one for each character with rated answers."""
        if not self._judge:
            return []
        rated = {candidate.name for candidate in self._candidates if not candidate.is_judge}
        answer_parts: dict[str, dict[str, StoragePath]] = defaultdict(dict)
        for shard in self.answer_shards():
            if shard.candidate in rated:
                answer_parts[shard.character.id][shard.candidate] = shard.part
        shards = [
            RatingShard(
                character=character,
                items=items,
                model=self._judge,
                answer_parts=answer_parts[character.id],
                part=self._folder / f"ratings-{digest(character.id)}.parquet",
            )
            for character, items in self._planned
        ]
        ratings = [shard for shard in shards if shard.size]
        checks = [*self._rater_checks(self._judge, ratings), *self._motivation_checks(self._judge)]
        return [*checks, *ratings]

    def _rater_checks(
        self, judge: ModelSpec, ratings: Sequence[RatingShard]
    ) -> Iterator[RaterCheckShard]:
        """Yield a check of each evaluation that is rated, in each language of its templates."""
        if not are_enough_checks(self._job.judge.checks):
            return
        rated: set[tuple[Evaluation, str]] = set()
        for shard in ratings:
            language = "zh" if primary_language(shard.character.profile.language) == "zh" else "en"
            for item in shard.items:
                if not item.letters:
                    rated.add(("personality" if item.scale_item else "interviews", language))
        for evaluation, language in sorted(rated):
            yield rater_check_shard(
                self._job, self._output, self._prompts, evaluation, language, judge, self._folder
            )

    def _motivation_checks(self, judge: ModelSpec) -> Iterator[MotivationCheckShard]:
        """Yield the checks of the teacher's questions, which are taken from each in turn."""
        written = [
            [(index, item) for item in self._planned[index].items if item.letters]
            for index in range(len(self.motivation_shards))
        ]
        in_turn = list(interleave(written))
        checked = in_turn[: self._job.judge.checks]
        if not are_enough_checks(len(checked)):
            return
        items_by_index: dict[int, list[EvalItem]] = defaultdict(list)
        for index, item in checked:
            items_by_index[index].append(item)
        for index, items in items_by_index.items():
            source = self.motivation_shards[index]
            part = self._folder / f"checks-motivation-{digest(source.character.id)}.parquet"
            yield MotivationCheckShard(source=source, items=items, model=judge, part=part)

    def _plan_items(self, former_groups: set[str]) -> None:
        """Choose the items of each character of the cast."""
        splits = dict(cast_splits(self._output).iter_rows())
        cast = read_characters(self._output)
        questions = EvalQuestions(self._job, self._output, cast)
        trained_groups = _trained_groups(self._output, former_groups)
        for profile in cast:
            split = splits[profile.character_id]
            character = EvalCharacter.of(
                profile, split, self._prompts, self._output, self._job.seed
            )
            items = questions.items_for(character, trained_groups)
            self._planned.append(_CharacterItems(character, items))
            for reason in questions.trait_gaps(character, items):
                self._names_by_gap["personality", reason].append(profile.name)

    def _plan_motivation(self, writer: ModelSpec, former_groups: set[str]) -> None:
        spec = self._job.judge.motivation
        if not spec or spec.file:
            return
        trained = trained_scenes_by_work(self._output, former_groups)
        self.motivation_shards = [
            MotivationShard(
                character=character,
                model=writer,
                size=spec.questions,
                trained=trained.get(character.profile.work, set()),
                former_train_groups=former_groups,
            )
            for character, _ in self._planned
        ]


def _items_for(candidate: JudgedModel, items: list[EvalItem]) -> list[EvalItem]:
    """Give the judge's own model only multiple choice, which is scored without the judge."""
    return [item for item in items if item.letters] if candidate.is_judge else items


def _trained_groups(output: Output, former_groups: set[str]) -> set[str]:
    """Return the group of every question that `train` asks, or that a student was trained on."""
    trained = trained_samples(output, former_groups)
    groups = set(trained.select("group").unique().collect()["group"])
    return groups | former_groups | trained_item_groups(trained)


def _answer_file_warnings(candidates: Sequence[JudgedModel]) -> Iterator[str]:
    names = [candidate.name for candidate in candidates if candidate.replies is not None]
    if names:
        yield (
            f"{', '.join(names)}: an answer file cannot be asked new questions, so it has no "
            "interview, personality or motivation scores."
        )
