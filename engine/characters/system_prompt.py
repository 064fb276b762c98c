"""The system prompt that a student is trained with, and is used with afterwards."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from ...schemas.records import Character
from ..store.output import Output
from ..store.tables import scan_table
from ..templates import Prompts


def render_system_prompt(character: Character, prompts: Prompts) -> str:
    """Render a character's system prompt from the `student` template.

    The user's `style` follows it, unless the template has placed it: a pinned one may not. So does
    the chapter, by which one student tells a character's versions apart.
    """
    described = replace(character, description=character.description or "")
    text = prompts.text("student", character.language, character=described)
    style = (character.style or "").strip()
    if style not in text:
        text = f"{text}\n{style}"
    if character.as_of is not None:
        chapter = prompts.text("student_chapter", character.language, character=described)
        text = f"{text}\n{chapter}".strip()
    return text


def published_system_prompt(output: Output, character_id: str) -> str:
    """Return one character's entry of `published_system_prompts`, or "" if they have none."""
    prompts = published_system_prompts(output, pl.col("character_id") == character_id)
    return prompts.get(character_id, "")


def published_system_prompts(output: Output, *conditions: pl.Expr) -> dict[str, str]:
    """Return the samples' system prompts by character id, without the scenes that recipes add.

    The template may have changed since the samples were made, so this reads what the student saw.
    """
    first_turn = pl.col("messages").list.first().struct
    samples = scan_table(output, "samples").filter(
        *conditions, first_turn.field("role") == "system"
    )
    prompts = samples.select("character_id", first_turn.field("content")).unique()
    grouped = prompts.group_by("character_id").agg("content").collect(engine="streaming")
    return {character_id: _common_opening(texts) for character_id, texts in grouped.iter_rows()}


def _common_opening(prompts: Sequence[str]) -> str:
    """Return the lines that all the prompts open with, or the shortest prompt if there are none."""
    common = []
    for lines in zip(*(prompt.split("\n") for prompt in prompts), strict=False):
        if len(set(lines)) > 1:
            break
        common.append(lines[0])
    return "\n".join(common) or min(sorted(prompts), key=len)
