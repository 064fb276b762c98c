"""`rolecast plan`: what generating and judging have still to spend. It spends nothing itself."""

import json
from dataclasses import asdict, dataclass, field

from ..engine.execution.executor import Executor, ExecutorFactory
from ..engine.generation.changes import SampleChanges, change_notes, sample_changes
from ..engine.generation.estimate import estimate
from ..engine.generation.judging_cost import judging_cost
from ..engine.generation.pipeline import GenerationPipeline
from ..engine.generation.selection import Selection
from ..engine.judging.pipeline import JudgingPipeline
from ..engine.models.cost import Cost
from ..engine.models.identities import identify_models
from ..engine.models.spending import counted_usd
from ..engine.progress import format_duration, log
from ..engine.store.output import Output
from ..schemas.errors import BadInput
from .executors import open_executor
from .generate import open_generation
from .job_file import JobLike, load_job

_JUDGING_STEP = "judge"
_ROW = "{:18}{:>10}{:>15}{:>15}{:>10}{:>10}"


@dataclass(frozen=True)
class Plan:
    """The estimated cost of what a job has still to generate and judge, beside its budget."""

    total: Cost
    steps: dict[str, Cost]
    """The cost of each recipe, the profiles and instructions that they wait on, and `judge`."""
    spent_usd: float
    budget_usd: float | None
    samples: SampleChanges = field(default_factory=SampleChanges)
    """What the run would do to the published samples."""

    def json(self) -> str:
        """Return the plan as JSON, with the total's fields at the top level."""
        fields = asdict(self)
        total = fields.pop("total")
        return json.dumps(total | fields, indent=2)

    def __str__(self) -> str:
        lines = [_ROW.format("", "requests", "input tokens", "output tokens", "USD", "time")]
        lines += [_format_row(step, cost) for step, cost in self.steps.items()]
        lines.append(_format_row("total", self.total))
        if self.budget_usd is not None:
            lines.append(f"${self.spent_usd:,.2f} of the ${self.budget_usd:,.2f} budget is spent.")
            if (self.total.usd or 0) > self.budget_usd - self.spent_usd:
                lines.append(
                    "What is left will not cover this; `generate` spreads it over all characters."
                )
        lines.append(
            "Reply lengths, reasoning and retries are guesses until some replies are stored, "
            "as by `generate --preview 3`."
        )
        return "\n".join(lines)


def plan(
    job: JobLike,
    *,
    only: str | None = None,
    redo: str | None = None,
    same_model: bool = False,
    executor_factory: ExecutorFactory = open_executor,
) -> Plan:
    """Estimate the requests, tokens, money and time that `generate` and `judge` still need.

    It replays the journal to find what is missing, and asks a server only for its list of models.
    The other arguments are as in `generate`. With `only` or `redo`, judging is left out.
    """
    selection = Selection.parse(only, redo)
    job = load_job(job)
    if not (job.generates or job.has_judging or selection):
        return Plan(
            total=Cost(),
            steps={},
            spent_usd=counted_usd(job, Output.at(job.output)),
            budget_usd=job.budget_usd,
        )
    opened = open_generation(job, executor_factory, same_model=same_model, selection=selection)
    with opened as (pipeline, executor):
        changes = sample_changes(pipeline)
        for note in change_notes(pipeline, changes):
            log(note)
        steps = estimate(pipeline, executor.replay) if job.generates else {}
        if job.has_judging and not selection:
            is_published = pipeline.finished and changes == SampleChanges(keep=changes.keep)
            share = _unjudged_share(pipeline, executor) if is_published else 1.0
            steps[_JUDGING_STEP] = judging_cost(pipeline, share)
        return Plan(
            total=Cost.sum(steps.values()),
            steps=steps,
            spent_usd=counted_usd(job, pipeline.inputs.output),
            budget_usd=pipeline.inputs.job.budget_usd,
            samples=changes,
        )


def _unjudged_share(pipeline: GenerationPipeline, executor: Executor) -> float:
    """Replay the judging of the published samples, to see how much of it is left."""
    output = pipeline.inputs.output
    try:
        job = identify_models(pipeline.inputs.job, output, "judge", save=False)
        return JudgingPipeline(job, output).unfinished_share(executor.replay)
    except BadInput:
        return 1.0  # Judging cannot have begun, as when a student is not trained yet.


def _format_row(step: str, cost: Cost) -> str:
    return _ROW.format(
        step,
        f"{cost.requests:,}",
        f"{cost.input_tokens:,}",
        f"{cost.output_tokens:,}",
        "no price" if cost.usd is None else f"{cost.usd:,.2f}",
        format_duration(cost.seconds),
    )
