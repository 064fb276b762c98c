"""The benchmark's inputs, made up in the shape of the real ones.

The table has as many plays, speeches and large parts as Shakespeare's, and the play is as long as
*The Importance of Being Earnest*. Words are English but for the rarest, and follow Zipf's law, so
that retrieval has as much to do.
"""

import json
import math
import re
from collections import Counter
from importlib.resources import files
from itertools import accumulate
from pathlib import Path
from random import Random

import polars as pl

PLAYS = Path("tables", "shakespeare.csv")
PLAY = Path("plays", "earnest.txt")
INSTRUCTIONS = Path("instructions", "en.jsonl")

_SYLLABLES = "ka", "lo", "mi", "nu", "pe", "ra", "si", "to", "vu", "ze"
_VOCABULARY = 25_000
_ZIPF_EXPONENT = 1.15
_SENTENCE_WORDS = 12
_PLAYS = 37
_PARTS = 38
_SPEECHES_IN_SCENE = 42
_SCENES = 20
_SPEAKERS_IN_SCENE = 5
_INSTRUCTIONS = 1924


def write_made_up_data(folder: Path) -> None:
    """Write the three files, always the same."""
    writer = _Writer()
    for path in PLAYS, PLAY, INSTRUCTIONS:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)

    rows = [
        (f"play_{play}", f"Scene {scene}", speaker, text)
        for play in range(_PLAYS)
        for scene in range(_SCENES)
        for speaker, text in writer.scene(range(play * _PARTS, (play + 1) * _PARTS))
    ]
    columns = ["play", "scene", "speaker", "text"]
    pl.DataFrame(rows, columns, orient="row").write_csv(folder / PLAYS)

    paragraphs = []
    for scene in range(1, _SCENES + 1):
        paragraphs.append(f"SCENE {scene}.")
        paragraphs += [f"{speaker}. {text}" for speaker, text in writer.scene(range(9))]
    (folder / PLAY).write_text("\n\n".join(paragraphs))

    tasks = (
        {"instruction": writer.text(13, 44, "?"), "output": writer.text(30, 50)}
        for _ in range(_INSTRUCTIONS)
    )
    (folder / INSTRUCTIONS).write_text("".join(json.dumps(task) + "\n" for task in tasks))


def made_up_name(number: int) -> str:
    """Spell a number in syllables."""
    return "".join(_SYLLABLES[int(digit)] for digit in f"{number:04d}").title()


class _Writer:
    """Draws texts and scenes."""

    def __init__(self) -> None:
        self._rng = Random(0)
        english = (files("rolecast.engine.recipes") / "starter.en.jsonl").read_text("utf-8")
        texts = (text for line in english.splitlines() for text in json.loads(line).values())
        counts = Counter(re.findall(r"[a-z]+", " ".join(texts).lower()))
        self._words = [word for word, _ in counts.most_common()]
        self._words += [f"{made_up_name(n).lower()}n" for n in range(_VOCABULARY - len(counts))]
        weights = ((rank + 3) ** -_ZIPF_EXPONENT for rank in range(_VOCABULARY))
        self._cumulative_weights = list(accumulate(weights))

    def text(self, median_words: int, mean_words: int, end: str = ".") -> str:
        """Return some sentences, whose length is log-normal."""
        sigma = math.sqrt(2 * math.log(mean_words / median_words))
        count = math.ceil(median_words * self._rng.lognormvariate(0, sigma))
        words = self._rng.choices(self._words, cum_weights=self._cumulative_weights, k=count)
        starts = range(0, count, _SENTENCE_WORDS)
        sentences = (" ".join(words[start : start + _SENTENCE_WORDS]) for start in starts)
        return ". ".join(map(str.capitalize, sentences)) + end

    def scene(self, parts: range) -> list[tuple[str, str]]:
        """Return speakers with their speeches. The first parts are on stage the most."""
        weights = [(rank + 3) ** -1.5 for rank in range(len(parts))]
        on_stage: list[int] = []
        while len(on_stage) < _SPEAKERS_IN_SCENE:
            on_stage = sorted({*on_stage, *self._rng.choices(parts, weights)})
        speakers = [on_stage[0]]
        while len(speakers) < _SPEECHES_IN_SCENE:
            speakers.append(self._rng.choice([each for each in on_stage if each != speakers[-1]]))
        return [(made_up_name(speaker).upper(), self.text(12, 24)) for speaker in speakers]
