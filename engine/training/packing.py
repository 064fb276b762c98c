"""The loss of many sequences packed in one row, where each shared prefix is computed once.

Each sequence adds to the row only the tokens in which it differs from the sequence before it. They
keep their own positions, and attend only to their own sequence's tokens, wherever in the row those
lie. So losses and gradients equal those of a padded batch.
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
from .loss_mask import TokenSequence, common_prefix_length
from .stop_token import StopToken

_ATTENTION_NAME = "rolecast_shared_prefix"
# So few rows of logits stay in the processor's cache through all the steps of the loss.
_LOSS_ROWS_AT_A_TIME = 32
_TRIAL_PREFIX_LENGTH = 4
_TRIAL_SUFFIX_LENGTH = 6
_TRIAL_SEQUENCES = 4
# The ways in which a model refuses an argument or an attention function.
_TRIAL_ERRORS = (TypeError, ValueError, RuntimeError, KeyError, IndexError, AttributeError)


def token_losses(
    model: Any, sequences: Sequence[TokenSequence], stop: StopToken, *, packed: bool
) -> torch.Tensor:
    """Return the loss of each token that carries loss, in the order of the sequences.

    `packed` is what `enable_packing` returned. A padded batch works for any architecture.
    """
    logits = _packed_logits(model, sequences) if packed else _padded_logits(model, sequences)
    targets = _concatenate([sequence.tokens[sequence.loss_mask] for sequence in sequences], model)
    parts = zip(
        logits.split(_LOSS_ROWS_AT_A_TIME),
        stop.replace_in(targets).split(_LOSS_ROWS_AT_A_TIME),
        strict=True,
    )
    losses = [functional.cross_entropy(rows.float(), ids, reduction="none") for rows, ids in parts]
    return torch.cat(losses)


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
    expected = _padded_logits(model, sequences)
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
    actual = _packed_logits(model, sequences)
    after_replacing = _packed_logits(model, [substitute, *sequences[1:]])
    others = slice(int(substitute.loss_mask.sum()), None)
    matches_padded = _is_close(actual, expected, rounding_tolerance)
    return matches_padded and _is_close(after_replacing[others], actual[others], leak_tolerance)


def _is_close(actual: torch.Tensor, expected: torch.Tensor, tolerance: float) -> bool:
    return bool((actual.float() - expected.float()).norm() <= tolerance * expected.float().norm())


def _packed_logits(model: Any, sequences: Sequence[TokenSequence]) -> torch.Tensor:
    """Return the logits that predict the tokens with loss: (loss tokens, vocab)."""
    segments: list[np.ndarray] = []
    positions: list[np.ndarray] = []
    visible: list[np.ndarray] = []
    logit_indices: list[np.ndarray] = []
    previous = np.empty(0, np.int64)
    # Where in the row each of the current sequence's tokens lies.
    row_indices = np.empty(0, np.int64)
    row_length = 0
    for sequence in sequences:
        # A sequence's last token is only ever a target.
        inputs = sequence.tokens[:-1]
        shared = common_prefix_length(inputs, previous)
        segment = inputs[shared:]
        row_indices = np.concatenate([row_indices[:shared], row_length + np.arange(len(segment))])
        # Each token's logits predict the next, so the mask is shifted by one.
        logit_indices.append(row_indices[sequence.loss_mask[1:]])
        if len(segment):
            segments.append(segment)
            positions.append(np.arange(shared, len(inputs)))
            visible.append(row_indices)
        row_length += len(segment)
        previous = inputs

    layout = _RowLayout(
        lengths=[len(segment) for segment in segments],
        visible=_concatenate(visible, model),
        visible_counts=[len(indices) for indices in visible],
    )
    output = model(
        input_ids=_concatenate(segments, model)[None],
        position_ids=_concatenate(positions, model)[None],
        logits_to_keep=_concatenate(logit_indices, model),
        use_cache=False,
        # transformers hands keywords that it does not know on to the attention function.
        row_layout=layout,
    )
    return output.logits.squeeze(0)


def _padded_logits(model: Any, sequences: Sequence[TokenSequence]) -> torch.Tensor:
    """Return the logits that predict the tokens with loss: (loss tokens, vocab)."""

    def pad(rows: list[np.ndarray]) -> torch.Tensor:
        tensors = [torch.from_numpy(row) for row in rows]
        return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True).to(model.device)

    # All (sequences, longest - 1). Each token's logits predict the next.
    input_ids = pad([sequence.tokens[:-1] for sequence in sequences]).long()
    attention_mask = pad([np.ones(len(sequence.tokens) - 1, np.int64) for sequence in sequences])
    predicts_target = pad([sequence.loss_mask[1:] for sequence in sequences])

    # `logits_to_keep` cannot name other positions in each row.
    with model.get_output_embeddings().register_forward_pre_hook(
        lambda _layer, inputs: inputs[0][predicts_target][None]
    ):
        logits = model(input_ids=input_ids, attention_mask=attention_mask, use_cache=False).logits
    # A model may use its output layer's weights without calling the layer.
    has_every_position = logits.shape[:2] == predicts_target.shape
    return logits[predicts_target] if has_every_position else logits.squeeze(0)


def _concatenate(arrays: list[np.ndarray], model: Any) -> torch.Tensor:
    return torch.from_numpy(np.concatenate(arrays)).to(model.device, torch.long)


@dataclass(frozen=True)
class _RowLayout:
    """The segments that the sequences add to a packed row, and what each may attend to."""

    lengths: list[int]
    visible: torch.Tensor
    """For one segment after another, the indices in the row of its prefix and of itself."""
    visible_counts: list[int]

    @cached_property
    def segment_masks(self) -> list[torch.Tensor]:
        """For each segment, (length, visible count): True where a token may attend."""
        return [
            self.visible.new_ones(length, count, dtype=torch.bool).tril(count - length)
            for length, count in zip(self.lengths, self.visible_counts, strict=True)
        ]

    @cached_property
    def row_mask(self) -> torch.Tensor:
        """(tokens, tokens): True where a token may attend."""
        tokens = sum(self.lengths)
        mask = self.visible.new_zeros(tokens, tokens, dtype=torch.bool)
        visible = self.visible.split(self.visible_counts)
        for segment_rows, indices in zip(mask.split(self.lengths), visible, strict=True):
            segment_rows[:, indices] = True
        return mask.tril()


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


@torch.autocast("cpu", enabled=False)
def _attend_by_segment(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    layout: _RowLayout,
    scale: float | None,
) -> torch.Tensor:
    """A CPU pays for every masked pair, and most pairs in a row are masked.

    It attends in float32, whose backward pass is three times as fast as bfloat16's.
    """
    queries = query.float().split(layout.lengths, dim=2)
    keys = key.float().index_select(2, layout.visible).split(layout.visible_counts, dim=2)
    values = value.float().index_select(2, layout.visible).split(layout.visible_counts, dim=2)
    outputs: list[torch.Tensor] = []
    for segment, mask in enumerate(layout.segment_masks):
        output = functional.scaled_dot_product_attention(
            queries[segment],
            keys[segment],
            values[segment],
            attn_mask=mask,
            scale=scale,
            enable_gqa=True,
        )
        outputs.append(output.transpose(1, 2))
    return torch.cat(outputs, dim=1).to(value.dtype)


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
