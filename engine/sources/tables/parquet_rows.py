"""Reading a Parquet file as the rows of a table, if it does not expand past the limits."""

import io

import pyarrow as pa
import pyarrow.parquet as pq

from ...text.encoding import UnreadableContent
from ..limits import MAX_EXPANDED_BYTES, MAX_ROWS, too_large
from ..parquet_size import check_expanded_size
from .header import Row
from .json_rows import json_rows


def parquet_rows(content: bytes) -> list[Row]:
    """Turn a Parquet file into a header and rows. Its size is checked before it is expanded."""
    try:
        file = pq.ParquetFile(io.BytesIO(content))
        if file.metadata.num_rows > MAX_ROWS:
            raise too_large(f"{file.metadata.num_rows:,} rows", f"{MAX_ROWS:,}")
        check_expanded_size(io.BytesIO(content), MAX_EXPANDED_BYTES)
        return json_rows([(1, file.read().to_pylist())])
    except (pa.ArrowException, OSError, ValueError) as error:
        raise UnreadableContent(
            f"this is not a whole Parquet file ({error}); write it again"
        ) from None
