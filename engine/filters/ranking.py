"""The measure by which `best_of` chooses among replies that have passed the filters.

It is plain counting of words and length. No classifier or likelihood has a part in it, because
those report a student's gain, and data that they had chosen would flatter it.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from statistics import fmean, quantiles

from ...schemas.records import Character, Message
from ..text.normalize import normalize
from ..text.words import strip_thoughts
from .work_index import WorkIndex

_CREDIT_FOR_ANOTHERS_WORD = 0.5
_COST_OF_TWICE_THE_LENGTH = 0.15
_MIN_SPEECHES_FOR_LENGTH = 10


class ReplyRanking:
    """Scores an answer by its words, its variety and its length, against the character's lines."""

    def __init__(self, character: Character, work: WorkIndex) -> None:
        self._character = character
        self._work = work

    def score(self, turns: Sequence[Message]) -> float:
        """Return the mean score of a conversation's replies. Higher is better."""
        asked: set[str] = set()
        scores = []
        for turn in turns:
            if turn["role"] == "assistant":
                reply = normalize(strip_thoughts(turn["content"])).words
                familiarity = self._familiarity([word for word in reply if word not in asked])
                scores.append(familiarity + _variety(reply) - self._length_cost(len(reply)))
            else:
                asked |= normalize(turn["content"]).vocabulary
        return fmean(scores)

    def _familiarity(self, reply: list[str]) -> float:
        """The share of the words that the character uses, where another speaker's count for less.

        The question's words are left out, so that neither echoing nor dodging it gains.
        """
        own = sum(word in self._own_words for word in reply)
        others = sum(word in self._work.vocabulary for word in reply if word not in self._own_words)
        return (own + _CREDIT_FOR_ANOTHERS_WORD * others) / max(len(reply), 1)

    def _length_cost(self, length: int) -> float:
        if not self._usual_lengths:
            return 0
        shortest, longest = self._usual_lengths
        length = max(length, 1)
        return _COST_OF_TWICE_THE_LENGTH * math.log2(max(shortest / length, length / longest, 1))

    @cached_property
    def _speeches(self) -> list[list[str]]:
        return [normalize(text).words for text in self._work.speeches_of(self._character.name)]

    @cached_property
    def _own_words(self) -> set[str]:
        profile = [self._character.description or "", *self._character.catchphrases]
        return set[str]().union(*self._speeches, *(normalize(text).words for text in profile))

    @cached_property
    def _usual_lengths(self) -> tuple[float, float] | None:
        """From the median to the 90th percentile: the shorter speeches answer no open question."""
        lengths = [len(speech) for speech in self._speeches if speech]
        if len(lengths) < _MIN_SPEECHES_FOR_LENGTH:
            return None
        deciles = quantiles(lengths, n=10)
        return deciles[4], deciles[8]


def _variety(reply: list[str]) -> float:
    """The share of the reply's pairs of words that are new in it."""
    pairs = list(pairwise(reply))
    return len(set(pairs)) / len(pairs) if pairs else 1
