"""Checking the samples against the source's split, before they are published.

Recipes are never shown a held-out line. But a teacher may know the work by heart, a data set may
hold it, and a user's recipe may put test lines into a train sample.
"""

from collections.abc import Sequence

import polars as pl

from ...schemas.records import Rejection
from ..splitting.quotations import QuotationIndex, sharing_words
from ..store.tables import read_part
from .cross_shard_checks import Part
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


def drop_quotations(parts: Sequence[Part], cast: LoadedCast) -> None:
    """Reject one character's samples that hold eight words of what training must not see."""
    for part in parts:
        if cast.held_out:
            texts = part.samples("index", text=pl.concat_list(_TURNS, "references"))
            _reject_quoting(part, texts, cast.held_out, _HOLDS_HELD_OUT)
        if cast.unseen_speeches:
            texts = part.samples("index", "split", text=_SPOKEN_TURNS).filter(split="train")
            _reject_quoting(part, texts, cast.unseen_speeches, _HOLDS_UNSEEN)
    for part in parts:
        if part.real_lines:
            _drop_trained_replies(part, parts)


def drop_tests_on_trained_lines(parts: Sequence[Part]) -> None:
    """Reject the test samples that rest on a line which anybody's train sample rests on too."""
    trained: set[str] = set()
    tested = []
    for part in parts:
        if part.rests_on_lines:
            cited = part.samples("index", "split", "evidence").explode("evidence").drop_nulls()
            trained.update(cited.filter(split="train")["evidence"].unique())
            tested.append((part, cited.filter(split="test")))
    for part, cited in tested:
        for index, _, line_id in cited.iter_rows():
            if line_id in trained:
                part.rejections[index] = _TRAINED_LINES


def drop_reviewed_on_held_out_lines(parts: Sequence[Part], cast: LoadedCast) -> None:
    """Only a reviewed sample outlives the split that its teacher's lines were chosen under."""
    if not parts or not cast.line_parts:
        return
    lines = (read_part(path, ["line_id", "held_out"]) for path in cast.line_parts)
    held_out = pl.concat(rows.filter("held_out")["line_id"] for rows in lines).implode()
    for part in parts:
        cited = part.samples("index", "evidence").explode("evidence")
        indices = cited.filter(pl.col("evidence").is_in(held_out))["index"]
        part.rejections |= dict.fromkeys(indices, _FROM_HELD_OUT)


def _reject_quoting(
    part: Part, rows: pl.DataFrame, quoted: QuotationIndex, rejection: Rejection
) -> None:
    texts = rows.explode("text").drop_nulls("text")
    distinct = texts["text"].unique()
    quoting = distinct.filter(pl.Series(quoted.quoted_in(distinct), dtype=pl.Boolean))
    indices = texts.filter(pl.col("text").is_in(quoting.implode()))["index"]
    part.rejections |= dict.fromkeys(indices, rejection)


def _drop_trained_replies(tested: Part, parts: Sequence[Part]) -> None:
    """The source may repeat a speech, and a recipe need not say which lines it has used."""
    replies = tested.samples("index", "split", reply=_TURNS.list.last()).filter(split="test")
    if replies.is_empty():
        return
    trained = (
        text
        for part in parts
        for text in part.samples("split", text=_TURNS).filter(split="train")["text"].explode()
        if text
    )
    is_trained = sharing_words(replies["reply"].to_list(), trained)
    tested.rejections |= dict.fromkeys(replies["index"].filter(is_trained), _TRAINED_REPLY)
