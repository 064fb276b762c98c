"""Choosing the samples that a card shows as example chats."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import dropwhile
from typing import NamedTuple

import orjson
import polars as pl

from ....schemas.records import Message
from ...datasets.masked_turns import masked_turns
from ...filters.ranking import ReplyRanking
from ...interleave import interleave
from ...lore.knowledge import secret_id
from ...recipes.interface import LORE_IDS
from ...recipes.protective import LATER_EVENT_GROUP
from ...text.words import strip_thoughts
from ..redaction import Redactor
from ..row_io import stream_rows

EXAMPLES_PER_CARD = 5
_CANDIDATES_PER_RECIPE = 12
# Examples are short because front ends send them with every turn.
_MAX_EXAMPLE_CHARS = 1200
# At these a front end would expand a macro, or start a new turn or example.
_FRONT_END_MARKUP = re.compile(
    r"\{\{|<(?:start|bot|char|user)>|END_OF_DIALOG|^\s*(?:user|you)\s*[:：]", re.I | re.M
)
_LABELS = {"user": "{{user}}", "assistant": "{{char}}"}


class Candidate(NamedTuple):
    """The opening exchanges of a train sample."""

    recipe: str
    turns: list[Message]
    lore_ids: Sequence[str]


def read_candidates(
    samples: pl.LazyFrame, character_ids: Collection[str]
) -> dict[str, list[Candidate]]:
    """Return, by character id, the first few train samples of each recipe that fit a card."""
    train = samples.filter(
        pl.col("split") == "train",
        pl.col("character_id").is_in(list(character_ids)),
        # These ask about events that the character has not reached, and so tell of them.
        ~pl.col("group").str.starts_with(LATER_EVENT_GROUP),
    )
    candidates: dict[str, list[Candidate]] = defaultdict(list)
    counts: dict[tuple[str, str], int] = defaultdict(int)
    for sample in stream_rows(train.select("character_id", "recipe", "messages", "meta")):
        key = sample["character_id"], sample["recipe"]
        if counts[key] == _CANDIDATES_PER_RECIPE or masked_turns(sample["meta"]):
            continue
        if turns := _opening(sample["messages"]):
            counts[key] += 1
            lore_ids = orjson.loads(sample["meta"]).get(LORE_IDS, ())
            candidates[sample["character_id"]].append(Candidate(sample["recipe"], turns, lore_ids))
    return candidates


def best_examples(
    candidates: Sequence[Candidate],
    ranking: ReplyRanking,
    redactor: Redactor,
    in_card: Collection[str],
) -> list[str]:
    """Return the best of each recipe in turn, in a card's syntax.

    `in_card` are the replies that the card has already.
    """
    secret_ids = set(map(secret_id, redactor.knowledge.secrets))
    by_recipe: dict[str, list[list[Message]]] = defaultdict(list)
    for recipe, turns, lore_ids in candidates:
        texts = [turn["content"] for turn in turns]
        if not secret_ids.isdisjoint(lore_ids) or any(text in in_card for text in texts):
            continue
        if not any(map(redactor.objection, texts)):
            by_recipe[recipe].append(turns)
    ranked = (sorted(chats, key=ranking.score, reverse=True) for chats in by_recipe.values())
    examples = map(_as_example, interleave(ranked))
    return list(dict.fromkeys(examples))[:EXAMPLES_PER_CARD]


def _opening(messages: Sequence[Message]) -> list[Message]:
    """Return as many of a chat's first exchanges as fit, without its greeting and thoughts."""
    turns: list[Message] = []
    length = 0
    for message in dropwhile(lambda message: message["role"] != "user", messages):
        if message["role"] not in _LABELS:
            continue
        text = strip_thoughts(message["content"])
        length += len(text)
        if length > _MAX_EXAMPLE_CHARS or not text or _FRONT_END_MARKUP.search(text):
            break
        turns.append(Message(role=message["role"], content=text))
    while turns and turns[-1]["role"] != "assistant":
        turns.pop()
    return turns


def _as_example(turns: Sequence[Message]) -> str:
    lines = (f"{_LABELS[turn['role']]}: {turn['content']}" for turn in turns)
    return "\n".join(["<START>", *lines])
