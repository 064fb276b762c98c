"""The pairs of the `preference` format: a kept reply, and a worse one to the same prompt."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

import polars as pl

from ...schemas.job import Job
from ...schemas.records import Message
from ..characters.published import read_characters
from ..filters.blocklist import Blocklist
from ..hashing import digest
from ..review.marks import UNEDITED, read_mark, replaced_replies
from .export_stats import ExportStats
from .exported_rows import ExportedRows
from .redaction import redactors
from .row_io import Row, stream_rows

_EDITED = "edited"
_OUT_OF_CHARACTER_REASONS = (
    "ai_identity",
    "refusal",
    "third_person",
    "speaks_for_user",
    "prompt_leak",
    "contradicts_label",
    "out_of_style",
)
_CACHED_REDACTORS = 8


class PreferencePairs:
    """Pairs replies with those that an edit replaced, or that left the character."""

    def __init__(self, job: Job, rows: ExportedRows, stats: ExportStats) -> None:
        self._stats = stats
        self._unpaired = _out_of_character_replies(rows)
        self._blocklist = Blocklist(job.filters.blocked_phrases)
        redactor_of = redactors(job, rows.output)
        cast = {character.character_id: character for character in read_characters(rows.output)}
        self._redactor = lru_cache(_CACHED_REDACTORS)(lambda key: redactor_of(cast[key]))

    @property
    def unpaired_count(self) -> int:
        """The number of out-of-character replies whose prompt no sample so far has had."""
        return sum(map(len, self._unpaired.values()))

    def of_sample(self, sample: Row) -> Iterator[Row]:
        """Yield a sample's pairs, and count in the stats what is left out."""
        messages = sample["messages"]
        worse_replies = self._worse_replies(sample)
        if not worse_replies:
            self._stats.left_out["samples that replaced no other reply"] += 1
        for (index, reply), reason in worse_replies.items():
            if objection := self._objection(sample["character_id"], reply):
                self._stats.left_out[f"pairs whose rejected reply holds {objection}"] += 1
                continue
            yield {
                "prompt": messages[:index],
                "chosen": [messages[index]],
                "rejected": [Message(role="assistant", content=reply)],
                "reason": reason,
            }

    def _worse_replies(self, sample: Row) -> dict[tuple[int, str], str]:
        """Return the reason against each, by its index in `messages` and its text."""
        messages = sample["messages"]
        unedited = read_mark(sample["meta"]).get(UNEDITED, [])
        reasons = {
            (index + 1, replaced["content"]): _EDITED
            for index, replaced in replaced_replies(messages[1:], unedited).items()
        }
        for reply, reason in self._unpaired.pop(_prompt_key(sample), {}).items():
            if reply != messages[-1]["content"]:
                reasons.setdefault((len(messages) - 1, reply), reason)
        return reasons

    def _objection(self, character_id: str, reply: str) -> str | None:
        """A rejected reply has not met all the checks, and may have been edited for just this."""
        if self._blocklist.matches(reply):
            return "a phrase of the blocklist"
        return self._redactor(character_id).objection(reply)


def _out_of_character_replies(rows: ExportedRows) -> dict[str, dict[str, str]]:
    """Return the distinct out-of-character replies to each prompt, each with its reason."""
    rejects = rows.rejects.filter(pl.col("reason").is_in(_OUT_OF_CHARACTER_REASONS))
    replies: dict[str, dict[str, str]] = defaultdict(dict)
    for reject in stream_rows(rejects.select("character_id", "recipe", "messages", "reason")):
        last = reject["messages"][-1]
        if last["role"] == "assistant" and last["content"].strip():
            replies[_prompt_key(reject)].setdefault(last["content"], reject["reason"])
    return replies


def _prompt_key(row: Row) -> str:
    return digest(row["character_id"], row["recipe"], row["messages"][:-1], size=16)
