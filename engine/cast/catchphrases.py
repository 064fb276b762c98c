"""Checking pinned catchphrases against the source, and taking a phrase out of a description."""

import re
from collections.abc import Callable, Iterable, Sequence

from ...schemas.records import Character, Line
from ..text.chinese import ChineseScript
from ..text.language import in_another_language
from ..text.normalize import fold_case_and_script
from ..text.words import join_padded, words

_MAX_CATCHPHRASE_WORDS = 25
_QUOTES = '"“” '
_SENTENCE = re.compile(r".+?(?:[.!?]+['\"’”]?\s+|[。！？]+[’”」』]?|\Z)", re.DOTALL)


def phrases_in_language(phrases: Iterable[str], language: str) -> list[str]:
    """A translation cannot be looked for in the lines, so it need only be in the language."""
    kept = [
        phrase.strip(_QUOTES)
        for phrase in phrases
        if 0 < len(words(phrase)) <= _MAX_CATCHPHRASE_WORDS
        and not in_another_language(phrase, language)
    ]
    return list(dict.fromkeys(kept))


def unsaid_phrases(
    phrases: Sequence[str], character: Character, speeches: Sequence[Line]
) -> list[str]:
    """Return the phrases that are in no speech, whatever their case, punctuation and script."""
    said = "|".join(_padded_words(line.text) for line in speeches)
    missing = [phrase for phrase in phrases if _padded_words(phrase) not in said]
    if not missing:
        return []
    # Pinned phrases were converted to the character's script, which can change whole words.
    simplified = ChineseScript(character, speeches).simplified
    said = "|".join(_padded_words(simplified(line.text)) for line in speeches)
    return [phrase for phrase in missing if _padded_words(simplified(phrase)) not in said]


def holds_phrase(text: str, phrase: str) -> bool:
    """Return whether a text has a phrase's words, whatever their case, punctuation and script."""
    return _padded_words(phrase) in _padded_words(text)


def without_sentences(text: str, is_unwanted: Callable[[str], bool]) -> str:
    """Drop the fewest sentences that leave nothing unwanted. A text that has none is unchanged."""
    if not is_unwanted(text):
        return text
    sentences: list[str] = []
    for sentence in _SENTENCE.findall(text):
        sentences.append(sentence)
        # A phrase may run over a full stop, as "St. Anne's Lane" does.
        for start in reversed(range(len(sentences))):
            if is_unwanted("".join(sentences[start:])):
                del sentences[start:]
                break
    return "".join(sentences).strip()


def _padded_words(text: str) -> str:
    return join_padded(words(fold_case_and_script(text)))
