"""Filtering a chat file into the tables `samples` and `rejects`, a batch of rows at a time."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ...schemas.errors import BadInput, StoppedEarly
from ..plugins import user_code_error
from ..ready_made.chat_rows import LAYOUTS
from ..store.lock import lock_output
from ..store.output import Output
from ..store.ownership import check_replaceable
from ..store.publication import Publication, open_publication
from ..store.storage.storage_path import StoragePath
from ..store.table_files import is_published
from .chat_files import ChatFile, open_chat_file
from .row_filter import FILTERED_FIELDS, UNREADABLE, RowFilter, RowVerdict
from .row_review import RowReview

# This key in a schema's metadata marks a table that filtering wrote, and so may replace.
_FORMAT_KEY = b"rolecast.filtered"
_FORMAT_VERSION = b"1"
_TABLES = ("samples", "rejects")
_PART_NAME = "part-00000.parquet"

_FilteredBatch = tuple[pa.Table, list[RowVerdict]]
"""Some of the file's rows, and a verdict for each."""


@dataclass(frozen=True)
class FilterResult:
    """The counts of a filtered file, and where its tables are."""

    output: StoragePath
    kept: int
    cleaned: int
    """Kept rows from which a label, thinking tags or quotes were removed."""
    rejected: dict[str, int]
    """Rows by reason, the commonest first."""
    as_json: tuple[str, ...]
    """Fields stored as JSON text, because their type varies from row to row."""

    def __str__(self) -> str:
        rejected = sum(self.rejected.values())
        lines = [
            f"Kept {self.kept:,} of {self.kept + rejected:,} rows "
            f"({self.cleaned:,} cleaned): {self.output / 'samples'}",
            f"Rejected {rejected:,}: {self.output / 'rejects'}",
            *(f"  {reason}: {count:,}" for reason, count in self.rejected.items()),
        ]
        if self.as_json:
            lines.append(f"Stored as JSON text, having no one type: {', '.join(self.as_json)}")
        return "\n".join(lines)


def filter_chat_file(
    path: Path, output: Output, row_filter: RowFilter, review: RowReview | None
) -> FilterResult:
    """Filter a file's rows, have those that pass reviewed, and publish both tables.

    If the review cannot be finished, raises `StoppedEarly` after publishing: under
    `unfinished/`, if the output has an earlier run's tables.
    """
    source = open_chat_file(path)
    for name in _TABLES:
        folders = (output.table(name), replace(output, unfinished=True).table(name))
        if any(folder.contains_local(path) for folder in folders):
            raise BadInput(f"{path}: filtering would replace this file; name another --output")
    stop_message = None
    with lock_output(output), open_publication(output) as publication:
        for name in _TABLES:
            check_replaceable(output, name, _FORMAT_KEY)
        batches = _filter_batches(source, row_filter)
        if review:
            batches, stop_message = _review_batches(source, batches, review, output)
        if stop_message is None:
            publication.remove_unfinished(_TABLES, _FORMAT_KEY)
        elif is_published(output, "samples"):
            publication.divert_to_unfinished()
            stop_message += f"\nThe earlier run's tables still stand, in {output.folder}."
        result = _write_tables(source, batches, publication)
    if stop_message is not None:
        raise StoppedEarly(stop_message, result=result)
    return result


def _filter_batches(source: ChatFile, row_filter: RowFilter) -> Iterator[_FilteredBatch]:
    fields = [name for name in FILTERED_FIELDS if name in source.schema.names]
    if not fields:
        return
    for batch in source.batches():
        try:
            verdicts = [row_filter(row) for row in batch.select(fields).to_pylist()]
        except Exception as error:
            user_error = user_code_error(error)
            if user_error is None:
                raise
            raise user_error from None
        yield batch, verdicts


def _review_batches(
    source: ChatFile, batches: Iterable[_FilteredBatch], review: RowReview, output: Output
) -> tuple[Iterator[_FilteredBatch], str | None]:
    """Return the batches with the review's rejections, and why the review stopped, if it did."""
    verdicts = [verdict for _, batch_verdicts in batches for verdict in batch_verdicts]
    kept_rows = {
        number: verdict.review_input
        for number, verdict in enumerate(verdicts)
        if verdict.review_input
    }
    result = review.run(kept_rows, output)
    for number, rejection in result.rejections.items():
        verdicts[number] = RowVerdict(rejection)
    return _reread_batches(source, verdicts), result.stop_message


def _reread_batches(source: ChatFile, verdicts: list[RowVerdict]) -> Iterator[_FilteredBatch]:
    """Stream the file again beside its verdicts, so that its rows need not stay in memory."""
    if not verdicts:
        return
    remaining = iter(verdicts)
    for batch in source.batches():
        yield batch, list(islice(remaining, len(batch)))


def _write_tables(
    source: ChatFile,
    batches: Iterable[_FilteredBatch],
    publication: Publication,
) -> FilterResult:
    rejects_folder = publication.add_table_folder("rejects", _FORMAT_KEY)
    samples_folder = publication.add_table_folder("samples", _FORMAT_KEY)
    sample_schema = publication.stamp(source.schema.with_metadata({_FORMAT_KEY: _FORMAT_VERSION}))
    reject_schema = _reject_schema(sample_schema)
    kept = 0
    cleaned = 0
    reasons: Counter[str] = Counter()
    with (
        pq.ParquetWriter(samples_folder / _PART_NAME, sample_schema, compression="zstd") as samples,
        pq.ParquetWriter(rejects_folder / _PART_NAME, reject_schema, compression="zstd") as rejects,
    ):
        for batch, verdicts in batches:
            kept_rows = _kept_rows(batch, verdicts)
            samples.write_table(kept_rows)
            rejects.write_table(_rejected_rows(batch, verdicts, reject_schema))
            kept += len(kept_rows)
            cleaned += sum(1 for verdict in verdicts if verdict.cleaned)
            reasons.update(verdict.rejection.reason for verdict in verdicts if verdict.rejection)
    if not kept and set(reasons) <= {UNREADABLE.reason}:
        raise BadInput(f"{source.path}: no conversation found; {LAYOUTS}")
    return FilterResult(
        output=publication.output.folder,
        kept=kept,
        cleaned=cleaned,
        rejected=dict(reasons.most_common()),
        as_json=source.as_json,
    )


def _reject_schema(schema: pa.Schema) -> pa.Schema:
    """Add `reason` and `detail`, with a prefix if the file has fields of those names."""
    for name in ("reason", "detail"):
        while name in schema.names:
            name = f"filter_{name}"
        schema = schema.append(pa.field(name, pa.string()))
    return schema


def _kept_rows(batch: pa.Table, verdicts: list[RowVerdict]) -> pa.Table:
    """Return the rows that passed, with their replies cleaned."""
    for name in {name for verdict in verdicts for name in verdict.cleaned}:
        values = [
            verdict.cleaned.get(name, original)
            for verdict, original in zip(verdicts, batch[name].to_pylist(), strict=True)
        ]
        index = batch.schema.get_field_index(name)
        column = batch.schema.field(index)
        batch = batch.set_column(index, column, pa.array(values, column.type))
    return batch.filter(pa.array([verdict.rejection is None for verdict in verdicts]))


def _rejected_rows(batch: pa.Table, verdicts: list[RowVerdict], schema: pa.Schema) -> pa.Table:
    """Return the rejected rows as they came, with their reasons and details."""
    rows = batch.filter(pa.array([verdict.rejection is not None for verdict in verdicts]))
    rejections = [verdict.rejection for verdict in verdicts if verdict.rejection]
    reasons = [rejection.reason for rejection in rejections]
    details = [rejection.detail for rejection in rejections]
    return pa.table([*rows.columns, reasons, details], schema=schema)
