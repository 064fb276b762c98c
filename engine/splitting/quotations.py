"""Finding the texts that share eight words in a row with others, many texts at a time."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..text.words import WORD_PATTERN

QUOTED_WORDS = 8
_TEXTS_PER_BATCH = 2000
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)

_Hashes = NDArray[np.uint64]


class QuotationIndex:
    """Every run of eight words in some texts. Case and punctuation do not count."""

    def __init__(self, texts: Iterable[str]) -> None:
        runs = [_word_runs(batch)[1] for batch in _batches(texts)]
        self._runs = np.unique(np.concatenate([np.empty(0, np.uint64), *runs]))

    def __bool__(self) -> bool:
        return bool(self._runs.size)

    def quoted_in(self, texts: Iterable[str]) -> list[bool]:
        """Return for each text whether it holds one of the runs."""
        found = []
        for batch in _batches(texts):
            quotes = np.zeros(len(batch), bool)
            if self:
                rows, runs = _word_runs(batch)
                nearest = np.searchsorted(self._runs, runs).clip(max=self._runs.size - 1)
                quotes[rows[self._runs[nearest] == runs]] = True
            found += quotes.tolist()
        return found


def _batches(texts: Iterable[str]) -> Iterator[pl.Series]:
    remaining = iter(texts)
    while batch := list(islice(remaining, _TEXTS_PER_BATCH)):
        yield pl.Series(batch, dtype=pl.String)


def _word_runs(texts: pl.Series) -> tuple[NDArray[np.int64], _Hashes]:
    """Return the number of the text that each run stands in, and a hash of the run."""
    word_lists = texts.str.normalize("NFKC").str.to_lowercase().str.extract_all(WORD_PATTERN)
    text_words = pl.DataFrame({"word": word_lists}).with_row_index().explode("word")
    rows = text_words["index"].to_numpy().astype(np.int64)
    hashes = text_words["word"].hash().to_numpy()
    count = max(len(rows) - QUOTED_WORDS + 1, 0)
    runs = np.zeros(count, np.uint64)
    for offset in range(QUOTED_WORDS):
        runs = runs * _MULTIPLIER + hashes[offset : offset + count]
    in_one_text = rows[:count] == rows[len(rows) - count :]
    return rows[:count][in_one_text], runs[in_one_text]
