"""Publishing `scores`, `playtests` and `summary.json` together. A part never replaces a whole."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import polars as pl
import pyarrow as pa

from ...schemas.errors import BadInput
from ...schemas.tables import SCORES
from ..execution.executor import Executor
from ..history.recorder import RunRecorder
from ..store.output import Output
from ..store.ownership import check_replaceable, table_contents
from ..store.publication import Publication, open_publication
from ..store.storage.storage_path import StoragePath
from ..store.table_files import is_intact, is_published
from ..store.tables import read_part, scan_table
from .judge_summary import JudgeSummary
from .summarise import SUMMARY_FILE, encode_summary, read_summary

_CONTENT_HASH = pl.struct(name for name in SCORES.names if name != "run").hash().alias("content")
_MEASUREMENT = ("sample_id", "candidate", "metric", "dimension", "opponent", "order")


def check_publishable(output: Output, *, has_playtests: bool) -> None:
    """Raise `BadInput` if files of the user's would keep the scores from being published."""
    check_replaceable(output, "scores")
    if has_playtests:
        check_replaceable(output, "playtests")
    SUMMARY_FILE.writable_path(output)


def publish_scores(
    output: Output,
    parts: Iterable[pl.DataFrame],
    playtest_parts: Sequence[StoragePath],
    summarise: Callable[[pl.LazyFrame], JudgeSummary],
    recorder: RunRecorder,
    executor: Executor,
) -> tuple[JudgeSummary, StoragePath]:
    """Publish the rows and their summary, and return that with its path.

    Partial scores go under `unfinished/` if they would replace finished ones, or lose any. A
    judging that changes nothing leaves the files as they are, with the earlier `run`.
    """
    unfinished = replace(output, unfinished=True)
    with open_publication(output) as publication:
        publication.add_table("scores", _with_runs(parts, output))
        if playtest_parts:
            turns = (read_part(part).to_arrow() for part in playtest_parts)
            publication.add_table("playtests", turns)
        summary = summarise(publication.scan("scores"))
        earlier = _earlier_summary(output)
        if not summary.partial:
            publication.remove_unfinished(["scores", "playtests"])
            if path := SUMMARY_FILE.find(unfinished):
                publication.remove_file(path)
        elif _would_lose_scores(publication, earlier):
            publication.divert_to_unfinished()
        path = SUMMARY_FILE.writable_path(publication.output)
        unchanged = earlier is not None and _changes_nothing(publication, summary, earlier)
        if not playtest_parts:
            _remove_playtests(publication)
        elif not _has_same_playtests(publication):
            unchanged = False
        stopped = executor.stopped if summary.partial else None
        recorder.add_judging(publication, executor.spent, stopped, unchanged=unchanged)
        if earlier and unchanged:
            publication.drop_table("scores")
            if playtest_parts:
                publication.drop_table("playtests")
            summary = replace(summary, run=earlier.run)
        else:
            publication.add_file(path, encode_summary(summary))
    return summary, output.root / path


def _with_runs(parts: Iterable[pl.DataFrame], output: Output) -> Iterator[pa.Table]:
    """Give each row the run that first published it, so that a replayed row stays the same."""
    versions = (output, replace(output, unfinished=True))
    earlier = pl.concat(_scan_scores(version).select(_CONTENT_HASH, "run") for version in versions)
    runs: dict[int, str | None] = {}
    for content, run in earlier.collect().iter_rows():
        runs.setdefault(content, run)
    for part in parts:
        contents = part.select(_CONTENT_HASH).to_series()
        part_runs = [runs.get(content, output.run_id) for content in contents]
        yield part.with_columns(run=pl.Series(part_runs, dtype=pl.String)).to_arrow()


def _scan_scores(output: Output) -> pl.LazyFrame:
    """Open the published scores with today's columns. A missing or damaged table has no rows."""
    empty = pl.DataFrame(SCORES.empty_table()).lazy()
    if not is_intact(output, "scores"):
        return empty
    return pl.concat([empty, scan_table(output, "scores")], how="diagonal")


def _earlier_summary(output: Output) -> JudgeSummary | None:
    try:
        return read_summary(output)
    except BadInput:
        return None


def _would_lose_scores(publication: Publication, earlier: JudgeSummary | None) -> bool:
    """Whether the published scores are finished, or have a measurement that the new ones lack."""
    if not is_published(publication.output, "scores"):
        return False
    if earlier is None or not earlier.partial:
        return True
    measured = _scan_scores(publication.output).filter(pl.col("error").is_null())
    lost = measured.join(publication.scan("scores"), on=_MEASUREMENT, how="anti", nulls_equal=True)
    return not lost.head(1).collect().is_empty()


def _changes_nothing(
    publication: Publication, summary: JudgeSummary, earlier: JudgeSummary
) -> bool:
    output = publication.output
    if output.unfinished or not earlier.run or not is_intact(output, "scores"):
        return False
    if encode_summary(replace(summary, run=earlier.run)) != encode_summary(earlier):
        return False
    published = _scan_scores(output).select(_CONTENT_HASH).collect()
    return published.equals(publication.scan("scores").select(_CONTENT_HASH).collect())


def _has_same_playtests(publication: Publication) -> bool:
    output = publication.output
    if not is_intact(output, "playtests"):
        return False
    return scan_table(output, "playtests").collect().equals(publication.scan("playtests").collect())


def _remove_playtests(publication: Publication) -> None:
    """Remove an earlier judging's transcripts, which would pass for those of the new scores."""
    output = publication.output
    for file in table_contents(output, "playtests").ours:
        publication.remove_file(output.relative_path(f"playtests/{file.name}"))
