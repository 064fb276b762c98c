"""Choosing the samples, rejects and facts that the offline page has room for."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from ..review.decisions import Decision
from ..store.output import Output
from .doubts import doubtful_first, find_doubts
from .queries import sample_per_group, scan_or_empty
from .shown_rows import Row, RowWriter, lines_by_id, lore_notes, scan_lines, scan_rows
from .truncate import json_size
from .withheld import Withheld

_MAX_SAMPLES_READ = 25_000
_MAX_REJECTS_READ = 10_000
_MAX_CHARACTERS_WITH_FACTS = 1000
_FACTS_SHARE = 0.1
_REJECTS_SHARE = 0.15
_PREFERRED_ROWS_PER_CHARACTER = 3
_MIN_ROW_BYTES = 500
_READABLE_ROW_BYTES = 2000
_MAX_ROW_BYTES = 24_000
_ROW_OVERHEAD_BYTES = 300


def offline_rows(
    output: Output, character_ids: Sequence[str], max_bytes: int, withheld: Withheld
) -> dict[str, Any]:
    """Return the page's `rows` and `facts`, with the `lines` and `prompts` that they cite.

    Characters get a random sample in turn, and reasons a reject, until the bytes are used.
    """
    is_listed = pl.col("character_id").is_in(list(character_ids))
    all_samples = scan_rows(output, "samples").filter(is_listed)
    all_rejects = scan_rows(output, "rejects").filter(is_listed)
    samples = _in_turns(withheld.drop_samples(all_samples), "character_id", _MAX_SAMPLES_READ)
    rejects = _in_turns(withheld.drop_rejects(all_rejects), "reason", _MAX_REJECTS_READ)
    doubts = find_doubts(all_samples)
    samples = samples.join(doubts, on="id", how="left", maintain_order="left")
    profiles = scan_or_empty(output, "characters").filter(is_listed, pl.col("facts").list.len() > 0)
    profiles = profiles.sort("speeches", descending=True).head(_MAX_CHARACTERS_WITH_FACTS)
    facts_by_id = dict(profiles.select("character_id", "facts").collect().iter_rows())
    cited = [
        *pl.concat([samples["evidence"], rejects["evidence"]]).explode().drop_nulls().unique(),
        *(line for facts in facts_by_id.values() for fact in facts for line in fact["line_ids"]),
    ]
    lore = lore_notes(output, with_secrets=False)
    writer = RowWriter(lines_by_id(scan_lines(output), cited), lore, withheld)
    page = _Page(
        writer, withheld.decisions, _bytes_per_row(max_bytes // max(len(character_ids), 1))
    )
    page.add_facts(facts_by_id, int(max_bytes * _FACTS_SHARE))
    waiting_rejects = rejects.iter_rows(named=True)
    page.add_rows(waiting_rejects, page.size + int(max_bytes * _REJECTS_SHARE))
    page.add_rows(samples.iter_rows(named=True), max_bytes)
    page.add_rows(waiting_rejects, max_bytes)
    ids = pl.DataFrame({"id": [row["id"] for row in page.rows]}, {"id": pl.String})
    order = doubtful_first(ids.with_row_index(), doubts)["index"]
    return {
        "rows": [page.rows[index] for index in order],
        "facts": page.facts,
        "lines": writer.lines,
        "prompts": writer.prompts,
    }


class _Page:
    """What has been chosen so far. The last item may take it a little over a limit."""

    def __init__(
        self, writer: RowWriter, decisions: Mapping[str, Decision], row_bytes: int
    ) -> None:
        self.rows: list[dict[str, Any]] = []
        self.facts: dict[str, list[dict[str, Any]]] = {}
        self._writer = writer
        self._decisions = decisions
        self._row_bytes = row_bytes
        self._own_bytes = 0

    @property
    def size(self) -> int:
        return self._own_bytes + self._writer.shared_bytes

    def add_facts(self, facts_by_id: Mapping[str, Sequence[Row]], byte_limit: int) -> None:
        for character_id, facts in facts_by_id.items():
            if self.size >= byte_limit:
                return
            self.facts[character_id] = self._writer.facts(facts, _MAX_ROW_BYTES)
            self._own_bytes += json_size({character_id: self.facts[character_id]})

    def add_rows(self, rows: Iterator[Row], byte_limit: int) -> None:
        while self.size < byte_limit and (row := next(rows, None)):
            if shown := self._writer.row(row, self._decisions.get(row["id"]), self._row_bytes):
                self.rows.append(shown)
                self._own_bytes += json_size(shown) + len(",")


def _bytes_per_row(character_bytes: int) -> int:
    # Several shortened samples say more than a whole one, until they are too short to read.
    preferred = character_bytes // _PREFERRED_ROWS_PER_CHARACTER
    readable = min(character_bytes, _READABLE_ROW_BYTES)
    return min(max(preferred, readable, _MIN_ROW_BYTES), _MAX_ROW_BYTES) - _ROW_OVERHEAD_BYTES


def _in_turns(rows: pl.LazyFrame, group: str, max_rows: int) -> pl.DataFrame:
    """Return random rows, with the values of the column `group` taking turns."""
    sizes = rows.group_by(group).len().collect()["len"]
    limit = max_rows if sizes.sum() <= max_rows else max(max_rows // len(sizes), 1)
    sampled = sample_per_group(rows, group, limit, stratify_by="recipe")
    return sampled.sort("rank", group).collect(engine="streaming")
