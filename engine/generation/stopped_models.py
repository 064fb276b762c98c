"""Going on with the recipes whose models work when another model stops, and saying what stopped."""

from ...schemas.errors import StoppedEarly
from ...schemas.job import Job
from ..execution.executor import Executor
from ..models.api.preflight import Unreachable
from ..models.backend import ModelStopped
from .pipeline import GenerationPipeline


def has_several_models(job: Job) -> bool:
    """Return whether some of the job's work could go on without one of its models."""
    models = filter(None, [job.teacher, *job.models("generate")])
    return len({model.key for model in models}) > 1


def check_models(job: Job, executor: Executor) -> None:
    """Raise for a wrong key or node before anything is spent, and stop the unreachable models.

    A server that cannot be reached is bad input only if that leaves no recipe to work on.
    """
    models = {model.key: model for model in job.models("generate")}
    unreachable: dict[str, Unreachable] = {}
    for key, model in models.items():
        if model.kind == "api" and key not in executor.stopped_models:
            try:
                executor.check_models([model])
            except Unreachable as error:
                unreachable[key] = error
    if unreachable and all(
        any(model.key in unreachable for model in job.models_of(options))
        for options in job.recipes.chosen().values()
    ):
        raise next(iter(unreachable.values()))
    for key, error in unreachable.items():
        executor.stop(ModelStopped.of(key, error))
    executor.check_models([models[key] for key in models if key not in executor.stopped_models])


def stop_if_work_is_left(pipeline: GenerationPipeline, executor: Executor) -> None:
    """End the run as stopped early, if a model that has stopped leaves work undone."""
    if not executor.stopped_models or pipeline.finished:
        return
    reasons = "\n".join(dict.fromkeys(map(str, executor.stopped_models.values())))
    if executor.stopped:
        executor.stopped = type(executor.stopped)(f"{executor.stopped}\n{reasons}")
    else:
        waiting = ", ".join(_unfinished_recipes(pipeline))
        summary = f"Unfinished: {waiting}. The work that needs no stopped model is done."
        executor.stop(StoppedEarly(f"{reasons}\n{summary}"))


def _unfinished_recipes(pipeline: GenerationPipeline) -> list[str]:
    unfinished = set()
    for key in pipeline.targets:
        run = pipeline.runs.get(key)
        pool = pipeline.pools.states.get(key.pool_key)
        if run is None or not run.result.finished or (pool and pool.unfinished):
            unfinished.add(key.recipe)
    return sorted(unfinished) or list(pipeline.inputs.recipes)
