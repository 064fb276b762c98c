"""Preference training: DPO that prefers the samples' replies to the supervised student's own.

Where the user has edited a reply, the one that they replaced stands in for the student's.

The reference model is the supervised student. Its losses are measured once, before the first
step changes it, so no second model is loaded and no adapter is switched off.
"""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import torch
from torch.nn import functional

from ...schemas.students import Preference
from ..hashing import digest
from ..models.hf.chat_template import end_of_turn_ids
from .batches import epoch_batches
from .checkpointer import Checkpointer
from .own_replies import TokenPrompt, batch_limits, sample_replies
from .pairs import Pair, ReplySpan, choose_replies, edited_replies, read_pair, read_prompt
from .record import PreferenceLog
from .run import TrainingRun
from .steps import take_step
from .trainer import Trainer

_SHARE_OF_SUPERVISED_RATE = 0.1
# A reply that runs on this far beyond the preferred one has shown what is wrong with it.
_MAX_EXTRA_TOKENS = 64


class PreferenceLoop:
    """One worker's way through sampling and DPO, from where the checkpoint left off."""

    def __init__(
        self, run: TrainingRun, options: Preference, trainer: Trainer, checkpointer: Checkpointer
    ) -> None:
        self._run = run
        self._options = options
        self._trainer = trainer
        self._dataset = trainer.dataset
        self._checkpointer = checkpointer
        self._sampled = checkpointer.sampled
        stop_ids = end_of_turn_ids(trainer.tokenizer)
        self._replaced = dict(islice(edited_replies(self._dataset, stop_ids), options.pairs))
        drawn = choose_replies(self._dataset, options.pairs, run.seed, stop_ids)
        self._spans = list(dict.fromkeys([*self._replaced, *drawn]))[: options.pairs]
        if checkpointer.log.preference is None:
            checkpointer.log.preference = PreferenceLog()
            trainer.reset_optimiser()
        self._log = checkpointer.log.preference
        self._log.edits = len(self._replaced)

    def train(self) -> bool:
        """Return whether it finished."""
        if not self._sample_all() or not self._take_steps():
            return False
        if self._dataset.counts.held_out:
            self._log.held_out_loss = self._trainer.held_out_loss()
        return True

    def _sample_all(self) -> bool:
        total = len(self._spans)
        resumed = len(self._sampled.tokens)
        round_size = batch_limits(self._trainer).sequences * self._trainer.workers
        self._checkpointer.start_stage("own reply", done=resumed, total=total)
        for start in range(resumed, total, round_size):
            numbers = range(total)[start : start + round_size]
            self._sample_round(numbers)
            if self._checkpointer.should_stop(len(self._sampled.tokens), loss=None):
                return False
        return True

    def _sample_round(self, numbers: range) -> None:
        """Add the student's replies for these pairs, and its losses on them."""
        trainer = self._trainer
        own_share = np.array_split(numbers, trainer.workers)[trainer.rank].tolist()
        spans = [self._spans[number] for number in own_share]
        unedited = [span for span in spans if span not in self._replaced]
        own_replies = sample_replies(trainer, [self._prompt(span) for span in unedited])
        rejected = self._replaced | dict(zip(unedited, own_replies, strict=True))
        replies = [rejected[span] for span in spans]
        self._sampled.tokens += trainer.gather_from_workers(replies)
        pairs = [self._pair(number) for number in numbers]
        self._sampled.reference_losses += reference_losses(trainer, pairs)

    def _prompt(self, span: ReplySpan) -> TokenPrompt:
        return TokenPrompt(
            tokens=read_prompt(self._dataset, span).tolist(),
            # The model's context and its packing are known to hold only for the samples' lengths.
            max_length=min(span.end + _MAX_EXTRA_TOKENS, self._dataset.longest_sequence),
            seed=digest("own reply", self._run.seed, span.sample, span.sequence, span.start),
        )

    def _pair(self, number: int) -> Pair:
        return read_pair(self._dataset, self._spans[number], self._sampled.tokens[number])

    def _take_steps(self) -> bool:
        batches = self._batches()
        steps = self._log.steps
        self._checkpointer.start_stage("preference step", done=len(steps), total=len(batches))
        for batch in batches[len(steps) :]:
            self._step(batch, len(batches))
            if self._checkpointer.should_stop(len(steps), steps[-1].loss):
                return False
        return True

    def _batches(self) -> list[list[int]]:
        """Shuffle the pairs for every epoch, without those in which the two replies are alike."""
        pairs = map(self._pair, range(len(self._spans)))
        numbers = [
            number
            for number, pair in enumerate(pairs)
            if not np.array_equal(pair.chosen.tokens[:-1], pair.rejected.tokens[:-1])
        ]
        self._log.pairs = len(numbers)
        if not numbers:
            return []
        student = self._run.student
        index = self._dataset.index[[self._spans[number].sample for number in numbers]]
        return [
            [numbers[row] for row in rows]
            for epoch in range(1, self._options.epochs + 1)
            for rows in epoch_batches(
                index, student.batch_size, student.balance_languages, self._run.seed, epoch
            )
        ]

    def _step(self, batch: list[int], total_steps: int) -> None:
        pairs = [self._pair(number) for number in batch]
        reference = [self._sampled.reference_losses[number] for number in batch]
        default_rate = _SHARE_OF_SUPERVISED_RATE * self._trainer.peak_learning_rate
        step = take_step(
            self._run,
            self._trainer,
            dpo_losses(self._trainer, pairs, reference, self._options),
            steps_done=len(self._log.steps),
            total_steps=total_steps,
            peak_rate=self._options.learning_rate or default_rate,
            tokens=sum(int(sequence.loss_mask.sum()) for pair in pairs for sequence in pair),
            rate_key="preference.learning_rate",
        )
        self._log.steps.append(step)


@torch.no_grad()
def reference_losses(trainer: Trainer, pairs: Sequence[Pair]) -> list[list[float]]:
    """Return the summed loss of each pair's two replies, under the weights as they are now."""
    measured: list[tuple[int, list[float]]] = []
    for indices in trainer.micro_batches(pairs):
        losses = _reply_losses(trainer, [pairs[index] for index in indices])
        measured += zip(indices, losses.tolist(), strict=True)
    return [losses for _, losses in sorted(trainer.gather_from_workers(measured))]


def dpo_losses(
    trainer: Trainer, pairs: Sequence[Pair], reference: Sequence[list[float]], options: Preference
) -> Iterator[torch.Tensor]:
    """Yield the part of a batch's loss that each of this worker's passes adds.

    That loss is DPO's mean over the pairs, plus the weighted mean over the chosen replies' tokens.
    """
    chosen_tokens = sum(int(pair.chosen.loss_mask.sum()) for pair in pairs)
    for indices in trainer.micro_batches(pairs):
        losses = _reply_losses(trainer, [pairs[index] for index in indices])
        log_ratios = losses.new_tensor([reference[index] for index in indices]) - losses
        margins = options.beta * (log_ratios[:, 0] - log_ratios[:, 1])
        dpo = -functional.logsigmoid(margins).sum() / len(pairs)
        yield dpo + options.nll_weight * losses[:, 0].sum() / chosen_tokens


def _reply_losses(trainer: Trainer, pairs: Sequence[Pair]) -> torch.Tensor:
    """Run one pass, and sum each reply's loss: (pairs, 2), with the chosen reply's first."""
    sequences = [sequence for pair in pairs for sequence in pair]
    lengths = [int(sequence.loss_mask.sum()) for sequence in sequences]
    replies = trainer.token_losses(sequences).split(lengths)
    return torch.stack([reply.sum() for reply in replies]).view(-1, 2)
