"""The user's decisions, sorted by the shard that each concerns."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from ...schemas.job import Job
from ...schemas.records import Sample
from ..history.run_counts import ShardName
from ..lore.knowledge import Knowledge
from ..review.decisions import Decision, ids_with, read_decisions
from ..review.marks import SOURCE_GONE, has_mark
from ..store.output import Output
from ..store.tables import scan_table, to_arrow
from .exclusions import stored_keys
from .reviewed_imports import ReviewedImports


class LocatedDecisions:
    """The decisions as they stood when a run began. Later ones wait for the next run."""

    def __init__(self, job: Job, output: Output) -> None:
        self._decisions = read_decisions(job)
        self.by_id = self._decisions.by_id
        self._blocked_phrases = job.filters.blocked_phrases
        self._output = output
        self._by_shard: dict[ShardName, dict[str, Decision]] = defaultdict(dict)
        unlocated = set(self.by_id)
        for keys in stored_keys(output) if unlocated else ():
            decided = keys.filter(pl.col("id").is_in(list(unlocated)))
            unlocated.difference_update(decided["id"])
            generated = decided.filter(pl.col("slot") != pl.col("id")).drop("slot")
            for sample_id, character_id, recipe in generated.iter_rows():
                self._by_shard[character_id, recipe][sample_id] = self.by_id[sample_id]
            if not unlocated:
                break
        self._unlocated_rejections = unlocated.intersection(ids_with(self.by_id, "reject"))

    def of_shard(self, shard: ShardName) -> Mapping[str, Decision]:
        """Return the decisions on one character's rows of one recipe."""
        return self._by_shard.get(shard, {})

    @contextmanager
    def applied_to_imported(
        self, files: Sequence[Path], knowledge_of: Callable[[str], Knowledge]
    ) -> Iterator[dict[Path, Path]]:
        """Yield a temporary file in the place of each file of imported rows that has a decision.

        `knowledge_of` takes a character's id.
        """
        if not self.by_id or not files:
            yield {}
            return
        with (self._output.scratch / "reviewed").temp_dir() as folder:
            revised = {}
            imported = ReviewedImports(self.by_id, self._blocked_phrases, knowledge_of)
            for file in files:
                ids = pl.read_parquet(file, columns=["id"], glob=False)["id"]
                if not self.by_id.keys().isdisjoint(ids):
                    rows = pl.read_parquet(file, glob=False).iter_rows(named=True)
                    table = to_arrow("rejects", [imported.decided(Sample(**row)) for row in rows])
                    revised[file] = folder / f"{len(revised)}.parquet"
                    pl.DataFrame(table).write_parquet(revised[file])
            yield revised

    def warnings(self, output: Output) -> Iterator[str]:
        """Yield what the user should know of their decisions, given the published tables."""
        yield from self._decisions.warnings()
        if unmatched := self._unmatched_rejections(output):
            yield (
                f"{len(unmatched):,} rejected ids, such as {min(unmatched)}, matched no stored "
                "sample. A mistyped id leaves its sample in."
            )
        wanted = ids_with(self.by_id, "approve", "edit")
        if not wanted:
            return
        samples = scan_table(output, "samples").filter(has_mark()).select("id", "meta").collect()
        rejects = scan_table(output, "rejects").filter(has_mark(), pl.col("id").is_in(wanted))
        withheld = rejects.select("id", "reason").collect().join(samples, on="id", how="anti")
        if len(withheld):
            counts = withheld["reason"].value_counts(sort=True).iter_rows()
            reasons = ", ".join(f"{reason} {count:,}" for reason, count in counts)
            yield (
                f"{len(withheld):,} approved or edited samples are withheld ({reasons}). The "
                "decisions stay, and `rolecast review` shows why."
            )
        if gone := samples["meta"].str.contains(f'"{SOURCE_GONE}":', literal=True).sum():
            yield (
                f"{gone:,} approved or edited samples rest on lines that have left the sources. "
                "They are kept, and `rolecast review` shows them first."
            )
        if absent := set(wanted).difference(samples["id"], withheld["id"]):
            yield (
                f"{len(absent):,} approved or edited ids, such as {min(absent)}, match no sample "
                "of the characters and recipes that were run."
            )

    def _unmatched_rejections(self, output: Output) -> set[str]:
        """Rows that this run has imported for the first time were not stored when it began."""
        if not self._unlocated_rejections:
            return set()
        is_sought = pl.col("id").is_in(list(self._unlocated_rejections))
        found = scan_table(output, "rejects").select("id").filter(is_sought).collect()
        return self._unlocated_rejections.difference(found["id"])
