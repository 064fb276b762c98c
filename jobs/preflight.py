"""The checks that `run` makes of its later stages, before the first one starts."""

from ..engine.judging.schedule import judge_model
from ..engine.store.output import Output
from ..engine.training.dataset import max_sample_length
from ..engine.training.students import training_records
from ..schemas.errors import BadInput
from ..schemas.job import Job
from ..schemas.models import ModelSpec
from .executors import open_executor
from .generate import open_generation


def check_later_stages(job: Job) -> None:
    """Raise `BadInput` for a wrong student or judge, before any money or hours are spent."""
    output = Output.at(job.output)
    untrained = [name for name in job.students if not _is_trained(job, output, name)]
    for name in untrained:
        _check_student(job, name)
    models = _unchecked_judging_apis(job)
    if not models:
        return
    try:
        with open_executor(output, job.workers, job.budget_usd) as executor:
            executor.check_models(models)
            if executor.stopped:
                raise executor.stopped
    except BadInput as error:
        # A job whose journal holds every verdict needs no judge. `judge` finds that out itself.
        if untrained or not _is_generated(job):
            raise BadInput(f"judging would fail, so nothing was bought: {error}") from None


def _unchecked_judging_apis(job: Job) -> list[ModelSpec]:
    """List the API models that judging will call, and that `generate` does not check."""
    if not job.has_judging:
        return []
    judging = job.judge
    models: list[ModelSpec | None] = [
        candidate for candidate in judging.candidates.values() if isinstance(candidate, ModelSpec)
    ]
    if judging.sample or judging.interviews or judging.personality:
        models.append(judge_model(job))
    if judging.include_teacher:
        models.append(job.teacher)
    if judging.interviews:
        models.append(judging.interviews.interviewer)
    if judging.playtest:
        models.append(judging.playtest.player_model)
    checked = {model.without_fallback().key for model in job.models("generate")}
    apis = [model.without_fallback() for model in models if model and model.kind == "api"]
    return [model for model in apis if model.key not in checked]


def _is_generated(job: Job) -> bool:
    if not job.generates:
        return True
    with open_generation(job) as (pipeline, _):
        return pipeline.finished


def _is_trained(job: Job, output: Output, name: str) -> bool:
    """Return whether the student has weights from the base model that the job names now."""
    student = job.students[name]
    try:
        record = training_records(output, name, student)[0]
    except BadInput:
        return False
    return record.model == student.model and record.settings["revision"] == student.revision


def _check_student(job: Job, name: str) -> None:
    try:
        # This reads the model's configuration, which fails for a wrong name.
        max_sample_length(job.students[name])
    except BadInput as error:
        raise BadInput(f"students.{name}: {error}") from None
