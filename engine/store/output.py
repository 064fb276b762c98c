"""The layout of an output, which is a local folder or a prefix in a bucket."""

import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from .locations import parse_location
from .storage.storage_path import StoragePath


@dataclass(frozen=True)
class Output:
    """The paths of everything that a job stores."""

    STAGING: ClassVar[str] = ".rolecast/staged"

    root: StoragePath
    preview: bool = False
    """A preview has tables of its own, and shares the journal with the full run."""
    run_id: str = field(default="", compare=False)
    """The id of the command that is writing to it, which replies, samples and records carry."""
    unfinished: bool = False
    """A stopped run has tables of its own, if it would otherwise replace finished work."""

    @classmethod
    def at(cls, location: str | Path | StoragePath) -> "Output":
        """Return the output at a local path or an `s3://` URL."""
        return cls(parse_location(location))

    @classmethod
    def for_new_run(cls, location: str | Path | StoragePath, *, preview: bool = False) -> "Output":
        """Return the output with a new `run_id`, for a command that buys or publishes."""
        return cls(parse_location(location), preview, new_run_id())

    @property
    def journal(self) -> StoragePath:
        """The folder of every paid reply. No command deletes from it."""
        return self.root / "journal"

    @property
    def calls(self) -> StoragePath:
        """The folder of the `calls` table, which follows the journal. A preview shares it."""
        return self.root / "calls"

    @property
    def ledger(self) -> StoragePath:
        """The folder of the money reserved and settled, for the budget."""
        return self.root / "ledger"

    @property
    def kept(self) -> StoragePath:
        """The folder of every finished sample and reject, from which the tables are made."""
        return self.root / "kept"

    @property
    def pins(self) -> StoragePath:
        """The folder of the profiles and templates that the journal's requests were made with."""
        return self.root / "pins"

    @cached_property
    def scratch(self) -> StoragePath:
        """The folder of a run's files before they are published. Safe to delete between runs."""
        return self.root / ".rolecast" / "scratch"

    @property
    def embeddings(self) -> StoragePath:
        """The folder of the questions' embeddings. Deleting it costs only the time to make them."""
        return self.root / ".rolecast" / "embeddings"

    @property
    def staging(self) -> StoragePath:
        """The folder where a publication's files wait to be swapped in."""
        return self.root / self.STAGING

    @property
    def manifest(self) -> StoragePath:
        """The file that says which version is published."""
        return self.root / ".rolecast" / "manifest.json"

    @property
    def progress(self) -> StoragePath:
        """The file in which the latest run says how far it is. Safe to delete."""
        return self.root / ".rolecast" / "progress.json"

    @property
    def folder(self) -> StoragePath:
        """The folder that holds this version's tables."""
        return self.root / self.relative_path("")

    def table(self, name: str) -> StoragePath:
        """Return the folder of a table's Parquet files."""
        return self.root / self.relative_path(name)

    def relative_path(self, name: str) -> str:
        """Return the path from the root to a table of this version, or to a file beside it."""
        if self.unfinished:
            name = f"unfinished/{name}"
        return f"preview/{name}" if self.preview else name

    def student(self, name: str) -> StoragePath:
        """Return the folder of a student's trained weights."""
        return self.root / "students" / name


def new_run_id() -> str:
    """Return a new name for a run or a batch. Names sort by their time, to the millisecond."""
    now = datetime.now(UTC)
    return f"{now:%Y%m%dT%H%M%S}{now.microsecond // 1000:03d}Z-{uuid.uuid4().hex[:6]}"
