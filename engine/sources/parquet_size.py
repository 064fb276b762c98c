"""Measuring what a Parquet file expands to, without expanding it."""

from collections.abc import Iterator
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from .limits import too_large

_MIN_BYTES_PER_VALUE = 4
_ROWS_PER_BATCH = 65_536
# This encoding stores what a text shares with the one before it only once.
_PREFIX_ENCODING = "DELTA_BYTE_ARRAY"
_PREFIX_ENCODED_ROWS_PER_BATCH = 64


def check_expanded_size(file: BinaryIO, limit: int) -> None:
    """Raise `UnreadableContent` if the file's values take more bytes than the limit."""
    for size in _lower_bounds(file):
        if size > limit:
            raise too_large(f"the file expands to {size >> 20:,} MB or more", f"{limit >> 20:,} MB")


def _lower_bounds(file: BinaryIO) -> Iterator[int]:
    """Yield sizes that the file expands to at least, the cheapest to find first."""
    metadata = _checked_metadata(file)
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
    yield sum(group.total_byte_size for group in groups)
    yield sum(chunk.num_values for chunk in chunks) * _MIN_BYTES_PER_VALUE
    # The sizes in the footer count a repeated text once, so the texts are measured.
    size = 0
    for batch in _batches_with_dictionaries(file, metadata, chunks):
        size += sum(map(_expanded_bytes, batch.columns))
        yield size


def _checked_metadata(file: BinaryIO) -> pq.FileMetaData:
    """A column's damaged statistics abort the process, unless Arrow meets them while reading."""
    parquet = pq.ParquetFile(file, pre_buffer=False)
    for group in range(parquet.num_row_groups):
        no_rows = parquet.reader.iter_batches(0, row_groups=[group])
        next(no_rows, None)
    return parquet.metadata


def _batches_with_dictionaries(
    file: BinaryIO, metadata: pq.FileMetaData, chunks: list[pq.ColumnChunkMetaData]
) -> Iterator[pa.RecordBatch]:
    """Stream the file, and leave each repeated text as an index into a dictionary."""
    by_prefix = {chunk.path_in_schema for chunk in chunks if _PREFIX_ENCODING in chunk.encodings}
    by_dictionary = {chunk.path_in_schema for chunk in chunks if chunk.has_dictionary_page}
    try:
        parquet = pq.ParquetFile(file, read_dictionary=list(by_dictionary - by_prefix))
    except KeyError as name:
        raise pa.ArrowInvalid(f"the column {name} is not in its schema") from None
    batch_size = _PREFIX_ENCODED_ROWS_PER_BATCH if by_prefix else _ROWS_PER_BATCH
    # Arrow cannot join two groups' dictionaries inside a nested column.
    for group in range(metadata.num_row_groups):
        yield from parquet.iter_batches(batch_size, row_groups=[group])


def _expanded_bytes(array: pa.Array) -> int:
    """Return the size of an array with its dictionaries written out."""
    if isinstance(array, pa.DictionaryArray):
        texts = array.dictionary.cast(pa.large_binary())
        lengths = pc.call_function("binary_length", [texts])
        return lengths.take(array.indices).sum().as_py() or 0
    if isinstance(array, pa.StructArray):
        return sum(map(_expanded_bytes, array.flatten()))
    if isinstance(array, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
        return _expanded_bytes(array.values)
    return array.nbytes
