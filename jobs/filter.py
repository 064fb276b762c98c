"""`rolecast filter`: run the filters over any chat file. Only a review starts Ray."""

from pathlib import Path

from ..engine.datasets.filtering import FilterResult, filter_chat_file
from ..engine.datasets.row_filter import RowFilter
from ..engine.datasets.row_review import RowReview
from ..engine.execution.executor import ExecutorFactory
from ..engine.filters.chain import custom_filters
from ..engine.store.output import Output
from ..schemas.filters import Filters
from .executors import open_executor
from .job_file import JobLike, load_job


def filter_file(
    path: str | Path,
    output: str | Path,
    *,
    filters: Filters | None = None,
    job: JobLike | None = None,
    same_model: bool = False,
    executor_factory: ExecutorFactory = open_executor,
) -> FilterResult:
    """Sort the file's rows into `samples/` and `rejects/`, each row with all of its fields.

    The settings are `filters`, or else those of `job`. If a review cannot be finished, the rows
    that it did not reach are rejects, and `StoppedEarly` is raised after publishing.
    `same_model` is as in `generate`.
    """
    loaded_job = load_job(job) if job else None
    destination = Output.for_new_run(output)
    if filters is None:
        filters = loaded_job.filters if loaded_job else Filters()
    folder = loaded_job.folder if loaded_job else Path.cwd()
    # A teacher also reviews the rows whose language has no rules, as in `generate`.
    has_teacher = bool(loaded_job and loaded_job.teacher)
    can_review = bool(filters.review) or (has_teacher and filters.review is not False)
    row_filter = RowFilter(filters, custom_filters(filters, folder), can_review=can_review)
    review = RowReview(filters, loaded_job, executor_factory, same_model) if can_review else None
    return filter_chat_file(Path(path), destination, row_filter, review)
