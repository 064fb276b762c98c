"""The checks that span shards. They only reject rows, so that no shard depends on another."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from ...schemas.records import Rejection
from ..filters.duplicates import NearDuplicates
from .exclusions import EXCLUDED
from .kept_rows import current_rows

ACROSS_SHARDS = ("test_leak", "shared_reply")
"""The reasons that these checks give a generated sample."""

_ALSO_GENERATED = Rejection("duplicate", "repeats a generated sample")
_IS_KEPT = pl.col("reason").is_null()
_QUESTIONS = pl.col("messages").list.eval(
    pl.element().filter(pl.element().struct["role"] == "user").struct["content"]
)
_WHOLE_SIDE = _QUESTIONS.list.join("\n")


@dataclass
class Part:
    """A file of rows to be published, and the rows of it that these checks have rejected."""

    path: Path
    build_id: str | None = None
    """For a shard's file of kept rows, the id of the run of it that wrote them."""
    rests_on_lines: bool = False
    """Whether its rows' `evidence` is more than examples of style."""
    real_lines: bool = False
    """Whether its replies are the source's own."""
    standalone_questions: bool = True
    rejections: dict[int, Rejection] = field(default_factory=dict)
    """By the `index` of `scan`."""

    def scan(self) -> pl.LazyFrame:
        """Open its rows in the schema of `rejects`, with the rejections so far and an `index`."""
        rows = pl.scan_parquet(self.path, glob=False)
        if self.build_id:
            rows = current_rows(rows)
        rows = rows.with_row_index()
        if not self.rejections:
            return rows
        index = pl.col("index")
        reasons = {row: rejection.reason for row, rejection in self.rejections.items()}
        details = {row: rejection.detail for row, rejection in self.rejections.items()}
        return rows.with_columns(
            reason=index.replace_strict(reasons, default=pl.col("reason")),
            detail=index.replace_strict(details, default=pl.col("detail")),
        )

    def samples(self, *columns: str | pl.Expr, **named: pl.Expr) -> pl.DataFrame:
        """Read some columns of the rows that nothing has rejected."""
        return self.scan().filter(_IS_KEPT).select(*columns, **named).collect()


def screen_imported(
    imported: Sequence[Part], generated: Sequence[Part], exclude: Collection[str]
) -> None:
    """Reject a character's imported rows that are excluded, or that a recipe has made too."""
    generated_ids = {sample_id for part in generated for sample_id in part.samples("id")["id"]}
    for part in imported:
        for index, sample_id in part.samples("index", "id").iter_rows():
            if sample_id in exclude:
                part.rejections[index] = EXCLUDED
            elif sample_id in generated_ids:
                part.rejections[index] = _ALSO_GENERATED


def drop_leaks(parts: Sequence[Part], similarity: float) -> None:
    """Reject the samples of one character that would let training see the test split."""
    test_questions = NearDuplicates(similarity)
    train_questions = []
    for part in parts:
        asked = _QUESTIONS if part.standalone_questions else pl.concat_list(_WHOLE_SIDE)
        samples = part.samples("index", "split", messages=asked)
        tested = samples.filter(split="test")
        for questions in tested["messages"].to_list():
            for question in questions:
                test_questions.add(question)
        train_questions.append(samples.filter(split="train").select("index", "messages"))
    for part, trained in zip(parts, train_questions, strict=True):
        for index, questions in trained.iter_rows():
            repeated = _first_match(test_questions, questions)
            if repeated:
                part.rejections[index] = Rejection("test_leak", repeated)


def drop_shared_replies(parts_by_character: Sequence[Sequence[Part]]) -> None:
    """Reject a reply that an earlier character gave too: it is in nobody's own voice."""
    parts = [(owner, part) for owner, own in enumerate(parts_by_character) for part in own]
    replies = pl.concat(
        part.samples("index", "reply_hash", owner=pl.lit(owner), part=pl.lit(number))
        for number, (owner, part) in enumerate(parts)
    ).drop_nulls("reply_hash")
    firsts = replies.with_columns(
        first_owner=pl.col("owner").first().over("reply_hash"),
        first_part=pl.col("part").first().over("reply_hash"),
    )
    shared = firsts.filter(pl.col("owner") != pl.col("first_owner"))
    rejections = {}
    for number in shared["first_part"].unique():
        name = parts[number][1].samples("character")["character"][0]
        rejections[number] = Rejection("shared_reply", f"also said by {name}")
    for number, index, first_part in shared.select("part", "index", "first_part").iter_rows():
        parts[number][1].rejections[index] = rejections[first_part]


def _first_match(index: NearDuplicates, questions: Iterable[str]) -> str | None:
    return next(filter(None, map(index.match, questions)), None)
