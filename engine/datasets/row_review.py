"""Having a model review the rows of a chat file, in shards that run on an executor."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from ...schemas.errors import BadInput
from ...schemas.filters import Filters
from ...schemas.job import Job
from ...schemas.models import ModelSpec
from ...schemas.records import Rejection
from ..execution.concurrent import map_concurrently
from ..execution.executor import ExecutorFactory
from ..execution.shard import ShardContext, ShardResult
from ..filters.review import (
    REVIEW_STEP,
    UNREVIEWED,
    Reviewer,
    ReviewInput,
    first_rejection,
    reviews_for,
)
from ..hashing import digest
from ..models.backend import ReplyUnavailable
from ..models.cost import Cost
from ..models.identities import identify_model
from ..models.spending import reconcile_ledger
from ..progress import log
from ..shard_stats import MIN_FAILURES_AT_END, ShardStats
from ..store.output import Output
from ..store.shared_file import SharedFile
from ..templates import Prompts

_NOT_REACHED = Rejection(UNREVIEWED, "the run stopped before its review")
_SHARD_COUNT = 16
_MAX_CONCURRENT_REQUESTS = 256


@dataclass(frozen=True)
class RowReviewResult:
    """The rows that a review rejected or did not reach, by their numbers."""

    rejections: dict[int, Rejection]
    stop_message: str | None
    """Why the review did not finish, if it did not."""


@dataclass(frozen=True)
class RowReview:
    """The review of a chat file's rows, with the job's teacher, prompts and budget."""

    settings: Filters
    job: Job | None
    executor_factory: ExecutorFactory
    same_model: bool = False

    def run(self, rows: dict[int, ReviewInput], output: Output) -> RowReviewResult:
        """Review these numbered rows, requesting only the reviews that the journal lacks."""
        job = self.job
        model = next(iter(self.settings.models), job.teacher if job else None)
        if model is None:
            raise BadInput("the review has no model; give `filters.review.model`, or a `teacher`")
        if not rows:
            return RowReviewResult({}, None)
        model = identify_model(model, output, same_model=self.same_model)
        prompts = Prompts.load(output, job.prompts if job else None)
        rows_by_shard = _assign_to_shards(rows)
        shards = [
            ReviewShard(
                name=name,
                rows=SharedFile.of(output, ReviewInput, [rows[number] for number in numbers]),
                size=len(numbers),
                settings=self.settings,
                model=model,
                prompts=prompts,
            )
            for name, numbers in rows_by_shard.items()
        ]

        workers = job.workers if job else None
        budget_usd = job.budget_usd if job else None
        with self.executor_factory(output, workers, budget_usd) as executor:
            results = executor.replay(shards)
            cost = Cost.of(model, ShardStats.of(result.stats for result in results), live=True)
            if cost.requests:
                price = f", about ${cost.usd:,.2f}" if cost.usd else ""
                log(f"The review needs {cost.requests:,} requests to {model.model}{price}.")
                if job:
                    reconcile_ledger(job, output)
                results = executor.run(shards, "Review")

        stats = ShardStats.of(result.stats for result in results)
        stop_reason = executor.stopped or stats.failure_message(MIN_FAILURES_AT_END)
        return RowReviewResult(
            rejections=_rejections_by_row(list(rows_by_shard.values()), results),
            stop_message=str(stop_reason) if stop_reason else None,
        )


@dataclass(frozen=True)
class ReviewShard:
    """A shard that reviews some of a file's rows."""

    name: str
    rows: SharedFile[ReviewInput]
    size: int
    settings: Filters
    model: ModelSpec
    prompts: Prompts

    @property
    def models(self) -> Sequence[ModelSpec]:
        """The models that this shard sends requests to."""
        return [self.model]

    async def run(self, context: ShardContext) -> list[Rejection | None]:
        """Return each row's rejection, or None for a row that passes."""

        @cache
        def reviewers(language: str) -> list[Reviewer]:
            return [
                Reviewer(checks, self.model, self.prompts, context, (self.name, "review"))
                for checks in reviews_for(self.settings, language, written_by_model=True)
            ]

        async def review(row: ReviewInput) -> Rejection | None:
            try:
                rejection = await first_rejection(reviewers(row.language), row)
            except ReplyUnavailable:
                return _NOT_REACHED
            context.stats.done += 1
            if rejection:
                context.stats.rejected += 1
            if rejection and rejection.reason == UNREVIEWED:
                context.stats.fail(REVIEW_STEP, rejection, row.turns[-1]["content"])
            else:
                context.stats.passed[REVIEW_STEP] += 1
            return rejection

        return await map_concurrently(review, self.rows.read(), limit=_MAX_CONCURRENT_REQUESTS)


def _assign_to_shards(rows: dict[int, ReviewInput]) -> dict[str, list[int]]:
    """Group the rows' numbers by the name of their shard.

    A row's content decides its shard, so that a file can grow or be sorted and keep its reviews.
    """
    numbers_by_shard: dict[str, list[int]] = defaultdict(list)
    for number, row in rows.items():
        shard_index = int(digest(row.turns), 16) % _SHARD_COUNT
        numbers_by_shard[f"rows-{shard_index:02}"].append(number)
    return numbers_by_shard


def _rejections_by_row(
    numbers_by_shard: list[list[int]], results: list[ShardResult[list[Rejection | None]]]
) -> dict[int, Rejection]:
    rejections: dict[int, Rejection] = {}
    for numbers, result in zip(numbers_by_shard, results, strict=True):
        if result.value is None:
            rejections |= dict.fromkeys(numbers, _NOT_REACHED)
            continue
        for number, rejection in zip(numbers, result.value, strict=True):
            if rejection:
                rejections[number] = rejection
    return rejections
