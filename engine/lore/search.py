"""Finding the lore that bears on what someone has said."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from ..text.keywords import keywords
from ..text.normalize import has_chinese
from ..text.words import words
from .entries import Entry
from .statements import find_phrase

_CAPITALISED_IN_SENTENCE = re.compile(r"(?<=[\w,] )[A-Z][\w-]+|\b[A-Z][\w-]+(?= [A-Z]|:)")
_MAX_ENTRIES_OF_RARE_WORD = 2
_MAX_KEYWORDS_OF_SHORT_TEXT = 4
_WEIGHT_OF_KEY = 10


class LoreIndex:
    """An index of entries by their keywords. `own_name` alone brings none of them up."""

    def __init__(self, entries: Sequence[Entry], own_name: str) -> None:
        self._entries = entries
        self._with_keyword: dict[str, list[int]] = defaultdict(list)
        self._names: set[str] = set()
        self._keyed = [index for index, entry in enumerate(entries) if entry.keys]
        self._own_name = keywords(own_name)
        for index, entry in enumerate(entries):
            self._names |= keywords(" ".join(_names_in(entry.text)))
            for keyword in keywords(entry.text):
                self._with_keyword[keyword].append(index)

    def search(self, text: str) -> list[Entry]:
        """Return the entries that a text brings up, the most relevant first.

        That takes one of an entry's keys, a name, or two keywords. One rare keyword is enough for
        a fact, or if the text is short.
        """
        wanted = sorted(keywords(text) - self._own_name)
        is_short = len(wanted) <= _MAX_KEYWORDS_OF_SHORT_TEXT
        scores: dict[int, float] = defaultdict(float)
        shared: Counter[int] = Counter()
        for keyword in wanted:
            indices = self._with_keyword.get(keyword, ())
            is_rare = len(indices) <= _MAX_ENTRIES_OF_RARE_WORD
            for index in indices:
                scores[index] += 1 / len(indices)
                is_telling = is_rare and (is_short or self._entries[index].is_fact)
                shared[index] += 2 if is_telling or keyword in self._names else 1
        found = {index for index, count in shared.items() if count > 1}
        for index in self._keyed:
            if find_phrase(text, self._entries[index].keys):
                scores[index] += _WEIGHT_OF_KEY
                found.add(index)
        ranked = sorted(found, key=lambda index: (-scores[index], index))
        return [self._entries[index] for index in ranked]


def likely_keys(text: str, own_name: str) -> list[str]:
    """Return the names in a text other than `own_name`, or failing those its telling words."""
    if has_chinese(text):
        return sorted(keywords(text) - keywords(own_name))
    names = _names_in(text)
    for choice in (names, dict.fromkeys(words(text))):
        if keys := [word for word in choice if keywords(word) - keywords(own_name)]:
            return keys
    return names or [text]


def _names_in(text: str) -> list[str]:
    """Return the words of a text whose capital is not only that of a sentence's start."""
    return list(dict.fromkeys(_CAPITALISED_IN_SENTENCE.findall(text)))
