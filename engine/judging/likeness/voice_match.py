"""`voice_match`: whether a classifier of speakers takes a reply for its own character's."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from ....schemas.records import Line
from ...text.normalize import has_chinese
from .features import ngram_vectorizer, plain_text

_MIN_SPEECHES = 10
_MAX_SPEECHES = 400
_MAX_SPEECH_CHARS = 400
# The largest parts join the characters who are measured, so that there is somebody to mistake.
_LARGEST_PARTS = 6
_RIDGE_PENALTY = 1.0
_LATIN_WORD = re.compile(r"[^\W\d_]{2,}")


class SpeakerClassifier:
    """A classifier of a work's speakers, fitted on the lines that are not held out.

    It knows the `names` that have enough speeches, and the work's largest parts. Proper names are
    masked, since whom a speaker addresses is no part of their voice.
    """

    def __init__(self, lines: Sequence[Line], names: Collection[str], chinese: bool) -> None:
        from sklearn.linear_model import RidgeClassifier

        speeches = _speeches_by_speaker(lines, names)
        self.speakers = frozenset(speeches)
        """It is empty if the work has no two speakers to tell apart."""
        if not speeches:
            return
        texts = [text for spoken in speeches.values() for text in spoken]
        labels = [name for name, spoken in speeches.items() for _ in spoken]
        self._masked = _proper_names(lines)
        # Chinese has no capitals, and no spaces to find a word by.
        speakers = sorted({line.speaker for line in lines if line.speaker}, key=len, reverse=True)
        chinese_names = [
            re.escape(plain_text(name)) for name in speakers if len(name) > 1 and has_chinese(name)
        ]
        self._chinese_names = re.compile("|".join(chinese_names)) if chinese_names else None
        self._vectorizer = ngram_vectorizer(chinese)
        self._classifier = RidgeClassifier(alpha=_RIDGE_PENALTY, class_weight="balanced")
        self._classifier.fit(self._vectorizer.fit_transform(map(self._masked_text, texts)), labels)
        # Unfamiliar text would be taken for the lead's, so each speaker's scores are centred on
        # speeches that the classifier has not seen. Who spoke those plays no part.
        unseen = [line.text for line in lines if line.held_out and line.speaker]
        self._centre = self._scores(_spread(unseen) or texts).mean(axis=0)

    def speakers_of(self, texts: Sequence[str]) -> list[str]:
        """Return the likeliest speaker of each text."""
        picks = (self._scores(texts) - self._centre).argmax(axis=1)
        return [str(self._classifier.classes_[pick]) for pick in picks]

    def _scores(self, texts: Sequence[str]) -> np.ndarray:
        """Return a row for each text, with a score for each speaker."""
        features = self._vectorizer.transform(map(self._masked_text, texts))
        scores = self._classifier.decision_function(features)
        # Between two speakers, the classifier scores only the second.
        return np.column_stack([-scores, scores]) if scores.ndim == 1 else scores

    def _masked_text(self, text: str) -> str:
        text = plain_text(text[:_MAX_SPEECH_CHARS])
        if self._chinese_names:
            text = self._chinese_names.sub("@", text)
        return _LATIN_WORD.sub(
            lambda word: "@" if word[0] in self._masked else word[0], f" {text} "
        )


def _speeches_by_speaker(lines: Sequence[Line], names: Collection[str]) -> dict[str, list[str]]:
    """Return the speeches of those whom the classifier will know."""
    spoken: dict[str, list[str]] = defaultdict(list)
    for line in lines:
        if line.speaker and not line.held_out:
            spoken[line.speaker].append(line.text)
    by_size = sorted(spoken, key=lambda name: (-len(spoken[name]), name))
    chosen = {
        name: _spread(spoken[name])
        for rank, name in enumerate(by_size)
        if len(spoken[name]) >= _MIN_SPEECHES and (rank < _LARGEST_PARTS or name in names)
    }
    return chosen if len(chosen) > 1 else {}


def _spread(speeches: list[str]) -> list[str]:
    """Return evenly spaced speeches, if there are too many."""
    return speeches[:: len(speeches) // (_MAX_SPEECHES + 1) + 1]


def _proper_names(lines: Sequence[Line]) -> set[str]:
    """Return, in lower case, the words that the work writes only with a capital."""
    inside_sentence = re.compile(rf"(?<=[a-z,] ){_LATIN_WORD.pattern}")
    text = "\n".join(line.text for line in lines)
    speakers = " ".join({line.speaker for line in lines if line.speaker})
    vocabulary = set(_LATIN_WORD.findall(text))
    candidates = {*inside_sentence.findall(text), *_LATIN_WORD.findall(speakers)}
    return {word.lower() for word in candidates if word[0].isupper()} - vocabulary
