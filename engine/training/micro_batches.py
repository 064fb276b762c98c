"""Dividing a batch among workers and forward passes, so that few tokens are computed twice.

An example is the token sequences that must go through the model together: one in supervised
training, and a pair's two in preference training. The division changes a step only by rounding.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from .loss_mask import TokenSequence, common_prefix_length

# A pass reads all the weights however short it is, which takes about as long as this many tokens.
_PASS_OVERHEAD_TOKENS = 32


class _Size(NamedTuple):
    """What an example adds to a forward pass."""

    example: int
    sequences: int
    longest: int
    packed_tokens: int
    shared_tokens: int
    """Those of `packed_tokens` that the example before it computes, if it is in the same pass."""


def micro_batches(
    examples: Sequence[Sequence[TokenSequence]],
    *,
    rank: int,
    workers: int,
    max_tokens: int,
    packed: bool,
) -> list[list[int]]:
    """Return one worker's share of the examples, by index, in passes of at most `max_tokens`.

    The share may be empty. A longer example runs alone.
    """
    shares = _split_among_workers(_sorted_sizes(examples, packed), workers, packed)
    if rank >= len(shares):
        return []
    passes = _cheapest_passes(shares[rank], max_tokens, packed)
    return [[size.example for size in sizes] for sizes in passes]


def _sorted_sizes(examples: Sequence[Sequence[TokenSequence]], packed: bool) -> list[_Size]:
    """Put side by side the examples that start alike, or for padding those of like length."""
    tokens = [[sequence.tokens for sequence in example] for example in examples]
    if packed:
        order = sorted(range(len(tokens)), key=lambda index: tokens[index][0].tobytes())
    else:
        order = sorted(range(len(tokens)), key=lambda index: max(map(len, tokens[index])))
    sizes: list[_Size] = []
    previous = np.empty(0, np.int32)
    for index in order:
        own = tokens[index]
        shared_within = sum(common_prefix_length(first, second) for first, second in pairwise(own))
        sizes.append(
            _Size(
                example=index,
                sequences=len(own),
                longest=max(map(len, own)),
                packed_tokens=sum(map(len, own)) - shared_within,
                shared_tokens=common_prefix_length(previous, own[0]),
            )
        )
        previous = own[-1]
    return sizes


def _running_tokens(sizes: list[_Size], start: int, packed: bool) -> Iterator[int]:
    """Yield the tokens of a pass that begins at `start`, as each further example joins it."""
    packed_tokens = sizes[start].shared_tokens
    sequences = 0
    for size in islice(sizes, start, None):
        packed_tokens += size.packed_tokens - size.shared_tokens
        sequences += size.sequences
        # Sorted by length, the whole pass is padded to the newest example.
        yield packed_tokens if packed else sequences * size.longest


def _fitting_passes(
    sizes: list[_Size], start: int, max_tokens: int, packed: bool
) -> Iterator[tuple[int, int]]:
    """Yield the end and the tokens of each pass that can begin at `start`."""
    for end, tokens in enumerate(_running_tokens(sizes, start, packed), start + 1):
        if tokens > max_tokens and end > start + 1:
            return
        yield end, tokens


def _split_among_workers(sizes: list[_Size], workers: int, packed: bool) -> list[list[_Size]]:
    """The slowest worker sets the pace, so search for the smallest share that covers the batch."""

    def split(tokens_per_worker: int) -> list[list[_Size]]:
        shares: list[list[_Size]] = []
        start = 0
        while start < len(sizes):
            end, _ = max(_fitting_passes(sizes, start, tokens_per_worker, packed))
            shares.append(sizes[start:end])
            start = end
        return shares

    all_tokens = max(_running_tokens(sizes, 0, packed))
    limits = range(all_tokens + 1)
    return split(bisect_left(limits, True, key=lambda limit: len(split(limit)) <= workers))


def _cheapest_passes(sizes: list[_Size], max_tokens: int, packed: bool) -> list[list[_Size]]:
    """Cut where the least is computed again or padded, by dynamic programming from the end."""
    cost_from = [0] * (len(sizes) + 1)
    end_of = [0] * len(sizes)
    for start in reversed(range(len(sizes))):
        cost_from[start], end_of[start] = min(
            (tokens + _PASS_OVERHEAD_TOKENS + cost_from[end], end)
            for end, tokens in _fitting_passes(sizes, start, max_tokens, packed)
        )
    passes: list[list[_Size]] = []
    start = 0
    while start < len(sizes):
        passes.append(sizes[start : end_of[start]])
        start = end_of[start]
    return passes
