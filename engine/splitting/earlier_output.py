"""The split of an output whose samples were made before its source was split.

Its profiles and samples may have seen any line, so none is held out for likeness. Each line takes
the split of the samples that rest on it, so that these keep theirs.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, groupby

import polars as pl

from ...schemas.records import Line
from ..characters.passages import LONGEST_PASSAGE_TOKENS, cut_passages
from ..hashing import digest, group_draw
from ..recipes.catalog import PublishedTraits
from ..store.output import Output
from ..store.table_files import is_intact
from ..store.tables import scan_table
from .new_text import StretchesByLine
from .stored_split import StoredStretch


def has_used_its_source(output: Output) -> bool:
    """Return whether the output has kept rows or drafted profiles."""
    files = chain(
        output.kept.glob("*/*.parquet"),
        output.kept.glob("*/*/*.parquet"),
        output.pins.glob("profiles/*/*.json"),
    )
    return any(files)


def cited_line_draws(output: Output, seed: int) -> dict[str, float]:
    """Return, by line id, the `splits.test` from which on no train sample rests on the line."""
    draws: dict[str, float] = {}
    for preview in False, True:
        version = replace(output, preview=preview)
        if not is_intact(version, "samples"):
            continue
        on_examples = PublishedTraits(version).with_evidence("examples")
        samples = scan_table(version, "samples").filter(
            pl.col("split") != "unseen", ~pl.col("recipe").is_in(on_examples)
        )
        cited = samples.select("group", "evidence").explode("evidence").drop_nulls().unique()
        for group, line_id in cited.collect().iter_rows():
            draws[line_id] = max(draws.get(line_id, 0), group_draw(seed, group))
    return draws


def split_used_text(lines: Sequence[Line], cited: dict[str, float], seed: int) -> StretchesByLine:
    """Return the stretches of a work: its passages, cut again where samples differ in split."""
    stretches: StretchesByLine = {}
    for passage in cut_passages(lines, LONGEST_PASSAGE_TOKENS):
        draws = dict.fromkeys(passage.line_ids, group_draw(seed, passage.name))
        draws |= {line_id: cited[line_id] for line_id in draws if line_id in cited}
        for test_from, run in groupby(draws, key=draws.__getitem__):
            line_ids = list(run)
            stretches |= dict.fromkeys(line_ids, StoredStretch(digest(line_ids), test_from))
    return stretches
