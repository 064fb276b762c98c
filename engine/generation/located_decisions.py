"""The user's decisions, sorted by the shard that each concerns."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import polars as pl

from ...schemas.job import Job
from ...schemas.records import Sample
from ..history.run_counts import ShardName
from ..review.decisions import Decision, ids_with, read_decisions
from ..review.marks import SOURCE_GONE, has_mark, with_decision
from ..store.output import Output
from ..store.tables import scan_table, to_arrow
from .exclusions import REJECTED_IN_REVIEW, stored_keys


class LocatedDecisions:
    """The decisions as they stood when a run began. Later ones wait for the next run."""

    def __init__(self, job: Job, output: Output) -> None:
        self._decisions = read_decisions(job)
        self.by_id = self._decisions.by_id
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

    def of_shard(self, shard: ShardName) -> Mapping[str, Decision]:
        """Return the decisions on one character's rows of one recipe."""
        return self._by_shard.get(shard, {})

    @contextmanager
    def applied_to_imported(self, files: Sequence[Path]) -> Iterator[dict[Path, Path]]:
        """Yield a temporary file in the place of each file of imported rows that has a decision."""
        if not self.by_id or not files:
            yield {}
            return
        with (self._output.scratch / "reviewed").temp_dir() as folder:
            revised = {}
            for file in files:
                ids = pl.read_parquet(file, columns=["id"], glob=False)["id"]
                if not self.by_id.keys().isdisjoint(ids):
                    rows = pl.read_parquet(file, glob=False).iter_rows(named=True)
                    table = to_arrow("rejects", [self._decided(Sample(**row)) for row in rows])
                    revised[file] = folder / f"{len(revised)}.parquet"
                    pl.DataFrame(table).write_parquet(revised[file])
            yield revised

    def warnings(self, output: Output) -> Iterator[str]:
        """Yield what the user should know of their decisions, given the published tables."""
        yield from self._decisions.warnings()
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

    def _decided(self, row: Sample) -> Sample:
        """An imported reject is a copy, a leak or unreadable, so it stays one."""
        decision = self.by_id.get(row.id)
        if decision is None:
            return row
        row = with_decision(row, decision)
        if decision.action == "reject" and not row.reason:
            rejection = REJECTED_IN_REVIEW
            return replace(row, reason=rejection.reason, detail=rejection.detail, references=[])
        if decision.messages and row.references:
            return replace(row, references=[row.messages[-1]["content"], *row.references[1:]])
        return row
