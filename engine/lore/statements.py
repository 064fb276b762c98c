"""Telling by its words whether a text states a fact. A paraphrase in other words is missed."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from ..cast.catchphrases import holds_phrase
from ..text.keywords import keywords
from ..text.normalize import fold_case_and_script

_CLAUSE_END = re.compile(r"[,;.!?，；。！？]|\b(?:and|but|because)\b")
_SENTENCE_END = re.compile(r"(?<!\bMr)(?<!\bMrs)(?<!\bDr)[.!?]\s|[。！？\n]")
_OWN_PERSON = re.compile(r"\b(?:i|me|my|myself|you|your)\b|[我你]")
_PRONOUN = re.compile(r"\b(?:s?he|him|her)\b", re.IGNORECASE)
_WORD = re.compile(r"\w+")
_FULL_NAME = re.compile(r"\b[A-Z][a-z]+(?: [A-Z][a-z]+){1,2}\b")
_LAST_MODIFIER = re.compile(r" of (?:the|an?|his|her|their) \w+$")
_SHARE_OF_CLAUSE = 0.75
_SHARE_OF_FACT = 0.6
_MIN_CLAUSE_KEYWORDS = 2
_MIN_FACT_KEYWORDS = 3


class _Wording(NamedTuple):
    """The keywords of a fact or a clause, and how many of them a text must have."""

    keywords: frozenset[str]
    telling: frozenset[str]
    """A text must have one of these, since to name the people in a fact is not to state it."""
    enough: float

    def is_in(self, found: frozenset[str]) -> bool:
        return len(found & self.keywords) >= self.enough and not found.isdisjoint(self.telling)


class Statement:
    """A fact, as the keywords of which a text must have enough to state it.

    One sentence must have nearly all those of a clause, or two in a row most of the whole fact's.
    `further_clauses` count as the fact's own do.
    """

    def __init__(self, text: str, further_clauses: Sequence[str] = ()) -> None:
        size = len(keywords(text))
        enough = max(min(size, _MIN_FACT_KEYWORDS), math.ceil(_SHARE_OF_FACT * size), 1)
        self._whole = _wording(text, enough)
        self._text = text
        self._by_clause = [
            _wording(form, _SHARE_OF_CLAUSE * len(keywords(form)))
            for clause in (*_clauses(text), *further_clauses)
            for form in dict.fromkeys([clause, *_shorter_forms(clause)])
        ]

    def is_in(self, sentences: Sequence[frozenset[str]]) -> bool:
        """Return whether a text states the fact, given its `sentence_keywords`."""
        pairs = [first | second for first, second in pairwise(sentences)] or sentences
        return any(map(self._whole.is_in, pairs)) or self.has_clause_in(sentences)

    def has_clause_in(self, sentences: Sequence[frozenset[str]]) -> bool:
        """Return whether one of the sentences states a clause of the fact."""
        return any(clause.is_in(sentence) for sentence in sentences for clause in self._by_clause)

    def is_told_by_name(self, sentences: Sequence[frozenset[str]], speaker: str) -> bool:
        """Return whether a sentence has part of a clause, and the name that its pronoun stands for.

        So "Anna is in the loft" tells "Anna is alive, and Marta hides her in the loft".
        """
        names, parts = self._names_and_parts
        names -= keywords(speaker)
        return any(found & names and found & parts for found in sentences)

    @cached_property
    def _names_and_parts(self) -> tuple[frozenset[str], frozenset[str]]:
        """The names in the first clause, and the other keywords of later ones with a pronoun."""
        first, *later = _CLAUSE_END.split(self._text)
        said_of_them = [_LAST_MODIFIER.sub("", each) for each in later if _PRONOUN.search(each)]
        names = keywords(first) - keywords(_without_names(first))
        return names, keywords(_without_names(" ".join(said_of_them)))

    def clauses_beside(self, text: str) -> list[str]:
        """Return the clauses of those sentences of a text that state the fact."""
        sentences = _SENTENCE_END.split(text)
        stating = [sentence for sentence in sentences if self.is_in([keywords(sentence)])]
        return [clause for sentence in stating for clause in _clauses(sentence)]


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


def _clauses(text: str) -> list[str]:
    """Return the clauses that say something, as a bare name before a comma or "and" does not."""
    return [
        clause.strip()
        for clause in _CLAUSE_END.split(text)
        if len(keywords(clause)) >= _MIN_CLAUSE_KEYWORDS and _WORD.search(_without_names(clause))
    ]


def _shorter_forms(clause: str) -> list[str]:
    """Return a clause as people say it: with one word of a name, and no closing "of the inn"."""
    short = _LAST_MODIFIER.sub("", clause)
    if len(keywords(_without_names(short))) < _MIN_CLAUSE_KEYWORDS:
        short = clause
    by_one_name = [
        short.replace(name, word)
        for name in _FULL_NAME.findall(short)
        for word in name.split()
        if keywords(word)
    ]
    return [short, *by_one_name]


def _wording(text: str, enough: float) -> _Wording:
    return _Wording(keywords(text), keywords(_without_names(text)) or keywords(text), enough)


def _without_names(text: str) -> str:
    return _WORD.sub(lambda word: "" if word[0].istitle() else word[0], text)
