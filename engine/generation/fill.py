"""Filling a shard to its target: its kept samples first, and then its recipe for the shortfall."""

from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

from ...schemas.recipe_options import CustomRecipeOptions, RecipeOptions
from ..execution.shard import ShardContext
from ..recipes.interface import Batch, Candidate
from .kept_rows import KeptRows
from .rescreen import Rescreening
from .reviewed_rows import ReviewedRows
from .sample_builder import SampleBuilder
from .scheduler import CandidateScheduler, Ending


@dataclass(frozen=True)
class FilledShard:
    """All of a shard's rows after a run, and how the run ended."""

    rows: KeptRows
    ending: Ending
    items: int = 0
    """The candidates and batches that were taken from the recipe."""
    unfetched: int = 0
    """The candidates that are needed from batches which could not be bought."""


async def fill_shard(
    context: ShardContext,
    builder: SampleBuilder,
    stored: KeptRows,
    start_recipe: Callable[[], AsyncIterator[Candidate | Batch]],
    *,
    target: int,
    options: RecipeOptions,
    reviewed: ReviewedRows | None = None,
) -> FilledShard:
    """Screen the stored rows, and start the recipe only if they fall short of the target.

    So a change to our own prompts or defaults costs nothing for the samples that are finished.
    """
    is_built_in = not isinstance(options, CustomRecipeOptions)
    kept = Rescreening(
        stored, reviewed or ReviewedRows(), builder, context.output, is_built_in=is_built_in
    )
    await kept.screen(target)
    builder.count_kept(kept.counted)
    if len(kept.counted) >= target:
        return FilledShard(kept.merged_with([]), "target")
    builder.continue_from(kept.counted, kept.barred)
    scheduler = CandidateScheduler(
        context, builder, kept, target=target, tries=options.tries, patience=options.patience
    )
    ending = await scheduler.run(start_recipe())
    new_rows = builder.rows(provisional_from=scheduler.first_unavailable)
    return FilledShard(kept.merged_with(new_rows), ending, scheduler.position, scheduler.unfetched)
