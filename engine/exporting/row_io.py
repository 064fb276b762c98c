"""Reading a table's rows in batches, and writing rows to JSON and JSON Lines files.

A special token in any text is escaped, because other programs would encode it as the real one.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO, get_args

import orjson
import polars as pl

from ...schemas.records import Split
from ..text.special_tokens import escape_special_tokens

Row = dict[str, Any]
SPLITS: tuple[Split, ...] = get_args(Split)
ROWS_PER_BATCH = 2000


class RowWriter(ExitStack):
    """Writes rows to any number of files, and closes them all when its `with` block ends.

    A `.json` file holds one array, and any other is JSON Lines. A file is created with its first
    row, because loaders fail on an empty one.
    """

    def __init__(self) -> None:
        super().__init__()
        self._files: dict[Path, BinaryIO] = {}

    def write(self, path: Path, row: Row) -> None:
        """Add a row to the file at this path."""
        encoded = to_json(row)
        if path.suffix != ".json":
            file = self._files.get(path) or self._create(path)
            file.write(encoded + b"\n")
        elif path in self._files:
            self._files[path].write(b",\n" + encoded)
        else:
            file = self._create(path)
            self.callback(file.write, b"\n]\n")
            file.write(b"[\n" + encoded)

    def _create(self, path: Path) -> BinaryIO:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._files[path] = self.enter_context(path.open("wb"))
        return self._files[path]


def stream_rows(table: pl.LazyFrame) -> Iterator[Row]:
    """Yield a table's rows, with only one batch of them in memory."""
    for batch in table.collect_batches(chunk_size=ROWS_PER_BATCH):
        yield from batch.iter_rows(named=True)


def to_json(value: Any, option: int | None = None) -> bytes:
    """Encode a value as JSON, with the special tokens in its texts escaped."""
    return escape_special_tokens(orjson.dumps(value, option=option).decode()).encode()


def write_json(path: Path, value: Any) -> None:
    """Write a value as indented JSON, creating the file's folder if needed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(to_json(value, orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))
