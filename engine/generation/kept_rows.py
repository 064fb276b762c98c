"""The files under `OUT/kept/`, which hold each shard's finished rows for good.

A file is named by its character, its recipe and a digest of the user's settings. It has every row
that was ever finished under them. A few columns say how the shard's latest run used each row, so
the same file is also what publishing reads.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import orjson
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ...schemas.errors import BadInput
from ...schemas.records import Message, Sample
from ...schemas.tables import CAST_COLUMNS, FORMAT_KEY, FORMAT_VERSION, REJECTS
from ..store.parquet_files import can_decode
from ..store.storage.storage_path import StoragePath
from ..store.tables import POLARS_ERRORS
from ..store.versioned import check_version

AWAITS_REVIEW = "awaits its review"
"""The `current_detail` of a sample that is left out only until its review has been bought."""
TABLE_COLUMNS = [name for name in REJECTS.names if name not in CAST_COLUMNS]
"""The columns of `rejects` that a file of rows holds."""

_LINE_TEXTS_KEY = b"rolecast.line_texts"
_BUILD_KEY = b"rolecast.build"
_SCHEMA = pa.schema(
    [
        *map(REJECTS.field, TABLE_COLUMNS),
        ("own_question", pa.string()),
        ("scene", pa.string()),
        ("prompt", pa.string()),
        ("examples", pa.list_(pa.string())),
        ("lacks_references", pa.bool_()),
        ("similarity", pa.float64()),
        ("review", pa.string()),
        ("answer_replies", pa.int64()),
        ("answer_tokens", pa.int64()),
        ("reply_hash", pa.int64()),
        ("current", pa.bool_()),
        ("provisional", pa.bool_()),
        ("current_reason", pa.string()),
        ("current_detail", pa.string()),
    ]
)
_PARQUET_OPTIONS: dict[str, Any] = {
    "compression": "zstd",
    # The Arrow schema would hold a second copy of the metadata, and Parquet's own types suffice.
    "store_schema": False,
    # These double the size of a small file, and save nothing in a large one.
    "use_dictionary": False,
    "write_statistics": False,
}


@dataclass(frozen=True, slots=True, kw_only=True)
class KeptRow(Sample):
    """A sample or reject, with all that is needed to screen it again without its recipe.

    Its `references` are only the further ones, without its own reply.
    """

    own_question: str | None = None
    """The candidate's question, if that is not the first user turn. Empty if it is not known."""
    scene: str | None = None
    """What its recipe added to the character's system prompt."""
    prompt: str = ""
    examples: Sequence[str] = ()
    """With `prompt`: what the teacher was shown, for the filters that spot a copy."""
    lacks_references: bool = False
    """It was made for training, and its recipe would buy further references to hold it out."""
    similarity: float | None = None
    """The threshold under which its question was no duplicate, or None if that is not checked."""
    review: str | None = None
    """A digest of the settings of the review that it has passed."""
    answer_replies: int = 0
    answer_tokens: int = 0
    """With `answer_replies`: the replies and output tokens that answering took, for `plan`."""
    reply_hash: int | None = None

    current: bool = True
    """Whether the shard's latest run wants it in the tables."""
    provisional: bool = False
    """It is published but not kept: it follows a missing reply, or a decision has made it."""
    current_reason: str | None = None
    current_detail: str | None = None
    """With `current_reason`: why the latest run rejects a row that was finished as a sample."""

    @property
    def identity(self) -> tuple[str, str, int]:
        """What a row has in common with itself when a replay derives it again."""
        return self.id, self.slot, self.attempt

    @property
    def turns(self) -> list[Message]:
        """Its turns as the recipe gave them, without the character's system prompt."""
        scene = [] if self.scene is None else [Message(role="system", content=self.scene)]
        return [*scene, *self.messages[1:]]

    @property
    def question(self) -> str:
        return first_question(self.messages) if self.own_question is None else self.own_question

    @property
    def rejected_as(self) -> str | None:
        """The reason under which it stands in `rejects` now, if it does."""
        return self.reason or self.current_reason


@dataclass(frozen=True)
class KeptRows:
    """The content of one file."""

    rows: list[KeptRow] = field(default_factory=list)
    line_texts: Mapping[str, str] = field(default_factory=dict)
    """A hash of the text of each line that the rows cite, by the line's id."""


def read_kept(path: StoragePath, *, with_provisional: bool = False) -> KeptRows:
    """Read a file's rows, by default without the provisional ones. A missing file has none."""
    try:
        with _reporting_damage(path):
            table = pq.read_table(pa.BufferReader(path.read_bytes()))
            table.validate(full=True)
    except FileNotFoundError:
        return KeptRows()
    metadata = table.schema.metadata
    check_version(path, int(metadata[FORMAT_KEY]), FORMAT_VERSION)
    rows = [
        KeptRow(**row) for row in table.to_pylist() if with_provisional or not row["provisional"]
    ]
    return KeptRows(rows, orjson.loads(metadata[_LINE_TEXTS_KEY]))


def write_kept(path: StoragePath, kept: KeptRows) -> None:
    """Replace a file whole."""
    path.write_atomic(encode_kept(kept))


def encode_kept(kept: KeptRows, build: bytes = b"") -> bytes:
    """Return a file's content. `build` is the shard's own record of this run, for `read_build`."""
    columns = {name: [getattr(row, name) for row in kept.rows] for name in _SCHEMA.names}
    metadata = {
        FORMAT_KEY: str(FORMAT_VERSION),
        _LINE_TEXTS_KEY: orjson.dumps(kept.line_texts),
        _BUILD_KEY: build,
    }
    buffer = pa.BufferOutputStream()
    with pq.ParquetWriter(buffer, _SCHEMA, **_PARQUET_OPTIONS) as writer:
        writer.write_table(pa.table(columns, schema=_SCHEMA))
        writer.add_key_value_metadata(metadata)
    return buffer.getvalue().to_pybytes()


def read_build(path: StoragePath) -> bytes:
    """Return the `build` that a file was written with, from its footer alone. Empty if missing."""
    try:
        with _reporting_damage(path), path.open("rb") as file:
            return pq.read_metadata(file).metadata[_BUILD_KEY]
    except FileNotFoundError:
        return b""


@contextmanager
def naming_damaged_file(paths: Iterable[StoragePath]) -> Iterator[None]:
    """If a query of these files of kept rows fails, find the one that is damaged and name it."""
    try:
        yield
    except POLARS_ERRORS:
        for path in paths:
            with path.as_local_files([path]) as copies:
                if not can_decode(copies[path]):
                    raise _damaged(path) from None
        raise


def current_rows(kept: pl.LazyFrame) -> pl.LazyFrame:
    """Select the rows of a file that are to be published, with their `TABLE_COLUMNS` as there."""
    reason = pl.coalesce("reason", "current_reason")
    reply = pl.col("messages").list.last().struct.field("content")
    has_references = reason.is_null() & (pl.col("split") != "train")
    return kept.filter("current").with_columns(
        reason=reason,
        detail=pl.coalesce("detail", "current_detail"),
        references=pl.when(has_references).then(pl.concat_list(reply, "references")).otherwise([]),
    )


def first_question(turns: Sequence[Message]) -> str:
    """Return the first user turn of a chat, or "" if it has none."""
    for turn in turns:
        if turn["role"] == "user":
            return turn["content"]
    return ""


@contextmanager
def _reporting_damage(path: StoragePath) -> Iterator[None]:
    """Raise `BadInput` if Arrow cannot decode the file. An error of the system passes through."""
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        if isinstance(error, FileNotFoundError) or getattr(error, "errno", None):
            raise
        raise _damaged(path) from None


def _damaged(path: StoragePath) -> BadInput:
    return BadInput(
        f"{path}: this file of kept samples is damaged or cut short. Copy it again, or delete it "
        "to have its samples made again from the journal; `rolecast plan` then shows any cost."
    )
