"""The check for a phrase that the teacher puts into reply after reply, and the character does not.

It follows Antislop (arXiv 2510.15061), with the character's own lines as the human baseline.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import repeat

from ...schemas.records import Character, Message, Rejection
from ..text.normalize import has_chinese, normalize
from ..text.words import join_padded, ngrams
from .work_index import WorkIndex

_PHRASE_WORDS = 4
_PHRASE_WORDS_ZH = 6
_FREE_USES = 5
_MAX_SHARE_OF_REPLIES = 0.125
_MAX_TIMES_OWN_RATE = 5
_MIN_TIMES_FOR_A_TOPIC = 3
_KEPT_FOR_EACH_REJECTED = 4
_REPLIES_BETWEEN_PRUNINGS = 50
_PRUNED_SHARE = 0.02

_Phrase = tuple[str, ...]


class OverusedPhrases:
    """Admits a shard's samples one by one, and counts the phrases of those that it has admitted.

    A verdict depends only on the samples before it, so give them in the order of the recipe. At
    most one in five is rejected: a teacher that cannot drop a habit is not paid without end.
    """

    def __init__(self, character: Character, work: WorkIndex) -> None:
        self._character = character
        self._work = work
        self._uses: Counter[int] = Counter()
        """By a phrase's hash: the replies that have it."""
        self._replies = 0
        self._words = 0
        self._admitted = 0
        self._rejected = 0
        self._allowed_rates: dict[_Phrase, float] = {}

    def admit(self, turns: Sequence[Message]) -> Rejection | None:
        """Count a sample's phrases, or else return the overused one for which it is rejected."""
        replies = [turn["content"] for turn in turns if turn["role"] == "assistant"]
        hashes = [set(map(hash, _phrases(reply))) for reply in replies]
        if self._admitted >= _KEPT_FOR_EACH_REJECTED * (self._rejected + 1):
            found = list(filter(None, map(self._find_overused, replies, hashes, repeat(turns))))
            # One turn is no reason to throw away a whole conversation.
            if found and 2 * len(found) >= len(replies):
                self._rejected += 1
                return Rejection("overused_phrase", found[0])
        self._admitted += 1
        for reply, reply_hashes in zip(replies, hashes, strict=True):
            self._count(reply, reply_hashes)
        return None

    def _find_overused(self, reply: str, hashes: set[int], turns: Sequence[Message]) -> str | None:
        limit = max(_FREE_USES, _MAX_SHARE_OF_REPLIES * self._replies)
        if max(map(self._uses.get, hashes, repeat(0)), default=0) < limit:
            return None
        asked = [turn["content"] for turn in turns if turn["role"] == "user"]
        for phrase in _phrases(reply):
            uses = self._uses[hash(phrase)]
            if uses < limit:
                continue
            if phrase not in self._allowed_rates:
                self._allowed_rates[phrase] = self._allowed_rate(phrase)
            is_too_common = uses / self._words > self._allowed_rates[phrase]
            if is_too_common and not any(phrase in _phrases(text) for text in asked):
                return _spelt(phrase)
        return None

    def _allowed_rate(self, phrase: _Phrase) -> float:
        """Return how often a phrase may come, per word. The profile's and topics have no limit."""
        character = self._character
        if any(_overlaps(phrase, normalize(text).words) for text in character.catchphrases):
            return math.inf
        own_uses = self._own_lines.count(join_padded(list(phrase)))
        others_uses = self._work.count(_spelt(phrase)) - own_uses
        profile = f"{character.description or ''}\n{character.style or ''}"
        if others_uses >= _MIN_TIMES_FOR_A_TOPIC or phrase in _phrases(profile):
            return math.inf
        return _MAX_TIMES_OWN_RATE * own_uses / max(len(self._own_lines.split()), 1)

    def _count(self, reply: str, hashes: set[int]) -> None:
        self._uses.update(hashes)
        self._replies += 1
        self._words += len(normalize(reply).words)
        # Rare phrases are forgotten, so that memory does not grow with the samples.
        if self._replies % _REPLIES_BETWEEN_PRUNINGS == 0:
            rare = min(_PRUNED_SHARE * self._replies, _FREE_USES - 1)
            self._uses = Counter({key: uses for key, uses in self._uses.items() if uses > rare})

    @cached_property
    def _own_lines(self) -> str:
        speeches = self._work.speeches_of(self._character.name)
        return "".join(join_padded(normalize(text).words) for text in speeches)


def _phrases(text: str) -> Iterator[_Phrase]:
    normalized = normalize(text)
    size = _PHRASE_WORDS_ZH if normalized.chinese else _PHRASE_WORDS
    return ngrams(normalized.words, size)


def _spelt(phrase: _Phrase) -> str:
    return ("" if has_chinese(phrase[0]) else " ").join(phrase)


def _overlaps(phrase: _Phrase, catchphrase: list[str]) -> bool:
    """Return whether a catchphrase lies in the phrase, or makes up half of it or more."""
    size = min(len(catchphrase), len(phrase) // 2)
    padded = join_padded(catchphrase)
    parts = (list(phrase[start : start + size]) for start in range(len(phrase) - size + 1))
    return size > 0 and any(join_padded(part) in padded for part in parts)
