"""A made-up play in which each speaker has a voice and each exchange a topic, and its cues."""

from random import Random

import polars as pl

from rolecast.engine.characters.cues import cues_in, stretches_by_speaker
from rolecast.engine.characters.published import PublishedSplit
from rolecast.engine.judging.likeness.estimates import estimate_likeness
from rolecast.engine.judging.likeness.scoring import LikenessScorer
from rolecast.engine.store.tables import to_arrow
from rolecast.schemas.records import Character, Line
from tests.support.judging import publish
from tests.support.tables import publish_table

VOICES = {
    "en": {
        "Ada": "indeed surely rather quite perhaps would must dear proper kindly the it",
        "Bo": "matey aye yonder reckon ain't blimey nowt grub lads heave and that",
    },
    "zh": {
        "Ada": "果然 诚然 想必 恐怕 不妨 岂敢 何必 甚好 且慢 如此 也罢 未必",
        "Bo": "俺们 咋整 得嘞 快点 甭提 瞅瞅 老哥 哎呀 可劲 拉倒 麻溜 闹啥",
    },
}
ASSISTANT_WORDS = {
    "en": "important consider following options overall additionally ensure effective various",
    "zh": "首先 其次 重要 建议 以下 方面 综上 需要 提供 有效 信息 考虑",
}


def speech(words, rng, language="en", topic=None):
    """Return a sentence of words drawn from a listing, with the topic among them."""
    chosen = rng.choices(words.split(), k=rng.randint(7, 12))
    if topic:
        chosen.insert(rng.randrange(len(chosen)), topic)
    return "".join(chosen) + "。" if language == "zh" else " ".join(chosen) + "."


def topic_of(stretch, language="en"):
    """Return the rare word that all the lines of a stretch, given by its name, share."""
    rng = Random(stretch)
    if language == "zh":
        return "".join(chr(rng.randrange(0x9A00, 0x9F00)) for _ in range(2))
    return "".join(rng.choices("bcdfghklmnprstvz", k=6))


def play(language="en", stretches=45, held_out=lambda number: number % 3 == 0):
    """Return stretches of five speeches. In each, both speakers answer the other twice."""
    rng = Random("play")
    lines = []
    for number in range(stretches):
        stretch = f"s{number}"
        for name in ("Ada", "Bo", "Ada", "Bo", "Ada"):
            text = speech(VOICES[language][name], rng, language, topic_of(stretch, language))
            position = len(lines)
            split = "canon" if held_out(number) else "train"
            fields = (f"l{position}", "Harbour", "1", position, name, text, "play.txt", position)
            lines.append(Line(*fields, stretch=stretch, split=split, held_out=split == "canon"))
    return lines


def publish_lines(output, lines, canon_share=0.15):
    metadata = PublishedSplit(canon_share).as_metadata()
    publish_table(output, "lines", [to_arrow("lines", lines)], metadata)


def publish_play(folder, samples, lines=None):
    """Publish the samples of Ada and Bo, with a play that gives each of them 30 cues."""
    output = publish(folder, samples)
    publish_lines(output, play() if lines is None else lines)
    return output


class ScoredPlay:
    """The play's cues, with the arithmetic of likeness and no shards."""

    def __init__(self, language="en", lines=None):
        self.language = language
        self.lines = play(language) if lines is None else lines
        stretches = stretches_by_speaker(line for line in self.lines if line.split == "canon")
        cast = [Character(name.lower(), name, "Harbour", language) for name in VOICES[language]]
        self.cues = [cue for each in cast for cue in cues_in(stretches[each.name], each)]
        self.scorer = LikenessScorer(self.cues, self.lines)

    def faithful(self, cue, rng):
        """Reply as the real lines were made: in the character's voice, and on the topic."""
        topic = topic_of(cue.lines[0].stretch, self.language)
        return speech(VOICES[self.language][cue.character.name], rng, self.language, topic)

    def assistant(self, cue, rng):
        """Reply on the topic, in an assistant's words."""
        topic = topic_of(cue.lines[0].stretch, self.language)
        return speech(ASSISTANT_WORDS[self.language], rng, self.language, topic)

    def scores(self, seed=0, **candidates):
        """Score candidates, each a function of a cue and a `Random`. None is no reply."""
        rng = Random(seed)
        replies = {
            name: {cue.id: text for cue in self.cues if (text := reply(cue, rng)) is not None}
            for name, reply in candidates.items()
        }
        return pl.DataFrame(to_arrow("scores", self.scorer.score(replies)))

    def estimates(self, seed=0, opponent="canon", **candidates):
        """Return the candidates' figures, and their differences from the opponent."""
        opponents = {name: opponent for name in candidates if name != opponent}
        return estimate_likeness(self.scores(seed, **candidates), opponents)
