"""What the page says of the output as a whole: totals, the cast, reasons, costs and scores."""

from itertools import islice
from typing import Any

import polars as pl

from ...schemas.job import Job
from ..generation.recipe_mix import with_stored_mix
from ..models.spending import JournalSpending
from ..recipes.catalog import PublishedTraits
from ..store.output import Output
from ..store.table_files import is_published
from .cast_list import CastEntry, read_cast_list
from .doubts import DOUBTS
from .loss_curves import loss_curves
from .queries import scan_or_empty, version_with
from .reject_reasons import group_rejects
from .reply_stats import length_histograms, reply_styles, sample_replies
from .score_sections import ratings_section, scores_section
from .variety import measure_variety
from .withheld import Withheld

_MAX_LOSS_CURVES = 48
_MAX_WORKS_IN_TITLE = 2


def gather_overview(
    job: Job, version: Output, withheld: Withheld
) -> tuple[dict[str, Any], list[CastEntry]]:
    """Return the parts of the page's data whose size is bounded, and the whole cast list."""
    output = version_with(version, "samples")
    job = with_stored_mix(job, output)
    replies = sample_replies(output)
    cast = read_cast_list(job, output, reply_styles(replies, withheld), withheld)
    data = _totals(job, output, cast) | _recipes(output)
    data["reasons"] = group_rejects(output)
    data["doubts"] = DOUBTS
    data["lengths"] = length_histograms(replies)
    data["variety"] = measure_variety(output, replies, withheld)
    data["unfinished"] = version.unfinished
    if not version.preview:
        data["scores"] = scores_section(job, version)
    if not output.preview and not output.unfinished:
        data["curves"] = list(islice(loss_curves(job, output), _MAX_LOSS_CURVES))
        data["ratings"] = ratings_section(job, output)
    return data, cast


def _recipes(output: Output) -> dict[str, Any]:
    """Return the recipes that have rows, and the kind of evidence that each cites."""
    tables = (scan_or_empty(output, name).select("recipe") for name in ("samples", "rejects"))
    recipes = sorted(pl.concat(tables).unique().collect()["recipe"])
    traits = PublishedTraits(output) if is_published(output, "samples") else None
    evidence = {recipe: traits.of(recipe).evidence for recipe in recipes} if traits else {}
    return {"recipes": recipes, "evidence": evidence}


def _totals(job: Job, output: Output, cast: list[CastEntry]) -> dict[str, Any]:
    """Return the figures for the whole output, including characters that the page leaves out."""
    works = sorted({entry.work for entry in cast})
    splits = scan_or_empty(output, "samples").group_by("split").len().sort("len", descending=True)
    return {
        "title": _title(works),
        "preview": output.preview,
        "works": len(works),
        "characters": len(cast),
        "splits": dict(splits.collect().iter_rows()),
        "rejected": scan_or_empty(output, "rejects").select(pl.len()).collect().item(),
        "short": len([entry for entry in cast if entry.completion < 1]),
        "made": _count_paid_samples(output, cast),
        "target": sum(sum(entry.target.values()) for entry in cast),
        "spent": JournalSpending.read(job, output).by_step,
        "budget": job.budget_usd,
    }


def _title(works: list[str]) -> str:
    if len(works) > _MAX_WORKS_IN_TITLE:
        return f"{len(works):,} works"
    return ", ".join(works) or "Samples"


def _count_paid_samples(output: Output, cast: list[CastEntry]) -> int:
    """Count the generated samples that the page divides the cost by. With 0 it does not divide."""
    # These share the full run's journal, whose cost would make their few samples look dear.
    has_full_run = is_published(Output(output.root), "samples")
    if output.unfinished or (output.preview and has_full_run):
        return 0
    return sum(entry.kept.get(recipe, 0) for entry in cast for recipe in entry.target)
