"""`rolecast export`: write the samples, the cast or a student for other programs. Needs no Ray."""

import os
from dataclasses import dataclass
from pathlib import Path

from ..engine.characters.conditions import Condition
from ..engine.exporting.cards.cards_export import write_character_cards
from ..engine.exporting.chat_formats import (
    write_alpaca,
    write_messages,
    write_preference,
    write_prompt_completion,
    write_sharegpt,
)
from ..engine.exporting.export_dir import export_dir
from ..engine.exporting.export_rolebench import write_rolebench
from ..engine.exporting.export_stats import ExportStats
from ..engine.exporting.exported_rows import ExportedRows
from ..engine.exporting.exported_student import choose_student
from ..engine.exporting.gguf.gguf_export import write_gguf_export
from ..engine.exporting.gguf.quantizations import QUANTIZATIONS
from ..engine.exporting.hf_dataset import write_hf_dataset
from ..engine.exporting.merged_model import write_merged_model
from ..engine.exporting.question_file import write_questions
from ..engine.generation.exclusions import check_exclusions_applied
from ..engine.migration.leftovers import check_uploads_ended
from ..engine.migration.students import migrate_students
from ..engine.store.manifest import Manifest, read_one_version
from ..engine.store.output import Output
from ..engine.store.table_files import table_files
from ..schemas.errors import BadInput
from .job_file import JobLike, load_job

_WRITERS = {
    "messages": write_messages,
    "prompt-completion": write_prompt_completion,
    "sharegpt": write_sharegpt,
    "alpaca": write_alpaca,
    "rolebench": write_rolebench,
    "hf": write_hf_dataset,
}
_SAMPLE_FORMATS = (*_WRITERS, "preference", "cards")
MODEL_FORMATS = ("merged", "gguf")
FORMATS = (*_SAMPLE_FORMATS, "questions", *MODEL_FORMATS)
DTYPES = ("float32", "bfloat16", "float16")


@dataclass(frozen=True)
class ExportResult:
    """Where an export was written, what it holds, and what it left out."""

    format: str
    path: Path
    written: dict[str, int]
    """Rows by split; or the number of `cards`, `questions`, `cues` or a model's `characters`."""
    left_out: dict[str, int]
    """Counts by a phrase that says what was left out and why."""
    remarks: list[str]
    """What was left out or altered, and what the program that reads it needs."""

    def __str__(self) -> str:
        counts = ", ".join(f"{name} {count:,}" for name, count in self.written.items())
        return "\n".join(
            [f"Wrote {self.format} to the folder {self.path}: {counts}", *self.remarks]
        )


def export(
    job: JobLike,
    format: str,
    output: str | Path,
    *,
    only: str | None = None,
    student: str | None = None,
    character: str | None = None,
    dtype: str | None = None,
    quantize: str | None = None,
) -> ExportResult:
    """Export a job's results to the folder `output`, replacing only an earlier export.

    `only` is an SQL condition on the samples, as in `generate`'s `redo`.

    `merged` and `gguf` take `student` if the job has several, and `character` if it has an adapter
    for each. The weights' type is `dtype` for `merged`, float32 if left out, and `quantize` for
    `gguf`, f16 if left out.
    """
    _check_arguments(format, output, student, character, dtype, quantize)
    if only is not None and format not in _SAMPLE_FORMATS:
        raise BadInput(f"--only chooses samples, and --format {format} writes none")
    condition = None if only is None else Condition("--only", only)
    job = load_job(job)
    job_output = Output.at(job.output)
    target = Path(os.path.realpath(os.path.expanduser(output)))
    # This raises if there are no samples yet, before any folder is made.
    table_files(job_output, "samples")
    check_uploads_ended(job_output)
    if format in MODEL_FORMATS:
        migrate_students(job_output)
    if format != "merged":
        check_exclusions_applied(job, job_output)

    def write(_: Manifest) -> ExportStats:
        rows = ExportedRows(job_output, condition)
        with export_dir(target, job_output, format) as folder:
            if format == "merged":
                chosen = choose_student(job, job_output, student, character)
                stats = write_merged_model(job, job_output, folder, chosen, dtype or "float32")
            elif format == "gguf":
                chosen = choose_student(job, job_output, student, character)
                stats = write_gguf_export(job, job_output, folder, chosen, quantize or "f16")
            elif format == "preference":
                stats = write_preference(job, rows, folder)
            elif format == "cards":
                stats = write_character_cards(job, rows, folder)
            elif format == "questions":
                stats = write_questions(job, job_output, folder)
            else:
                stats = _WRITERS[format](rows, folder)
            if not stats.written:
                raise BadInput(
                    f"{job_output.root}: there is nothing to export; run `rolecast generate`"
                )
        return stats

    stats = read_one_version(job_output, write)
    return ExportResult(
        format=format,
        path=target,
        written=dict(stats.written),
        left_out={what: count for what, count in stats.left_out.items() if count},
        remarks=stats.remarks(),
    )


def _check_arguments(
    format: str,
    output: str | Path,
    student: str | None,
    character: str | None,
    dtype: str | None,
    quantize: str | None,
) -> None:
    if format not in FORMATS:
        raise BadInput(f"unknown format '{format}'; choose among {', '.join(FORMATS)}")
    if format not in MODEL_FORMATS and (student or character):
        raise BadInput("--student and --character are only for --format merged or gguf")
    if format != "merged" and dtype:
        raise BadInput("--dtype is only for --format merged; gguf takes --quantize")
    if format != "gguf" and quantize:
        raise BadInput("--quantize is only for --format gguf")
    if quantize and quantize.lower() not in QUANTIZATIONS:
        raise BadInput(f"unknown type '{quantize}'; choose among {', '.join(QUANTIZATIONS)}")
    if dtype not in (None, *DTYPES):
        raise BadInput(f"unknown dtype '{dtype}'; choose among {', '.join(DTYPES)}")
    if "://" in str(output):
        raise BadInput("--output takes a folder on this machine; export there, then upload it")
