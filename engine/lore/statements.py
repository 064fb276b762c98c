"""Telling by its words whether a text states a fact. A paraphrase in other words is missed."""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from ..cast.catchphrases import holds_phrase
from ..text.keywords import keywords
from ..text.normalize import fold_case_and_script

_CLAUSE_END = re.compile(r"[,;.!?，；。！？]|\b(?:and|but|because)\b")
_SENTENCE_END = re.compile(r"(?<!\bMr)(?<!\bMrs)(?<!\bDr)[.!?]\s|[。！？\n]")
_OWN_PERSON = re.compile(r"\b(?:i|me|my|myself|you|your)\b|[我你]")
_SHARE_OF_CLAUSE = 0.75
_SHARE_OF_FACT = 0.6
_MIN_CLAUSE_KEYWORDS = 2
_MIN_FACT_KEYWORDS = 3


class Statement:
    """A fact, as the keywords of which a text must have enough to state it.

    One sentence must have nearly all those of a clause, or two in a row most of the whole fact's.
    """

    def __init__(self, text: str) -> None:
        self._keywords = keywords(text)
        clauses = map(keywords, _CLAUSE_END.split(text))
        self._clauses = [clause for clause in clauses if len(clause) >= _MIN_CLAUSE_KEYWORDS]
        size = len(self._keywords)
        self._enough = max(min(size, _MIN_FACT_KEYWORDS), math.ceil(_SHARE_OF_FACT * size), 1)

    def is_in(self, sentences: Sequence[frozenset[str]]) -> bool:
        """Return whether a text states the fact, given its `sentence_keywords`."""
        pairs = [first | second for first, second in pairwise(sentences)] or sentences
        if any(len(pair & self._keywords) >= self._enough for pair in pairs):
            return True
        return self.has_clause_in(sentences)

    def has_clause_in(self, sentences: Sequence[frozenset[str]]) -> bool:
        """Return whether one of the sentences states a clause of the fact."""
        return any(
            len(sentence & clause) >= _SHARE_OF_CLAUSE * len(clause)
            for sentence in sentences
            for clause in self._clauses
        )


def sentence_keywords(text: str, speaker: str | None = None) -> list[frozenset[str]]:
    """Return each sentence's keywords. "I" and "you" count as the name of `speaker`."""
    sentences = []
    for sentence in _SENTENCE_END.split(text):
        found = keywords(sentence)
        if speaker and _OWN_PERSON.search(fold_case_and_script(sentence)):
            found |= keywords(speaker)
        sentences.append(found)
    return sentences


def find_phrase(text: str, phrases: Iterable[str]) -> str | None:
    """Return the first of the phrases that a text holds, in any case and punctuation."""
    return next((phrase for phrase in phrases if holds_phrase(text, phrase)), None)
