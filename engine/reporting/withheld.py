"""The text that the report leaves out: people pass the page on, and the user has struck it out."""

from collections.abc import Iterable

import polars as pl

from ...schemas.job import Job
from ...schemas.records import Message
from ..filters.blocklist import Blocklist
from ..review.decisions import ids_with, read_decisions

_REASONS_ONLY_COUNTED = ("blocklist", "excluded")


class Withheld:
    """Tells the samples that the user has struck out, and text with a phrase of the blocklist.

    A sample may have been rejected for another reason first, or not yet have been screened again.
    Without a job nothing is withheld, as on the page of `review`, which stays on this machine.
    """

    def __init__(self, job: Job | None) -> None:
        self.is_off = job is None
        self.decisions = read_decisions(job).by_id if job else {}
        phrases = job.filters.blocked_phrases if job else []
        self._blocklist = Blocklist(phrases) if phrases else None
        self._excluded_ids = [*(job.exclude if job else ()), *ids_with(self.decisions, "reject")]

    def drop_samples(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """Drop the samples or rejects that the user has excluded or rejected."""
        return rows.filter(~pl.col("id").is_in(self._excluded_ids)) if self._excluded_ids else rows

    def drop_rejects(self, rejects: pl.LazyFrame) -> pl.LazyFrame:
        """Drop the rejects that the user's own lists made."""
        return self.drop_samples(rejects).filter(~pl.col("reason").is_in(_REASONS_ONLY_COUNTED))

    def is_in_text(self, text: str | None) -> bool:
        """Whether a text holds a phrase of the blocklist."""
        return bool(self._blocklist and text and self._blocklist.matches(text))

    def is_in_chat(self, messages: Iterable[Message] | None) -> bool:
        """Whether a turn after the system prompt holds a phrase of the blocklist."""
        turns = (turn for turn in messages or () if turn["role"] != "system")
        return any(self.is_in_text(turn["content"]) for turn in turns)
