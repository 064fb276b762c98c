"""The samples of each optimiser step.

A step's samples follow from the seed and the epoch alone, never from the number of workers.
`index` is always a `TokenizedDataset.index`, and a sample is a row number in it.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from ..hashing import digest

# Samples drawn together for their shared prefix. Larger chunks save little more, and mix less.
_MAX_CHUNK_SIZE = 8


class _Chunk(NamedTuple):
    """Samples with the same prefix that stay together. Chunks are sorted by these fields."""

    is_partial: bool
    """Partial chunks go last, so that full ones line up with the batches."""
    position: float
    samples: list[int]


def epoch_batches(
    index: pl.DataFrame, batch_size: int, balance_languages: bool, seed: int, epoch: int
) -> list[list[int]]:
    """Shuffle the training samples into batches, each made of a few chunks that share a prefix."""
    rng = np.random.default_rng(int(digest("batches", seed, epoch), 16))
    train = index.with_row_index().filter(~pl.col("held_out"))
    samples = _balance_languages(train, rng) if balance_languages else train["index"].to_numpy()
    samples = rng.permutation(samples)
    samples_by_prefix: dict[int, list[int]] = {}
    for sample, prefix_id in zip(samples.tolist(), index["prefix_id"].gather(samples), strict=True):
        samples_by_prefix.setdefault(prefix_id, []).append(sample)

    chunk_size = max(1, min(_MAX_CHUNK_SIZE, batch_size // 2))
    chunks: list[_Chunk] = []
    for group in samples_by_prefix.values():
        chunks += _spread_chunks(group, chunk_size, offset=rng.random())
    order = [sample for chunk in sorted(chunks) for sample in chunk.samples]
    batches = _slices(order, batch_size)
    return [batches[number] for number in rng.permutation(len(batches))]


def _balance_languages(train: pl.DataFrame, rng: np.random.Generator) -> np.ndarray:
    """Repeat each language's samples until it has as many as the commonest."""
    by_language = [rows["index"].to_numpy() for rows in train.partition_by("language")]
    largest = max(len(samples) for samples in by_language)
    return np.concatenate([np.resize(rng.permutation(samples), largest) for samples in by_language])


def _spread_chunks(samples: list[int], chunk_size: int, offset: float) -> list[_Chunk]:
    """Space a prefix's chunks evenly over the epoch, so neighbours are mostly other characters'."""
    slices = _slices(samples, chunk_size)
    return [
        _Chunk(
            is_partial=len(chunk) < chunk_size,
            position=(number + offset) / len(slices),
            samples=chunk,
        )
        for number, chunk in enumerate(slices)
    ]


def _slices(samples: list[int], size: int) -> list[list[int]]:
    return [samples[start : start + size] for start in range(0, len(samples), size)]
