"""Telling the user which source is being read, when reading takes long."""

import threading
import time
from typing import Self

from ..progress import format_duration, log

_SECONDS_BEFORE_FIRST_LINE = 3
_SECONDS_BETWEEN_LINES = 10


class ReadingProgress:
    """Logs the current file from a thread, since a reader takes a whole file in one call."""

    def __init__(self, file_count: int) -> None:
        self._file_count = file_count
        self._started_files = 0
        self._file = ""
        self._finished = threading.Event()
        self._thread = threading.Thread(target=self._log_until_finished, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()
        self._thread.join()

    def start_file(self, file: str) -> None:
        """Note that the next file is being read."""
        self._started_files += 1
        self._file = file

    def _log_until_finished(self) -> None:
        started_at = time.monotonic()
        wait = _SECONDS_BEFORE_FIRST_LINE
        while not self._finished.wait(wait):
            position = f"file {self._started_files:,} of {self._file_count:,}"
            elapsed = format_duration(time.monotonic() - started_at)
            log(f"Reading {self._file}: {position}, {elapsed} so far")
            wait = _SECONDS_BETWEEN_LINES
