"""`rolecast report`: write an output as one HTML page. It takes no lock and starts no model."""

from dataclasses import replace

from ..engine.migration.leftovers import check_uploads_ended
from ..engine.reporting.page import write_report
from ..engine.store.output import Output
from ..engine.store.storage.storage_path import StoragePath
from ..engine.store.table_files import is_published
from ..schemas.errors import BadInput
from ..schemas.job import Job
from .job_file import JobLike, load_job


def report(job: JobLike, *, preview: bool = False, unfinished: bool = False) -> StoragePath:
    """Write `report.html` in the job's output, and return its path.

    It shows the preview if `preview` is set, or if the output has no other samples. With
    `unfinished` it shows what a stopped run published beside finished work, and is written there.
    """
    job = load_job(job)
    return write_report(job, shown_version(job, preview=preview, unfinished=unfinished))


def shown_version(job: Job, *, preview: bool, unfinished: bool) -> Output:
    """Return the version of the output that a page shows. Raises `BadInput` if there is none."""
    output = Output.at(job.output)
    check_uploads_ended(output)
    preview_output = replace(output, preview=True)
    if preview or (is_published(preview_output, "samples") and not is_published(output, "samples")):
        output = preview_output
    if not is_published(output, "characters"):
        command = "generate --preview N" if preview else "generate"
        raise BadInput(f"{output.root}: nothing to report yet; run `rolecast {command}` first")
    if unfinished:
        output = replace(output, unfinished=True)
        if not is_published(output, "samples") and not is_published(output, "scores"):
            raise BadInput(f"{output.folder}: no run has left work here; leave out --unfinished")
    return output
