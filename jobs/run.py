"""`rolecast run`: every stage, in order."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace

import polars as pl

from ..engine.generation.summary import GenerateResult
from ..engine.judging.judge_summary import JudgeSummary
from ..engine.judging.questions import published_cues
from ..engine.judging.summarise import read_summary
from ..engine.models.hf.loading import require_local_extra
from ..engine.progress import log
from ..engine.stopping import stop_at_once
from ..engine.store.output import Output
from ..engine.store.storage.storage_path import StoragePath
from ..schemas.errors import BadInput, OutOfBudget, StoppedEarly
from ..schemas.job import Job
from .executors import shared_connection
from .generate import generate
from .job_file import JobLike, load_job
from .judge import judge
from .preflight import check_later_stages
from .report import report
from .train import TrainResult, train


@dataclass(frozen=True)
class RunResult:
    """The result of each stage, or None for one that the job gives nothing to do."""

    generated: GenerateResult
    training: TrainResult | None = None
    summary: JudgeSummary | None = None
    report: StoragePath | None = None

    def table(self, name: str) -> pl.LazyFrame:
        """Open a table of the output, such as `samples` or `scores`."""
        return self.generated.table(name)


def run(job: JobLike, *, same_model: bool = False) -> RunResult:
    """Generate, train, judge and report. Each stage reuses what an earlier run finished.

    `same_model` is as in `generate`.
    """
    results = list(run_stages(load_job(job), same_model=same_model))
    return results[-1]


def run_stages(job: Job, *, same_model: bool = False) -> Iterator[RunResult]:
    """Yield the results so far after each stage. A run that stops early still writes its report."""
    result = None
    try:
        for result in _generate_train_judge(job, same_model):
            yield result
    except StoppedEarly as stop:
        # Without a result, the published tables are an earlier run's.
        has_result = result or stop.result
        unfinished = _is_beside_finished_work(job, stop.result)
        path = _try_report(job, unfinished=unfinished) if has_result else None
        if path:
            log(f"Report of what there is so far: {path}")
        raise
    assert result
    if path := _try_report(job):
        yield replace(result, report=path)


def _generate_train_judge(job: Job, same_model: bool) -> Iterator[RunResult]:
    """Run the stages before the report.

    Samples that the budget cut short are still trained on, and judged with the money set aside.
    `OutOfBudget` is raised after that, or at once if they did not replace an earlier run's.
    """
    if job.students:
        require_local_extra()
    out_of_budget = None
    has_later_stages = job.students or job.has_judging
    if has_later_stages:
        log("Checking what training and judging will need.")
    with stop_at_once(), shared_connection() if has_later_stages else nullcontext():
        check_later_stages(job)
        try:
            generated = generate(job, same_model=same_model)
        except OutOfBudget as stop:
            if not isinstance(stop.result, GenerateResult):
                raise
            if stop.result.unfinished or not stop.result.by_split.get("train"):
                raise
            out_of_budget = stop
            generated = stop.result
        result = RunResult(generated)
        yield result

        if job.students:
            result = replace(result, training=train(job))
            yield result

        held_out_splits = generated.by_split.keys() - {"train"}
        if job.has_judging and (held_out_splits or job.judge.playtest or _has_cues(job)):
            result = replace(result, summary=judge(job, same_model=same_model))
            yield result
    if out_of_budget:
        # Without its `result`, which has been yielded already and would be printed again.
        raise OutOfBudget(str(out_of_budget))


def _has_cues(job: Job) -> bool:
    return bool(published_cues(job, Output.at(job.output)))


def _is_beside_finished_work(job: Job, result: object) -> bool:
    """Whether a stopped stage published this result under `unfinished/`."""
    if isinstance(result, JudgeSummary):
        unfinished = read_summary(Output(Output.at(job.output).root, unfinished=True))
        return unfinished is not None and unfinished.run == result.run
    return isinstance(result, GenerateResult) and result.unfinished


def _try_report(job: Job, *, unfinished: bool = False) -> StoragePath | None:
    """Write the report. A failure is only logged, so that it cannot hide how the run ended."""
    try:
        return report(job, unfinished=unfinished)
    except (BadInput, StoppedEarly, OSError) as error:
        log(f"No report: {error}")
        return None
