"""Counting, for `plan`, the requests that a replay cannot reach because a reply is missing."""

from collections.abc import Sequence

from ..recipes.interface import ExpectedRequest
from ..shard_stats import MissingRequests, ShardStats
from ..text.words import estimate_tokens


def count_as_missing(stats: ShardStats, requests: Sequence[ExpectedRequest]) -> None:
    """Add the requests to the shard's missing ones."""
    for request in requests:
        input_tokens = sum(estimate_tokens(turn["content"]) for turn in request.like)
        missing = MissingRequests(1, input_tokens, request.max_tokens)
        stats.count_missing(missing, "helper" if request.by_helper else "main")
