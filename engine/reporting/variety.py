"""How varied the samples are across the cast, and which characters sound alike."""

from dataclasses import dataclass

import polars as pl

from ..store.output import Output
from ..text.words import CJK
from .queries import scan_or_empty
from .withheld import Withheld

_MAX_LISTED = 5
_MAX_PAIRS = 20
_MAX_PHRASES_SHOWN = 3
_MAX_QUESTION_CHARS = 200
_WORD = rf"[\w&&[{CJK}]]|[^\W_{CJK}]+(?:['’][a-z]+)?"
_OPENING_WORDS = 3
# A shorter run of words is common to everybody.
_PHRASE_WORDS = 4
_MAX_PHRASES_READ = 1_500_000
_MIN_SHARED_PHRASES = 4
_MIN_SHARED_SHARE = 0.05
# Each user of a phrase is paired with the next few only, so the work grows with the text and not
# with the square of the cast.
_NEIGHBOURS = 3


@dataclass(frozen=True)
class Repeated:
    """A question or an opening that several characters have in common."""

    text: str
    count: int
    characters: int


@dataclass(frozen=True)
class AlikePair:
    """Two characters whose replies share many phrases."""

    ids: tuple[str, str]
    names: tuple[str, str]
    share: float
    """Of the phrases of the one who has fewer."""
    phrases: list[str]


@dataclass(frozen=True)
class CastVariety:
    """The figures of the report's section on variety."""

    samples: int
    questions: int
    """The number of different first questions."""
    common_questions: list[Repeated]
    replies: int
    """The number of replies read."""
    openings: int
    """The number of different first three words among them."""
    common_openings: list[Repeated]
    alike: list[AlikePair]


def measure_variety(
    output: Output, replies: pl.DataFrame, withheld: Withheld
) -> CastVariety | None:
    """Measure all the samples' questions and the `sample_replies`, if there are two characters."""
    if replies["character_id"].n_unique() < 2:
        return None
    samples = withheld.drop_samples(scan_or_empty(output, "samples"))
    turn = pl.element().struct
    asked = pl.col("messages").list.eval(turn["content"].filter(turn["role"] == "user"))
    first_question = asked.list.first().str.head(_MAX_QUESTION_CHARS)
    questions = samples.select("character_id", text=first_question).collect(engine="streaming")
    is_shown = pl.Series([not withheld.is_in_text(text) for text in replies["text"]])
    spoken = replies.filter(is_shown).select(
        "character_id", words=pl.col("text").str.to_lowercase().str.extract_all(_WORD)
    )
    openings = spoken.select(
        "character_id", text=pl.col("words").list.head(_OPENING_WORDS).list.join(" ")
    )
    names = samples.select("character_id", "character").unique().collect(engine="streaming")
    return CastVariety(
        samples=len(questions),
        questions=questions["text"].n_unique(),
        common_questions=_commonest(questions, withheld),
        replies=len(openings),
        openings=openings["text"].n_unique(),
        common_openings=_commonest(openings, withheld),
        alike=_alike_pairs(_phrases(spoken), dict(names.iter_rows())),
    )


def _commonest(texts: pl.DataFrame, withheld: Withheld) -> list[Repeated]:
    counted = texts.group_by("text").agg(count=pl.len(), characters=pl.n_unique("character_id"))
    shared = counted.filter(pl.col("characters") > 1, pl.col("text") != "")
    rows = shared.sort("count", "text", descending=[True, False]).head(_MAX_LISTED)
    return [
        Repeated(**row)
        for row in rows.iter_rows(named=True)
        if not withheld.is_in_text(row["text"])
    ]


def _phrases(spoken: pl.DataFrame) -> pl.DataFrame:
    """Return each character's different runs of words, from an equal share of the text."""
    limit = _MAX_PHRASES_READ // max(spoken["character_id"].n_unique(), 1)
    words_before = pl.col("words").list.len().cum_sum().shift(fill_value=0).over("character_id")
    words = spoken.filter(words_before < limit).with_row_index("reply").explode("words")
    following = [pl.col("words").shift(-offset) for offset in range(_PHRASE_WORDS)]
    in_one_reply = pl.col("reply") == pl.col("reply").shift(1 - _PHRASE_WORDS)
    phrases = words.select(
        "character_id", phrase=pl.when(in_one_reply).then(pl.concat_str(following, separator=" "))
    )
    return phrases.drop_nulls().unique()


def _alike_pairs(phrases: pl.DataFrame, names: dict[str, str]) -> list[AlikePair]:
    """Find candidates through the phrases that they share, and then count the best ones exactly."""
    totals = dict(phrases.group_by("character_id").len().iter_rows())
    shared = phrases.filter(pl.len().over("phrase") > 1).sort("phrase", "character_id")
    neighbours = (
        shared.select(
            first="character_id",
            second=pl.when(pl.col("phrase") == pl.col("phrase").shift(-offset)).then(
                pl.col("character_id").shift(-offset)
            ),
        )
        for offset in range(1, _NEIGHBOURS + 1)
    )
    candidates = pl.concat(neighbours).drop_nulls().group_by("first", "second").len()
    best = candidates.sort("len", "first", "second", descending=[True, False, False])
    best = best.head(_MAX_PAIRS)
    of_best = shared.filter(pl.col("character_id").is_in([*best["first"], *best["second"]]))
    said = {owner: set(own) for owner, own in of_best.group_by("character_id").agg("phrase").rows()}
    pairs = []
    for first, second, _ in best.iter_rows():
        common = said[first] & said[second]
        share = len(common) / min(totals[first], totals[second])
        if len(common) >= _MIN_SHARED_PHRASES and share >= _MIN_SHARED_SHARE:
            longest = sorted(common, key=lambda phrase: (-len(phrase), phrase))[:_MAX_PHRASES_SHOWN]
            both_names = names.get(first, ""), names.get(second, "")
            pairs.append(AlikePair((first, second), both_names, share, longest))
    return sorted(pairs, key=lambda pair: -pair.share)
