"""Padded batches through transformers' `generate`, for architectures that cannot be packed."""

from collections.abc import Callable
from typing import Any

import torch
from transformers import GenerationConfig, LogitsProcessorList, StoppingCriteriaList

from .decode_state import DecodeState
from .sampling import sample_tokens

# A batch's prompts are prefilled in one pass, so it gets the budget of many packed passes.
_PREFILL_BUDGETS_PER_BATCH = 16
_PAD_ID = 0


class PaddedDecoder:
    """Decodes one whole batch in a step, though each reply is delivered as soon as it ends."""

    def __init__(self, model: Any, context_length: int) -> None:
        self.running: list[DecodeState] = []
        self.computed_tokens = 0
        """Tokens that have gone through the model, padding included."""
        self._model = model
        self._context_length = context_length

    def step(
        self,
        next_waiting: Callable[[], DecodeState | None],
        max_batch_size: int,
        prefill_budget: int,
    ) -> DecodeState | None:
        """Fill a batch, and decode it to the end.

        Returns the sequence, if any, that it took from `next_waiting` and had no room for.
        """
        deferred = None
        while len(self.running) < max_batch_size:
            sequence = next_waiting()
            if sequence is None:
                break
            if self.running and not self._fits([*self.running, sequence], prefill_budget):
                deferred = sequence
                break
            self.running.append(sequence)
        if self.running:
            width = max(len(sequence.tokens) for sequence in self.running)
            # The first step counts each prompt's last token.
            self.computed_tokens += (width - 1) * len(self.running)
            _decode_batch(self._model, self.running, on_step=self._count_step)
        self.running = []
        return deferred

    def reset(self) -> list[DecodeState]:
        """Empty the batch after a failed step, and return its unfinished sequences."""
        unfinished = [sequence for sequence in self.running if not sequence.finished]
        self.running = []
        return unfinished

    def _count_step(self) -> None:
        self.computed_tokens += len(self.running)

    def _fits(self, batch: list[DecodeState], prefill_budget: int) -> bool:
        width = max(len(sequence.tokens) for sequence in batch)
        decode_steps = max(sequence.max_new_tokens for sequence in batch)
        # Finished rows keep stepping with the rest, and must not pass the model's last position.
        fits_context = width + decode_steps <= self._context_length
        fits_budget = width * len(batch) <= _PREFILL_BUDGETS_PER_BATCH * prefill_budget
        return fits_context and fits_budget


def _decode_batch(model: Any, sequences: list[DecodeState], on_step: Callable[[], None]) -> None:
    """Finish the sequences, calling `on_step` after each decode step.

    `generate` only runs the model: it decodes greedily from logits in which we have marked the
    token that our own sampler chose.
    """

    def force_sampled_tokens(_input_ids: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        rows = [row for row, sequence in enumerate(sequences) if not sequence.finished]
        one_hot = torch.zeros_like(logits)
        if rows:
            tokens = sample_tokens(logits[rows], [sequences[row] for row in rows])
            for row, token in zip(rows, tokens, strict=True):
                sequences[row].append(token)
                one_hot[row, token] = 1
        on_step()
        return one_hot

    def are_finished(input_ids: torch.Tensor, _logits: torch.Tensor, **_: Any) -> torch.Tensor:
        return torch.tensor([sequence.finished for sequence in sequences], device=input_ids.device)

    input_ids, attention_mask = _pad_left(sequences, model.device)
    # `generate` fills gaps from the model's own settings, which would add their penalties to ours.
    original_config = model.generation_config
    model.generation_config = GenerationConfig(pad_token_id=_PAD_ID)
    try:
        model.generate(
            input_ids=input_ids,
            attention_mask=attention_mask,
            max_new_tokens=max(sequence.max_new_tokens for sequence in sequences),
            do_sample=False,
            logits_processor=LogitsProcessorList([force_sampled_tokens]),
            stopping_criteria=StoppingCriteriaList([are_finished]),
        )
    finally:
        model.generation_config = original_config


def _pad_left(
    sequences: list[DecodeState], device: torch.device
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the input ids and the attention mask, both (sequences, longest)."""
    width = max(len(sequence.tokens) for sequence in sequences)
    input_ids: list[list[int]] = []
    attention_mask: list[list[int]] = []
    for sequence in sequences:
        padding = width - len(sequence.tokens)
        input_ids.append([_PAD_ID] * padding + sequence.tokens)
        attention_mask.append([0] * padding + [1] * len(sequence.tokens))
    return torch.tensor(input_ids, device=device), torch.tensor(attention_mask, device=device)
