"""Estimating the tokens, money and time that a model's missing replies will take."""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from ...schemas.api import BATCH_DISCOUNT
from ...schemas.models import ModelSpec
from ..shard_stats import ShardStats
from .local.cpu import usable_cores

TYPICAL_SHARE_OF_CAP = 0.35
"""The share of its output cap that a reply is taken to use, until replies have been measured."""

_MIN_REPLIES_MEASURED = 30
_LONGEST_TYPICAL_ANSWER = 512
"""A reasoning model's cap may have been raised for its reasoning, and then says little of this."""
_API_SECONDS_PER_REQUEST = 3.0
_API_CONCURRENCY = 64
_SECONDS_PER_BATCH = 86_400
_LOCAL_INPUT_TOKENS_PER_SECOND = 400
_LOCAL_OUTPUT_TOKENS_PER_SECOND = 40
# On one AVX2 core, in tokens a second times the model's parameters. They fit a run of `chats`.
_CORE_INPUT_RATE = 1e11
_CORE_OUTPUT_RATE = 2e10
_INT8_SPEED_UP = 2


class Reasoning(NamedTuple):
    """What reasoning adds to each of a model's requests."""

    tokens: float = 0
    """The mean that is billed."""
    room: int = 0
    """What is added to the output cap."""


_NO_REASONING = Reasoning()


@dataclass(frozen=True)
class Cost:
    """An estimate for some requests."""

    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    usd: float | None = 0.0
    """None for an API without a price."""
    seconds: float = 0.0

    @classmethod
    def of(
        cls,
        model: ModelSpec,
        stats: ShardStats,
        live: bool = False,
        reasoning: Reasoning = _NO_REASONING,
    ) -> "Cost":
        """Price the requests that a replay missed, with the retries and lengths that it saw.

        If `live`, the model's `batch` is disregarded.
        """
        retry_factor = 1.0
        mean_output_tokens = 0.0
        if stats.replayed >= _MIN_REPLIES_MEASURED:
            mean_output_tokens = stats.replayed_output_tokens / stats.replayed
            if stats.passed.total():
                retry_factor += stats.failed.total() / stats.passed.total()
        missing = stats.all_missing
        requests = round(missing.requests * retry_factor)
        input_tokens = round(missing.input_tokens * retry_factor)
        output_cap = round(missing.output_cap * retry_factor)
        if mean_output_tokens:
            # The mean holds the reasoning, unless the provider does not report it.
            output_tokens = requests * max(mean_output_tokens, reasoning.tokens)
        else:
            output_tokens = output_cap * TYPICAL_SHARE_OF_CAP
            if reasoning.tokens:
                output_tokens = min(output_tokens, requests * _LONGEST_TYPICAL_ANSWER)
                output_tokens += requests * reasoning.tokens
        return cls.of_tokens(
            model,
            requests=requests,
            input_tokens=input_tokens,
            output_tokens=round(output_tokens),
            output_cap=output_cap + requests * reasoning.room,
            live=live,
        )

    @classmethod
    def of_tokens(
        cls,
        model: ModelSpec,
        *,
        requests: int,
        input_tokens: int,
        output_tokens: int,
        output_cap: int,
        live: bool,
    ) -> "Cost":
        """Price and time some requests, given the sums of their tokens and of their caps."""
        usd = _usd(model, requests, input_tokens, output_tokens)
        if model.batch and requests and not live:
            seconds = _SECONDS_PER_BATCH
            if usd:
                usd *= BATCH_DISCOUNT
        elif model.kind == "local":
            seconds = _local_seconds(model, input_tokens, output_tokens)
        else:
            # Providers charge a request's whole output cap to the token limit.
            seconds = _server_seconds(model, requests, input_tokens + output_cap)
        return cls(requests, input_tokens, output_tokens, usd, seconds)

    @classmethod
    def sum(cls, costs: Iterable["Cost"]) -> "Cost":
        """Add estimates up. The total has no price if any of them has none."""
        costs = list(costs)
        prices = [cost.usd for cost in costs if cost.usd is not None]
        return cls(
            requests=sum(cost.requests for cost in costs),
            input_tokens=sum(cost.input_tokens for cost in costs),
            output_tokens=sum(cost.output_tokens for cost in costs),
            usd=sum(prices) if len(prices) == len(costs) else None,
            seconds=sum(cost.seconds for cost in costs),
        )


def _usd(model: ModelSpec, requests: int, input_tokens: int, output_tokens: int) -> float | None:
    if model.kind != "api":
        return 0
    if model.price:
        return model.price.of(input_tokens, output_tokens)
    return None if requests else 0


def _local_seconds(model: ModelSpec, input_tokens: int, output_tokens: int) -> float:
    has_gpu = shutil.which("nvidia-smi") if model.gpus is None else model.gpus
    if model.parameters and not has_gpu:
        work = input_tokens / _CORE_INPUT_RATE + output_tokens / _CORE_OUTPUT_RATE
        speed_up = usable_cores() * (_INT8_SPEED_UP if model.dtype == "int8" else 1)
        return work * model.parameters / speed_up
    prefill = input_tokens / _LOCAL_INPUT_TOKENS_PER_SECOND
    return prefill + output_tokens / _LOCAL_OUTPUT_TOKENS_PER_SECOND


def _server_seconds(model: ModelSpec, requests: int, tokens: int) -> float:
    """Return the longest of the times that `concurrency`, `rpm` and `tpm` allow."""
    keys = len(set(model.api_key_env)) if isinstance(model.api_key_env, list) else 1
    seconds_with_one_key = max(
        requests * _API_SECONDS_PER_REQUEST / (model.concurrency or _API_CONCURRENCY),
        60 * requests / model.rpm if model.rpm else 0,
        60 * tokens / model.tpm if model.tpm else 0,
    )
    return seconds_with_one_key / keys
