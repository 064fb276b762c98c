"""Continuous batching: each forward pass takes one unpadded row of prefill and decode tokens."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from ..hf.int8 import is_quantized
from ..hf.loading import first_line, is_out_of_memory
from .attention import ATTENTION_NAME, ForwardBatch, RowSpan, plan_blocks
from .decode_state import DecodeState
from .kv_cache import KVCache
from .prefix_cache import PrefixCache
from .sampling import sample_tokens

# Two prompts of arbitrary token ids with a common prefix, to try packed attention on.
_TRIAL_PROMPTS = ([*range(10, 34)], [*range(10, 22), *range(40, 49)])
_TRIAL_SLOTS = 64
# An architecture that cannot be packed may fail in any of these ways.
_TRIAL_ERRORS = (
    NotImplementedError,
    TypeError,
    ValueError,
    RuntimeError,
    IndexError,
    AttributeError,
)


class CannotPack(Exception):
    """The model must be decoded in padded batches. The message says why."""


class _Chunk(NamedTuple):
    """One sequence's input to a forward pass."""

    tokens: list[int]
    slots: list[int]
    """The cache slots of the whole sequence, up to the last of `tokens`."""


class PackedDecoder:
    """Decodes a batch that finished sequences leave, and waiting ones join, after any pass.

    The model must have been through `enable_packed_attention`.
    """

    def __init__(self, model: Any, cache_slots: int, *, reserve: bool = False) -> None:
        self.running: list[DecodeState] = []
        self.computed_tokens = 0
        """Tokens that have gone through the model."""
        self._model = model
        self._prefix_cache = PrefixCache(cache_slots)
        self._kv_cache = KVCache(cache_slots, reserve=reserve)

    def step(
        self,
        next_waiting: Callable[[], DecodeState | None],
        max_batch_size: int,
        prefill_budget: int,
    ) -> DecodeState | None:
        """Run one forward pass, with at most `prefill_budget` prompt tokens in it.

        Returns the sequence, if any, that it took from `next_waiting` and has no room for yet.
        """
        self._drop_cancelled()
        chunks: list[_Chunk] = []
        # Only the newest sequence can be partway through its prompt, so the budget leaves none out.
        for sequence in self.running:
            prefill_budget -= self._schedule(sequence, prefill_budget, chunks)
        deferred = None
        while prefill_budget > 0 and len(self.running) < max_batch_size:
            sequence = next_waiting()
            if sequence is None:
                break
            if len(sequence.tokens) > self._prefix_cache.capacity:
                sequence.fail_for_memory()
                continue
            if not self._admit(sequence):
                deferred = sequence
                break
            prefill_budget -= self._schedule(sequence, prefill_budget, chunks)
        if chunks:
            self._forward_and_sample(chunks)
        return deferred

    def reset(self) -> list[DecodeState]:
        """Forget the cache, which a failed pass leaves half-written, and return the sequences."""
        unfinished = [sequence for sequence in self.running if not sequence.finished]
        for sequence in unfinished:
            sequence.slots.clear()
        self.running = []
        self._prefix_cache = PrefixCache(self._prefix_cache.capacity)
        return unfinished

    def shrink_cache(self, min_slots: int) -> bool:
        """Halve the cache after a `reset`, down to `min_slots`. Returns whether it shrank."""
        slots = max(self._kv_cache.capacity // 2, min_slots)
        if slots >= self._kv_cache.capacity:
            return False
        self._prefix_cache = PrefixCache(slots)
        self._kv_cache = KVCache(slots)
        return True

    def _drop_cancelled(self) -> None:
        """A long prompt takes many passes, and must not wait for its first token to leave."""
        for sequence in self.running:
            if sequence.finish_if_cancelled():
                self._prefix_cache.release(sequence.slots)
        self.running = [sequence for sequence in self.running if not sequence.finished]

    def _admit(self, sequence: DecodeState) -> bool:
        """Add a sequence to the batch if the cache can hold every member at its greatest length.

        One that might outgrow the whole cache runs alone, since most replies end long before that.
        """
        # The last token is always computed, since logits are not cached.
        sequence.slots = self._prefix_cache.match(sequence.tokens[:-1])
        batch = [*self.running, sequence]
        slots_needed = sum(member.max_length - len(member.slots) for member in batch)
        if self.running and slots_needed > self._prefix_cache.free_slots:
            self._prefix_cache.release(sequence.slots)
            return False
        self.running.append(sequence)
        return True

    def _schedule(self, sequence: DecodeState, prefill_budget: int, chunks: list[_Chunk]) -> int:
        """Add a sequence's uncached tokens to `chunks`. Returns how much budget that used."""
        tokens = sequence.tokens[len(sequence.slots) :]
        is_prefill = len(tokens) > 1
        if is_prefill:
            tokens = tokens[:prefill_budget]
        self._prefix_cache.extend(sequence.slots, tokens)
        chunks.append(_Chunk(tokens, sequence.slots))
        return len(tokens) if is_prefill else 0

    def _forward_and_sample(self, chunks: list[_Chunk]) -> None:
        logits = _forward(self._model, self._kv_cache, chunks)
        self.computed_tokens += sum(len(chunk.tokens) for chunk in chunks)
        # All but a newest sequence that is still partway through its prompt.
        prefilled = [
            sequence for sequence in self.running if len(sequence.slots) == len(sequence.tokens)
        ]
        if prefilled:
            tokens = sample_tokens(logits[: len(prefilled)], prefilled)
            for sequence, token in zip(prefilled, tokens, strict=True):
                sequence.append(token)
                if not sequence.finished and len(sequence.tokens) > self._prefix_cache.capacity:
                    sequence.fail_for_memory()
                if sequence.finished:
                    self._prefix_cache.release(sequence.slots)
        self.running = [sequence for sequence in self.running if not sequence.finished]


def enable_packed_attention(model: Any, context_length: int) -> KVCache:
    """Switch the model to packed attention if a trial shows that its logits stay the same.

    Returns the trial's cache, which shows how much memory a slot takes. Raises `CannotPack`, and
    leaves the model as it is, if not.
    """
    _check_config(model, context_length)
    inputs = [torch.tensor([prompt], device=model.device) for prompt in _TRIAL_PROMPTS]
    expected = torch.stack([model(ids, use_cache=False).logits[0, -1] for ids in inputs]).float()
    tolerance = 1e-3 if model.dtype == torch.float32 and not is_quantized(model) else 0.1
    original_attention = model.config._attn_implementation
    cache = KVCache(_TRIAL_SLOTS)
    try:
        model.set_attn_implementation(ATTENTION_NAME)
        actual = _trial_logits(model, cache).float()
        if cache.layers and (actual - expected).norm() <= tolerance * expected.norm():
            return cache
        cause = "a trial gave other logits"
    except _TRIAL_ERRORS as error:
        if is_out_of_memory(error):
            raise
        cause = first_line(error)
    model.set_attn_implementation(original_attention)
    raise CannotPack(cause)


def _check_config(model: Any, context_length: int) -> None:
    """Rule out what a short trial would miss."""
    config = model.config.get_text_config()
    layer_types = set(getattr(config, "layer_types", None) or ())
    rope = getattr(config, "rope_parameters", None) or {}
    # Past this length LongRoPE rotates every position differently, so cached keys would not hold.
    rope_switch_length = rope.get("original_max_position_embeddings", 0)
    other_layers = sorted(layer_types - {"full_attention", "sliding_attention"})
    if other_layers or getattr(model, "_is_stateful", False):
        raise CannotPack(f"it has {' and '.join(other_layers) or 'recurrent'} layers")
    if not model.is_backend_compatible():
        raise CannotPack("its attention cannot be replaced")
    if rope.get("rope_type") == "longrope" and context_length > rope_switch_length:
        raise CannotPack(f"it uses LongRoPE, and `context` is over {rope_switch_length}")


def _trial_logits(model: Any, cache: KVCache) -> torch.Tensor:
    """Prefill one prompt, then pack its decode step with a prefill that reuses its prefix."""
    first, second = _TRIAL_PROMPTS
    prefix_cache = PrefixCache(cache.capacity)
    first_slots: list[int] = []
    prefix_cache.extend(first_slots, first[:-1])
    _forward(model, cache, [_Chunk(first[:-1], first_slots)])

    prefix_cache.extend(first_slots, first[-1:])
    second_slots = prefix_cache.match(second)
    uncached = second[len(second_slots) :]
    prefix_cache.extend(second_slots, uncached)
    return _forward(model, cache, [_Chunk(first[-1:], first_slots), _Chunk(uncached, second_slots)])


def _forward(model: Any, cache: KVCache, chunks: Sequence[_Chunk]) -> torch.Tensor:
    """Run the chunks as one row, and return the logits after each: (chunks, vocab)."""
    spans: list[RowSpan] = []
    input_ids: list[int] = []
    positions: list[int] = []
    new_slots: list[int] = []
    for tokens, slots in chunks:
        slot_array = np.array(slots, dtype=np.int64)
        spans.append(RowSpan(start=len(input_ids), length=len(tokens), slots=slot_array))
        input_ids += tokens
        positions += range(len(slots) - len(tokens), len(slots))
        new_slots += slots[-len(tokens) :]

    def tensor(values: list[int]) -> torch.Tensor:
        return torch.tensor(values, device=model.device)

    output = model(
        input_ids=tensor(input_ids)[None],
        position_ids=tensor(positions)[None],
        # A tensor would be put on the first GPU, and cannot index hidden states on the last.
        logits_to_keep=[span.start + span.length - 1 for span in spans],
        use_cache=False,
        # transformers hands keywords that it does not know on to the attention function.
        forward_batch=ForwardBatch(cache, tensor(new_slots), plan_blocks(spans, model.device)),
    )
    return output.logits[0]
