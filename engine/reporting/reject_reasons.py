"""The reasons for which rows were rejected: what each means, and whose rows have it."""

from dataclasses import dataclass

import polars as pl

from ..store.output import Output
from .queries import scan_or_empty

_MAX_REASONS = 100
_MAX_LISTED = 12
_OWN_REASON = "A filter or recipe of yours gave this reason, or the provider did."
_MEANINGS = {
    "addresses_self": "The question is put as if the character were asking it.",
    "ai_identity": "The reply says that it comes from an AI or a fictional character.",
    "bad_plot": "The plot that the teacher drew from the passage is incomplete.",
    "blocklist": "It holds a phrase of `filters.blocklist`.",
    "contradicts_label": "The reply goes against the character's personality label.",
    "copied_example": "The reply is one of the example lines, with little added.",
    "duplicate": "The question is much like an earlier one, so no reply was bought.",
    "echo": "The reply only repeats the question.",
    "empty": "The question or the reply has no words.",
    "error": "The request failed.",
    "excluded": "You rejected it, or listed it under `exclude`.",
    "filtered": "The provider's content filter stopped the request.",
    "incorrect": "The reviewing model found a wrong fact.",
    "invented_event": "The reviewing model found an event that the passage does not tell of.",
    "invented_name": "The reply names a person or place that the source lacks.",
    "low_confidence": "The teacher was unsure that the passage answers its question.",
    "malformed": "It does not have the form that was asked for.",
    "no_answer": "The reviewing model found that the reply does not respond.",
    "out_of_character": "The reply has an assistant's phrases, code or lists.",
    "out_of_style": "The reviewing model found that it does not sound like the character.",
    "over_token_limit": "The request is larger than the provider's rate limit allows.",
    "overused_phrase": "The reply leans on a phrase that many earlier ones have.",
    "pasted_line": "The reply copies eight words in a row from the source.",
    "prompt_leak": "The reply speaks of the teacher's instructions.",
    "reasoning": "The reply holds the teacher's reasoning.",
    "refusal": "The teacher declined or lectured as an assistant would.",
    "repeated_turn": "The reply says again much of an earlier one in the chat.",
    "repetition": "The reply loops.",
    "secret": "The reply gives a secret away.",
    "shared_reply": "Another character gave the same reply.",
    "speaks_for_user": "The reply speaks or acts for the user or for someone else.",
    "special_token": "The reply holds a model's special token or a placeholder.",
    "test_leak": "It would let training see what is held out for testing.",
    "third_person": "The reply speaks of the character instead of as them.",
    "too_long": "The prompt does not fit the teacher's context.",
    "truncated": "The reply was cut off at the limit on its length.",
    "unknown_fact": "It states a fact that the character does not know.",
    "unreviewed": "The reviewing model gave no readable verdict.",
    "unsafe": "The reviewing model found a breach of your policy.",
    "unsuitable": "The question does not suit this character or recipe.",
    "untold": "The reply does not tell the lore that it was asked about.",
    "wrong_addressee": "The reply calls the user by a name from the source.",
    "wrong_language": "The reply is in another language.",
    "wrong_name": "It calls the character by someone else's name.",
}


@dataclass(frozen=True)
class RejectGroup:
    """The rejects that share a reason. The lists of counts have only the largest."""

    reason: str
    meaning: str
    count: int
    by_recipe: list[tuple[str, int]]
    by_character: list[tuple[str, int]]


def group_rejects(output: Output) -> list[RejectGroup]:
    """Group the rejects by reason, the commonest first."""
    rejects = scan_or_empty(output, "rejects").select("reason", "recipe", "character_id").collect()
    groups = []
    for reason, count in _largest(rejects, "reason", _MAX_REASONS):
        rows = rejects.filter(reason=pl.lit(reason))
        by_recipe = _largest(rows, "recipe", _MAX_LISTED)
        by_character = _largest(rows, "character_id", _MAX_LISTED)
        meaning = _MEANINGS.get(reason, _OWN_REASON)
        groups.append(RejectGroup(reason, meaning, count, by_recipe, by_character))
    return groups


def _largest(rows: pl.DataFrame, column: str, limit: int) -> list[tuple[str, int]]:
    counts = rows.group_by(column).len().sort("len", column, descending=[True, False])
    return [(value, count) for value, count in counts.head(limit).iter_rows()]
