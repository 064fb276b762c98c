"""Every paid reply, stored before it is used.

A partition (one character and recipe) is a folder of append-only JSON Lines segments. Each opens
with a line that gives the format's version, and has one writer for life.
"""

import os
import time
import uuid
from collections.abc import Iterator
from io import FileIO
from pathlib import Path
from typing import Any

import orjson

from ...schemas.errors import BadInput, StoppedEarly
from ...schemas.requests import Reply

VERSION = 1
_HEADER_KEY = "rolecast_journal"


class Journal:
    """One partition, in memory, with a segment of its own for what is added."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._stored: dict[str, tuple[Reply, str]] = {}
        for record in read_records(folder):
            self._stored.setdefault(record["key"], (_reply_of(record), record["source"]))
        self._unused = set(self._stored)
        self._segment: FileIO | None = None

    @property
    def unused(self) -> int:
        """Stored replies that nothing has asked for."""
        return len(self._unused)

    def get(self, key: str) -> tuple[Reply, str] | None:
        """The reply, and the endpoint that gave it."""
        self._unused.discard(key)
        return self._stored.get(key)

    def put(self, key: str, reply: Reply, *, model: str, source: str) -> None:
        """Hand the record to the operating system, so that killing this process cannot lose it."""
        self._stored[key] = reply, source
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
        try:
            self._append(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))
        except OSError as error:
            # The segment may end in a torn record, which must stay its last.
            self.close()
            raise StoppedEarly(
                f"{self._folder}: cannot store replies ({error.strerror}). What is stored is "
                "safe; make room and run again."
            ) from None

    def close(self) -> None:
        segment, self._segment = self._segment, None
        if segment:
            try:
                os.fsync(segment.fileno())
            except OSError:
                pass  # Some mounts cannot sync; the records were written all the same.
            finally:
                segment.close()

    def _append(self, line: bytes) -> None:
        if self._segment is None:
            self._folder.mkdir(parents=True, exist_ok=True)
            name = f"{time.time_ns():020d}-{uuid.uuid4().hex[:8]}.jsonl"
            self._segment = FileIO(self._folder / name, "x")
            line = orjson.dumps({_HEADER_KEY: VERSION}) + b"\n" + line
        while line:
            line = line[self._segment.write(line) :]


def read_records(folder: Path) -> Iterator[dict[str, Any]]:
    """A partition's records, lowest segment first. Torn records are skipped."""
    for path in sorted(folder.glob("[0-9]*.jsonl")):
        with path.open("rb") as segment:
            for line in segment:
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


def _reply_of(record: dict[str, Any]) -> Reply:
    return Reply(
        record["text"],
        record["finish"],
        record["input_tokens"],
        record["output_tokens"],
        record["usd"],
        record["error"],
    )
