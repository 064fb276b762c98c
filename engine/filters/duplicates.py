"""Finds the earlier question that a new one repeats.

Two questions are near-duplicates when one has all the content words of the other and few more.
A word *replaced* makes a new question ("the capital of Peru", "of Chad"), so a shared template,
however long, never joins two tasks.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from .reading import fold
from .wording import Wording, wording

# Shared words count up to this many, so that a long preamble cannot outweigh what was added.
_MOST_SHARED = 8
_EITHER_ORDER = re.compile(r"\b(?:and|or|versus|vs)\b|[和与或跟]")


class NearDuplicates:
    """An exact search: the answer depends on the texts added and their order, and nothing else."""

    def __init__(self, similarity: float) -> None:
        self._similarity = similarity
        self._exact: dict[str, str] = {}
        self._texts: list[str] = []
        self._contents: list[tuple[str, ...]] = []
        self._shelves: dict[tuple[tuple[str, ...], int], _Shelf] = {}
        self._last: tuple[str, Wording] | None = None

    def match(self, text: str) -> str | None:
        """The earlier text that this one repeats, exactly or nearly."""
        asked = self._wording(text)
        if asked.exact in self._exact:
            return self._exact[asked.exact]
        for index in sorted(self._candidates(asked)):
            if not _swapped(asked.content, self._contents[index]) or _EITHER_ORDER.search(
                fold(text)
            ):
                return self._texts[index]
        return None

    def add(self, text: str) -> None:
        asked = self._wording(text)
        if asked.exact in self._exact:
            return
        self._exact[asked.exact] = text
        if len(asked.content) >= 2:
            key = (asked.fixed, len(asked.content))
            self._shelves.setdefault(key, _Shelf()).add(len(self._texts), asked.content)
            self._texts.append(text)
            self._contents.append(asked.content)

    def _wording(self, text: str) -> Wording:
        # A text that matches nothing is added next.
        if self._last is None or self._last[0] != text:
            self._last = (text, wording(text))
        return self._last[1]

    def _candidates(self, asked: Wording) -> Iterator[int]:
        size, own = len(asked.content), frozenset(asked.content)
        if size < 2 or self._similarity == 1:
            return
        most = _MOST_SHARED * (2 if asked.chinese else 1)
        for other in range(max(2, size - most), size + most + 1):
            shared = min(size, other, most)
            if shared < self._similarity * (shared + abs(size - other)) - 1e-9:
                continue
            shelf = self._shelves.get((asked.fixed, other))
            if shelf and other >= size:
                yield from shelf.holding_all(own)
            elif shelf:
                yield from (i for i in shelf.filed_under(own) if own.issuperset(self._contents[i]))


class _Shelf:
    """Questions with the same fixed parts and the same number of content words."""

    __slots__ = ("_filed", "_holding")

    def __init__(self) -> None:
        self._holding: dict[str, set[int]] = defaultdict(set)
        self._filed: dict[str, list[int]] = defaultdict(list)

    def add(self, index: int, content: tuple[str, ...]) -> None:
        for word in content:
            self._holding[word].add(index)
        # Under its rarest word alone, so that a template's words never gather a long list.
        self._filed[min(content, key=lambda word: len(self._holding[word]))].append(index)

    def holding_all(self, content: frozenset[str]) -> set[int]:
        if not self._holding.keys() >= content:
            return set()
        return set.intersection(*sorted((self._holding[word] for word in content), key=len))

    def filed_under(self, content: frozenset[str]) -> Iterator[int]:
        for word in content:
            yield from self._filed.get(word, ())


def _swapped(first: tuple[str, ...], second: tuple[str, ...]) -> bool:
    """Whether two things have changed places, as in "miles to feet" and "feet to miles"."""
    shared = set(first) & set(second)
    ours, theirs = ([word for word in each if word in shared] for each in (first, second))
    moved = [i for i, (a, b) in enumerate(zip(ours, theirs, strict=True)) if a != b]
    if not moved:
        return False
    ours, theirs = ours[moved[0] : moved[-1] + 1], theirs[moved[0] : moved[-1] + 1]
    # A name may be a few words or characters long.
    return any(
        theirs == ours[-tail:] + ours[head:-tail] + ours[:head]
        for head in range(1, 5)
        for tail in range(1, min(5, len(ours) - head + 1))
    )
