"""Which samples to read first. These are cheap signs of a fault that the filters let through."""

import polars as pl

from ..recipes.catalog import BUILT_IN, traits_of
from ..review.marks import SOURCE_GONE

DOUBTS = {
    "source_gone": "Lines that it was written from have left the sources",
    "assistant_like": "Sounds like an assistant",
    "unfinished": "Stops in mid-sentence",
    "repeats_question": "Begins by repeating the question",
    "long": "Far longer than their other replies",
    "short": "Far shorter than their other replies",
    "same_opening": "Opens like many of their replies",
}
"""Each sign in words, the gravest first."""

_ASSISTANT_LIKE = (
    r"(?mi)^\s*(?:\d+\.|[-•]|#+) |```|(?-u:\b)(?:here (?:is|are) (?:a|some|the)|hope (?:this|that) "
    r"helps|feel free to|let me know if|how (?:can|may) i (?:help|assist)|it'?s important to|"
    r"in conclusion|great question)|以下是|希望.{0,8}帮"
)
_ENDS_IN_A_WORD = r"[\p{L},，]\s*$"
_OPENING = r"^\W*(\w{1,12}(?:\W+\w+){0,2})"
_QUESTION_CHARS_COMPARED = 20
_LONG_TIMES_MEDIAN = 3
_SHORT_SHARE_OF_MEDIAN = 0.2
_MIN_SAME_OPENINGS = 4
_MIN_SHARE_SAME_OPENING = 0.1


def find_doubts(samples: pl.LazyFrame) -> pl.DataFrame:
    """Return each sample's `id`, `doubts` and their `weight`, which is least for real lines."""
    real_recipes = [name for name, recipe in BUILT_IN.items() if traits_of(recipe).real_lines]
    is_imported = pl.col("meta").str.contains('"imported":', literal=True)
    question = pl.col("messages").list.get(-2, null_on_oob=True).struct["content"]
    question_start = question.str.head(_QUESTION_CHARS_COMPARED)
    reply = pl.col("messages").list.last().struct["content"].fill_null("")
    signs = samples.select(
        "id",
        "character_id",
        "recipe",
        by_model=is_imported | ((pl.col("teacher") != "") & ~pl.col("recipe").is_in(real_recipes)),
        source_gone=pl.col("meta").str.contains(f'"{SOURCE_GONE}":', literal=True),
        assistant_like=reply.str.contains(_ASSISTANT_LIKE),
        repeats_question=reply.str.starts_with(question_start)
        & (question_start.str.len_chars() == _QUESTION_CHARS_COMPARED),
        ends_in_word=reply.str.tail(4).str.contains(_ENDS_IN_A_WORD),
        length=reply.str.len_chars(),
        opening=reply.str.head(60).str.to_lowercase().str.extract(_OPENING),
    ).collect(engine="streaming")
    own = ["character_id", "recipe"]
    by_model = pl.col("by_model")
    usual_length = pl.median("length").over(own)
    same_opening = pl.col("opening").count().over("character_id", "opening")
    many = (_MIN_SHARE_SAME_OPENING * pl.len().over("character_id")).clip(_MIN_SAME_OPENINGS)
    flags = signs.select(
        "id",
        "source_gone",
        "by_model",
        assistant_like=by_model & pl.col("assistant_like"),
        repeats_question=by_model & pl.col("repeats_question"),
        # Some characters never use a full stop.
        unfinished=by_model & pl.col("ends_in_word") & (pl.mean("ends_in_word").over(own) < 0.5),
        long=by_model & (pl.col("length") > _LONG_TIMES_MEDIAN * usual_length),
        short=by_model & (pl.col("length") < _SHORT_SHARE_OF_MEDIAN * usual_length),
        same_opening=by_model & (same_opening >= many),
    )
    names = [pl.when(name).then(pl.lit(name)) for name in DOUBTS]
    rising = ["by_model", *reversed(DOUBTS)]
    weights = [pl.col(name) * 2**place for place, name in enumerate(rising)]
    return flags.unique("id").select(
        "id", doubts=pl.concat_list(names).list.drop_nulls(), weight=pl.sum_horizontal(weights)
    )


def doubtful_first(rows: pl.DataFrame, doubts: pl.DataFrame) -> pl.DataFrame:
    """Add the `doubts` to rows, and sort by them. Ids are hashes, so the rest come shuffled."""
    joined = rows.join(doubts, on="id", how="left")
    return joined.sort("weight", "id", descending=[True, False], nulls_last=True).drop("weight")
