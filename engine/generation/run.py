"""One run of `generate`, after its replay: buy in batches, buy live, then publish."""

from dataclasses import replace
from itertools import chain

import polars as pl

from ...schemas.errors import OutOfBudget, StoppedEarly
from ..execution.executor import Executor
from ..history.recorder import RunRecorder
from ..history.run_record import RunRecord, published_record
from ..models.spending import reconcile_ledger
from ..progress import log
from ..shard_stats import MIN_FAILURES_AT_END, ShardStats
from ..stopping import INTERRUPTED, was_signalled
from ..store.calls import update_calls
from ..store.ownership import table_contents
from ..store.publication import Publication, open_publication
from ..store.table_files import DamagedTable, is_intact, is_published, published_run
from ..store.tables import scan_table
from .batch_rounds import buy_in_batches
from .budget_passes import buy_within_budget
from .changes import change_notes, sample_changes
from .exclusions import check_exclusions
from .inputs import GENERATED_TABLES
from .material import count_material
from .pipeline import GenerationPipeline
from .publish import add_tables, content_key
from .stopped_models import check_models, has_several_models, stop_if_work_is_left
from .summary import GenerateResult, summarise


def run_generation(
    pipeline: GenerationPipeline, executor: Executor, recorder: RunRecorder
) -> RunRecord | None:
    """Buy the replies that a replayed generation lacks.

    If nothing has changed since the tables were published, return the record of that run.
    """
    job = pipeline.inputs.job
    if is_published(pipeline.inputs.output, "samples"):
        _check_exclusions(pipeline)
    unchanged = _unchanged_run(pipeline) if pipeline.finished else None
    if unchanged is None:
        for note in change_notes(pipeline, sample_changes(pipeline)):
            log(note)
    if not pipeline.finished:
        recorder.write_started()
    executor.outlives_models = has_several_models(job)
    buy_in_batches(pipeline, executor)
    if not pipeline.finished and not executor.stopped:
        reconcile_ledger(job, pipeline.inputs.output)
        check_models(job, executor)
        if job.budget_usd is None:
            pipeline.attribute(executor.run_live)
            count_material(pipeline, executor.replay)
            pipeline.run_pass(executor.run_live)
        else:
            buy_within_budget(pipeline, executor, job.budget_usd)
    stop_if_work_is_left(pipeline, executor)
    return unchanged


def publish_and_summarise(
    pipeline: GenerationPipeline,
    recorder: RunRecorder,
    spent: ShardStats,
    stopped: Exception | None,
    unchanged: RunRecord | None = None,
) -> GenerateResult:
    """Publish the tables, unless they are those of the `unchanged` run, and return the summary.

    Raises `StoppedEarly` with the summary if the run stopped, was signalled or made no sample.
    """
    summary = _publish(pipeline, recorder, spent, stopped, unchanged)
    if was_signalled():
        raise StoppedEarly(INTERRUPTED, result=summary)
    if not summary.kept:
        raise StoppedEarly("no sample was made; the summary says why.", result=summary)
    return summary


def _publish(
    pipeline: GenerationPipeline,
    recorder: RunRecorder,
    spent: ShardStats,
    stopped: Exception | None,
    unchanged: RunRecord | None,
) -> GenerateResult:
    """A stopped run replaces the published tables only if it accounts for every sample in them.

    Otherwise its own go under `unfinished/`, until a run finishes.
    """
    output = pipeline.inputs.output
    reason = stopped or pipeline.stats().failure_message(MIN_FAILURES_AT_END)
    error_class = OutOfBudget if isinstance(reason, OutOfBudget) else StoppedEarly
    update_calls(output)
    if not reason and not output.preview:
        # A new output can only now be told to lack a sample, since the run may have made it.
        _check_exclusions(pipeline)
    if not reason and unchanged:
        with open_publication(output) as publication:
            publication.remove_unfinished(GENERATED_TABLES)
        recorder.write_unchanged(spent, unchanged)
        return summarise(pipeline, spent, output)
    with open_publication(output) as publication:
        add_tables(pipeline, publication)
        if not reason:
            publication.remove_unfinished(GENERATED_TABLES)
        elif not _accounts_for_published(publication):
            if obstacle := _obstacle_to_unfinished(publication):
                recorder.write_unpublished(spent, reason)
                raise error_class(f"{reason}\n{obstacle}, so the earlier run's tables still stand.")
            publication.divert_to_unfinished()
        key = None if reason else content_key(pipeline)
        recorder.add_generation(publication, spent, reason, content_key=key)
    summary = summarise(pipeline, spent, publication.output)
    if not reason:
        return summary
    if summary.unfinished:
        reason = (
            f"{reason}\nThe earlier run's tables still stand, in {output.folder}. "
            f"This run's are in {publication.output.folder} until it is finished; "
            "`rolecast report --unfinished` shows them."
        )
    raise error_class(str(reason), result=summary)


def _check_exclusions(pipeline: GenerationPipeline) -> None:
    inputs = pipeline.inputs
    check_exclusions(inputs.job, inputs.output, chain(*inputs.imported.parts.values()))


def _unchanged_run(pipeline: GenerationPipeline) -> RunRecord | None:
    """Return the record of the run that published the tables, if this run's would be the same."""
    output = pipeline.inputs.output
    record = published_record(output)
    if not (record and record.content_key and record.content_key == content_key(pipeline)):
        return None
    is_whole = all(
        is_intact(output, name) and published_run(output, name) == record.id
        for name in GENERATED_TABLES
    )
    return record if is_whole else None


def _accounts_for_published(publication: Publication) -> bool:
    """Whether each published sample is among the new samples or rejects."""
    if not is_published(publication.output, "samples"):
        return True
    try:
        published = scan_table(publication.output, "samples").select("id")
    except DamagedTable:
        return False
    new_ids = pl.concat(publication.scan(name).select("id") for name in ("samples", "rejects"))
    return published.join(new_ids, on="id", how="anti").head(1).collect().is_empty()


def _obstacle_to_unfinished(publication: Publication) -> str | None:
    """Return why nothing is published under `unfinished/`, if there is a reason."""
    if publication.scan("samples").head(1).collect().is_empty():
        return "No sample was finished"
    unfinished = replace(publication.output, unfinished=True)
    for name in GENERATED_TABLES:
        if users_files := table_contents(unfinished, name).users:
            return f"This run's tables would replace your {users_files[0]}"
    return None
