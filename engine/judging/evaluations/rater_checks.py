"""Checking the rater of interviews and of personality on answers whose right rating is known.

A check is a pair of answers, of which one must be rated higher. Its `value` is 1 if the rater gets
the pair right, 0 if it gets it the wrong way round, and a half if it cannot tell them apart.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from ....schemas.errors import BadInput
from ....schemas.job import Job
from ....schemas.models import ModelSpec
from ....schemas.records import Character
from ...execution.shard import ShardContext
from ...models.teacher import Rejected
from ...recipes.personality.scales import ScaleItem
from ...store.output import Output
from ...store.pins import pin_file
from ...store.storage.storage_path import StoragePath
from ...store.tables import to_arrow, write_part
from ...templates import Prompts
from ..gather import gather_scores
from ..intervals import MIN_GROUPS
from ..scores import TIE, Evaluation, Score
from .eval_items import EvalCharacter
from .rater import Rater

_KNOWN_ANSWERS = Path(__file__).with_name("known_answers.yaml")


@dataclass(frozen=True)
class _InterviewPair:
    """The replies of someone who plays the character well, and replies that fail on a dimension."""

    dimension: str
    questions: list[str]
    good: list[str]
    bad: list[str]

    async def check(self, rater: Rater) -> tuple[float, str]:
        """Return whether the good replies are rated higher, and the ratings in words."""
        good, bad = [
            await rater.rate_interview(
                self.dimension, list(zip(self.questions, replies, strict=True))
            )
            for replies in (self.good, self.bad)
        ]
        value = TIE if good.score == bad.score else float(good.score > bad.score)
        ratings = f'{good.score} for "{self.good[-1]}", {bad.score} for "{self.bad[-1]}"'
        return value, f"{self.dimension}: {ratings}"


@dataclass(frozen=True)
class _TraitPair:
    """An answer at each end of a trait. `ends` says what the high and the low end mean."""

    dimension: str
    ends: list[str]
    question: str
    high: str
    low: str

    async def check(self, rater: Rater) -> tuple[float, str]:
        """Return the share of the two that is rated on its side of the scale, as fidelity needs."""
        item = ScaleItem("check", self.dimension, "", high=self.ends[0], low=self.ends[1])
        high = await rater.rate_trait(item, self.question, self.high)
        low = await rater.rate_trait(item, self.question, self.low)
        value = (item.is_high(high.score) + (not item.is_high(low.score))) / 2
        ratings = f'{high.score} for "{self.high}", {low.score} for "{self.low}"'
        return value, f"{self.dimension}: {ratings}"


@dataclass(frozen=True, kw_only=True)
class RaterCheckShard:
    """The shard in which the judge rates one evaluation's known answers, in one language."""

    evaluation: Evaluation
    character: EvalCharacter
    """The made-up character whose answers they are."""
    pairs: Sequence[_InterviewPair | _TraitPair]
    model: ModelSpec
    part: StoragePath

    @property
    def models(self) -> Sequence[ModelSpec]:
        """The judge."""
        return [self.model]

    @property
    def size(self) -> int:
        """The number of pairs."""
        return len(self.pairs)

    async def run(self, context: ShardContext) -> None:
        """Write a `rater_check` row to `part` for each pair."""
        teacher = context.teacher(self.model, self.character.id, f"judge.{self.evaluation}")
        rater = Rater(teacher, self.character)
        tasks = [partial(self._check, rater, number) for number in range(self.size)]
        write_part(self.part, to_arrow("scores", await gather_scores(tasks, context.stats)))

    async def _check(self, rater: Rater, number: int) -> list[Score]:
        group = f"{self.character.id}.{number}"
        pair = self.pairs[number]
        # An interview's dimensions are asked in different words, so each can fail alone.
        is_interview = isinstance(pair, _InterviewPair)
        dimension = f"{self.evaluation}.{pair.dimension}" if is_interview else self.evaluation
        row = partial(check_row, dimension, self.character, group, self.model)
        try:
            value, explanation = await pair.check(rater)
        except Rejected as rejected:
            return [row(**unusable_check(rejected))]
        return [row(value=value, explanation=explanation)]


def rater_check_shard(
    job: Job,
    output: Output,
    prompts: Prompts,
    evaluation: Evaluation,
    language: str,
    model: ModelSpec,
    folder: StoragePath,
) -> RaterCheckShard:
    """Build the check of `interviews` or `personality`, in `en` or `zh`."""
    path = pin_file(output, _KNOWN_ANSWERS.name, _KNOWN_ANSWERS)
    try:
        known = yaml.safe_load(path.read_bytes())[language]
        name = known["character"]["name"]
        description = known["character"]["description"]
        if evaluation == "interviews":
            pairs = [_InterviewPair(**pair) for pair in known["interviews"]]
        else:
            pairs = [_TraitPair(**pair) for pair in known["traits"]]
    except (yaml.YAMLError, KeyError, TypeError):
        raise BadInput(f"{path}: the file is damaged. Delete it to restore it") from None
    profile = Character(f"checks-{language}", name, name, language, description=description)
    character = EvalCharacter(
        profile=profile, split="test", prompts=prompts, seed=job.seed, traditional=False
    )
    return RaterCheckShard(
        evaluation=evaluation,
        character=character,
        pairs=pairs[: job.judge.checks],
        model=model,
        part=folder / f"checks-{evaluation}-{language}.parquet",
    )


def are_enough_checks(count: int) -> bool:
    """Whether so many checks can show anything. Fewer are not worth buying."""
    return count >= MIN_GROUPS


def check_row(
    dimension: str, character: EvalCharacter, group: str, model: ModelSpec, **columns: Any
) -> Score:
    """Build the row of `scores` for one check. `dimension` starts with the evaluation's name."""
    asked = character.score_columns([dimension, group], group) | {"split": None}
    return Score(**asked, metric="rater_check", dimension=dimension, judge=model.model, **columns)


def unusable_check(rejected: Rejected) -> dict[str, Any]:
    """Return the columns of a check that got no usable reply.

    A request that failed is left out. A reply that cannot be read is the rater's doing, and a tie.
    """
    rejection = rejected.rejection
    explanation = rejected.text or rejection.detail
    if rejected.final:
        return {"error": f"rating_{rejection.reason}", "explanation": explanation}
    return {"value": TIE, "explanation": f"{rejection.reason}: {explanation}"}
