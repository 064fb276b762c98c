"""Reading a Parquet file as the rows of a table, if it does not expand past the limits."""

import io
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ...text.encoding import UnreadableContent
from ..limits import MAX_EXPANDED_BYTES, MAX_ROWS, too_large
from .header import Row
from .json_rows import json_rows

_MIN_BYTES_PER_VALUE = 4
_ROWS_PER_BATCH = 65_536
# This encoding stores what a text shares with the one before it only once.
_PREFIX_ENCODING = "DELTA_BYTE_ARRAY"
_PREFIX_ENCODED_ROWS_PER_BATCH = 64


def parquet_rows(content: bytes) -> list[Row]:
    """Turn a Parquet file into a header and rows. Its size is checked before it is expanded."""
    try:
        file = pq.ParquetFile(io.BytesIO(content))
        _check_size(content, file.metadata)
        return json_rows([(1, file.read().to_pylist())])
    except (pa.ArrowException, OSError, ValueError) as error:
        raise UnreadableContent(
            f"this is not a whole Parquet file ({error}); write it again"
        ) from None


def _check_size(content: bytes, metadata: pq.FileMetaData) -> None:
    if metadata.num_rows > MAX_ROWS:
        raise too_large(f"{metadata.num_rows:,} rows", f"{MAX_ROWS:,}")
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
    _check_bytes(sum(group.total_byte_size for group in groups))
    _check_bytes(sum(chunk.num_values for chunk in chunks) * _MIN_BYTES_PER_VALUE)
    # The sizes in the footer count a repeated text once, so the texts are measured.
    size = 0
    for batch in _batches_with_dictionaries(content, metadata, chunks):
        size += sum(map(_expanded_bytes, batch.columns))
        _check_bytes(size)


def _check_bytes(size: int) -> None:
    if size > MAX_EXPANDED_BYTES:
        limit = f"{MAX_EXPANDED_BYTES >> 20} MB"
        raise too_large(f"the file expands to {size >> 20:,} MB or more", limit)


def _batches_with_dictionaries(
    content: bytes, metadata: pq.FileMetaData, chunks: list[pq.ColumnChunkMetaData]
) -> Iterator[pa.RecordBatch]:
    """Stream the file, and leave each repeated text as an index into a dictionary."""
    by_prefix = {chunk.path_in_schema for chunk in chunks if _PREFIX_ENCODING in chunk.encodings}
    by_dictionary = {chunk.path_in_schema for chunk in chunks if chunk.has_dictionary_page}
    file = pq.ParquetFile(io.BytesIO(content), read_dictionary=list(by_dictionary - by_prefix))
    batch_size = _PREFIX_ENCODED_ROWS_PER_BATCH if by_prefix else _ROWS_PER_BATCH
    # Arrow cannot join two groups' dictionaries inside a nested column.
    for group in range(metadata.num_row_groups):
        yield from file.iter_batches(batch_size, row_groups=[group])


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
