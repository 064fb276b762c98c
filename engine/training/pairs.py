"""The pairs of preference training: a sample's reply, and a worse one beside it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple, Self

import numpy as np
import polars as pl
import torch

from ..hashing import digest
from .dataset import TokenizedDataset
from .loss_mask import TokenSequence


class ReplySpan(NamedTuple):
    """Where one of the character's turns lies in the dataset."""

    sample: int
    sequence: int
    start: int
    end: int


class Pair(NamedTuple):
    """Two replies to one prompt. In each sequence, only that reply carries loss."""

    chosen: TokenSequence
    rejected: TokenSequence


@dataclass
class SampledReplies:
    """What the supervised student has said for the first pairs, and its losses on those pairs."""

    tokens: list[np.ndarray] = field(default_factory=list)
    reference_losses: list[list[float]] = field(default_factory=list)
    """For each pair, the summed loss of its chosen and of its rejected reply."""

    def state(self) -> dict[str, torch.Tensor]:
        """Return the tensors that a checkpoint stores."""
        if not self.tokens:
            return {}
        return {
            "sampled/tokens": torch.from_numpy(np.concatenate(self.tokens)),
            "sampled/lengths": torch.tensor([len(reply) for reply in self.tokens]),
            "sampled/reference_losses": torch.tensor(self.reference_losses),
        }

    @classmethod
    def from_state(cls, state: dict[str, torch.Tensor]) -> Self:
        """Read them back from all of a checkpoint's tensors."""
        if "sampled/tokens" not in state:
            return cls()
        replies = state["sampled/tokens"].split(state["sampled/lengths"].tolist())
        tokens = [reply.numpy().copy() for reply in replies]
        return cls(tokens, state["sampled/reference_losses"].tolist())


def choose_replies(
    dataset: TokenizedDataset, count: int, seed: int, stop_ids: Collection[int]
) -> list[ReplySpan]:
    """Draw up to `count` whole replies from the samples that were trained on.

    Those that have the same first message come side by side.
    """
    rng = np.random.default_rng(int(digest("pairs", seed), 16))
    samples = rng.permutation((~dataset.index["held_out"]).arg_true().to_numpy()).tolist()
    spans = (span for sample in samples for span in _whole_replies(dataset, sample, stop_ids))
    prefix_ids = dataset.index["prefix_id"]
    return sorted(islice(spans, count), key=lambda span: prefix_ids[span.sample])


def edited_replies(
    dataset: TokenizedDataset, stop_ids: Collection[int]
) -> Iterator[tuple[ReplySpan, np.ndarray]]:
    """Yield each trained reply that the user has edited, with the tokens of the one it replaced."""
    index = dataset.index.with_row_index()
    edited = index.filter(~pl.col("held_out"), pl.col("edits").list.len() > 0)
    for sample, edits in edited.select("index", "edits").iter_rows():
        replaced = {tuple(edit["chosen"]): edit["rejected"] for edit in edits}
        sequences = dataset.sequences(sample)
        for span in _whole_replies(dataset, sample, stop_ids):
            reply = sequences[span.sequence].tokens[span.start : span.end]
            if tokens := replaced.get(tuple(reply.tolist())):
                # A pass is known to fit only at the samples' lengths.
                yield span, np.array(tokens[: dataset.longest_sequence - span.start], np.int32)


def read_prompt(dataset: TokenizedDataset, span: ReplySpan) -> np.ndarray:
    """Return the tokens before a reply."""
    return dataset.sequences(span.sample)[span.sequence].tokens[: span.start]


def read_pair(dataset: TokenizedDataset, span: ReplySpan, rejected_reply: np.ndarray) -> Pair:
    """Put a reply of the dataset and another one after the same prompt."""
    chosen = dataset.sequences(span.sample)[span.sequence].tokens[: span.end]
    rejected = np.concatenate([chosen[: span.start], rejected_reply])
    return Pair(
        TokenSequence(chosen, np.arange(len(chosen)) >= span.start),
        TokenSequence(rejected, np.arange(len(rejected)) >= span.start),
    )


def _whole_replies(
    dataset: TokenizedDataset, sample: int, stop_ids: Collection[int]
) -> Iterator[ReplySpan]:
    """Yield a sample's replies, but not one that `max_length` has cut."""
    for number, sequence in enumerate(dataset.sequences(sample)):
        edges = np.flatnonzero(np.diff(sequence.loss_mask, prepend=False, append=False))
        for start, end in edges.reshape(-1, 2).tolist():
            if sequence.tokens[end - 1] in stop_ids:
                yield ReplySpan(sample, number, start, end)
