"""The filter for replies in which the model is stuck in a loop."""

import re
from collections import Counter

from ...schemas.records import Rejection
from ..text.normalize import NormalizedText, normalize
from ..text.words import ngrams, words
from .draft import Draft

# A loop of letters is looked for at the end of the reply.
_TAIL_CHARS = 60
_REPEATED_TAIL_CHARS = 12
_MAX_DISTINCT_TAIL_CHARS = 3
_DETAIL_CHARS = 20

# Each Chinese character counts as a word, so these four lengths are doubled for Chinese.
_NGRAM_WORDS = 4
_MIN_REPEATS = 8
_LONG_RUN_NGRAMS = 40
_DETAIL_WORDS = 12

# The share of repeated n-grams that makes a loop: with an unbroken run of them, and without one.
_LOOP_SHARE_WITH_RUN = 0.35
_LOOP_SHARE = 0.6

# A whole clause of this many words makes a loop if it comes this often, and is much of the reply.
_CLAUSE_WORDS = 5
_CLAUSE_TIMES = 3
_CLAUSE_SHARE = 0.25
_CLAUSE_END = re.compile(r"[.!?,;。！？，；]")

_Ngram = tuple[str, ...]


def repetition(draft: Draft) -> Rejection | None:
    """Reject a reply that loops over the same letters, words or phrases.

    A refrain, a stammer, parallel sentences and a catchphrase said twice all pass, because people
    do speak that way.
    """
    reply = normalize(draft.reply)
    loop = _find_letter_loop(reply.text) or _find_word_loop(reply) or _find_clause_loop(reply)
    return Rejection("repetition", loop) if loop else None


def _find_letter_loop(text: str) -> str | None:
    if len(text) < _TAIL_CHARS:
        return None
    tail = text[-_TAIL_CHARS:]
    repeats_itself = tail[-_REPEATED_TAIL_CHARS:] in tail[:-_REPEATED_TAIL_CHARS]
    if repeats_itself and len(set(tail)) <= _MAX_DISTINCT_TAIL_CHARS and "-" not in tail:
        return tail[-_DETAIL_CHARS:]
    return None


def _find_word_loop(reply: NormalizedText) -> str | None:
    """Return the first words of the longest repeated stretch, if the reply is a loop."""
    scale = 2 if reply.chinese else 1
    min_repeats = _MIN_REPEATS * scale
    if len(reply.words) - len(reply.vocabulary) < min_repeats:
        return None
    size = _NGRAM_WORDS * scale
    phrases = list(ngrams(reply.words, size))
    repeats = len(phrases) - len(set(phrases))
    if repeats < min_repeats:
        return None

    run = _longest_repeated_run(phrases)
    # Parallel sentences repeat many n-grams too, but each brings a new word that ends the run.
    is_loop = (
        (repeats >= _LOOP_SHARE_WITH_RUN * len(phrases) and len(run) >= min_repeats)
        or repeats >= _LOOP_SHARE * len(phrases)
        or len(run) >= _LONG_RUN_NGRAMS * scale
    )
    if not is_loop:
        return None
    looped_words = reply.words[run.start : run.stop + size - 1]
    separator = "" if reply.chinese else " "
    return separator.join(looped_words[: _DETAIL_WORDS * scale])


def _find_clause_loop(reply: NormalizedText) -> str | None:
    """Return a clause that keeps coming back between others. In verse it would be a refrain."""
    min_words = _CLAUSE_WORDS * (2 if reply.chinese else 1)
    if len(reply.words) - len(reply.vocabulary) < min_words * (_CLAUSE_TIMES - 1):
        return None
    if reply.text.count("\n") >= _CLAUSE_TIMES:
        return None
    for clause, times in Counter(map(str.strip, _CLAUSE_END.split(reply.text))).most_common():
        if times < _CLAUSE_TIMES:
            break
        length = len(words(clause))
        if length >= min_words and length * times >= _CLAUSE_SHARE * len(reply.words):
            return clause
    return None


def _longest_repeated_run(phrases: list[_Ngram]) -> range:
    """Return the indexes of the longest run of n-grams that have all occurred before."""
    seen: set[_Ngram] = set()
    longest = range(0)
    length = 0
    for index, ngram in enumerate(phrases):
        length = length + 1 if ngram in seen else 0
        seen.add(ngram)
        if length > len(longest):
            longest = range(index + 1 - length, index + 1)
    return longest
