"""The formats that trainers read: `messages`, `prompt-completion`, `sharegpt` and the like."""

from collections import Counter
from collections.abc import Callable, Iterable
from itertools import dropwhile, takewhile
from pathlib import Path
from typing import NamedTuple

import polars as pl

from ...schemas.errors import BadInput
from ...schemas.job import Job
from ...schemas.records import Message
from ..datasets.masked_turns import masked_turns
from ..text.words import estimate_tokens
from .dataset_card import write_dataset_card
from .export_stats import ExportStats
from .exported_rows import ExportedRows
from .masked_replies import WEIGHTS_NOTE, before_masked_reply, has_masked_replies, with_weights
from .preference_pairs import PreferencePairs
from .row_io import Row, RowWriter, stream_rows, write_json

# Only texts that are never null: a loader fixes each field's type from the first rows it sees.
_LABEL_COLUMNS = ("id", "character", "work", "language", "recipe", "group")
_TEMPLATE_TOKENS_PER_MESSAGE = 4

_EMPTY_TURN_ADDED = "the character speaks first, so an empty user turn stands before"
_TURNS_JOINED = "turns of one speaker in a row are joined"


class _LengthLimit(NamedTuple):
    """The setting by which a trainer truncates long rows."""

    setting: str
    default_tokens: int


_TRL_LIMIT = _LengthLimit("TRL's max_length", 1024)
_LLAMA_FACTORY_LIMIT = _LengthLimit("LLaMA-Factory's cutoff_len", 2048)


def write_messages(rows: ExportedRows, folder: Path) -> ExportStats:
    """Write each sample as a row with `messages`, as TRL and Axolotl read it."""
    stats = ExportStats()
    # All replies get a weight or none does, since a loader fixes the fields from the first rows.
    is_weighted = has_masked_replies(rows.samples)
    if is_weighted:
        stats.notes.append(WEIGHTS_NOTE)

    def to_rows(sample: Row) -> list[Row]:
        return [{"messages": with_weights(sample) if is_weighted else sample["messages"]}]

    files = _write_splits(rows, folder, stats, to_rows, _TRL_LIMIT)
    write_dataset_card(folder, "messages", stats, files)
    return stats


def write_prompt_completion(rows: ExportedRows, folder: Path) -> ExportStats:
    """Write a row for each reply, so that a trainer puts loss on the replies alone."""
    stats = ExportStats()

    def to_rows(sample: Row) -> list[Row]:
        messages = sample["messages"]
        masked = masked_turns(sample["meta"])
        stats.left_out["masked replies, which stand only in prompts"] += len(masked)
        return [
            {"prompt": messages[:index], "completion": [turn]}
            for index, turn in enumerate(messages)
            if index > 0 and turn["role"] == "assistant" and index not in masked
        ]

    files = _write_splits(rows, folder, stats, to_rows, _TRL_LIMIT)
    write_dataset_card(folder, "prompt-completion", stats, files)
    return stats


def write_sharegpt(rows: ExportedRows, folder: Path) -> ExportStats:
    """Write each sample as ShareGPT's alternating turns, as LLaMA-Factory reads them."""
    stats = _llama_factory_stats()

    def to_rows(sample: Row) -> list[Row]:
        messages = before_masked_reply(sample, stats)
        if not messages:
            return []
        conversation = []
        for question, reply in _exchanges(messages, stats):
            conversation.append({"from": "human", "value": question})
            conversation.append({"from": "gpt", "value": reply})
        return [{"system": _system_prompt(sample["messages"]), "conversations": conversation}]

    files = _write_splits(rows, folder, stats, to_rows, _LLAMA_FACTORY_LIMIT)
    columns = {"messages": "conversations", "system": "system"}
    _write_dataset_info(folder, "sharegpt", files, columns)
    write_dataset_card(folder, "sharegpt", stats, files)
    return stats


def write_alpaca(rows: ExportedRows, folder: Path) -> ExportStats:
    """Write each sample's last exchange as an Alpaca row, with earlier ones in `history`."""
    stats = _llama_factory_stats()

    def to_rows(sample: Row) -> list[Row]:
        messages = before_masked_reply(sample, stats)
        if not messages:
            return []
        *history, (question, reply) = _exchanges(messages, stats)
        if history:
            stats.altered["earlier turns are in `history`, which some trainers ignore"] += 1
        row = {
            "instruction": question,
            "input": "",
            "output": reply,
            "system": _system_prompt(sample["messages"]),
            "history": history,
        }
        return [row]

    # Loaders read a JSON array whole. They read JSON Lines in blocks and take the types from the
    # first block, in which every `history` may be empty.
    files = _write_splits(rows, folder, stats, to_rows, _LLAMA_FACTORY_LIMIT, suffix=".json")
    columns = {
        "prompt": "instruction",
        "query": "input",
        "response": "output",
        "system": "system",
        "history": "history",
    }
    _write_dataset_info(folder, "alpaca", files, columns)
    write_dataset_card(folder, "alpaca", stats, files)
    return stats


def write_preference(job: Job, rows: ExportedRows, folder: Path) -> ExportStats:
    """Write a row for each pair of a kept reply and a worse one to exactly the same prompt."""
    stats = ExportStats()
    pairs = PreferencePairs(job, rows, stats)
    files = _write_splits(rows, folder, stats, pairs.of_sample, _TRL_LIMIT)
    if not stats.written:
        cause = (
            f"{rows.output.root}: there is no pair to export. A pair comes from an edit in "
            "`rolecast review`, or from a kept reply that replaced an out-of-character one."
        )
        raise BadInput(" ".join([cause, *stats.remarks()]))
    if not stats.written["train"]:
        stats.notes.append("All these pairs are held out, so there is nothing to train on.")
    unpaired = "out-of-character replies with no kept reply to the same prompt"
    stats.left_out[unpaired] = pairs.unpaired_count
    write_dataset_card(folder, "preference", stats, files)
    return stats


def _write_splits(
    rows: ExportedRows,
    folder: Path,
    stats: ExportStats,
    to_rows: Callable[[Row], Iterable[Row]],
    limit: _LengthLimit,
    suffix: str = ".jsonl",
) -> dict[str, str]:
    """Write every sample's rows to the file of its split, and return the file names by split."""
    rows_over_limit = 0
    max_tokens = 0
    samples = rows.samples
    label_columns = [*_LABEL_COLUMNS, *_users_labels(samples)]
    with RowWriter() as writer:
        for sample in stream_rows(samples.with_columns(pl.col("source_id").fill_null(""))):
            tokens = sum(
                estimate_tokens(message["content"]) + _TEMPLATE_TOKENS_PER_MESSAGE
                for message in sample["messages"]
            )
            for row in to_rows(sample):
                labels = {column: sample[column] for column in label_columns}
                writer.write(folder / f"{sample['split']}{suffix}", row | labels)
                stats.count_row(sample)
                max_tokens = max(max_tokens, tokens)
                if tokens > limit.default_tokens:
                    rows_over_limit += 1
    if rows_over_limit:
        stats.notes.append(
            f"About {rows_over_limit:,} rows are longer than the default of {limit.setting}, "
            f"{limit.default_tokens:,} tokens, and would lose some of their replies. "
            f"Raise it: the longest has about {max_tokens:,}."
        )
    return {split: f"{split}{suffix}" for split in stats.written_splits()}


def _users_labels(samples: pl.LazyFrame) -> list[str]:
    """Return `source_id` and `tags`, each if any sample has it."""
    present = samples.select(
        pl.col("source_id").is_not_null().any(), pl.col("tags").list.len().gt(0).any()
    )
    return [column for column, has_any in present.collect().row(0, named=True).items() if has_any]


def _llama_factory_stats() -> ExportStats:
    # Starting from zero fixes the order of the remarks, whichever alteration is met first.
    return ExportStats(altered=Counter({_EMPTY_TURN_ADDED: 0, _TURNS_JOINED: 0}))


def _system_prompt(messages: list[Message]) -> str:
    return "\n".join(message["content"] for message in takewhile(_is_system, messages))


def _is_system(message: Message) -> bool:
    return message["role"] == "system"


def _exchanges(messages: list[Message], stats: ExportStats) -> list[tuple[str, str]]:
    """Return a chat as pairs of question and reply, since LLaMA-Factory skips any other order.

    A later system turn keeps its place, as part of the user's.
    """
    turns = list(dropwhile(_is_system, messages))
    texts: list[str] = []
    if turns[0]["role"] == "assistant":
        texts.append("")
        stats.altered[_EMPTY_TURN_ADDED] += 1
    has_joined = False
    for turn in turns:
        is_reply = turn["role"] == "assistant"
        expects_reply = len(texts) % 2 == 1
        if is_reply == expects_reply:
            texts.append(turn["content"])
        else:
            texts[-1] += f"\n\n{turn['content']}"
            has_joined = True
    if has_joined:
        stats.altered[_TURNS_JOINED] += 1
    return list(zip(texts[::2], texts[1::2], strict=False))


def _write_dataset_info(
    folder: Path, format: str, files: dict[str, str], columns: dict[str, str]
) -> None:
    """Write the index by which LLaMA-Factory finds each split."""
    entries = {
        f"rolecast_{split}": {"file_name": name, "formatting": format, "columns": columns}
        for split, name in files.items()
    }
    write_json(folder / "dataset_info.json", entries)
