"""`on_topic`: whether a reply fits its own cue better than the character's other cues."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ....schemas.records import Line
from ...characters.cues import Cue, cues_in, stretches_by_speaker
from ...text.words import words
from .echo import Echo
from .features import plain_text
from .tell_apart import share_below

_MAX_OTHER_CUES = 100
_MIN_OTHER_CUES = 5
_MAX_LINES_FOR_WORD_WEIGHTS = 5000
_EARLIER_TURNS = 3
_EARLIER_TURN_WEIGHT = 0.4
# A word's first letters stand for its stem.
_STEM_LETTERS = 5


class _OtherCues(NamedTuple):
    """A character's cues from all over the work."""

    stretches: np.ndarray
    vectors_by_depth: list[Any]


class TopicMatcher:
    """Compares replies with cues by the rare words that they share.

    A reply's own cue competes with the same character's cues from the rest of the work.
    """

    def __init__(self, cues: Sequence[Cue], lines: Sequence[Line]) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer

        sampled_lines = lines[:: len(lines) // _MAX_LINES_FOR_WORD_WEIGHTS + 1]
        texts = [line.text for line in sampled_lines]
        texts += [turn["content"] for cue in cues for turn in cue.turns]
        self._vectorizer = TfidfVectorizer(analyzer=_stems, sublinear_tf=True).fit(texts)
        self._rows = {cue.id: row for row, cue in enumerate(cues)}
        self._own_vectors = self._vectors_by_depth(cues)[-1]
        self._others = {
            character_id: _OtherCues(
                np.array([cue.lines[0].stretch for cue in others]), self._vectors_by_depth(others)
            )
            for character_id, others in _other_cues(cues, lines).items()
        }

    def fit_to_own_cue(self, cues: Sequence[Cue], echoes: Sequence[Echo]) -> list[float | None]:
        """Return for each reply the share of other cues that it fits less well than its own.

        Only its own words are compared, and the share that it echoes earns nothing. The value is
        None if the character has too few other cues.
        """
        replies: Any = self._vectorizer.transform(" ".join(echo.own_words) for echo in echoes)
        values: list[float | None] = []
        own_vectors = self._own_vectors[[self._rows[cue.id] for cue in cues]]
        own_fits = np.asarray(replies.multiply(own_vectors).sum(axis=1)).round(9)
        for row, (cue, echo) in enumerate(zip(cues, echoes, strict=True)):
            others = self._others[cue.character.character_id]
            # A longer cue fits any reply better, so the others are cut to as many turns.
            vectors = others.vectors_by_depth[min(len(cue.turns) - 1, _EARLIER_TURNS)]
            fits = (vectors @ replies[row].toarray().ravel()).round(9)
            elsewhere = fits[others.stretches != cue.lines[0].stretch]
            if len(elsewhere) < _MIN_OTHER_CUES:
                values.append(None)
            else:
                values.append(float(share_below(own_fits[row], elsewhere)[0]) * echo.own_share)
        return values

    def _vectors_by_depth(self, cues: Sequence[Cue]) -> list[Any]:
        """Return the cues' unit vectors with none of their earlier turns, with one, and so on."""
        from sklearn.preprocessing import normalize

        total: Any = self._vectorizer.transform(cue.question for cue in cues)
        vectors = [total]
        for depth in range(1, _EARLIER_TURNS + 1):
            turns: Any = self._vectorizer.transform(
                cue.turns[-1 - depth]["content"] if depth < len(cue.turns) else "" for cue in cues
            )
            total = total + _EARLIER_TURN_WEIGHT * turns
            vectors.append(normalize(total))
        return vectors


def _stems(text: str) -> list[str]:
    return [word[:_STEM_LETTERS] for word in words(plain_text(text))]


def _other_cues(cues: Sequence[Cue], lines: Sequence[Line]) -> dict[str, list[Cue]]:
    """Return, by character id, cues from all over the work, whether or not they are held out."""
    stretches = stretches_by_speaker(lines)
    others = {}
    for character in {cue.character for cue in cues}:
        found = list(cues_in(stretches[character.name], character))
        others[character.character_id] = found[:: len(found) // (_MAX_OTHER_CUES + 1) + 1]
    return others
