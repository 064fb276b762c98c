"""Reading a Parquet file as the rows of a table, if it does not expand past the limits."""

import io
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ...text.encoding import UnreadableContent
from ..limits import MAX_EXPANDED_BYTES, MAX_ROWS, too_large
from ..parquet_size import check_expanded_size


def parquet_rows(content: bytes) -> list[dict[str, Any]]:
    """Return a Parquet file's rows as objects. Its size is checked before it is expanded."""
    try:
        file = pq.ParquetFile(io.BytesIO(content))
        if file.metadata.num_rows > MAX_ROWS:
            raise too_large(f"{file.metadata.num_rows:,} rows", f"{MAX_ROWS:,}")
        check_expanded_size(io.BytesIO(content), MAX_EXPANDED_BYTES)
        return file.read().to_pylist()
    except (pa.ArrowException, OSError, ValueError) as error:
        raise UnreadableContent(
            f"this is not a whole Parquet file ({error}); write it again"
        ) from None
