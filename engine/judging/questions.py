"""Choosing and reading the held-out questions that candidates answer."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from ...schemas.job import Job
from ...schemas.records import Message
from ..characters.canon_lines import scan_canon_lines
from ..characters.choose_cues import ChosenCues, choose_cues
from ..characters.published import read_characters, read_joined_works
from ..hashing import uniform_hash
from ..lore.published import read_published_lore
from ..recipes.catalog import PublishedTraits
from ..recipes.interface import ScoreName
from ..store.output import Output
from ..store.tables import scan_table


@dataclass(frozen=True, slots=True, kw_only=True)
class HeldOutQuestion:
    """A held-out sample as a question. `prompt` is its messages without the last turn."""

    id: str
    character_id: str
    recipe: str
    split: str
    group: str
    prompt: list[Message]
    references: list[str]
    plain_answer: str | None
    evidence: list[str]
    score: ScoreName

    @property
    def score_columns(self) -> dict[str, Any]:
        """The columns that a row of `scores` repeats from its sample."""
        return {
            "sample_id": self.id,
            "character_id": self.character_id,
            "recipe": self.recipe,
            "split": self.split,
            "group": self.group,
        }

    @property
    def factual_reference(self) -> str | None:
        """The answer that a judge is shown, if the question tests knowledge.

        On style, a reference would reward copying the teacher.
        """
        return self.references[0] if self.score == "spe" else None

    @property
    def references_by_score(self) -> dict[str, list[str]]:
        """The references of each ROUGE-L score that this question counts towards."""
        references: dict[str, list[str]] = {self.score: self.references}
        if self.score == "cus" and self.plain_answer:
            references["raw"] = [self.plain_answer]
        return references


def choose_questions(output: Output, seed: int) -> pl.DataFrame:
    """Return `id`, `character_id` and `split` of the held-out samples.

    The order is random, but any prefix holds each split and recipe in proportion, and none is
    missed. So a larger `judge.questions` only adds questions, and the LLM judge's sample is a
    prefix too.
    """
    samples = held_out_samples(output).select("id", "character_id", "split", "recipe").collect()
    sort_keys = pl.Series(
        [uniform_hash(seed, "judge", sample_id) for sample_id in samples["id"]], dtype=pl.Float64
    )
    shuffled = samples.with_columns(sort_key=sort_keys).sort("sort_key", "id")
    position_in_stratum = (pl.int_range(pl.len()) / pl.len()).over("split", "recipe")
    stratified = shuffled.sort(position_in_stratum, maintain_order=True)
    return stratified.select("id", "character_id", "split")


def cast_splits(output: Output) -> pl.DataFrame:
    """Return every `character_id` of the cast, with the `split` that their scores stand under.

    It is `test` for one who has samples in `train` or `test`, and otherwise `unseen`.
    """
    seen = scan_table(output, "samples").filter(pl.col("split") != "unseen")
    tested = seen.select("character_id").unique().with_columns(split=pl.lit("test"))
    cast = scan_table(output, "characters").select("character_id")
    splits = cast.join(tested, on="character_id", how="left").fill_null("unseen")
    return splits.sort("character_id").collect()


def published_cues(job: Job, output: Output) -> ChosenCues:
    """Choose among the cues of an output's published lines."""
    joined_works = read_joined_works(output)
    works = {
        character: joined_works.get(character.character_id, [character.work])
        for character in read_characters(output)
    }
    splits = dict(cast_splits(output).iter_rows())
    return choose_cues(job, scan_canon_lines(output), works, splits, read_published_lore(output))


def ids_by_character(questions: pl.DataFrame) -> dict[str, list[str]]:
    """Group the sample ids that `choose_questions` gave by character id, keeping their order."""
    return dict(questions.group_by("character_id").agg("id").sort("character_id").iter_rows())


def read_questions(
    output: Output, character_id: str, sample_ids: Sequence[str]
) -> list[HeldOutQuestion]:
    """Read some of one character's questions, in the order of their ids as given."""
    samples = scan_table(output, "samples").filter(
        pl.col("character_id") == character_id, pl.col("id").is_in(list(sample_ids))
    )
    traits = PublishedTraits(output)
    questions = {
        row["id"]: HeldOutQuestion(
            id=row["id"],
            character_id=row["character_id"],
            recipe=row["recipe"],
            split=row["split"],
            group=row["group"],
            prompt=row["messages"][:-1],
            references=row["references"] or [row["messages"][-1]["content"]],
            plain_answer=row["plain_answer"],
            evidence=row["evidence"] or [],
            score=traits.of(row["recipe"]).score,
        )
        for row in samples.collect().iter_rows(named=True)
    }
    return [questions[sample_id] for sample_id in sample_ids]


def trained_samples(output: Output, former_groups: Collection[str]) -> pl.LazyFrame:
    """Scan the samples of `train`, and of the groups that left it after a student was trained."""
    was_trained_on = pl.col("group").is_in(list(former_groups))
    return scan_table(output, "samples").filter((pl.col("split") == "train") | was_trained_on)


def held_out_samples(output: Output) -> pl.LazyFrame:
    """Scan the samples outside `train` that end in a reply by the character."""
    turns = pl.col("messages").list
    return scan_table(output, "samples").filter(
        pl.col("split") != "train",
        turns.len() > 1,
        turns.last().struct.field("role") == "assistant",
    )
