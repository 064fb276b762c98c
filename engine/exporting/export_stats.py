"""The counts and notes that an export collects for its result and its README."""

from collections import Counter
from dataclasses import dataclass, field

from ..text.special_tokens import find_special_token
from .row_io import SPLITS, Row

_TOKEN_ESCAPED = "a space is put into what would be read as a special token, so that it stays text"


@dataclass
class ExportStats:
    """What an export wrote, what it altered to fit the format, and what it left out."""

    written: Counter[str] = field(default_factory=Counter)
    """Rows by split, or whatever else the format counts, such as `cards`."""
    left_out: Counter[str] = field(default_factory=Counter)
    """Counts by a phrase that says what was left out and why."""
    altered: Counter[str] = field(default_factory=Counter)
    """Written rows by a phrase that says how they were altered."""
    notes: list[str] = field(default_factory=list)
    rows_by_origin: Counter[tuple[str, str, bool]] = field(default_factory=Counter)
    """By recipe, teacher, and whether the rows were imported."""
    rows_by_character: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    """By work, character and language."""

    def count_row(self, sample: Row) -> None:
        """Count one written row under its sample's split, origin and character."""
        self.written[sample["split"]] += 1
        if any(find_special_token(message["content"]) for message in sample["messages"]):
            self.altered[_TOKEN_ESCAPED] += 1
        is_imported = '"imported":' in sample["meta"]
        self.rows_by_origin[sample["recipe"], sample["teacher"], is_imported] += 1
        self.rows_by_character[sample["work"], sample["character"], sample["language"]] += 1

    def written_splits(self) -> list[str]:
        """Return the splits that have a row, in their usual order."""
        return [split for split in SPLITS if self.written[split]]

    def remarks(self) -> list[str]:
        """Return a sentence for each kind of row left out or altered, and then the notes."""
        return [
            *(f"Left out {count:,} {what}." for what, count in self.left_out.items() if count),
            *(f"In {count:,} rows, {how}." for how, count in self.altered.items() if count),
            *self.notes,
        ]
