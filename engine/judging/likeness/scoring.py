"""Scoring replies against the real lines of one work. It needs no model, no files and no shards."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ....schemas.records import Line
from ...characters.cues import Cue
from ...text.language import primary_language
from ...text.recitation import RecitationIndex
from ...text.words import strip_thoughts
from ..scores import CANON, Metric, Score
from .echo import Echo
from .on_topic import TopicMatcher
from .tell_apart import MIN_PAIRS, compared_part, tell_apart
from .voice_match import SpeakerClassifier

Replies = Mapping[str, str]
"""One candidate's, by cue id. A cue that it was not asked, or whose request failed, is absent."""

# A classifier with fewer replies to learn from finds less, which would flatter the candidate.
_MIN_SHARE_ANSWERED = 0.8
# The classifier's memory grows with the square of this.
_MAX_POOL_CUES = 1000


class LikenessScorer:
    """The classifiers and indexes of one work, which any number of candidates share.

    The cues are of characters who speak one language. `lines` are all of their work's, with the
    held-out ones.
    """

    def __init__(self, cues: Sequence[Cue], lines: Sequence[Line]) -> None:
        self._cues = cues
        self._chinese = primary_language(cues[0].character.language) == "zh"
        names = {cue.character.name for cue in cues}
        self._speakers = SpeakerClassifier(lines, names, self._chinese)
        self._topics = TopicMatcher(cues, lines)
        self._visible_lines = RecitationIndex(line.text for line in lines if not line.held_out)
        self._held_out_lines = RecitationIndex(line.text for line in lines if line.held_out)

    def score(self, replies_by_candidate: Mapping[str, Replies]) -> list[Score]:
        """Return rows of `tell_apart`, `voice_match`, `on_topic` and `copied`, also for `canon`.

        A row that cannot be measured has an `error`, which `unmeasured.py` puts into words.
        """
        real_lines = {cue.id: cue.real_line for cue in self._cues}
        pools = self._pools(replies_by_candidate)
        rows = []
        for candidate, replies in {**replies_by_candidate, CANON: real_lines}.items():
            cues = [cue for cue in self._cues if cue.id in replies]
            if not cues:
                continue
            speech = {cue.id: strip_thoughts(replies[cue.id]) for cue in cues}
            echoes = {cue.id: Echo(speech[cue.id], cue) for cue in cues}
            rows += self._voice_match(candidate, cues, speech, echoes)
            rows += self._on_topic(candidate, cues, echoes)
            rows += self._copied(candidate, cues, speech, echoes)
            for pool in pools:
                rows += self._tell_apart(candidate, pool, speech, echoes)
        return rows

    def _pools(self, replies_by_candidate: Mapping[str, Replies]) -> list[list[Cue]]:
        """Group the characters whom the same candidates play, so that their classifiers compare."""
        players: dict[str, set[str]] = defaultdict(set)
        for candidate, replies in replies_by_candidate.items():
            for cue in self._cues:
                if cue.id in replies:
                    players[cue.character.character_id].add(candidate)
        pools: dict[frozenset[str], list[Cue]] = defaultdict(list)
        for cue in self._cues:
            pools[frozenset(players[cue.character.character_id])].append(cue)
        return [part for pool in pools.values() for part in _even_parts(pool, _MAX_POOL_CUES)]

    def _tell_apart(
        self, candidate: str, pool: Sequence[Cue], speech: Replies, echoes: Mapping[str, Echo]
    ) -> Iterator[Score]:
        cues = [cue for cue in pool if cue.id in speech]
        if len(pool) < MIN_PAIRS or len(cues) < _MIN_SHARE_ANSWERED * len(pool):
            error = "few_cues" if len(pool) < MIN_PAIRS else "few_replies"
            yield from (_row(cue, candidate, "tell_apart", error=error) for cue in cues)
            return
        replies = [speech[cue.id] for cue in cues]
        values = tell_apart(replies, cues, self._chinese)
        for cue, reply, value in zip(cues, replies, values, strict=True):
            # An echo is the author's own prose, which the classifier would let through.
            opening = Echo(compared_part(reply, cue.real_line, self._chinese), cue)
            is_echo = opening.says_nothing_new or echoes[cue.id].says_nothing_new
            is_real = reply == cue.real_line
            yield _row(cue, candidate, "tell_apart", 1 if is_echo and not is_real else value)

    def _voice_match(
        self, candidate: str, cues: Sequence[Cue], speech: Replies, echoes: Mapping[str, Echo]
    ) -> Iterator[Score]:
        known = self._speakers.speakers
        texts = [speech[cue.id] for cue in cues]
        picked = self._speakers.speakers_of(texts) if known else [""] * len(cues)
        for cue, speaker in zip(cues, picked, strict=True):
            if cue.character.name in known:
                is_right = speaker == cue.character.name and not echoes[cue.id].says_nothing_new
                yield _row(cue, candidate, "voice_match", is_right, explanation=speaker)
            else:
                yield _row(cue, candidate, "voice_match", error="few_speakers")

    def _on_topic(
        self, candidate: str, cues: Sequence[Cue], echoes: Mapping[str, Echo]
    ) -> Iterator[Score]:
        values = self._topics.fit_to_own_cue(cues, [echoes[cue.id] for cue in cues])
        for cue, value in zip(cues, values, strict=True):
            if value is None:
                yield _row(cue, candidate, "on_topic", error="few_other_cues")
            else:
                is_echo = echoes[cue.id].says_nothing_new
                yield _row(cue, candidate, "on_topic", 0 if is_echo else value)

    def _copied(
        self, candidate: str, cues: Sequence[Cue], speech: Replies, echoes: Mapping[str, Echo]
    ) -> Iterator[Score]:
        for cue in cues:
            recitation = self._visible_lines.find(speech[cue.id])
            # A model may know a famous work by heart. A real line is no copy of itself.
            if candidate != CANON:
                recitation = recitation or self._held_out_lines.find(speech[cue.id])
            line = recitation.line if recitation else None
            is_copied = line is not None or echoes[cue.id].is_empty
            yield _row(cue, candidate, "copied", is_copied, explanation=line)


def _even_parts(cues: list[Cue], max_size: int) -> list[list[Cue]]:
    count = math.ceil(len(cues) / max_size)
    return [cues[start::count] for start in range(count)]


def _row(
    cue: Cue,
    candidate: str,
    metric: Metric,
    value: float | None = None,
    *,
    error: str | None = None,
    explanation: str | None = None,
) -> Score:
    return Score(
        **cue.score_columns,
        candidate=candidate,
        metric=metric,
        value=None if value is None else float(value),
        error=error,
        explanation=explanation,
    )
