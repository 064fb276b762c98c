"""`rolecast judge`: score the students, their bases and other candidates on held-out samples."""

from ..engine.execution.executor import ExecutorFactory
from ..engine.history.progress_reporter import report_progress
from ..engine.history.recorder import RunRecorder
from ..engine.judging.judge_summary import JudgeSummary
from ..engine.judging.pipeline import JudgingPipeline
from ..engine.migration.migrate import migrate_files
from ..engine.models.identities import identify_models
from ..engine.progress import log
from ..engine.stopping import INTERRUPTED, finish_before_stopping, was_signalled
from ..engine.store.lock import lock_output
from ..engine.store.output import Output
from ..engine.store.table_files import table_files
from ..schemas.errors import StoppedEarly
from .executors import open_executor
from .job_file import JobLike, load_job


def judge(
    job: JobLike, *, same_model: bool = False, executor_factory: ExecutorFactory = open_executor
) -> JudgeSummary:
    """Publish `scores` and `summary.json`. Stored replies and verdicts are not bought again.

    After a budget stop or Ctrl-C it publishes what is finished and raises `StoppedEarly`.
    `same_model` is as in `generate`.
    """
    job = load_job(job)
    output = Output.for_new_run(job.output)
    recorder = RunRecorder("judge", job, output, same_model=same_model)
    # This raises if there are no samples, before the lock would create the output's folder.
    table_files(output, "samples")
    with lock_output(output), report_progress("judge", job, output) as progress:
        migrate_files(output)
        job = identify_models(job, output, "judge", same_model=same_model)
        pipeline = JudgingPipeline(job, output)
        for note in pipeline.notes:
            log(f"Note: {note}")
        for warning in pipeline.warnings():
            log(f"Warning: {warning}")
        with finish_before_stopping():
            progress.activity = "Preparing requests, or waiting for a model"
            with (
                executor_factory(output, job.workers, job.budget_usd) as executor,
                progress.following(executor),
            ):
                judged = pipeline.run(executor, recorder)
            progress.activity = "Writing the scores"
            summary = pipeline.publish(judged, executor, recorder)
            if was_signalled():
                raise StoppedEarly(INTERRUPTED, result=summary)
            return summary
