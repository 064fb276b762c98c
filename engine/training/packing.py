"""The loss of many sequences packed in one row, where each shared prefix is computed once.

A row is made of segments: a prefix, then the rest (the suffix) of each sequence that starts with
it, then the next prefix. Positions restart after the prefix for each suffix, and a suffix attends
only to its prefix and itself, so loss and gradients equal those of a padded batch.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from transformers import AttentionInterface

from ..models.hf.loading import is_out_of_memory
from ..models.local.attention import require_plain_attention
from .loss_mask import TokenSequence
from .stop_token import StopToken

_ATTENTION_NAME = "rolecast_shared_prefix"
_TRIAL_PREFIX_LENGTH = 4
_TRIAL_SUFFIX_LENGTH = 6
_TRIAL_SEQUENCES = 4
# The ways in which a model refuses an argument or an attention function.
_TRIAL_ERRORS = (TypeError, ValueError, RuntimeError, KeyError, IndexError, AttributeError)


@dataclass(frozen=True)
class PrefixGroup:
    """Sequences whose first `prefix_length` tokens are the same, and predict no token with loss."""

    prefix_length: int
    sequences: Sequence[TokenSequence]


def packed_loss(model: Any, groups: Sequence[PrefixGroup], stop: StopToken) -> torch.Tensor:
    """Sum the loss over one packed row. The model must have been through `enable_packing`."""
    logits, targets = _packed_logits(model, groups)
    return functional.cross_entropy(logits.float(), stop.replace_in(targets), reduction="sum")


def padded_loss(model: Any, sequences: Sequence[TokenSequence], stop: StopToken) -> torch.Tensor:
    """Sum the loss over a padded batch, which works for any architecture."""
    logits, targets = _padded_logits(model, sequences)
    return functional.cross_entropy(logits.float(), stop.replace_in(targets), reduction="sum")


@torch.no_grad()
def enable_packing(model: Any, longest_sequence: int) -> bool:
    """Switch the model to packed rows if they give a padded batch's logits, and say if it did.

    No list of architectures stays complete, so the model is tried on a row of random tokens.
    """
    config = model.config.get_text_config()
    # These two act only at distances that the trial is too short to reach.
    windows = [getattr(config, key, None) for key in ("sliding_window", "attention_chunk_size")]
    if any(window and window < longest_sequence for window in windows):
        return False
    substitute, *sequences = _trial_sequences()
    expected, _ = _padded_logits(model, sequences)
    original_attention = model.config._attn_implementation
    try:
        model.set_attn_implementation(_ATTENTION_NAME)
        if _passes_trial(model, sequences, substitute, expected):
            return True
    except _TRIAL_ERRORS as error:
        if is_out_of_memory(error):
            raise
    model.set_attn_implementation(original_attention)
    return False


def _trial_sequences() -> list[TokenSequence]:
    rng = np.random.default_rng(0)
    # Ids that every vocabulary has, above the usual control tokens.
    prefix = rng.integers(3, 100, _TRIAL_PREFIX_LENGTH)
    suffixes = rng.integers(3, 100, (_TRIAL_SEQUENCES, _TRIAL_SUFFIX_LENGTH))
    mask = np.arange(_TRIAL_PREFIX_LENGTH + _TRIAL_SUFFIX_LENGTH) > _TRIAL_PREFIX_LENGTH
    return [TokenSequence(np.concatenate([prefix, suffix]), mask) for suffix in suffixes]


def _passes_trial(
    model: Any, sequences: list[TokenSequence], substitute: TokenSequence, expected: torch.Tensor
) -> bool:
    """Check the packed logits, and that replacing the first sequence leaves the others' alone.

    bfloat16 rounds too much for the first check alone to show a leak between sequences.
    """
    is_float32 = expected.dtype == torch.float32
    rounding_tolerance = 1e-4 if is_float32 else 0.1
    leak_tolerance = 1e-4 if is_float32 else 0.01
    actual, _ = _packed_logits(model, [PrefixGroup(_TRIAL_PREFIX_LENGTH, sequences)])
    replaced = PrefixGroup(_TRIAL_PREFIX_LENGTH, [substitute, *sequences[1:]])
    after_replacing, _ = _packed_logits(model, [replaced])
    others = slice(int(substitute.loss_mask.sum()), None)
    matches_padded = _is_close(actual, expected, rounding_tolerance)
    return matches_padded and _is_close(after_replacing[others], actual[others], leak_tolerance)


def _is_close(actual: torch.Tensor, expected: torch.Tensor, tolerance: float) -> bool:
    return bool((actual.float() - expected.float()).norm() <= tolerance * expected.float().norm())


def _packed_logits(model: Any, groups: Sequence[PrefixGroup]) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the logits, (loss tokens, vocab), and their targets, (loss tokens,)."""
    segments: list[np.ndarray] = []
    positions: list[np.ndarray] = []
    prefix_of: list[int | None] = []
    logit_indices: list[np.ndarray] = []
    targets: list[np.ndarray] = []
    row_length = 0
    for group in groups:
        prefix_length = group.prefix_length if len(group.sequences) > 1 else 0
        prefix_segment = None
        if prefix_length:
            prefix_segment = len(segments)
            segments.append(group.sequences[0].tokens[:prefix_length])
            positions.append(np.arange(prefix_length))
            prefix_of.append(None)
            row_length += prefix_length
        for sequence in group.sequences:
            # A sequence's last token is only ever a target.
            suffix = sequence.tokens[prefix_length:-1]
            segments.append(suffix)
            positions.append(np.arange(prefix_length, len(sequence.tokens) - 1))
            prefix_of.append(prefix_segment)
            # Each token's logits predict the next, so the mask is shifted by one.
            predicts_target = sequence.loss_mask[prefix_length + 1 :]
            logit_indices.append(row_length + np.flatnonzero(predicts_target))
            targets.append(sequence.tokens[sequence.loss_mask])
            row_length += len(suffix)

    def concatenate(arrays: list[np.ndarray]) -> torch.Tensor:
        return torch.from_numpy(np.concatenate(arrays)).to(model.device, torch.long)

    output = model(
        input_ids=concatenate(segments)[None],
        position_ids=concatenate(positions)[None],
        logits_to_keep=concatenate(logit_indices),
        use_cache=False,
        # transformers hands keywords that it does not know on to the attention function.
        row_layout=_RowLayout([len(segment) for segment in segments], prefix_of, model.device),
    )
    return output.logits.squeeze(0), concatenate(targets)


def _padded_logits(
    model: Any, sequences: Sequence[TokenSequence]
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the logits, (loss tokens, vocab), and their targets, (loss tokens,)."""

    def pad(rows: list[np.ndarray]) -> torch.Tensor:
        tensors = [torch.from_numpy(row) for row in rows]
        return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True).to(model.device)

    # (sequences, longest)
    input_ids = pad([sequence.tokens for sequence in sequences]).long()
    attention_mask = pad([np.ones(len(sequence.tokens), np.int64) for sequence in sequences])
    # Each token's logits predict the next, so the mask is shifted by one.
    predicts_target = pad([sequence.loss_mask for sequence in sequences])[:, 1:]
    logits = model(input_ids=input_ids, attention_mask=attention_mask, use_cache=False).logits
    return logits[:, :-1][predicts_target], input_ids[:, 1:][predicts_target]


@dataclass(frozen=True)
class _RowLayout:
    """The segments of a packed row, in order, and the attention masks that follow from them."""

    lengths: list[int]
    prefix_of: list[int | None]
    """For each segment, the number of the segment that is its prefix, if it has one."""
    device: torch.device

    @cached_property
    def segment_masks(self) -> list[torch.Tensor]:
        """For each segment, (length, prefix length + length): True where a token may attend."""
        masks: list[torch.Tensor] = []
        for length, prefix in zip(self.lengths, self.prefix_of, strict=True):
            prefix_length = 0 if prefix is None else self.lengths[prefix]
            ones = torch.ones(length, prefix_length + length, dtype=torch.bool, device=self.device)
            masks.append(ones.tril(prefix_length))
        return masks

    @cached_property
    def row_mask(self) -> torch.Tensor:
        """(tokens, tokens): True where a token may attend."""
        prefixes = torch.tensor([-1 if prefix is None else prefix for prefix in self.prefix_of])
        # Both (tokens,)
        segment = torch.arange(len(self.lengths)).repeat_interleave(torch.tensor(self.lengths))
        prefix = prefixes[segment].to(self.device)
        segment = segment.to(self.device)
        return ((segment[:, None] == segment) | (prefix[:, None] == segment)).tril()


def _shared_prefix_attention(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    *,
    row_layout: _RowLayout,
    scaling: float | None = None,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    """Inputs are (1, heads or kv_heads, tokens, dim). The output is (1, tokens, heads, dim)."""
    # transformers' default attention, which padded batches use, leaves out soft-capping too.
    require_plain_attention(attention_mask, options | {"softcap": None})
    attend = _attend_by_segment if query.device.type == "cpu" else _attend_whole_row
    return attend(query, key, value, row_layout, scaling), None


def _attend_by_segment(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    layout: _RowLayout,
    scale: float | None,
) -> torch.Tensor:
    """A CPU pays for every masked pair, and most pairs in a row are masked."""
    queries = query.split(layout.lengths, dim=2)
    keys = key.split(layout.lengths, dim=2)
    values = value.split(layout.lengths, dim=2)
    outputs: list[torch.Tensor] = []
    for segment, prefix in enumerate(layout.prefix_of):
        visible = [segment] if prefix is None else [prefix, segment]
        output = functional.scaled_dot_product_attention(
            queries[segment],
            torch.cat([keys[number] for number in visible], dim=2),
            torch.cat([values[number] for number in visible], dim=2),
            attn_mask=layout.segment_masks[segment],
            scale=scale,
            enable_gqa=True,
        )
        outputs.append(output.transpose(1, 2))
    return torch.cat(outputs, dim=1)


def _attend_whole_row(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    layout: _RowLayout,
    scale: float | None,
) -> torch.Tensor:
    """A GPU pays for every call. Its masked kernels need as many KV heads as query heads."""
    group_size = query.shape[1] // key.shape[1]
    key = key.repeat_interleave(group_size, dim=1)
    value = value.repeat_interleave(group_size, dim=1)
    output = functional.scaled_dot_product_attention(
        query, key, value, attn_mask=layout.row_mask, scale=scale
    )
    return output.transpose(1, 2).contiguous()


AttentionInterface.register(_ATTENTION_NAME, _shared_prefix_attention)
