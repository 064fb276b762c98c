"""`rolecast generate`: make the data set."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

from ..engine.characters.player_pairs import read_players
from ..engine.execution.executor import Executor, ExecutorFactory
from ..engine.garbage import collecting_seldom
from ..engine.generation.counting import count_live
from ..engine.generation.dry_run import dry_run
from ..engine.generation.inputs import GenerationInputs
from ..engine.generation.material import count_material
from ..engine.generation.pipeline import GenerationPipeline
from ..engine.generation.read_cast import size_of_sources
from ..engine.generation.recipe_shard import RecipeShard
from ..engine.generation.run import publish_and_summarise, run_generation
from ..engine.generation.selection import Selection
from ..engine.generation.summary import GenerateResult
from ..engine.history.progress_reporter import report_progress
from ..engine.history.recorder import RunRecorder
from ..engine.history.run_counts import RunCounts
from ..engine.judging.answer_sampling import pin_local_sampling
from ..engine.judging.evaluations.eval_questions import EvalQuestions
from ..engine.migration.migrate import migrate
from ..engine.migration.samples import hand_over_rows
from ..engine.models.identities import identify_models
from ..engine.shard_stats import ShardStats
from ..engine.stopping import finish_before_stopping
from ..engine.store.lock import lock_output
from ..engine.store.output import Output
from ..schemas.errors import BadInput
from ..schemas.job import Job
from ..schemas.records import Character
from .executors import open_executor, open_inline_executor, warm_executor
from .job_file import JobLike, load_job

_MAX_SHARE_INLINE = 0.1
_MAX_SAMPLES_INLINE = 5000
_SHARDS_REPLAYED_FIRST = 40
_MAX_BYTES_READ_BEFORE_RAY = 1 << 20


@collecting_seldom()
def generate(
    job: JobLike,
    *,
    preview: int | None = None,
    redraft: bool = False,
    only: str | None = None,
    redo: str | None = None,
    same_model: bool = False,
    executor_factory: ExecutorFactory = open_executor,
) -> GenerateResult:
    """Buy what the journal lacks, and publish the tables.

    `preview` caps each shard at that many samples, and publishes under `OUT/preview`. `redraft`
    sets the kept samples and the pins aside first. After publishing what is finished, raises
    `StoppedEarly` if the run could not go on or made no sample; its `result` is the summary.

    `only` and `redo` are SQL conditions: the run works on what matches, and leaves the rest of the
    tables as they are. `redo` buys new replies for the samples that match.

    `same_model` says that a server whose model cannot be told is the one whose replies are stored.
    """
    if preview is not None and preview < 1:
        raise BadInput("--preview takes the number of samples for each character and recipe")
    selection = Selection.parse(only, redo)
    if selection and redraft:
        raise BadInput("--redraft sets every sample aside, so it takes neither --only nor --redo")
    if redo and preview:
        raise BadInput("--redo replaces published samples, so it takes no --preview")
    job = load_job(job)
    output = Output.for_new_run(job.output, preview=preview is not None)
    flags = {"preview": preview, "redraft": redraft, "only": only, "redo": redo}
    recorder = RunRecorder("generate", job, output, **flags, same_model=same_model)
    with (
        lock_output(output),
        report_progress("generate", job, output) as progress,
        ExitStack() as early_start,
    ):
        if executor_factory is open_executor and _starts_ray_first(job, output):
            warming = warm_executor(output, job.workers, RecipeShard)
            executor_factory = early_start.enter_context(warming)
        pipeline = _read_inputs(
            job,
            output,
            preview,
            redraft=redraft,
            same_model=same_model,
            counts=progress.counts,
            selection=selection,
        )
        if not job.generates:
            return publish_and_summarise(pipeline, recorder, ShardStats(), stopped=None)
        with finish_before_stopping():
            progress.activity = "Checking what is stored"
            progress.announce()
            with (
                early_start,
                _replayed(pipeline, executor_factory, to_buy=True) as executor,
                progress.following(executor),
            ):
                progress.activity = "Preparing requests, or waiting for a model or a batch"
                executor.on_shard_counts = partial(count_live, pipeline.counts)
                unchanged = run_generation(pipeline, executor, recorder)
            progress.activity = "Writing the tables"
            # Publishing is the run's peak of memory, so the workers and a local Ray end first.
            return publish_and_summarise(
                pipeline, recorder, executor.spent, executor.stopped, unchanged
            )


@contextmanager
def open_generation(
    job: Job,
    executor_factory: ExecutorFactory = open_executor,
    *,
    same_model: bool = False,
    selection: Selection | None = None,
) -> Iterator[tuple[GenerationPipeline, Executor]]:
    """Lock the output and find out what is missing, without changing any kept sample."""
    output = Output.for_new_run(job.output)
    with lock_output(output):
        pipeline = _read_inputs(
            job, output, same_model=same_model, planning=True, selection=selection
        )
        with _replayed(pipeline, executor_factory) as executor:
            yield pipeline, executor


@contextmanager
def _replayed(
    pipeline: GenerationPipeline, executor_factory: ExecutorFactory, *, to_buy: bool = False
) -> Iterator[Executor]:
    """Open an executor, and replay the journal. A small plan or update needs no Ray.

    With `to_buy`, a new output is replayed only far enough to know that it lacks replies.
    """
    job = pipeline.inputs.job
    output = pipeline.inputs.output
    is_small_plan = not to_buy and pipeline.job_samples <= _MAX_SAMPLES_INLINE
    if executor_factory is open_executor and (is_small_plan or _is_small_update(pipeline)):
        executor_factory = open_inline_executor
    with executor_factory(output, job.workers, job.budget_usd) as executor:
        starts_early = to_buy and _can_start_early(pipeline)
        if starts_early:
            pipeline.run_pass(executor.replay, max_shards=_SHARDS_REPLAYED_FIRST)
        if pipeline.finished or not starts_early:
            pipeline.run_pass(executor.replay)
        if not pipeline.finished:
            dry_run(pipeline, executor.replay)
            count_material(pipeline, executor.replay)
        yield executor


def _starts_ray_first(job: Job, output: Output) -> bool:
    """Return whether Ray is sure to be needed, and can start during a long reading.

    With short sources, a mistake in the job is better told at once.
    """
    has_api_teacher = job.generates and job.teacher and job.teacher.kind == "api"
    if not has_api_teacher or job.budget_usd is not None or output.kept.exists():
        return False
    return size_of_sources(job, output) > _MAX_BYTES_READ_BEFORE_RAY


def _can_start_early(pipeline: GenerationPipeline) -> bool:
    """Return whether nothing is stored, and nothing needs each character's requests beforehand.

    A budget and a batch do, and the user's own templates are tried on each before any is bought.
    """
    job = pipeline.inputs.job
    output = pipeline.inputs.output
    if len(pipeline.targets) <= _SHARDS_REPLAYED_FIRST or job.budget_usd is not None or job.prompts:
        return False
    has_batch = any(model and model.batch for model in (job.teacher, *job.models("generate")))
    return not (has_batch or output.journal.exists() or output.kept.exists())


def _is_small_update(pipeline: GenerationPipeline) -> bool:
    """Return whether this process can do what is left sooner than Ray would start."""
    job = pipeline.inputs.job
    output = pipeline.inputs.output
    if not output.kept.exists():
        return False
    with open_inline_executor(output, job.workers, job.budget_usd) as executor:
        to_rebuild = pipeline.samples_to_rebuild(executor.replay)
        limit = min(_MAX_SHARE_INLINE * pipeline.job_samples, _MAX_SAMPLES_INLINE)
        if not pipeline.attributed or to_rebuild > limit:
            return False
        if all(model.kind == "api" for model in job.models("generate")):
            return True
        # A local model must run where the cluster would put it.
        pipeline.run_pass(executor.replay)
        return pipeline.finished


def _read_inputs(
    job: Job,
    output: Output,
    preview: int | None = None,
    *,
    redraft: bool = False,
    same_model: bool = False,
    planning: bool = False,
    counts: RunCounts | None = None,
    selection: Selection | None = None,
) -> GenerationPipeline:
    def check_judge_files(cast: Sequence[Character]) -> None:
        # Reading them raises for a mistake that `judge` would meet after the money is spent.
        EvalQuestions(job, output, cast)
        if job.judge.playtest:
            read_players(job.judge.playtest, cast)

    if job.generates:
        job = identify_models(job, output, "generate", same_model=same_model, save=not planning)
    migrate(job, output, planning=planning, redraft=redraft)
    inputs = GenerationInputs(
        job, output, redraft=redraft, keeps_rows=not planning, check_cast=check_judge_files
    )
    if redraft:
        # With no pin, the journal's earlier answers would keep judging greedy.
        pin_local_sampling(output)
    return GenerationPipeline(inputs, preview, partial(hand_over_rows, inputs), counts, selection)
