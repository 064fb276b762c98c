"""Having the LLM judge rate interviews and personality answers, and scoring the traits."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean, pstdev
from typing import NamedTuple

from ....schemas.models import ModelSpec
from ...execution.shard import ShardContext
from ...models.teacher import Rejected
from ...recipes.personality.scales import ScaleItem
from ...store.storage.storage_path import StoragePath
from ...store.tables import read_part, to_arrow, write_part
from ..gather import ScoringTask, gather_scores
from ..scores import (
    INTERVIEW_DIMENSIONS,
    INTERVIEW_SCALE,
    MAX_SPREAD,
    SINGLE_TURN_DIMENSIONS,
    Metric,
    Score,
)
from .eval_items import EvalCharacter, EvalItem, trait_of
from .rater import Rater

_PARTITION = "judge.ratings"
_STEP = "rater"
_EMPTY_REPLY = "an empty reply gets the worst rating, so the judge was not asked"
_DIMENSIONS_BY_KIND = {"interview": SINGLE_TURN_DIMENSIONS, "conversation": INTERVIEW_DIMENSIONS}


class _RatingTarget(NamedTuple):
    """What one rating is of: a dimension, in one turn or else in the whole chat."""

    dimension: str
    turn: int | None = None


@dataclass(frozen=True, kw_only=True)
class RatingShard:
    """The shard in which the judge rates every candidate's answers to one character's items."""

    character: EvalCharacter
    items: list[EvalItem]
    model: ModelSpec
    answer_parts: dict[str, StoragePath]
    """The file of each candidate's turns."""
    part: StoragePath

    @property
    def models(self) -> Sequence[ModelSpec]:
        """The judge."""
        return [self.model]

    @property
    def size(self) -> int:
        """The number of ratings, if every candidate has answered every item."""
        return len(self.answer_parts) * sum(len(_rating_targets(item)) for item in self.items)

    async def run(self, context: ShardContext) -> None:
        """Write the ratings to `part`, followed by the personality scores that they give."""
        tasks = list(self._rating_tasks(context))
        context.stats.done += self.size - len(tasks)
        ratings = await gather_scores(tasks, context.stats)
        rows = list(ratings)
        for candidate in self.answer_parts:
            rows += self._personality_scores(candidate, ratings)
        write_part(self.part, to_arrow("scores", rows))

    def _rating_tasks(self, context: ShardContext) -> Iterator[ScoringTask]:
        for part in self.answer_parts.values():
            turns_by_sample: dict[str, list[Score]] = defaultdict(list)
            for row in read_part(part).iter_rows(named=True):
                turns_by_sample[row["sample_id"]].append(Score(**row))
            for item in self.items:
                turns = turns_by_sample.get(self.character.item_columns(item)["sample_id"])
                if turns:
                    for target in _rating_targets(item):
                        yield partial(self._rate, context, item, turns, target)

    async def _rate(
        self, context: ShardContext, item: EvalItem, turns: list[Score], target: _RatingTarget
    ) -> list[Score]:
        rating_row = partial(
            Score,
            **self.character.item_columns(item),
            candidate=turns[0].candidate,
            metric=item.kind,
            dimension=target.dimension,
            order=target.turn,
            judge=self.model.model,
        )
        if turns[-1].error:
            return [rating_row(error=turns[-1].error)]
        if not turns[-1].reply:
            return [rating_row(reply="", value=_worst_rating(item), explanation=_EMPTY_REPLY)]
        rater = Rater(context.teacher(self.model, self.character.id, _PARTITION), self.character)
        # A `turn` row keeps its question in `explanation`.
        exchanges = [(turn.explanation or "", turn.reply or "") for turn in turns]
        try:
            if item.scale_item:
                rating = await rater.rate_trait(item.scale_item, *exchanges[target.turn or 0])
            else:
                rating = await rater.rate_interview(target.dimension, exchanges)
        except Rejected as rejected:
            rejection = rejected.rejection
            context.stats.fail(_STEP, rejection, rejected.text)
            explanation = rejected.text or rejection.detail
            return [rating_row(error=f"rating_{rejection.reason}", explanation=explanation)]
        context.stats.passed[_STEP] += 1
        return [rating_row(value=float(rating.score), explanation=rating.analysis)]

    def _personality_scores(self, candidate: str, ratings: Sequence[Score]) -> Iterator[Score]:
        """Yield each trait's fidelity and consistency, and then each scale's full fidelity.

        A trait or scale gets no score while a stopped run has left some of its ratings missing.
        """
        ratings_by_trait: dict[tuple[str, str], list[Score]] = defaultdict(list)
        for rating in ratings:
            if rating.candidate == candidate:
                ratings_by_trait[rating.metric, rating.dimension].append(rating)
        fidelities_by_scale: dict[str, list[float | None]] = {}
        unfinished_scales = set()
        for (kind, scale_item, label), expected in self._expected_ratings().items():
            trait = trait_of(scale_item)
            trait_ratings = ratings_by_trait[kind, trait]
            is_finished = len(trait_ratings) == expected
            if kind == "trait":
                fidelities = fidelities_by_scale.setdefault(scale_item.scale, [])
                if is_finished:
                    fidelity = _fidelity(trait_ratings, scale_item, label)
                    fidelities.append(fidelity)
                    yield self._derived_row(candidate, "fidelity", trait, fidelity)
                else:
                    unfinished_scales.add(scale_item.scale)
            elif is_finished:
                spread = _spread(trait_ratings, scale_item)
                yield self._derived_row(candidate, "consistency", trait, spread)
        for scale, fidelities in fidelities_by_scale.items():
            if scale not in unfinished_scales:
                full_fidelity = _full_fidelity(fidelities)
                yield self._derived_row(candidate, "full_fidelity", scale, full_fidelity)

    def _expected_ratings(self) -> Counter[tuple[str, ScaleItem, str | None]]:
        """Count the questions on each trait, by kind of item, the trait's scale item and label."""
        counts: Counter[tuple[str, ScaleItem, str | None]] = Counter()
        for item in self.items:
            if item.scale_item:
                counts[item.kind, item.scale_item, item.label] += len(item.questions)
        return counts

    def _derived_row(
        self, candidate: str, metric: Metric, dimension: str, value: float | None
    ) -> Score:
        group = f"{self.character.id}.{dimension}"
        return Score(
            **self.character.score_columns([metric, dimension], group),
            candidate=candidate,
            metric=metric,
            dimension=dimension,
            judge=self.model.model,
            value=value,
            error="unrated" if value is None else None,
        )


def _rating_targets(item: EvalItem) -> list[_RatingTarget]:
    """List an item's ratings: a trait is rated in each turn, an interview on each dimension."""
    if item.scale_item:
        trait = trait_of(item.scale_item)
        return [_RatingTarget(trait, turn) for turn in range(len(item.questions))]
    return [_RatingTarget(dimension) for dimension in _DIMENSIONS_BY_KIND.get(item.kind, ())]


def _worst_rating(item: EvalItem) -> float:
    """Return an interview's lowest rating, or the end of a trait's scale opposite its label."""
    if not item.scale_item:
        return float(min(INTERVIEW_SCALE))
    return float(item.scale_item.lowest if item.label == "high" else item.scale_item.highest)


def _fidelity(ratings: Sequence[Score], item: ScaleItem, label: str | None) -> float | None:
    """Return 1 if the mean rating is on the labelled side of the scale's midpoint, or else 0."""
    rated = [rating.value for rating in ratings if rating.value is not None]
    if not rated:
        return None
    return float(item.is_high(fmean(rated)) == (label == "high"))


def _spread(ratings: Sequence[Score], item: ScaleItem) -> float | None:
    """Return the ratings' standard deviation as a share of the scale, if every turn was rated."""
    if any(rating.reply == "" for rating in ratings):
        return MAX_SPREAD  # Silence would otherwise be perfectly steady.
    rated = [rating.value for rating in ratings if rating.value is not None]
    if len(rated) < len(ratings):
        return None
    return pstdev(rated) / (item.highest - item.lowest)


def _full_fidelity(fidelities: Sequence[float | None]) -> float | None:
    """Return 1 if every trait of a scale matches its label, or None if any was not rated."""
    rated = [fidelity for fidelity in fidelities if fidelity is not None]
    return min(rated) if len(rated) == len(fidelities) else None
