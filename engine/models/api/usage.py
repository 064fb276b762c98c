"""Working out what a reply was billed, from a `usage` that may be renamed, partial or missing."""

import math
from typing import Any

from ....schemas.api import Price
from ....schemas.requests import Finish, Reply
from ...text.words import estimate_tokens
from .dialect import BYTES_PER_TOKEN, RequestSize

ASSUMED_TOKENS_PER_BYTE = 0.5
"""A safe density for a prompt whose tokens nobody has counted. Prose takes about half of it."""

_TEMPLATE_TOKENS_PER_MESSAGE = 12
"""A generous count of what a chat template adds."""
_CACHE_WRITE_SURCHARGE = 0.25
_MAX_PLAUSIBLE_TOKENS = 1e9


def billed_reply(
    text: str, finish: Finish, usage: Any, size: RequestSize, price: Price | None
) -> Reply:
    """Build a reply with its tokens and cost.

    A count that the provider leaves out is estimated, and is priced at the most that it can be,
    since hidden reasoning may have filled the output cap.
    """
    if not isinstance(usage, dict):
        usage = {}
    input_tokens = _input_tokens(usage)
    output_tokens = _output_tokens(usage, input_tokens, size.max_tokens)
    wrote_nothing = not text and finish != "length" and usage.get("completion_tokens") == 0
    bounds = None
    if not (input_tokens and (output_tokens or wrote_nothing)):
        bounds = (
            input_tokens or max_input_tokens(size, ASSUMED_TOKENS_PER_BYTE),
            output_tokens or _max_output_tokens(text, finish, size),
        )
        input_tokens = input_tokens or size.prompt_bytes // BYTES_PER_TOKEN
        output_tokens = output_tokens or estimate_tokens(text)
    usd = 0.0
    if price:
        usd = price.of(*bounds) if bounds else price.of(input_tokens, output_tokens)
        usd += _CACHE_WRITE_SURCHARGE * price.of(_cache_writes(usage), 0)
    return Reply(
        text,
        finish,
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        usd=usd,
        token_bounds=bounds,
    )


def max_input_tokens(size: RequestSize, tokens_per_byte: float) -> int:
    """Return the most tokens that a prompt of this density can take, with its chat template."""
    template_tokens = _TEMPLATE_TOKENS_PER_MESSAGE * size.messages
    return math.ceil(size.prompt_bytes * tokens_per_byte) + template_tokens


def _input_tokens(usage: dict[str, Any]) -> int:
    # Beside `input_tokens`, Anthropic counts the cached part of a prompt apart.
    return _count(usage, "prompt_tokens") or (
        _count(usage, "input_tokens")
        + _count(usage, "cache_read_input_tokens")
        + _count(usage, "cache_creation_input_tokens")
    )


def _output_tokens(usage: dict[str, Any], input_tokens: int, cap: int) -> int:
    """The answer with its reasoning, which is counted in it, beside it, or only in the total."""
    answer = _count(usage, "completion_tokens") or _count(usage, "output_tokens")
    details = usage.get("completion_tokens_details") or usage.get("output_tokens_details")
    reasoning = _count(details, "reasoning_tokens") or _count(usage, "reasoning_tokens")
    total = _count(usage, "total_tokens")
    if reasoning > answer:
        answer += reasoning
    elif reasoning and not total:
        # Nothing says whether the answer's count includes the reasoning, so it may not.
        answer = max(answer, min(answer + reasoning, cap))
    return max(answer, total - input_tokens) if input_tokens else answer


def _max_output_tokens(text: str, finish: Finish, size: RequestSize) -> int:
    """The output cap, unless the text shows that the server ignored it."""
    if finish == "length":
        return size.max_tokens
    return max(size.max_tokens, estimate_tokens(text))


def _cache_writes(usage: dict[str, Any]) -> int:
    written = _count(usage.get("prompt_tokens_details"), "cache_write_tokens")
    return written or _count(usage, "cache_creation_input_tokens")


def _count(counts: Any, key: str) -> int:
    """A count of tokens, or 0 if it is missing or implausible."""
    value = counts.get(key) if isinstance(counts, dict) else None
    if isinstance(value, (int, float)) and 0 < value < _MAX_PLAUSIBLE_TOKENS:
        return int(value)
    return 0
