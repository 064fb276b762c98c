"""The filter for the words and phrases that the user forbids."""

from collections import defaultdict
from collections.abc import Iterable

from ...schemas.records import Rejection
from ..text.normalize import NormalizedText, normalize
from ..text.words import join_padded
from .draft import Draft


class Blocklist:
    """A filter that rejects a draft with a listed phrase in its reply, question or scene.

    Whole words match in any case, so listing "rat" lets "pirate" through. Phrases are indexed
    by their first word, so that a long list costs no more than a short one.
    """

    def __init__(self, phrases: Iterable[str]) -> None:
        # Each entry holds the phrase's padded words, and the phrase as the user wrote it.
        self._by_first_word: dict[str, list[tuple[str, str]]] = defaultdict(list)
        self._symbols: list[str] = []
        for phrase in phrases:
            phrase_words = normalize(phrase).words
            stripped = phrase.strip()
            if phrase_words and not stripped.endswith(("+", "#")):
                self._by_first_word[phrase_words[0]].append((join_padded(phrase_words), phrase))
            elif stripped:
                # An emoji has no words, and "C++" is not the word "c".
                self._symbols.append(stripped)

    def __call__(self, draft: Draft) -> Rejection | None:
        scene = [turn["content"] for turn in draft.history[:1] if turn["role"] == "system"]
        for text in map(normalize, (draft.reply, draft.question, *scene)):
            blocked = self._find_phrase(text) or self._find_symbol(text)
            if blocked:
                return Rejection("blocklist", blocked)
        return None

    def matches(self, text: str) -> bool:
        """Return whether a text holds a listed phrase."""
        normalized = normalize(text)
        return bool(self._find_phrase(normalized) or self._find_symbol(normalized))

    def _find_phrase(self, text: NormalizedText) -> str | None:
        first_words = self._by_first_word.keys() & text.vocabulary
        if not first_words:
            return None
        padded_text = join_padded(text.words)
        for first_word in sorted(first_words):
            for padded_phrase, phrase in self._by_first_word[first_word]:
                if padded_phrase in padded_text:
                    return phrase
        return None

    def _find_symbol(self, text: NormalizedText) -> str | None:
        for symbol in self._symbols:
            if symbol.lower() in text.text:
                return symbol
        return None
