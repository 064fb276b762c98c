"""The rows that an export writes: all that are published, or those that `--only` chooses."""

import polars as pl

from ..characters.conditions import Condition
from ..store.output import Output
from ..store.tables import scan_table


class ExportedRows:
    """An output's `samples` that meet a condition, and their `characters` and `rejects`."""

    def __init__(self, output: Output, only: Condition | None = None) -> None:
        self.output = output
        self._chosen = None
        if only:
            self._chosen = only.published_samples(output, "id", "character_id", "recipe")

    @property
    def samples(self) -> pl.LazyFrame:
        """The samples, in the table's order."""
        return self._scan("samples", ["id"])

    @property
    def characters(self) -> pl.LazyFrame:
        """With a condition, only those who have one of the samples."""
        return self._scan("characters", ["character_id"])

    @property
    def rejects(self) -> pl.LazyFrame:
        """With a condition, only those of the samples' characters and recipes."""
        return self._scan("rejects", ["character_id", "recipe"])

    def _scan(self, table: str, keys: list[str]) -> pl.LazyFrame:
        rows = scan_table(self.output, table)
        if self._chosen is None:
            return rows
        return rows.join(self._chosen.lazy(), on=keys, how="semi", maintain_order="left")
