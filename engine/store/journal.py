"""Every paid reply, stored before it is used.

A partition (one character and recipe) is a folder of append-only JSON Lines segments. Each opens
with a line that gives the format's version, and has one writer for life.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import orjson

from ...schemas.errors import BadInput
from ...schemas.requests import Reply
from .bucket import in_parallel
from .s3path import S3Path
from .segments import BucketSegment, FileSegment

VERSION = 1
_HEADER_KEY = "rolecast_journal"
_PIECE = re.compile(r"(.+)\.\d{6,}\.jsonl")
_HEADER = orjson.dumps({_HEADER_KEY: VERSION}, option=orjson.OPT_APPEND_NEWLINE)


class Journal:
    """One partition, in memory, with a segment of its own for what is added."""

    def __init__(self, folder: Path) -> None:
        self._stored: dict[str, tuple[Reply, str]] = {}
        for record in read_records(folder):
            self._stored.setdefault(record["key"], (_reply_of(record), record["source"]))
        self._unused = set(self._stored)
        on_s3 = isinstance(folder, S3Path)
        self._segment = BucketSegment(folder, _HEADER) if on_s3 else FileSegment(folder, _HEADER)

    @property
    def unused(self) -> int:
        """Stored replies that nothing has asked for."""
        return len(self._unused)

    def get(self, key: str) -> tuple[Reply, str] | None:
        """The reply, and the endpoint that gave it."""
        self._unused.discard(key)
        return self._stored.get(key)

    def put(self, key: str, reply: Reply, *, model: str, source: str) -> None:
        """The reply is safe from a kill once `commit` or `close` has returned."""
        record = {
            "key": key,
            "text": reply.text,
            "finish": reply.finish,
            "error": reply.error,
            "input_tokens": reply.input_tokens,
            "output_tokens": reply.output_tokens,
            "usd": reply.usd,
            "model": model,
            "source": source,
        }
        self._segment.append(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))
        self._stored[key] = reply, source

    async def commit(self) -> None:
        if isinstance(self._segment, BucketSegment):
            await self._segment.commit()

    async def finish(self) -> None:
        """Close, without holding up the event loop for the disk or S3."""
        await self._segment.finish()

    def close(self) -> None:
        self._segment.close()


def read_records(folder: Path) -> Iterator[dict[str, Any]]:
    """A partition's records, lowest segment first. Torn records are skipped."""
    for path, lines in _fetched(folder) if isinstance(folder, S3Path) else _opened(folder):
        for line in lines:
            try:
                record = orjson.loads(line)
            except orjson.JSONDecodeError:
                continue
            if not isinstance(record, dict):
                continue
            if record.get(_HEADER_KEY, VERSION) > VERSION:
                raise BadInput(f"{path}: written by a newer rolecast; upgrade to read it")
            if "key" in record:
                yield record


def _segments(folder: Path) -> list[Path]:
    """Pieces count until the whole segment is there."""
    paths = {path.name: path for path in sorted(folder.glob("[0-9]*.jsonl"))}
    return [
        path
        for name, path in paths.items()
        if not (piece := _PIECE.fullmatch(name)) or f"{piece[1]}.jsonl" not in paths
    ]


def _opened(folder: Path) -> Iterator[tuple[Path, Iterable[bytes]]]:
    for path in _segments(folder):
        with path.open("rb") as segment:
            yield path, segment


def _fetched(folder: Path) -> list[tuple[Path, Iterable[bytes]]]:
    paths = _segments(folder)
    try:
        return in_parallel(lambda path: (path, path.read_bytes().split(b"\n")), paths)
    except FileNotFoundError:
        if _segments(folder) == paths:
            raise
        return _fetched(folder)  # A live run has just joined its pieces.


def _reply_of(record: dict[str, Any]) -> Reply:
    return Reply(
        record["text"],
        record["finish"],
        record["input_tokens"],
        record["output_tokens"],
        record["usd"],
        record["error"],
    )
