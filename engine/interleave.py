"""Merging several sequences by taking one item of each in turn."""

from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest
from typing import TypeVar

_Item = TypeVar("_Item")


def interleave(sequences: Iterable[Iterable[_Item]]) -> Iterator[_Item]:
    """Yield the first item of each sequence, then the second of each, until all have ended."""
    return (item for item in chain.from_iterable(zip_longest(*sequences)) if item is not None)
