"""Samples that the user has struck out, under `exclude`, by the blocklist or in a review."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise, product

import polars as pl

from ...schemas.errors import BadInput
from ...schemas.job import Job
from ...schemas.records import Rejection
from ..filters.blocklist import Blocklist
from ..progress import log
from ..review.decisions import Decision, ids_with, read_decisions
from ..review.marks import RESTORED_FROM, has_mark, read_mark
from ..store.output import Output
from ..store.parquet_files import ROWS_PER_GROUP
from ..store.storage.storage_path import StoragePath
from ..store.table_files import DamagedTable, is_published
from ..store.tables import read_part, scan_table

EXCLUDED = Rejection("excluded", "listed under `exclude`")
REJECTED_IN_REVIEW = Rejection("excluded", "rejected in the review")
_KEY_COLUMNS = ["id", "character_id", "recipe", "slot"]
_MAX_IDS_SHOWN = 5
# `--redraft` sets kept rows aside, and the first output format's wait one folder deeper.
_KEPT_FILES = (
    "kept/*/*.parquet",
    "kept/*/*/*.parquet",
    "retired-kept/*/*/*.parquet",
    "retired-kept/*/*/*/*.parquet",
)


def check_exclusions(job: Job, output: Output, imported: Iterable[StoragePath]) -> None:
    """Refuse an id that no stored sample has, since a mistyped one would leave its sample in.

    `imported` are the files of the rows that the job's data sets gave.
    """
    unmatched = set(job.exclude)
    if not unmatched:
        return
    for keys in stored_keys(output, imported):
        ids = keys["id"]
        unmatched.difference_update(ids.filter(ids.is_in(job.exclude)))
        if not unmatched:
            return
    listed = ", ".join(sorted(unmatched)[:_MAX_IDS_SHOWN])
    if len(unmatched) > _MAX_IDS_SHOWN:
        listed += f" and {len(unmatched) - _MAX_IDS_SHOWN:,} more"
    raise BadInput(
        f"{job.file or 'the job'}: exclude: no sample in {output.root} has the id {listed}. "
        "Copy it again from the report, or take it off the list."
    )


def check_exclusions_applied(job: Job, output: Output) -> None:
    """Raise `BadInput` while `samples` is behind the user's decisions, `exclude` or blocklist."""
    decisions = read_decisions(job)
    for warning in decisions.warnings():
        log(f"Warning: {warning}")
    if unapplied := _count_unapplied(decisions.by_id, output):
        raise BadInput(
            f"{output.table('samples')} lacks {unapplied:,} of the decisions in {job.review}; "
            "run `rolecast generate` to its end first"
        )
    phrases = job.filters.blocked_phrases
    if not job.exclude and not phrases:
        return
    samples = scan_table(output, "samples")
    excluded = samples.select(pl.col("id").is_in(job.exclude).sum()).collect().item()
    if excluded:
        found = f"{excluded:,} of the samples under `exclude`"
    elif phrases and (blocked := _count_blocked(samples, Blocklist(phrases))):
        found = f"{blocked:,} samples with a phrase of `filters.blocklist`"
    else:
        return
    raise BadInput(
        f"{output.table('samples')} still holds {found}; run `rolecast generate` to its end first"
    )


def stored_keys(output: Output, imported: Iterable[StoragePath] = ()) -> Iterator[pl.DataFrame]:
    """Yield the id, character, recipe and slot of every stored row, the likeliest files first."""
    for preview, unfinished, name in product((False, True), (False, True), ("samples", "rejects")):
        version = replace(output, preview=preview, unfinished=unfinished)
        # The run is about to rebuild a damaged table from the kept rows.
        with suppress(DamagedTable):
            if is_published(version, name):
                yield scan_table(version, name).select(_KEY_COLUMNS).collect()
    for path in imported:
        yield read_part(path, _KEY_COLUMNS)
    for pattern in _KEPT_FILES:
        for path in output.root.glob(pattern):
            yield read_part(path, _KEY_COLUMNS)


def _count_blocked(samples: pl.LazyFrame, blocklist: Blocklist) -> int:
    """Count the samples that `generate` would reject, which spares unedited imported rows."""
    is_screened = (pl.col("slot") != pl.col("id")) | has_mark("edit")
    screened = samples.filter(is_screened).select("messages", "references")
    count = 0
    for batch in screened.collect_batches(chunk_size=ROWS_PER_GROUP):
        for turns, references in batch.iter_rows():
            texts = list(references)
            for question, reply in pairwise(turns):
                if reply["role"] == "assistant":
                    texts += [
                        turn["content"] for turn in (question, reply) if turn["role"] != "system"
                    ]
            count += any(map(blocklist.matches, texts))
    return count


def _count_unapplied(decisions: Mapping[str, Decision], output: Output) -> int:
    """Count the decisions that would change `samples`. To approve one of them changes nothing."""
    samples = scan_table(output, "samples")
    has_id = pl.col("id").is_in
    is_restored = has_mark() & pl.col("meta").str.contains(f'"{RESTORED_FROM}":', literal=True)
    may_differ = has_mark("edit") | is_restored | has_id(ids_with(decisions, "reject", "edit"))
    _, unapplied = _compare(samples.filter(may_differ), decisions)
    wanted = ids_with(decisions, "approve", "edit")
    if wanted and is_published(output, "rejects"):
        rejects = scan_table(output, "rejects").filter(has_id(wanted))
        left_out = rejects.join(samples.select("id"), on="id", how="anti")
        withheld, to_restore = _compare(left_out, decisions)
        unapplied |= to_restore - withheld
    return len(unapplied)


def _compare(rows: pl.LazyFrame, decisions: Mapping[str, Decision]) -> tuple[set[str], set[str]]:
    """Return the ids of the rows that today's approval or edit has made, and of the others."""
    applied: set[str] = set()
    others: set[str] = set()
    for batch in rows.select("id", "messages", "meta").collect_batches():
        for sample_id, messages, meta in batch.iter_rows():
            decision = decisions.get(sample_id)
            is_applied = (
                decision is not None
                and decision.action == read_mark(meta).get("action")
                and decision.messages in (None, messages[1:])
            )
            (applied if is_applied else others).add(sample_id)
    return applied, others
