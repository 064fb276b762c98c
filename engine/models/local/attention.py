"""Attention for one packed row of tokens from many sequences, over the KV cache that they share.

`plan_blocks` divides the row's attention into blocks that waste little work, once for a forward
pass. `packed_attention` then runs those blocks in every layer. It plugs into transformers'
attention interface, so the rest of the model runs as it is.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from .kv_cache import KVCache

ATTENTION_NAME = "rolecast_packed"

# By the keyword that transformers passes them under.
_UNSUPPORTED_OPTIONS = {
    "softcap": "logit soft-capping",
    "s_aux": "sinks",
    "position_bias": "a position bias",
}
# On a CPU, fetching a slot costs about as much as attending to it for this many sequences.
_FETCH_COST = 2

_Indices = NDArray[np.int64]
_BlockArrays = tuple[_Indices, _Indices, _Indices]
"""An `AttentionBlock`'s queries, slots and distances, before they become tensors."""


@dataclass(frozen=True, slots=True)
class RowSpan:
    """Where one sequence's new tokens lie in the packed row."""

    start: int
    length: int
    slots: _Indices
    """The cache slots of the whole sequence so far. The last `length` are the new tokens'."""


@dataclass(frozen=True, slots=True)
class Tiling:
    """How large attention blocks are on one kind of device."""

    prefill_tokens: int
    """Prompt tokens in a block. Smaller tiles skip more of the slots that come after them."""
    decode_slots: int
    """Slots fetched for a block. They should stay in a CPU's cache, and fit a GPU's memory."""
    share_prefixes: bool
    """Whether to fetch a common prefix once. On a GPU the further calls would cost more."""


CPU_TILING = Tiling(prefill_tokens=128, decode_slots=2048, share_prefixes=True)
GPU_TILING = Tiling(prefill_tokens=1024, decode_slots=2**17, share_prefixes=False)


@dataclass(frozen=True, slots=True)
class AttentionBlock:
    """The work of one attention call: `batch` sets of `q` queries, each set over `k` slots."""

    queries: torch.Tensor
    """(batch, q): indices into the packed row."""
    slots: torch.Tensor
    """(batch, k): the cache slots that any query of the set sees."""
    distances: torch.Tensor
    """(batch, q, k): how many positions back the slot lies; negative where it must not be seen."""
    _masks: dict[Any, torch.Tensor | None] = field(default_factory=dict)

    def mask(self, window: int | None, group_size: int, like: torch.Tensor) -> torch.Tensor | None:
        """Return the additive mask, (batch, 1, q * group_size, k), or None if it hides nothing.

        Most layers need the same mask, so it is built once.
        """
        key = (window, group_size, like.dtype, like.device)
        if key not in self._masks:
            self._masks[key] = self._build_mask(window, group_size, like)
        return self._masks[key]

    def _build_mask(
        self, window: int | None, group_size: int, like: torch.Tensor
    ) -> torch.Tensor | None:
        hidden = self.distances < 0
        if window:
            hidden |= self.distances >= window
        if not hidden.any():
            return None
        hidden = hidden.to(like.device).repeat_interleave(group_size, dim=1)[:, None]
        return like.new_zeros(hidden.shape).masked_fill_(hidden, -torch.inf)


@dataclass(slots=True)
class ForwardBatch:
    """What attention needs to know about one forward pass."""

    cache: KVCache
    slots: torch.Tensor
    """(tokens,): the slot that each token of the row fills."""
    blocks: Sequence[AttentionBlock]
    next_layer: int = 0
    """Layers are told apart by the order in which they call attention."""


def packed_attention(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    *,
    forward_batch: ForwardBatch,
    scaling: float | None = None,
    sliding_window: int | None = None,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    """Write one layer's keys and values to the cache, and attend block by block.

    `query` is (1, heads, tokens, key_dim), and `key` and `value` are (1, kv_heads, tokens, dim).
    The output is (1, tokens, heads, value_dim).
    """
    require_plain_attention(attention_mask, options)

    # All is written before any is read, so a prefix is shared within the pass that computes it.
    layer = forward_batch.cache.write(forward_batch.next_layer, forward_batch.slots, key, value)
    forward_batch.next_layer += 1

    _, kv_heads, _, key_dim = key.shape
    # Query heads that share a KV head are treated as further tokens, so each key is read once.
    # (tokens, kv_heads, group_size, key_dim)
    grouped_query = query[0].transpose(0, 1).unflatten(1, (kv_heads, -1))
    group_size = grouped_query.shape[2]
    output = query.new_empty(*grouped_query.shape[:3], value.shape[3])
    for block in forward_batch.blocks:
        queries = block.queries.to(query.device)
        slots = block.slots.to(query.device)
        # (batch, kv_heads, k, key_dim + value_dim)
        entries = layer.index_select(0, slots.flatten()).unflatten(0, slots.shape).transpose(1, 2)
        # (batch, kv_heads, q * group_size, value_dim)
        attended = scaled_dot_product_attention(
            query=grouped_query[queries].transpose(1, 2).flatten(2, 3),
            key=entries[..., :key_dim],
            value=entries[..., key_dim:],
            attn_mask=block.mask(sliding_window, group_size, like=query),
            scale=scaling,
        )
        output[queries] = attended.unflatten(2, (-1, group_size)).transpose(1, 2)
    return output.flatten(1, 2)[None], None


AttentionInterface.register(ATTENTION_NAME, packed_attention)


def require_plain_attention(attention_mask: torch.Tensor | None, options: dict[str, Any]) -> None:
    """Raise `NotImplementedError` if a layer asks for more than a scaled dot product.

    A trial's logits cannot be relied on to show these, since they may move less than 16 bits round.
    """
    if attention_mask is not None:
        raise NotImplementedError("its attention has a mask of its own")
    for keyword, feature in _UNSUPPORTED_OPTIONS.items():
        if options.get(keyword) is not None:
            raise NotImplementedError(f"its attention has {feature}")


def plan_blocks(spans: Sequence[RowSpan], device: torch.device) -> list[AttentionBlock]:
    """Divide a row's attention into blocks: tiles of each prompt, then groups of decode steps."""
    tiling = CPU_TILING if device.type == "cpu" else GPU_TILING
    blocks: list[_BlockArrays] = []
    for span in spans:
        if span.length > 1:
            blocks += _prefill_tiles(span, tiling.prefill_tokens)
    decoding = [span for span in spans if span.length == 1]
    if tiling.share_prefixes:
        groups = _group_by_prefix(decoding)
        blocks += [_shared_prefix_block(group) for group in groups if len(group) > 1]
        decoding = [group[0] for group in groups if len(group) == 1]
    blocks += _padded_blocks(decoding, tiling.decode_slots)
    return [_to_device(arrays, device) for arrays in blocks]


def _to_device(arrays: _BlockArrays, device: torch.device) -> AttentionBlock:
    queries, slots, distances = (torch.from_numpy(array).to(device) for array in arrays)
    return AttentionBlock(queries, slots, distances)


def _prefill_tiles(span: RowSpan, tile_size: int) -> Iterator[_BlockArrays]:
    """Cut a prompt into tiles, each of which sees only the slots up to its own end."""
    cached = len(span.slots) - span.length
    for first in range(0, span.length, tile_size):
        offsets = np.arange(first, min(first + tile_size, span.length))
        positions = cached + offsets
        end = positions[-1] + 1
        distances = positions[:, None] - np.arange(end)
        yield (span.start + offsets)[None], span.slots[None, :end], distances[None]


def _group_by_prefix(spans: Sequence[RowSpan]) -> list[list[RowSpan]]:
    """Group sequences that have so much in common that one call over all their slots is cheaper."""
    groups: list[list[RowSpan]] = []
    group_slots = 0
    # Sorting puts sequences with a common prefix next to each other.
    for span in sorted(spans, key=lambda span: span.slots.tobytes()):
        if groups:
            group = groups[-1]
            new_slots = len(span.slots) - _common_prefix_length(group[-1].slots, span.slots)
            if _lowers_cost_per_member(len(group), group_slots, new_slots):
                group.append(span)
                group_slots += new_slots
                continue
        groups.append([span])
        group_slots = len(span.slots)
    return groups


def _lowers_cost_per_member(members: int, slots: int, new_slots: int) -> bool:
    """A group fetches each of its slots once, and every member attends to all of them."""
    cost = slots * (_FETCH_COST + members)
    cost_with_newcomer = (slots + new_slots) * (_FETCH_COST + members + 1)
    return cost_with_newcomer * members < cost * (members + 1)


def _common_prefix_length(first: _Indices, second: _Indices) -> int:
    # Paths in a trie never meet again once they part, so all equal slots are in the prefix.
    length = min(len(first), len(second))
    return int((first[:length] == second[:length]).sum())


def _shared_prefix_block(group: Sequence[RowSpan]) -> _BlockArrays:
    """Put a group's decode steps in one set, over the union of their slots."""
    slots = np.unique(np.concatenate([span.slots for span in group]))
    distances = np.full((len(group), len(slots)), -1)
    for row, span in zip(distances, group, strict=True):
        row[np.searchsorted(slots, span.slots)] = np.arange(len(span.slots))[::-1]
    queries = np.array([span.start for span in group])
    return queries[None], slots[None], distances[None]


def _padded_blocks(spans: Sequence[RowSpan], max_slots: int) -> Iterator[_BlockArrays]:
    """Batch decode steps of similar length, each as a set with its own slots."""
    remaining = sorted(spans, key=lambda span: -len(span.slots))
    while remaining:
        longest = len(remaining[0].slots)
        batch_size = max(1, max_slots // longest)
        batch = remaining[:batch_size]
        remaining = remaining[batch_size:]
        queries = np.array([[span.start] for span in batch])
        # A shorter sequence is padded with repeats of its slots, which get negative distances.
        slots = np.stack([np.resize(span.slots, longest) for span in batch])
        positions = np.array([len(span.slots) - 1 for span in batch])
        distances = positions[:, None] - np.arange(longest)
        yield queries, slots, distances[:, None]
