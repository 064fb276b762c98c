"""The inference engine: a queue of requests in front of one loaded model. It needs no Ray."""

from collections import OrderedDict, deque
from collections.abc import Hashable, Iterable, Sequence
from functools import partial
from threading import Lock
from typing import NamedTuple

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ....schemas.requests import Reply, Request
from ..hf.loading import is_out_of_memory
from .cpu import split_linear_layers
from .decode_state import DecodeState, ReplyCallback, SequenceFactory
from .kv_cache import CacheTooLarge, cache_capacity
from .listener import ReplyListener
from .packed import CannotPack, PackedDecoder, enable_packed_attention
from .padded import PaddedDecoder


class BatchLimits(NamedTuple):
    """How much one forward pass may hold."""

    sequences: int
    prefill_tokens: int


# On a CPU, more of either is no faster.
CPU_LIMITS = BatchLimits(sequences=48, prefill_tokens=512)
GPU_LIMITS = BatchLimits(sequences=256, prefill_tokens=4096)
_MIN_PREFILL_BUDGET = 64

_Submission = tuple[Request, ReplyCallback, ReplyListener | None]


class Engine:
    """Queues requests, feeds them to a decoder, and halves the batch when memory runs out.

    It changes the model in place. One thread calls `step`; any may `submit` and `withdraw`. The
    batch size and the KV cache's slots default to what suits the device. `reserved_slots` caps
    that default and takes its memory at the first step, so that a server's memory does not grow.
    """

    def __init__(
        self,
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        context: int | None = None,
        max_batch_size: int | None = None,
        cache_slots: int | None = None,
        reserved_slots: int | None = None,
    ) -> None:
        limits = CPU_LIMITS if model.device.type == "cpu" else GPU_LIMITS
        self.max_batch_size = min(max_batch_size or limits.sequences, limits.sequences)
        self._prefill_budget = limits.prefill_tokens
        self.tokenizer = tokenizer
        self._factory = SequenceFactory(model, tokenizer, context)
        self.context_length = self._factory.context_length
        self._queue: OrderedDict[Hashable, _Submission] = OrderedDict()
        self._queue_lock = Lock()
        self._deferred: deque[DecodeState] = deque()
        """Sequences that have left the queue but found no room in the batch. They go first."""
        self.notices: deque[str] = deque()
        """What slows the model, for the user. Each is a sentence that lacks the model's name."""
        devices = set(getattr(model, "hf_device_map", {}).values())
        if len(devices) > 1 and devices & {"cpu", "disk"}:
            self.notices.append("does not fit on its GPUs, so each step fetches some layers.")
        split_linear_layers(model)
        self.decoder = self._create_decoder(model, cache_slots, reserved_slots)

    @property
    def load(self) -> int:
        """The number of requests that are waiting or running."""
        return len(self._queue) + len(self._deferred) + len(self.decoder.running)

    def submit(
        self,
        request_id: Hashable,
        request: Request,
        on_reply: ReplyCallback,
        listener: ReplyListener | None = None,
    ) -> None:
        """Queue a request. `on_reply` is called from `step` as soon as its reply ends."""
        with self._queue_lock:
            self._queue[request_id] = (request, on_reply, listener)

    def withdraw(self, request_ids: Iterable[Hashable]) -> list[Hashable]:
        """Drop those of the requests that are still queued, and return their ids."""
        withdrawn: list[Hashable] = []
        with self._queue_lock:
            for request_id in request_ids:
                if request_id in self._queue:
                    del self._queue[request_id]
                    withdrawn.append(request_id)
        return withdrawn

    def step(self) -> None:
        """Step the decoder once, or shrink the batch if that runs out of memory."""
        try:
            with torch.inference_mode():
                deferred = self.decoder.step(
                    self._next_waiting, self.max_batch_size, self._prefill_budget
                )
            if deferred:
                self._deferred.appendleft(deferred)
            return
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            cache_is_cause = isinstance(error, CacheTooLarge)
        # Outside the handler, whose traceback holds the failed pass's tensors.
        self._use_less_memory(cache_is_cause)

    def complete(self, requests: Sequence[Request]) -> list[Reply]:
        """Answer the requests on this thread, and return their replies in order."""
        replies: dict[int, Reply] = {}
        for index, request in enumerate(requests):
            self.submit(object(), request, partial(replies.__setitem__, index))
        while self.load:
            self.step()
        return [replies[index] for index in range(len(requests))]

    def _create_decoder(
        self, model: PreTrainedModel, cache_slots: int | None, reserved_slots: int | None
    ) -> PackedDecoder | PaddedDecoder:
        context_length = self.context_length
        try:
            with torch.inference_mode():
                trial_cache = enable_packed_attention(model, context_length)
        except CannotPack as cause:
            self.notices.append(f"runs in padded batches with no prefix cache: {cause}.")
            return PaddedDecoder(model, context_length)
        slots = cache_slots or cache_capacity(trial_cache, context_length)
        if reserved_slots:
            return PackedDecoder(model, min(slots, reserved_slots), reserve=True)
        return PackedDecoder(model, slots)

    def _next_waiting(self) -> DecodeState | None:
        while self._deferred:
            sequence = self._deferred.popleft()
            if not sequence.finish_if_cancelled():
                return sequence
        while True:
            with self._queue_lock:
                if not self._queue:
                    return None
                _, submission = self._queue.popitem(last=False)
            sequence = self._factory.create(*submission)
            if sequence and not sequence.finish_if_cancelled():
                return sequence

    def _use_less_memory(self, cache_is_cause: bool) -> None:
        """Halve the KV cache, and the batch too unless the cache alone was too large.

        Sequences keep their tokens.
        """
        sequences = self.decoder.reset()
        longest = max((sequence.max_length for sequence in sequences), default=1)
        decoder = self.decoder
        cache_shrank = isinstance(decoder, PackedDecoder) and decoder.shrink_cache(longest)
        if not (cache_is_cause and cache_shrank):
            self._shrink_batch(sequences, cache_shrank)
        self._deferred.extendleft(reversed(sequences))
        torch.cuda.empty_cache()

    def _shrink_batch(self, sequences: list[DecodeState], cache_shrank: bool) -> None:
        """Halve the batch and the prefill budget. A lone sequence fails once nothing can shrink."""
        if len(sequences) > 1:
            self.max_batch_size = len(sequences) // 2
            self.notices.append(f"ran out of memory, and its batch fell to {self.max_batch_size}.")
        elif sequences and not cache_shrank and self._prefill_budget == _MIN_PREFILL_BUDGET:
            sequences.pop().fail_for_memory()
        self._prefill_budget = max(self._prefill_budget // 2, _MIN_PREFILL_BUDGET)
