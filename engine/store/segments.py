"""Writing one segment of the journal: a file that grows, or on S3, pieces that are then joined."""

import asyncio
import os
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from io import FileIO
from pathlib import Path

from ...schemas.errors import BadInput, StoppedEarly
from .bucket import CONNECTIONS, Unreachable
from .s3path import S3Path

GATHER_SECONDS = 0.1
PATIENCE_SECONDS = 120.0
"""How long paid replies wait in memory for a server that is down."""
_WRITERS = ThreadPoolExecutor(CONNECTIONS, "journal")


class FileSegment:
    """A record is with the operating system at once, so killing this process cannot lose it."""

    def __init__(self, folder: Path, header: bytes) -> None:
        self._folder, self._header = folder, header
        self._file: FileIO | None = None

    def append(self, line: bytes) -> None:
        try:
            if self._file is None:
                self._folder.mkdir(parents=True, exist_ok=True)
                self._file = FileIO(self._folder / f"{_new_name()}.jsonl", "x")
                line = self._header + line
            while line:
                line = line[self._file.write(line) :]
        except OSError as error:
            # The file may end in a torn record, which must stay its last.
            self.close()
            raise StoppedEarly(
                f"{self._folder}: cannot store replies ({error.strerror}). What is stored is "
                "safe; make room and run again."
            ) from None

    async def finish(self) -> None:
        if self._file:
            await asyncio.wrap_future(_WRITERS.submit(self.close))

    def close(self) -> None:
        file, self._file = self._file, None
        if file:
            with file, suppress(OSError):  # Some mounts cannot sync.
                os.fsync(file.fileno())


class BucketSegment:
    """Records that arrive together go up as one piece, `NAME.000001.jsonl`.

    Closing writes them all as `NAME.jsonl`, so that a later run has one object to fetch.
    """

    def __init__(self, folder: S3Path, header: bytes) -> None:
        self._folder, self._header, self._name = folder, header, ""
        self._lines: list[bytes] = []
        self._safe = 0
        self._pieces: list[S3Path] = []
        self._sending: asyncio.Task[None] | None = None
        self._give_up_at: float | None = None

    def append(self, line: bytes) -> None:
        self._name = self._name or _new_name()
        self._lines.append(line)

    async def commit(self) -> None:
        """Return once S3 has all that was appended so far."""
        count = len(self._lines)
        while self._safe < count:
            if self._sending is None or self._sending.done():
                self._sending = asyncio.create_task(self._send())
            await asyncio.shield(self._sending)

    async def finish(self) -> None:
        if self._sending:
            await asyncio.wait([self._sending])
        if self._lines:
            await asyncio.wrap_future(_WRITERS.submit(self.close))

    def close(self) -> None:
        whole = self._folder / f"{self._name}.jsonl"
        if self._safe < len(self._lines):
            self._store(whole, self._lines)
        with suppress(BadInput):  # The pieces will do.
            if self._lines and self._safe == len(self._lines):
                whole.write_bytes(b"".join([self._header, *self._lines]))
            self._folder.delete(self._pieces)
        self._name, self._lines, self._safe, self._pieces = "", [], 0, []

    async def _send(self) -> None:
        await asyncio.sleep(GATHER_SECONDS)
        await asyncio.wrap_future(_WRITERS.submit(self._store_piece))

    def _store_piece(self) -> None:
        lines = self._lines[self._safe :]
        piece = self._folder / f"{self._name}.{len(self._pieces) + 1:06d}.jsonl"
        self._store(piece, lines)
        self._pieces.append(piece)
        self._safe += len(lines)

    def _store(self, path: S3Path, lines: list[bytes]) -> None:
        while True:
            try:
                path.write_bytes(b"".join([self._header, *lines]))
                self._give_up_at = None
                return
            except BadInput as error:
                self._give_up_at = self._give_up_at or time.monotonic() + PATIENCE_SECONDS
                if not isinstance(error, Unreachable) or time.monotonic() >= self._give_up_at:
                    raise StoppedEarly(
                        f"cannot store replies. {error}. What is stored is safe; mend that and "
                        "run again."
                    ) from None
            time.sleep(10 * GATHER_SECONDS)


def _new_name() -> str:
    return f"{time.time_ns():020d}-{uuid.uuid4().hex[:8]}"
