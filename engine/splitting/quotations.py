"""Finding the texts that share eight words in a row with others, many texts at a time.

`RecitationIndex` judges one reply, and lets chance repeats pass. This guards the split, so it lets
none pass, and it has to keep up with a whole table.
"""

from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b
from itertools import chain, compress, islice
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from ..text.normalize import fold_case_and_script
from ..text.words import words

QUOTED_WORDS = 8
_TEXTS_PER_BATCH = 1000
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_TABLE_ENTRIES_PER_RUN = 8


class QuotationIndex:
    """Every run of eight words in some texts. Case, punctuation and script do not count."""

    def __init__(self, texts: Iterable[str]) -> None:
        runs = [_word_runs(batch)[1] for batch in _batches(texts)]
        self._runs = np.unique(np.concatenate([np.empty(0, np.uint64), *runs]))
        first_bits = (_TABLE_ENTRIES_PER_RUN * self._runs.size + 1).bit_length()
        self._shift = np.uint64(64 - first_bits)
        self._has_first_bits = np.zeros(1 << first_bits, bool)
        """A table by a hash's first bits, which rules out most runs faster than a search."""
        self._has_first_bits[self._runs >> self._shift] = True
        self.digest = blake2b(self._runs.tobytes(), digest_size=8).hexdigest()

    def __bool__(self) -> bool:
        return bool(self._runs.size)

    def quoted_in(self, texts: Iterable[str]) -> list[bool]:
        """Return for each text whether it holds one of the runs."""
        found = []
        for batch in _batches(texts):
            quotes = np.zeros(len(batch), bool)
            if self:
                rows, runs = _word_runs(batch)
                is_likely = self._has_first_bits[runs >> self._shift]
                rows = rows[is_likely]
                runs = runs[is_likely]
                nearest = np.searchsorted(self._runs, runs).clip(max=self._runs.size - 1)
                quotes[rows[self._runs[nearest] == runs]] = True
            found += quotes.tolist()
        return found


def sharing_words(few: Sequence[str], many: Iterable[str]) -> list[bool]:
    """Return for each of a few texts whether it shares a run with any of many, which stream by."""
    index = QuotationIndex(few)
    quoting = (text for batch in _batches(many) for text in compress(batch, index.quoted_in(batch)))
    return QuotationIndex(quoting).quoted_in(few)


def _batches(texts: Iterable[str]) -> Iterator[list[str]]:
    remaining = iter(texts)
    while batch := list(islice(remaining, _TEXTS_PER_BATCH)):
        yield batch


def _word_runs(texts: Sequence[str]) -> tuple[NDArray[np.intp], NDArray[np.uint64]]:
    """Return the number of the text that each run stands in, and a hash of the run."""
    word_lists = [words(fold_case_and_script(text)) for text in texts]
    rows = np.repeat(np.arange(len(texts)), [len(text_words) for text_words in word_lists])
    hashes = np.fromiter(map(crc32, map(str.encode, chain.from_iterable(word_lists))), np.uint64)
    count = max(len(rows) - QUOTED_WORDS + 1, 0)
    runs = np.zeros(count, np.uint64)
    for offset in range(QUOTED_WORDS):
        runs = runs * _MULTIPLIER + hashes[offset : offset + count]
    in_one_text = rows[:count] == rows[len(rows) - count :]
    return rows[:count][in_one_text], runs[in_one_text]
