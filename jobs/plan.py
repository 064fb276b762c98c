"""`rolecast plan`: what `generate` has still to spend. It spends nothing itself."""

import json
from dataclasses import asdict, dataclass, field

from ..engine.execution.executor import ExecutorFactory
from ..engine.generation.changes import SampleChanges, change_notes, sample_changes
from ..engine.generation.estimate import estimate
from ..engine.models.cost import Cost
from ..engine.models.spending import counted_usd
from ..engine.progress import format_duration, log
from ..engine.store.output import Output
from .executors import open_executor
from .generate import open_generation
from .job_file import JobLike, load_job

_ROW = "{:18}{:>10}{:>15}{:>15}{:>10}{:>10}"


@dataclass(frozen=True)
class Plan:
    """The estimated cost of what a job has still to generate, beside its budget."""

    total: Cost
    steps: dict[str, Cost]
    """The cost of each recipe, and of the profiles and instructions that they wait on."""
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
            "Reply lengths and retries are guesses until some replies are stored, "
            "as by `generate --preview 3`."
        )
        return "\n".join(lines)


def plan(
    job: JobLike, *, same_model: bool = False, executor_factory: ExecutorFactory = open_executor
) -> Plan:
    """Estimate the requests, tokens, money and time that `generate` still needs.

    It replays the journal to find what is missing, and asks a server only for its list of models.
    `same_model` is as in `generate`.
    """
    job = load_job(job)
    if not job.generates:
        return Plan(
            total=Cost(),
            steps={},
            spent_usd=counted_usd(job, Output.at(job.output)),
            budget_usd=job.budget_usd,
        )
    with open_generation(job, executor_factory, same_model=same_model) as (pipeline, executor):
        changes = sample_changes(pipeline)
        for note in change_notes(pipeline, changes):
            log(note)
        steps = estimate(pipeline, executor.replay)
        return Plan(
            total=Cost.sum(steps.values()),
            steps=steps,
            spent_usd=counted_usd(job, pipeline.inputs.output),
            budget_usd=pipeline.inputs.job.budget_usd,
            samples=changes,
        )


def _format_row(step: str, cost: Cost) -> str:
    return _ROW.format(
        step,
        f"{cost.requests:,}",
        f"{cost.input_tokens:,}",
        f"{cost.output_tokens:,}",
        "no price" if cost.usd is None else f"{cost.usd:,.2f}",
        format_duration(cost.seconds),
    )
