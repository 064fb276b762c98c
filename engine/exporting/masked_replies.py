"""Exporting a sample so that its masked replies are not learnt."""

import polars as pl

from ...schemas.records import Message
from ..datasets.masked_turns import MASKED_TURNS, masked_turns
from .export_stats import ExportStats
from .row_io import Row

WEIGHTS_NOTE = (
    "Masked replies have `weight: 0`. For Axolotl, set `message_field_training: weight`. TRL would "
    "learn them, so give it the format `prompt-completion`."
)


def has_masked_replies(samples: pl.LazyFrame) -> bool:
    """Tell whether any sample has one."""
    is_masked = pl.col("meta").str.contains(f'"{MASKED_TURNS}":', literal=True)
    return bool(samples.select(is_masked.any()).collect().item())


def with_weights(sample: Row) -> list[Row]:
    """Return a sample's messages with a `weight` on each reply, as OpenAI's layout has it."""
    masked = masked_turns(sample["meta"])
    return [
        turn | {"weight": int(index not in masked)} if turn["role"] == "assistant" else turn
        for index, turn in enumerate(sample["messages"])
    ]


def before_masked_reply(sample: Row, stats: ExportStats) -> list[Message]:
    """Return the messages up to the last reply before a masked one, or none if there is none."""
    masked = masked_turns(sample["meta"])
    if not masked:
        return sample["messages"]
    messages = sample["messages"][: min(masked)]
    replies = [index for index, turn in enumerate(messages) if turn["role"] == "assistant"]
    if not replies:
        stats.left_out["samples whose first reply is masked, which this format cannot say"] += 1
        return []
    stats.altered["the chat ends before a masked reply, which this format cannot mark"] += 1
    return messages[: replies[-1] + 1]
