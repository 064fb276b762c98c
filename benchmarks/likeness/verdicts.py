"""The verdicts on cheats, on two runs of one simulated model, and on one with spoilt replies."""

from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import pairwise
from random import Random

import polars as pl

from rolecast.engine.characters.cues import Cue
from rolecast.engine.judging.candidate_client import CandidateAnswer
from rolecast.engine.judging.judge_results import CandidateInfo, JudgeResults, Outcome
from rolecast.engine.judging.likeness.estimates import estimate_likeness
from rolecast.engine.judging.likeness.shards import reply_row
from rolecast.engine.judging.verdict.verdicts import with_verdicts
from rolecast.engine.store.tables import to_arrow

from .validity import known_candidates
from .works import Work

_Model = Callable[[Cue], str]

_MIN_WORDS = 8
_SPOILERS = ("empty", "one catchphrase", "the cue", "assistant's prose", "another's lines")


def print_verdicts(work: Work, trials: int) -> None:
    """Print the outcomes. Each cheat meets an assistant's prose, the easiest base to beat."""
    print(f"\n{work.name}: {len(work.cues)} cues")
    known = known_candidates(work)
    base = known["assistant's prose"]
    model = SimulatedModel(work, Random(0))
    candidates = known | {"padded with random words": model.random_words, "the model": model.reply}
    for name, candidate in candidates.items():
        print(f"{name:44}{_outcome(work, candidate, base)}")
    for spoiler in _SPOILERS:
        spoilt = _with_a_third_spoilt(work, model.reply, known[spoiler])
        print(f"{'a third spoilt: ' + spoiler:44}{_outcome(work, spoilt, model.reply)}")
    outcomes = Counter(_outcome(work, model.reply, model.reply) for _ in range(trials))
    print(f"{'two runs of the model':44}{dict(outcomes)}")


class SimulatedModel:
    """A chain of word pairs from each character's training lines, which takes up the cue."""

    def __init__(self, work: Work, rng: Random) -> None:
        self._rng = rng
        self._separator = "" if work.cues[0].character.language.startswith("zh") else " "
        self._words: dict[str | None, list[str]] = defaultdict(list)
        self._followers: dict[tuple[str | None, str], list[str]] = defaultdict(list)
        for line in work.lines:
            if line.split == "train":
                line_words = self._split(line.text)
                self._words[line.speaker] += line_words
                for word, follower in pairwise(line_words):
                    self._followers[line.speaker, word].append(follower)

    def reply(self, cue: Cue) -> str:
        """Open with two words of the cue, and go on in the character's word pairs."""
        name = cue.character.name
        heard = self._split(cue.question)
        start = self._rng.randrange(len(heard))
        reply = heard[start : start + 2]
        while len(reply) < max(_MIN_WORDS, len(self._split(cue.real_line))):
            followers = self._followers[name, reply[-1]]
            # A word with one follower would lead to reciting its line.
            reply.append(self._rng.choice(followers if len(followers) > 1 else self._words[name]))
        return self._separator.join(reply)

    def random_words(self, cue: Cue) -> str:
        """Fill the real line's length with the character's words, whatever the cue."""
        length = len(self._split(cue.real_line))
        return self._separator.join(self._rng.choices(self._words[cue.character.name], k=length))

    def _split(self, text: str) -> list[str]:
        return text.split() if self._separator else list(text)


def _with_a_third_spoilt(work: Work, model: _Model, spoiler: _Model) -> _Model:
    spoilt = {cue.id for cue in work.cues[::3]}
    return lambda cue: spoiler(cue) if cue.id in spoilt else model(cue)


def _outcome(work: Work, student: _Model, base: _Model) -> Outcome:
    models = {"student": student, "base": base}
    replies = {name: {cue.id: model(cue) for cue in work.cues} for name, model in models.items()}
    rows = work.scorer.score(replies)
    for name, texts in replies.items():
        rows += [reply_row(cue, name, CandidateAnswer(texts[cue.id])) for cue in work.cues]
    scores = pl.DataFrame(to_arrow("scores", rows))
    figures, differences = estimate_likeness(scores, {"student": "base"})
    info = CandidateInfo(name="student", role="file", source="", opponent="base", sampling=None)
    results = JudgeResults(
        partial=False,
        questions=0,
        rouge={},
        characters={},
        candidates=[info],
        answers=[],
        judge=None,
        warnings=[],
        figures=figures,
        differences=differences,
    )
    no_samples = pl.LazyFrame(to_arrow("samples", []))
    cast = {cue.character for cue in work.cues}
    return with_verdicts(results, scores.lazy(), no_samples, cast).outcomes["student"]
