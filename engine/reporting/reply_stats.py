"""The replies' lengths and each character's overused phrases, from a random sample of replies."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

import polars as pl

from ..store.output import Output
from .queries import sample_per_group, scan_or_empty
from .withheld import Withheld

_TOTAL_REPLIES_READ = 30_000
_MIN_REPLIES_PER_CHARACTER = 12
_MAX_REPLIES_PER_CHARACTER = 1000
# Phrases are sought in each reply's start. A third as many Chinese characters say as much.
_SPACED_CHARS_READ = 600
_UNSPACED_CHARS_READ = _SPACED_CHARS_READ // 3

_HISTOGRAM_BINS = 24
_MAX_HISTOGRAMS = 24

_MAX_PHRASES = 5
_MAX_TRIGRAMS_TRIED = 10 * _MAX_PHRASES
_MAX_PHRASE_WORDS = 12
_MAX_PHRASE_CHARS = 100
# This leaves out "it is a", and three Chinese characters, which are often one word.
_MIN_PHRASE_BYTES = 10
# A reply that loops holds one phrase hundreds of times.
_MAX_OCCURRENCES_PER_REPLY = 2
_OVERUSED_MIN_REPLIES = 3
_OVERUSED_MIN_SHARE = 0.05
# A phrase is extended by a word only if this share of its trigram's replies hold the result.
_EXTENSION_MIN_SHARE = 0.75

_UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff"
# Unlike `text.words` this keeps "I'm" whole, so that it is not most of a phrase by itself.
_SPACED_WORD = rf"[^\W_{_UNSPACED}]+(?:['’][a-z]+)?"
_WORD = re.compile(f"[{_UNSPACED}]|{_SPACED_WORD}")
_THOUGHT = r"(?s)<thought>.*?(?:</thought>|$)"

_Words = tuple[str, ...]
_Occurrence = tuple[int, int]
"""The index of a reply, and of the word in it at which a phrase starts."""


@dataclass(frozen=True)
class ReplyStyle:
    """How long one character's replies are, and which phrases they overuse."""

    replies: int
    """The number of replies read."""
    words: int
    """The median length."""
    phrases: list[tuple[str, int]]
    """Each with the number of replies that hold it."""


@dataclass(frozen=True)
class LengthHistogram:
    """The lengths of one recipe's replies, in words."""

    recipe: str
    replies: int
    low: int
    """The 10th percentile."""
    median: int
    high: int
    """The 90th percentile."""
    step: int
    """The width of a bin. The last bin also counts all longer replies."""
    bars: list[int]


def sample_replies(output: Output) -> pl.DataFrame:
    """Return random replies of each character, without their inner thoughts.

    The columns are `character_id`, `recipe`, the number of `words`, and the start of the `text`.
    """
    samples = scan_or_empty(output, "samples").select("id", "character_id", "recipe", "messages")
    cast_size = samples.select(pl.col("character_id").n_unique()).collect().item()
    share = _TOTAL_REPLIES_READ // max(cast_size, 1)
    limit = min(max(share, _MIN_REPLIES_PER_CHARACTER), _MAX_REPLIES_PER_CHARACTER)

    text = pl.col("content").str.replace_all(_THOUGHT, " ")
    spaced_text = text.str.replace_all(f"[{_UNSPACED}]+", "")
    unspaced_chars = text.str.len_chars() - spaced_text.str.len_chars()
    chars_read = (
        pl.when(unspaced_chars > 0).then(_UNSPACED_CHARS_READ).otherwise(_SPACED_CHARS_READ)
    )
    return (
        sample_per_group(samples, "character_id", limit)
        .explode("messages")
        .unnest("messages")
        .filter(pl.col("content").is_not_null(), role="assistant")
        .collect(engine="streaming")
        .sort("character_id", "rank", maintain_order=True)
        .filter(pl.int_range(pl.len()).over("character_id") < limit)
        .select(
            "character_id",
            "recipe",
            words=text.str.count_matches(_SPACED_WORD) + unspaced_chars,
            text=text.str.head(chars_read),
        )
    )


def length_histograms(replies: pl.DataFrame) -> list[LengthHistogram]:
    """Return a histogram for each recipe, all with the same bins so that they compare by eye."""
    bin_width = _quantile(replies["words"], 0.99) // _HISTOGRAM_BINS + 1
    histograms = []
    for (recipe,), recipe_replies in replies.group_by("recipe"):
        lengths = recipe_replies["words"]
        counts = Counter((lengths // bin_width).clip(upper_bound=_HISTOGRAM_BINS - 1))
        histogram = LengthHistogram(
            recipe=recipe,
            replies=len(lengths),
            low=_quantile(lengths, 0.1),
            median=_quantile(lengths, 0.5),
            high=_quantile(lengths, 0.9),
            step=bin_width,
            bars=[counts[index] for index in range(_HISTOGRAM_BINS)],
        )
        histograms.append(histogram)
    histograms.sort(key=lambda histogram: (-histogram.replies, histogram.recipe))
    return histograms[:_MAX_HISTOGRAMS]


def reply_styles(replies: pl.DataFrame, withheld: Withheld) -> dict[str, ReplyStyle]:
    """Return each character's typical length and overused phrases, by character id."""
    by_character = replies.group_by("character_id").agg(pl.median("words"), "text")
    return {
        character_id: ReplyStyle(
            replies=len(texts),
            words=round(median_words),
            phrases=_overused_phrases([text for text in texts if not withheld.is_in_text(text)]),
        )
        for character_id, median_words, texts in by_character.iter_rows()
    }


def _quantile(values: pl.Series, share: float) -> int:
    return int(values.quantile(share) or 0)


def _overused_phrases(texts: Sequence[str]) -> list[tuple[str, int]]:
    """Find the commonest trigrams, extend each to a whole phrase, and drop overlapping ones."""
    replies = [tuple(_WORD.findall(text.lower())) for text in texts]
    min_replies = max(_OVERUSED_MIN_REPLIES, _OVERUSED_MIN_SHARE * len(replies))
    covered_bigrams: set[_Words] = set()
    phrases: list[tuple[str, int]] = []
    for trigram in _common_trigrams(replies, min_replies):
        if len(phrases) == _MAX_PHRASES:
            break
        if trigram[:2] in covered_bigrams or trigram[1:] in covered_bigrams:
            continue
        occurrences, length = _extend_trigram(replies, trigram, min_replies)
        reply_index, start = occurrences[0]
        words = replies[reply_index][start : start + length]
        bigrams = set(pairwise(words))
        is_new = len(bigrams & covered_bigrams) <= len(bigrams) / 2
        covered_bigrams |= bigrams
        if is_new and len("".join(words).encode()) >= _MIN_PHRASE_BYTES:
            phrase = _original_spelling(texts[reply_index], start, length)
            phrases.append((phrase, _count_replies(occurrences)))
    return sorted(phrases, key=lambda phrase_and_count: -phrase_and_count[1])


def _common_trigrams(replies: Sequence[_Words], min_replies: float) -> list[_Words]:
    """Return the trigrams that stand in the most replies, the commonest first."""
    counts = Counter[_Words]()
    for words in replies:
        counts.update(set(zip(words, words[1:], words[2:], strict=False)))
    common = [trigram for trigram, count in counts.items() if count >= min_replies]
    common.sort(key=lambda trigram: (-counts[trigram], trigram))
    return common[:_MAX_TRIGRAMS_TRIED]


def _extend_trigram(
    replies: Sequence[_Words], trigram: _Words, min_replies: float
) -> tuple[list[_Occurrence], int]:
    """Add words to the right and then to the left, for as long as most replies agree on them.

    Returns where the resulting phrase occurs, and its length in words.
    """
    occurrences = [
        (reply_index, start)
        for reply_index, words in enumerate(replies)
        if trigram[0] in words
        for start in islice(_trigram_starts(words, trigram), _MAX_OCCURRENCES_PER_REPLY)
    ]
    length = len(trigram)
    required = max(min_replies, _EXTENSION_MIN_SHARE * _count_replies(occurrences))
    for leftward in (False, True):
        while length < _MAX_PHRASE_WORDS:
            extended = _commonest_extension(replies, occurrences, length, leftward)
            if _count_replies(extended) < required:
                break
            occurrences = extended
            length += 1
    return occurrences, length


def _commonest_extension(
    replies: Sequence[_Words], occurrences: list[_Occurrence], length: int, leftward: bool
) -> list[_Occurrence]:
    """Return the occurrences of the commonest phrase that is longer by one word on that side."""
    by_phrase: dict[_Words, list[_Occurrence]] = {}
    for reply_index, start in occurrences:
        words = replies[reply_index]
        new_start = start - 1 if leftward else start
        new_end = new_start + length + 1
        if new_start >= 0 and new_end <= len(words):
            by_phrase.setdefault(words[new_start:new_end], []).append((reply_index, new_start))
    return max(by_phrase.values(), key=_count_replies, default=[])


def _trigram_starts(words: _Words, trigram: _Words) -> Iterator[int]:
    for start, word in enumerate(words):
        if word == trigram[0] and words[start : start + 3] == trigram:
            yield start


def _count_replies(occurrences: list[_Occurrence]) -> int:
    return len({reply_index for reply_index, _ in occurrences})


def _original_spelling(text: str, start: int, length: int) -> str:
    """Return a span of words as the reply has it, with its capitals and punctuation."""
    lowered = text.lower()
    matches = list(_WORD.finditer(lowered))[start : start + length]
    # A few letters change their length with their case, and the offsets then fit only `lowered`.
    source = text if len(text) == len(lowered) else lowered
    return source[matches[0].start() : matches[-1].end()][:_MAX_PHRASE_CHARS]
