"""`rolecast run`: every stage, in order."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..cluster.connect import connected
from ..engine.generation.summary import Generated
from ..engine.judging.summary import Summary
from ..engine.teachers.local.loading import require_local_extra
from ..schemas.errors import OutOfBudget
from ..schemas.job import Job
from .generate import generate
from .judge import judge
from .loading import JobLike, load_job
from .train import Training, train


@dataclass(frozen=True)
class Ran:
    """A stage that the job gives nothing to do is None."""

    generated: Generated
    training: Training | None = None
    summary: Summary | None = None


def run(job: JobLike) -> Ran:
    """Generate, train and judge. Each stage reuses what an earlier run finished."""
    return list(stages(load_job(job)))[-1]


def stages(job: Job) -> Iterator[Ran]:
    """The results so far, after each stage.

    Data that the budget cut short is still trained on, and judged with the money set aside.
    """
    if job.students:
        require_local_extra()
    short, training = None, None
    with connected():
        try:
            generated = generate(job)
        except OutOfBudget as stop:
            if not (isinstance(stop.result, Generated) and stop.result.by_split.get("train")):
                raise
            short, generated = stop, stop.result
        yield Ran(generated)
        if job.students:
            yield Ran(generated, training := train(job))
        if job.judged and generated.by_split.keys() - {"train"}:
            yield Ran(generated, training, judge(job))
    if short:
        raise OutOfBudget(str(short))
