"""`on_topic`: whether a reply fits its own cue better than the character's other cues."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ....schemas.records import Line
from ...characters.cues import Cue, cues_in, stretches_by_speaker
from ...text.words import words
from .echo import Echo
from .features import plain_text
from .tell_apart import share_below

_MAX_OTHER_CUES = 150
_MIN_RIVALS = 5
_MAX_RIVALS = 25
_MAX_LINES_FOR_WORD_WEIGHTS = 5000
_EARLIER_TURNS = 3
_EARLIER_TURNS_WEIGHT = 0.6
# A word's first letters stand for its stem.
_STEM_LETTERS = 5


class _CueVectors(NamedTuple):
    """Cues as rows of weighted words, with each one's stretch and its count of distinct words."""

    rows: Any
    stretches: np.ndarray
    sizes: np.ndarray


class TopicMatcher:
    """Compares replies with cues by the rare words that they share.

    A reply's own cue competes with rivals: the same character's cues from other stretches. They
    are those nearest to it in length, since a longer cue fits any reply better.
    """

    def __init__(self, cues: Sequence[Cue], lines: Sequence[Line]) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer

        sampled_lines = lines[:: len(lines) // _MAX_LINES_FOR_WORD_WEIGHTS + 1]
        stretches = stretches_by_speaker(lines)
        others = {}
        for character in dict.fromkeys(cue.character for cue in cues):
            found = list(cues_in(stretches[character.name], character))
            others[character] = found[:: len(found) // (_MAX_OTHER_CUES + 1) + 1]
        texts = [line.text for line in sampled_lines]
        if len(sampled_lines) < len(lines):
            compared = [*cues, *(cue for found in others.values() for cue in found)]
            texts += dict.fromkeys(turn["content"] for cue in compared for turn in cue.turns)
        vectorizer = TfidfVectorizer(analyzer=_stems, sublinear_tf=True)  # pyright: ignore[reportArgumentType]
        self._vectorizer = vectorizer.fit(texts)

        own = self._vectors(cues)
        other_vectors = {character: self._vectors(found) for character, found in others.items()}
        self._own_and_rivals = {
            cue.id: (own.rows[row], _rivals(other_vectors[cue.character], own, row))
            for row, cue in enumerate(cues)
        }

    def fit_to_own_cue(self, cues: Sequence[Cue], echoes: Sequence[Echo]) -> Iterator[float | None]:
        """Yield the share of rivals that each reply fits less well, or None if they are too few.

        Only a reply's own words are compared, and the share of it that is echoed earns nothing.
        """
        replies: Any = self._vectorizer.transform(" ".join(echo.own_words) for echo in echoes)
        for cue, echo, reply in zip(cues, echoes, replies, strict=True):
            own, rivals = self._own_and_rivals[cue.id]
            if rivals.shape[0] < _MIN_RIVALS:
                yield None
                continue
            weights = reply.toarray().ravel()
            [share] = share_below((own @ weights).round(9), (rivals @ weights).round(9))
            yield share * echo.own_share

    def _vectors(self, cues: Sequence[Cue]) -> _CueVectors:
        from sklearn.preprocessing import normalize

        questions: Any = self._vectorizer.transform(cue.question for cue in cues)
        earlier: Any = self._vectorizer.transform(
            " ".join(turn["content"] for turn in cue.turns[-1 - _EARLIER_TURNS : -1])
            for cue in cues
        )
        rows: Any = normalize(questions + _EARLIER_TURNS_WEIGHT * earlier)
        stretches = np.array([cue.lines[0].stretch for cue in cues])
        return _CueVectors(rows, stretches, sizes=np.diff(rows.indptr))


def _rivals(others: _CueVectors, own: _CueVectors, row: int) -> Any:
    """Return the rows of the other cues that compete with one of `own`."""
    elsewhere = np.flatnonzero(others.stretches != own.stretches[row])
    distances = abs(np.log1p(others.sizes[elsewhere]) - np.log1p(own.sizes[row]))
    return others.rows[elsewhere[distances.argsort(kind="stable")[:_MAX_RIVALS]]]


def _stems(text: str) -> list[str]:
    return [word[:_STEM_LETTERS] for word in words(plain_text(text))]
