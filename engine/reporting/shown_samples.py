"""Choosing what the report shows: kept samples with their source lines, and rejects by reason."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from ..store.output import Output
from .queries import sample_per_group, scan_or_empty
from .truncate import (
    MAX_NAME_BYTES,
    TruncatedChat,
    json_size,
    truncate,
    truncate_chat,
    truncate_texts,
)
from .withheld import Withheld

_MAX_SAMPLES_READ = 10_000
_MAX_SAMPLES_PER_CHARACTER = 300
_PREFERRED_SAMPLES_PER_CHARACTER = 3
_MIN_SAMPLE_BYTES = 500
_READABLE_SAMPLE_BYTES = 2000
_MAX_SAMPLE_BYTES = 24_000
_SAMPLE_OVERHEAD_BYTES = 200
_MIN_SYSTEM_PROMPT_BYTES = 500

_MAX_LINES_PER_SAMPLE = 60
_LINE_OVERHEAD_BYTES = 70
_MAX_SPEAKER_BYTES = 80

_MAX_REASONS = 40
_MAX_RECIPES_PER_REASON = 8
_REJECTS_PER_REASON = 5
_MAX_REASON_BYTES = 80
_MAX_DETAIL_BYTES = 400
_MAX_REJECTED_CHAT_BYTES = 2000

_LineRow = tuple[str | None, str, str]
"""A line's speaker, text and location. A tuple is faster, and most lines read are never shown."""


@dataclass(frozen=True)
class CitedLine:
    """A source line that a sample cites as evidence."""

    speaker: str
    """Empty for narration."""
    text: str
    at: str
    """The file's name and the line number."""


@dataclass(frozen=True)
class ShownSample:
    """A kept sample, truncated for the page."""

    id: str
    recipe: str
    split: str
    system: str
    """The system prompt, or empty if there was no room for it."""
    chat: TruncatedChat
    lines: list[CitedLine]
    more_lines: int
    """The number of cited lines that are not shown."""


@dataclass(frozen=True)
class ShownReject:
    """A rejected sample, truncated for the page."""

    character: str
    recipe: str
    detail: str
    chat: TruncatedChat


@dataclass(frozen=True)
class RejectGroup:
    """The rejects that share a reason: their counts, and a few of them."""

    reason: str
    count: int
    by_recipe: list[tuple[str, int]]
    examples: list[ShownReject]


def choose_samples(
    output: Output, character_ids: Sequence[str], max_bytes: int, withheld: Withheld
) -> dict[str, list[ShownSample]]:
    """Choose a sample of each character in order, then a second, until the bytes are used."""
    if not character_ids:
        return {}
    sample_bytes = _bytes_per_sample(max_bytes // len(character_ids))
    rows = _sample_round_robin(output, character_ids, withheld)
    lines = _read_lines(output, rows["evidence"].explode().drop_nulls().unique())
    lines = {line_id: line for line_id, line in lines.items() if not withheld.is_in_text(line[1])}
    chosen: dict[str, list[ShownSample]] = defaultdict(list)
    remaining = max_bytes
    for row in rows.iter_rows(named=True):
        if withheld.is_in_chat(row["messages"]):
            continue
        sample = _truncate_sample(row, lines, sample_bytes - _SAMPLE_OVERHEAD_BYTES)
        if withheld.is_in_text(sample.system):
            sample = replace(sample, system="")
        remaining -= json_size(sample) + len(",")
        if remaining < 0:
            break
        chosen[row["character_id"]].append(sample)
    return chosen


def group_rejects(output: Output, withheld: Withheld) -> list[RejectGroup]:
    """Group the rejects by reason, the commonest first."""
    rejects = scan_or_empty(output, "rejects").select(
        "id", "character", "recipe", "reason", "detail", "messages"
    )
    counts = (
        rejects.group_by("reason", "recipe")
        .len()
        .sort("len", "recipe", descending=[True, False])
        .group_by("reason")
        .agg(pl.sum("len").alias("count"), "recipe", "len")
        .sort("count", "reason", descending=[True, False])
        .head(_MAX_REASONS)
        .collect()
    )
    shown = withheld.drop_rejects(rejects)
    sampled = sample_per_group(shown, "reason", _REJECTS_PER_REASON, stratify_by="recipe")
    examples = sampled.collect().sort("rank")
    groups = []
    for reason, count, recipes, recipe_counts in counts.iter_rows():
        rows = [
            row
            for row in examples.filter(reason=reason).iter_rows(named=True)
            if not withheld.is_in_chat(row["messages"]) and not withheld.is_in_text(row["detail"])
        ]
        group = RejectGroup(
            reason=truncate(reason, _MAX_REASON_BYTES),
            count=count,
            by_recipe=list(zip(recipes, recipe_counts, strict=True))[:_MAX_RECIPES_PER_REASON],
            examples=[_truncate_reject(row) for row in rows],
        )
        groups.append(group)
    return groups


def _bytes_per_sample(character_bytes: int) -> int:
    # Several shortened samples say more than a whole one, until they are too short to read.
    preferred = character_bytes // _PREFERRED_SAMPLES_PER_CHARACTER
    readable = min(character_bytes, _READABLE_SAMPLE_BYTES)
    return min(max(preferred, readable, _MIN_SAMPLE_BYTES), _MAX_SAMPLE_BYTES)


def _sample_round_robin(
    output: Output, character_ids: Sequence[str], withheld: Withheld
) -> pl.DataFrame:
    """Return random samples, the characters taking turns, each with its `cited_count` of lines."""
    limit = min(max(_MAX_SAMPLES_READ // len(character_ids), 1), _MAX_SAMPLES_PER_CHARACTER)
    cast_order = pl.LazyFrame({"character_id": character_ids}).with_row_index("cast_order")
    samples = scan_or_empty(output, "samples").select(
        "id", "character_id", "recipe", "split", "messages", "evidence"
    )
    evidence = pl.col("evidence").list
    return (
        sample_per_group(
            withheld.drop_samples(samples), "character_id", limit, stratify_by="recipe"
        )
        .join(cast_order, on="character_id")
        .sort("rank", "cast_order")
        .with_columns(evidence.head(_MAX_LINES_PER_SAMPLE), cited_count=evidence.len())
        .collect(engine="streaming")
    )


def _read_lines(output: Output, line_ids: pl.Series) -> dict[str, _LineRow]:
    location = pl.concat_str("file", "file_line", separator=":", ignore_nulls=True)
    # The page is made to be passed on, and a source may lie in someone's home folder.
    without_folders = location.str.replace(r"^.*[/\\]", "")
    cited = scan_or_empty(output, "lines").filter(pl.col("line_id").is_in(line_ids.implode()))
    rows = cited.select("line_id", "speaker", "text", at=without_folders).collect()
    return {line_id: (speaker, text, at) for line_id, speaker, text, at in rows.iter_rows()}


def _truncate_sample(
    row: Mapping[str, Any], lines: Mapping[str, _LineRow], max_bytes: int
) -> ShownSample:
    """Fit the chat, then the cited lines, and the system prompt if there is still room."""
    messages = row["messages"] or []
    cited = [lines[line_id] for line_id in row["evidence"] or () if line_id in lines]
    chat = truncate_chat(messages, max_bytes * 2 // 3 if cited else max_bytes)
    remaining = max_bytes - json_size(chat)
    shown_lines = _truncate_lines(cited, remaining)
    remaining -= json_size(shown_lines)
    system_prompt = ""
    if remaining > _MIN_SYSTEM_PROMPT_BYTES:
        prompts = (message["content"] for message in messages if message["role"] == "system")
        system_prompt = truncate(next(prompts, ""), remaining)
    return ShownSample(
        id=row["id"],
        recipe=row["recipe"],
        split=row["split"],
        system=system_prompt,
        chat=chat,
        lines=shown_lines,
        more_lines=(row["cited_count"] or 0) - len(shown_lines),
    )


def _truncate_lines(lines: list[_LineRow], max_bytes: int) -> list[CitedLine]:
    texts = truncate_texts(
        [text for _, text, _ in lines],
        max_bytes - 2 * _LINE_OVERHEAD_BYTES,
        overhead_per_text=_LINE_OVERHEAD_BYTES,
    )
    return [
        CitedLine(
            speaker=truncate(speaker, _MAX_SPEAKER_BYTES),
            text=text,
            at=truncate(location, MAX_NAME_BYTES),
        )
        for (speaker, _, location), text in zip(lines, texts, strict=False)
    ]


def _truncate_reject(row: Mapping[str, Any]) -> ShownReject:
    return ShownReject(
        character=truncate(row["character"], MAX_NAME_BYTES),
        recipe=row["recipe"],
        detail=truncate(row["detail"], _MAX_DETAIL_BYTES),
        chat=truncate_chat(row["messages"], _MAX_REJECTED_CHAT_BYTES),
    )
