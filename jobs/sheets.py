"""`rolecast sheets` and `rolecast ratings`: people rate replies and audit samples."""

from collections.abc import Sequence
from pathlib import Path

from ..engine.judging.human.ratings import Ratings
from ..engine.judging.human.read_sheets import read_sheets
from ..engine.judging.human.sheet_keys import SheetKind, read_keys, store_key
from ..engine.judging.human.sheet_tasks import (
    SheetTask,
    audit_tasks,
    rating_tasks,
    shuffle_for_rater,
)
from ..engine.judging.human.summarise_ratings import summarise_ratings
from ..engine.judging.human.write_sheets import next_sheet_path, write_sheet
from ..engine.judging.withdrawal import current_ratings, current_summary
from ..engine.migration.leftovers import check_uploads_ended
from ..engine.progress import log
from ..engine.store.manifest import Manifest, read_one_version
from ..engine.store.output import Output
from ..schemas.errors import BadInput
from .job_file import JobLike, load_job


def sheets(
    job: JobLike, output: str | Path, *, raters: int = 1, questions: int = 100, audit: int = 100
) -> list[Path]:
    """Write a rating sheet and an audit sheet for each rater, into the folder `output`.

    Files that are there already stay as they are, and the new ones take the next numbers.
    """
    if raters < 1 or min(questions, audit) < 0:
        raise BadInput("raters must be 1 or more, and questions and audit 0 or more")
    if "://" in str(output):
        raise BadInput(f"{output}: sheets are written to a folder on this machine; name one")
    job = load_job(job)
    job_output = Output.at(job.output)
    check_uploads_ended(job_output)

    def read_tasks(_: Manifest) -> dict[SheetKind, list[SheetTask]]:
        return {
            "rating": rating_tasks(
                job_output, current_summary(job, job_output), job.seed, questions
            ),
            "audit": audit_tasks(job_output, job.seed, audit),
        }

    tasks_by_kind = read_one_version(job_output, read_tasks)
    remedy = "run `rolecast judge` with two or more candidates"
    if not any(tasks_by_kind.values()):
        raise BadInput(f"there is nothing to put on a sheet; {remedy}, or audit some samples")
    if questions and not tasks_by_kind["rating"]:
        log(f"There are no replies to rate, so only audit sheets are written. For both, {remedy}.")
    paths = []
    for kind, tasks in tasks_by_kind.items():
        if not tasks:
            continue
        for _ in range(raters):
            rater, path = next_sheet_path(Path(output), kind)
            rows, cells = zip(*shuffle_for_rater(tasks, job.seed, rater), strict=True)
            # The key comes first: a sheet without one would waste its rater's time.
            store_key(job_output, rows)
            write_sheet(path, kind, cells)
            paths.append(path)
    return paths


def ratings(job: JobLike, files: str | Path | Sequence[str | Path]) -> Ratings:
    """Read filled sheets, or folders of them, and write what they say to `ratings.json`."""
    job = load_job(job)
    output = Output.at(job.output)
    paths = [Path(files)] if isinstance(files, str | Path) else [Path(file) for file in files]
    answers = read_sheets(paths, read_keys(output))
    return current_ratings(job, output, summarise_ratings(output, answers))
