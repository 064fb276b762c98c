"""What likeness could not measure, and why, in words."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from ..scores import CANON, LIKENESS_METRICS
from .tell_apart import MIN_PAIRS

MIN_CUES_OF_CHARACTER = 5
"""A character with fewer counts in the overall figures, and has none of their own."""

REASONS = {
    "no_source": "the sources have no speeches to compare with",
    "canon_is_zero": "`splits.canon` is 0, so no real lines are held out",
    "needs_redraft": (
        "this output's samples may have seen every real line, so none is held out; "
        "`rolecast generate --redraft` makes them afresh with lines held out"
    ),
    "no_cues": "too few real lines to hold out any that answer another speaker",
    "other_language": "the real lines are in another language",
    "limit": "`judge.likeness.cues` is used up by larger parts",
    "few_of_character": (
        f"fewer than {MIN_CUES_OF_CHARACTER} held-out lines, which count only overall"
    ),
    "trained_on": (
        "the student may have been trained on lines that are held out now; run `rolecast train`"
    ),
    "no_answers": "the file answers no cue; `rolecast export --format questions` lists them",
    "no_logits": "it needs logits, which only a `kind: local` model gives",
    "few_cues": f"the classifier needs {MIN_PAIRS} held-out lines of one work",
    "few_replies": "too many replies are missing for a fair comparison",
    "few_speakers": "its classifier needs this speaker and another, with 10 speeches each",
    "few_other_cues": "there are too few other cues to compare with",
}


@dataclass(frozen=True, kw_only=True)
class Unmeasured:
    """Figures of likeness that are missing. None means every candidate, character or metric."""

    candidate: str | None = None
    character_id: str | None = None
    metric: str | None = None
    reason: str


def unmeasured_in(scores: pl.DataFrame) -> Iterator[Unmeasured]:
    """Yield what the rows of `scores` show to be missing."""
    rows = scores.filter(pl.col("metric").is_in(LIKENESS_METRICS))
    for character_id in characters_with_few_cues(scores):
        yield Unmeasured(character_id=character_id, reason=REASONS["few_of_character"])
    slices = rows.group_by("metric", "character_id", "candidate").agg(
        pl.col("value").count(), pl.col("error").min()
    )
    failed = slices.filter(value=0).drop("value").sort(pl.all())
    failed_for_all = failed.filter(candidate=CANON).select("metric", "character_id", "error")
    for metric, character_id, error in failed_for_all.iter_rows():
        yield Unmeasured(character_id=character_id, metric=metric, reason=REASONS[error])
    others = failed.join(
        failed_for_all, on=["metric", "character_id"], how="anti", maintain_order="left"
    )
    for metric, character_id, candidate, error in others.iter_rows():
        reason = REASONS.get(error, f"every request failed ({error})")
        yield Unmeasured(
            candidate=candidate, character_id=character_id, metric=metric, reason=reason
        )


def characters_with_few_cues(scores: pl.DataFrame) -> list[str]:
    """Return the ids of the characters who have cues, but too few for figures of their own."""
    cues = scores.filter(pl.col("metric").is_in(LIKENESS_METRICS))
    counts = cues.group_by("character_id").agg(pl.col("sample_id").n_unique())
    return sorted(counts.filter(pl.col("sample_id") < MIN_CUES_OF_CHARACTER)["character_id"])
