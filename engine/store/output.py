"""Where everything stands in an output, which is a folder or a prefix in a bucket."""

from dataclasses import dataclass
from pathlib import Path

from .files import locate


@dataclass(frozen=True)
class Output:
    root: Path
    """On S3 this and every path below are `S3Path`s: give a library a `local_copy`."""
    preview: bool = False
    """A preview has tables of its own, and shares the journal with the full run."""

    @classmethod
    def at(cls, location: str | Path) -> "Output":
        return cls(locate(location))

    @property
    def journal(self) -> Path:
        """Every paid reply. No command deletes from it."""
        return self.root / "journal"

    @property
    def ledger(self) -> Path:
        """Money reserved and settled, for the budget."""
        return self.root / "ledger"

    @property
    def pins(self) -> Path:
        """The profiles and prompt templates that the journal's requests were made with."""
        return self.root / "pins"

    @property
    def scratch(self) -> Path:
        """A run's files before they are published. Safe to delete between runs."""
        return self.root / ".scratch"

    def table(self, name: str) -> Path:
        return self.root / "preview" / name if self.preview else self.root / name

    def student(self, name: str) -> Path:
        return self.root / "students" / name
