"""The check for a reply that says again what the character has said earlier in the chat."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from ...schemas.records import Rejection
from ..text.normalize import normalize
from ..text.words import ngrams
from .draft import Draft

# Each Chinese character counts as a word, so these four lengths are longer for Chinese.
_NGRAM_WORDS = 4
_MIN_REPEATED_WORDS = 8
_LONG_RUN_WORDS = 14
_SHORT_REPLY_WORDS = 4
_CHINESE_SCALE = 1.5

_MIN_REPEATED_SHARE = 0.4
_TIMES_A_SHORT_REPLY_MAY_COME = 2


def repeated_turn(draft: Draft, earlier_replies: Sequence[str]) -> Rejection | None:
    """Reject a reply of which much, or a long stretch, was said before in the chat or in itself.

    A catchphrase or a turn of phrase passes within a reply that is otherwise new, and so does a
    second "No, sir."
    """
    reply = normalize(draft.reply)
    earlier = [normalize(text).words for text in earlier_replies]
    scale = _CHINESE_SCALE if reply.chinese else 1
    is_short = len(reply.words) <= _SHORT_REPLY_WORDS * scale
    times_allowed = _TIMES_A_SHORT_REPLY_MAY_COME if is_short else 1
    if reply.words and earlier.count(reply.words) >= times_allowed:
        return Rejection("repeated_turn", draft.reply)

    is_repeated = _mark_repeated(reply.words, earlier, int(_NGRAM_WORDS * scale))
    for phrase in draft.character.catchphrases:
        _unmark_first_use(is_repeated, reply.words, normalize(phrase).words)
    longest = max(_marked_runs(is_repeated, reply.words), key=len, default=[])
    enough = max(_MIN_REPEATED_WORDS * scale, _MIN_REPEATED_SHARE * len(reply.words))
    if sum(is_repeated) < enough and len(longest) < _LONG_RUN_WORDS * scale:
        return None
    return Rejection("repeated_turn", ("" if reply.chinese else " ").join(longest))


def _mark_repeated(words: list[str], earlier: list[list[str]], size: int) -> list[bool]:
    """Return for each word whether it lies in an n-gram that has occurred before."""
    seen = {ngram for text in earlier for ngram in ngrams(text, size)}
    is_repeated = [False] * len(words)
    for start, ngram in enumerate(ngrams(words, size)):
        if ngram in seen:
            is_repeated[start : start + size] = [True] * size
        seen.add(ngram)
    return is_repeated


def _unmark_first_use(is_repeated: list[bool], words: list[str], phrase: list[str]) -> None:
    for start, ngram in enumerate(ngrams(words, len(phrase))):
        if ngram == tuple(phrase):
            is_repeated[start : start + len(phrase)] = [False] * len(phrase)
            return


def _marked_runs(is_repeated: list[bool], words: list[str]) -> Iterator[list[str]]:
    for marked, run in groupby(zip(is_repeated, words, strict=True), key=lambda pair: pair[0]):
        if marked:
            yield [word for _, word in run]
