"""Checking the samples against the source's split, before they are published.

Recipes are never shown a held-out line. But a teacher may know the work by heart, a data set may
hold it, and a user's recipe may put test lines into a train sample.
"""

from collections.abc import Sequence
from itertools import chain

import polars as pl

from ...schemas.records import Rejection
from ..splitting.quotations import QuotationIndex, sharing_words
from ..store.tables import read_part
from .parts import Part, part_batches, read_samples, reject
from .read_cast import LoadedCast

_HOLDS_HELD_OUT = Rejection("test_leak", "it quotes a line that is held out for likeness")
_FROM_HELD_OUT = Rejection("test_leak", "it was written from a line that is now held out")
_HOLDS_UNSEEN = Rejection("test_leak", "it quotes a speech of an unseen character")
_TRAINED_LINES = Rejection("test_leak", "a train sample was made from the same lines")
_TRAINED_REPLY = Rejection("test_leak", "a train sample quotes its reply")
_TURNS = pl.col("messages").list.eval(pl.element().struct["content"])
# A system prompt is mostly the user's description, which may rightly quote an unseen character.
_SPOKEN_TURNS = pl.col("messages").list.eval(
    pl.element().filter(pl.element().struct["role"] != "system").struct["content"]
)


def drop_quotations(people: Sequence[Sequence[Part]], cast: LoadedCast) -> None:
    """Reject the samples that hold eight words of what training must not see."""
    for batch in part_batches(chain(*people)):
        if cast.held_out:
            texts = read_samples(batch, text=pl.concat_list(_TURNS, "references"))
            reject(batch, _quoting(texts, cast.held_out), _HOLDS_HELD_OUT)
        if cast.unseen_speeches:
            texts = read_samples(batch, "split", text=_SPOKEN_TURNS).filter(split="train")
            reject(batch, _quoting(texts, cast.unseen_speeches), _HOLDS_UNSEEN)
    for parts in people:
        for part in parts:
            if part.real_lines:
                _drop_trained_replies(part, parts)


def drop_tests_on_trained_lines(parts: Sequence[Part]) -> None:
    """Reject the test samples that rest on a line which anybody's train sample rests on too."""
    trained: set[str] = set()
    tested = []
    for batch in part_batches(part for part in parts if part.rests_on_lines):
        cited = read_samples(batch, "split", "evidence").explode("evidence").drop_nulls()
        trained.update(cited.filter(split="train")["evidence"].unique())
        tested.append((batch, cited.filter(split="test")))
    for batch, cited in tested:
        for number, index, _, line_id in cited.iter_rows():
            if line_id in trained:
                batch[number].rejections[index] = _TRAINED_LINES


def drop_reviewed_on_held_out_lines(parts: Sequence[Part], cast: LoadedCast) -> None:
    """Only a reviewed sample outlives the split that its teacher's lines were chosen under."""
    if not parts or not cast.line_parts:
        return
    lines = (read_part(path, ["line_id", "held_out"]) for path in cast.line_parts)
    held_out = pl.concat(rows.filter("held_out")["line_id"] for rows in lines).implode()
    for batch in part_batches(parts):
        cited = read_samples(batch, "evidence").explode("evidence")
        reject(batch, cited.filter(pl.col("evidence").is_in(held_out)), _FROM_HELD_OUT)


def _quoting(rows: pl.DataFrame, quoted: QuotationIndex) -> pl.DataFrame:
    """Return the rows in whose list of `text` one quotes the index."""
    texts = rows.explode("text").drop_nulls("text")
    distinct = texts["text"].unique()
    quoting = distinct.filter(pl.Series(quoted.quoted_in(distinct), dtype=pl.Boolean))
    return texts.filter(pl.col("text").is_in(quoting.implode()))


def _drop_trained_replies(tested: Part, parts: Sequence[Part]) -> None:
    """The source may repeat a speech, and a recipe need not say which lines it has used."""
    replies = read_samples([tested], "split", reply=_TURNS.list.last()).filter(split="test")
    if replies.is_empty():
        return
    trained = (
        text
        for batch in part_batches(parts)
        for text in read_samples(batch, "split", text=_TURNS)
        .filter(split="train")["text"]
        .explode()
        if text
    )
    is_trained = sharing_words(replies["reply"].to_list(), trained)
    reject([tested], replies.filter(is_trained), _TRAINED_REPLY)
