"""Turning format 1's published samples and rejects into kept rows.

Format 1 did not store the settings that made a row. So the rows wait in `kept/format-1/`, and go
to the first shard that has their character, recipe, teacher and any description of the user's.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from ...schemas.tables import FORMAT_KEY
from ..characters.system_prompt import published_system_prompts, render_system_prompt
from ..filters.duplicates import reply_hash
from ..generation.cross_shard_checks import ACROSS_SHARDS
from ..generation.exclusions import EXCLUDED
from ..generation.inputs import GenerationInputs
from ..generation.kept_rows import KeptRow, KeptRows, read_kept, write_kept
from ..generation.recipe_shard import RecipeShard
from ..hashing import digest
from ..store.output import Output
from ..store.storage.storage_path import StoragePath, in_parallel
from ..store.table_files import is_intact, table_metadata
from ..store.tables import read_part, scan_table
from ..text.words import estimate_tokens

# These were finished samples, which today's checks will reject again if they still apply.
_REASONS_OF_SAMPLES = (*ACROSS_SHARDS, EXCLUDED.reason)


def format_1_versions(output: Output) -> list[Output]:
    """Return the main tables and the preview's, where they are in format 1 and can be read."""
    versions = [replace(output, preview=preview) for preview in (False, True)]
    return [
        version
        for version in versions
        if all(is_intact(version, name) for name in ("samples", "rejects", "lines"))
        and table_metadata(version, "samples").get(FORMAT_KEY) == b"1"
    ]


def copy_rows(versions: Sequence[Output]) -> None:
    """Write the tables' rows to one waiting file for each character and recipe."""
    if not versions:
        return
    line_texts = {}
    system_prompts: dict[str, str] = {}
    for version in versions:
        system_prompts = published_system_prompts(version) | system_prompts
        lines = scan_table(version, "lines").select("line_id", "text").collect()
        line_texts |= {line_id: digest(text) for line_id, text in lines.iter_rows()}
    # Rejects come first, because a shard stops reading its rows once it has enough samples.
    tables = [scan_table(version, name) for name in ("rejects", "samples") for version in versions]
    all_rows = pl.concat(tables, how="diagonal").collect()
    for (character_id, recipe), table in all_rows.group_by("character_id", "recipe"):
        unique = table.unique(["id", "slot", "attempt"], keep="first", maintain_order=True)
        system_prompt = system_prompts.get(character_id, "")
        rows = [_kept_row(fields, system_prompt) for fields in unique.iter_rows(named=True)]
        rows.sort(key=lambda row: row.reason is None)
        cited = {line_id for row in rows for line_id in row.evidence if line_id in line_texts}
        kept = KeptRows(rows, {line_id: line_texts[line_id] for line_id in sorted(cited)})
        write_kept(_waiting_folder(versions[0]) / character_id / f"{recipe}.parquet", kept)


def hand_over_rows(inputs: GenerationInputs, shards: Sequence[RecipeShard]) -> None:
    """Move waiting rows to the files of the shards that they belong to."""
    waiting = set(_waiting_folder(inputs.output).glob("*/*.parquet"))
    if waiting:
        in_parallel(partial(_hand_over, inputs, waiting), shards)


def _waiting_folder(output: Output) -> StoragePath:
    return output.kept / "format-1"


def _kept_row(fields: dict[str, Any], system_prompt: str) -> KeptRow:
    row = KeptRow(**fields)
    if row.reason in _REASONS_OF_SAMPLES:
        row = replace(row, reason=None, detail=None)
    reply = row.messages[-1]["content"]
    questions = sum(turn["role"] == "user" for turn in row.messages)
    return replace(
        row,
        call_ids=[],
        scene=_scene(row, system_prompt),
        references=row.references[1:],
        own_question=None if questions == 1 else "",
        answer_replies=1 if row.teacher else 0,
        answer_tokens=estimate_tokens(reply) if row.teacher else 0,
        reply_hash=None if row.reason else reply_hash(reply),
    )


def _scene(row: KeptRow, system_prompt: str) -> str | None:
    """Return what the row's recipe added after the system prompt."""
    content = row.messages[0]["content"]
    opening = f"{system_prompt}\n"
    return content.removeprefix(opening) if content.startswith(opening) else None


def _hand_over(inputs: GenerationInputs, waiting: set[StoragePath], shard: RecipeShard) -> None:
    output = inputs.output
    source = _waiting_folder(output) / shard.character.character_id / f"{shard.recipe}.parquet"
    if source not in waiting:
        return
    stored = read_kept(source)
    own_rows = list(_own_rows(inputs, shard, stored.rows))
    if not own_rows:
        return
    if not shard.kept_file(output).exists():
        write_kept(shard.file(output), KeptRows(own_rows, stored.line_texts))
    if not inputs.keeps_rows:
        return
    taken = {row.identity for row in own_rows}
    others = [row for row in stored.rows if row.identity not in taken]
    if others:
        write_kept(source, KeptRows(others, stored.line_texts))
    else:
        source.unlink()


def _own_rows(
    inputs: GenerationInputs, shard: RecipeShard, rows: Sequence[KeptRow]
) -> Iterator[KeptRow]:
    """Yield the rows that the shard would have made, with what its settings say about them."""
    teacher = shard.teacher_name
    system_prompt = render_system_prompt(shard.character, shard.config.prompts)
    imported_parts = inputs.imported.parts.get(shard.character.character_id, ())
    imported = {row_id for part in imported_parts for row_id in read_part(part, ["id"])["id"]}
    # Format 1 had only the review that the user asked for.
    has_new_review = any(checks.stands_in_for_rules for checks in shard.reviews())
    review = None if has_new_review else shard.review_digest()
    has_own_description = bool(inputs.cast_by_id[shard.character.character_id].description)
    for row in rows:
        content = row.messages[0]["content"]
        if row.teacher != teacher or row.id in imported:
            continue
        if has_own_description and (shard.character.description or "") not in content:
            continue
        is_deduplicated = bool(teacher) and row.own_question is None
        yield replace(
            row,
            scene=_scene(row, system_prompt) if content.startswith(system_prompt) else row.scene,
            similarity=shard.config.filters.similarity if is_deduplicated else None,
            review=review,
        )
