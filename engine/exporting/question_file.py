"""Exporting what candidates are asked, so that a file of answers can be made elsewhere."""

from pathlib import Path

import polars as pl

from ...schemas.job import Job
from ..judging.likeness.plan import system_prompts
from ..judging.questions import held_out_samples, published_cues
from ..store.output import Output
from .export_stats import ExportStats
from .row_io import RowWriter, stream_rows


def write_questions(job: Job, output: Output, folder: Path) -> ExportStats:
    """Write the held-out questions and the cues of likeness, without their answers."""
    stats = ExportStats()
    path = folder / "questions.jsonl"
    turns = pl.col("messages").list
    questions = held_out_samples(output).select(
        sample_id="id", character="character", messages=turns.head(turns.len() - 1)
    )
    cues = published_cues(job, output)
    prompts = system_prompts(job, output, cues)
    with RowWriter() as writer:
        for row in stream_rows(questions):
            writer.write(path, row)
            stats.written["questions"] += 1
        for cue in cues:
            messages = cue.chat(prompts[cue.character.character_id])
            writer.write(
                path, {"sample_id": cue.id, "character": cue.character.name, "messages": messages}
            )
            stats.written["cues"] += 1
    stats.notes.append(
        "Add a `reply` to each line, and name the file in `judge.candidates` as `{answers: FILE}`. "
        "Reply to each line by itself: a later cue shows an earlier one's real line."
    )
    return stats
