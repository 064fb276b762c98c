"""Gathering the report's data, and writing it into one page with its styles and scripts."""

import base64
import hashlib
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from ...schemas.errors import BadInput
from ...schemas.job import Job
from ..generation.recipe_mix import mix_path, with_pinned_mix
from ..models.spending import JournalSpending
from ..store.manifest import read_one_version
from ..store.output import Output
from ..store.own_files import REPORT_FILE, REPORT_TAG
from ..store.storage.storage_path import StoragePath
from ..store.tables import is_published
from .cast_list import CastEntry, read_cast_list, truncate_cast_list
from .loss_curves import loss_curves
from .queries import scan_or_empty, version_with
from .reply_stats import length_histograms, reply_styles, sample_replies
from .score_sections import ratings_section, scores_section
from .shown_samples import choose_samples, group_rejects
from .truncate import encode_json, json_size
from .variety import measure_variety
from .withheld import Withheld

# With the styles and scripts, a full page is about 9.5 MB.
_MAX_DATA_BYTES = 9_464_815
_CAST_LIST_SHARE = 0.45
_MAX_LOSS_CURVES = 48
_MAX_EXCLUDED_IDS = 10_000
_MAX_WORKS_IN_TITLE = 2

_ASSETS = Path(__file__).parent / "assets"
# They are joined into one script, in this order.
_SCRIPTS = (
    "components.js",
    "exclusions.js",
    "variety_section.js",
    "data_view.js",
    "cast_view.js",
    "verdict_view.js",
    "scores_view.js",
    "main.js",
)


def write_report(job: Job, output: Output) -> StoragePath:
    """Write `report.html`, replacing only an earlier report, and return its path.

    A report of unfinished work lies beside that work, and leaves the finished one's in place.
    """
    version = output if output.unfinished else replace(output, preview=False)
    path = output.root / REPORT_FILE.writable_path(version)
    page = _render_html(read_one_version(output, lambda _: _gather_data(job, output)))
    try:
        path.write_atomic(page)
    except OSError as error:
        raise BadInput(f"{path}: cannot write the report here ({error.strerror})") from None
    return path


def _gather_data(job: Job, version: Output) -> dict[str, Any]:
    """Gather the parts of bounded size, then the cast list, and fill the rest with samples."""
    output = version_with(version, "samples")
    if mix_path(output).exists():
        # The targets that the job file leaves out are the output's own.
        job = with_pinned_mix(job, output)
    replies = sample_replies(output)
    withheld = Withheld(job)
    cast = read_cast_list(job, output, reply_styles(replies, withheld), withheld)
    data = _totals(job, output, cast)
    data["reasons"] = group_rejects(output, withheld)
    data["lengths"] = length_histograms(replies)
    data["variety"] = measure_variety(output, replies, withheld)
    data["excluded"] = job.exclude if len(job.exclude) <= _MAX_EXCLUDED_IDS else None
    data["unfinished"] = version.unfinished
    if not version.preview:
        data["scores"] = scores_section(job, version)
    if not output.preview and not output.unfinished:
        data["curves"] = list(islice(loss_curves(job, output), _MAX_LOSS_CURVES))
        data["ratings"] = ratings_section(job, output)

    remaining = _MAX_DATA_BYTES - json_size(data | {"cast": []})
    listed = truncate_cast_list(cast, int(remaining * _CAST_LIST_SHARE))
    remaining -= json_size(listed)
    with_samples = [entry.id for entry in listed if entry.kept]
    samples = choose_samples(output, with_samples, remaining, withheld)
    data["cast"] = [replace(entry, samples=samples.get(entry.id, [])) for entry in listed]
    return data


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


def _render_html(data: dict[str, Any]) -> bytes:
    """Embed the data in a page whose security policy runs only our script and loads nothing."""
    styles = (_ASSETS / "page.css").read_text(encoding="utf-8")
    # Read as text, since a browser hashes the script after it has changed any CRLF to LF.
    script = "\n".join((_ASSETS / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{script_hash}'"
    before_data = f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">{REPORT_TAG}
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>rolecast report</title>
<style>{styles}</style></head>
<body><noscript>This report needs JavaScript.</noscript>
<script type="application/json" id="report">"""
    after_data = f"</script>\n<script>{script}</script></body></html>\n"
    return before_data.encode() + encode_json(data) + after_data.encode()
