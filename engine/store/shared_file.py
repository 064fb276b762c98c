"""Inputs that many shards share. The driver writes each once, and a worker reads it once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Generic, TypeVar

import orjson

from ..hashing import digest
from .output import Output
from .storage.storage_path import StoragePath

Record = TypeVar("Record")

# A table of characters has a short list for each row, and on S3 each file takes a request.
_MAX_BYTES_IN_HANDLE = 8 << 10


@dataclass(frozen=True)
class SharedFile(Generic[Record]):
    """A list of flat dataclass records, in a scratch file named by its content."""

    path: StoragePath
    record_type: type[Record]
    _content: bytes | None = field(default=None, compare=False, repr=False)
    """A short list travels in the handle, and its file is never written."""

    @classmethod
    def of(
        cls, output: Output, record_type: type[Record], records: Sequence[Record]
    ) -> "SharedFile[Record]":
        """Write the records, and return a handle that is small enough to send with each shard."""
        content = orjson.dumps(records)
        path = output.scratch / f"handouts/{digest(content.decode())}.json"
        if len(content) <= _MAX_BYTES_IN_HANDLE:
            # What orjson returns holds on to the whole of its buffer.
            return cls(path, record_type, bytes(memoryview(content)))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return cls(path, record_type)

    def size(self) -> int:
        """Return the size of the records as JSON, in bytes."""
        return len(self._content) if self._content else self.path.stat().st_size

    def read_uncached(self) -> list[Record]:
        """Return the records, and keep none of them in this process."""
        content = self._content or self.path.read_bytes()
        return [self.record_type(**fields) for fields in orjson.loads(content)]

    def read(self) -> list[Record]:
        """Return the records. The list is cached and shared, so do not change it."""
        return _read_cached(self)


@lru_cache(maxsize=16)
def _read_cached(file: SharedFile[Any]) -> list[Any]:
    return file.read_uncached()
