"""Sampling a student's own replies from the model in training, with the local models' decoders."""

from collections import deque
from collections.abc import Sequence
from random import Random
from typing import Any, NamedTuple

import numpy as np

from ...schemas.requests import Reply
from ..models.hf.chat_template import end_of_turn_ids
from ..models.hf.loading import context_length
from ..models.local.decode_state import DEFAULT_SAMPLING, DecodeState
from ..models.local.engine import CPU_LIMITS, GPU_LIMITS, BatchLimits
from ..models.local.kv_cache import cache_capacity
from ..models.local.packed import CannotPack, PackedDecoder, enable_packed_attention
from ..models.local.padded import PaddedDecoder
from .trainer import Trainer


class TokenPrompt(NamedTuple):
    """A prompt that is already tokenised, and the seed of its reply."""

    tokens: list[int]
    max_length: int
    """Of the prompt and the reply together."""
    seed: str


def batch_limits(trainer: Trainer) -> BatchLimits:
    """Return how much one worker decodes at a time."""
    return CPU_LIMITS if trainer.model.device.type == "cpu" else GPU_LIMITS


def sample_replies(trainer: Trainer, prompts: Sequence[TokenPrompt]) -> list[np.ndarray]:
    """Return the tokens of a reply to each prompt, with its stop token if it came to one.

    No penalty applies, so that a student which loops is shown its loops.
    """
    if not prompts:
        return []
    limits = batch_limits(trainer)
    with trainer.for_decoding() as model:
        stop_ids = end_of_turn_ids(trainer.tokenizer, model)
        sequences = [_to_sequence(prompt, trainer.tokenizer, stop_ids) for prompt in prompts]
        decoder = _create_decoder(model, prompts)
        waiting = deque(sequences)
        while waiting or decoder.running:
            deferred = decoder.step(
                lambda: waiting.popleft() if waiting else None,
                limits.sequences,
                limits.prefill_tokens,
            )
            if deferred:
                waiting.appendleft(deferred)
    return [np.array(each.tokens[each.prompt_length :], np.int32) for each in sequences]


def _to_sequence(prompt: TokenPrompt, tokenizer: Any, stop_ids: frozenset[int]) -> DecodeState:
    return DecodeState(
        tokens=list(prompt.tokens),
        prompt_length=len(prompt.tokens),
        max_length=prompt.max_length,
        sampling=DEFAULT_SAMPLING,
        rng=Random(prompt.seed),
        grammar=None,
        stop_ids=stop_ids,
        hidden_ids=stop_ids,
        tokenizer=tokenizer,
        on_reply=_raise_if_out_of_memory,
    )


def _raise_if_out_of_memory(reply: Reply) -> None:
    if reply.error == "out_of_memory":
        raise MemoryError(reply.text)


def _create_decoder(model: Any, prompts: Sequence[TokenPrompt]) -> PackedDecoder | PaddedDecoder:
    lengths = [prompt.max_length for prompt in prompts]
    try:
        trial_cache = enable_packed_attention(model, max(lengths))
    except CannotPack:
        return PaddedDecoder(model, context_length(model.config, sum(lengths)))
    return PackedDecoder(model, min(sum(lengths), cache_capacity(trial_cache, max(lengths))))
