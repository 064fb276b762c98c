"""Spreading a budget that is too small over all shards, in passes with rising targets."""

import math
from collections.abc import Iterator

from ...schemas.errors import StoppedEarly
from ..execution.executor import Executor
from ..models.api.budget import MAX_JUDGING_SHARE, with_judging_share
from ..models.cost import Cost
from ..progress import log
from ..store.ledger import spent_usd
from .estimate import estimate
from .judging_cost import judging_usd
from .material import count_material
from .pipeline import GenerationPipeline, TargetScale

# Each pass's reach, as a multiple of the work that the money is estimated to cover. They lie
# closest together round 1, where the money is expected to end.
_PASS_MULTIPLES = (0.05, 0.25, 0.5, 0.7, 0.85, 1.0, 1.15, 1.3, 1.5, 1.75)
_LATER_GROWTH = 1.25
_MIN_REACH = 1e-4


def buy_within_budget(pipeline: GenerationPipeline, executor: Executor, budget_usd: float) -> None:
    """Buy everything in one pass if the budget covers it, and otherwise fill all shards evenly."""
    if not pipeline.attributed:
        # Who is in the cast, and so what the rest costs, is known only after this.
        pipeline.attribute(executor.run_live)
        pipeline.run_pass(executor.replay)
        if executor.stopped or not pipeline.attributed:
            return
        count_material(pipeline, executor.replay)
    needed = Cost.sum(estimate(pipeline, executor.replay, live=True).values()).usd or 0
    judging = judging_usd(pipeline)
    left = max(budget_usd - spent_usd(pipeline.inputs.output), 0)
    if needed + judging <= left:
        pipeline.run_pass(executor.run_live)
        return
    log(f"The job needs about ${needed + judging:,.2f}, and ${left:,.2f} of budget_usd is left.")
    reserved = min(judging, left * MAX_JUDGING_SHARE)
    if reserved:
        log(f"Setting ${reserved:,.2f} aside for judging.")
        executor.lower_budget(budget_usd - reserved)
    _buy_in_passes(pipeline, executor, affordable=(left - reserved) / needed if needed else 1)
    if isinstance(executor.stopped, StoppedEarly):
        executor.stopped = with_judging_share(executor.stopped, reserved)


def _buy_in_passes(pipeline: GenerationPipeline, executor: Executor, affordable: float) -> None:
    log("Filling all characters evenly until the money ends.")
    targets = pipeline.targets.values()
    for number, scale in enumerate(_rising_scales(pipeline, affordable), 1):
        log(f"Pass {number}: up to {sum(map(scale, targets)):,} of {sum(targets):,} samples.")
        pipeline.run_pass(executor.run_live, scale)
        if executor.stopped:
            pipeline.run_pass(executor.replay)
            return


def _rising_scales(pipeline: GenerationPipeline, affordable: float) -> Iterator[TargetScale]:
    """Yield lowered targets, from one sample a shard up to the job's own.

    `affordable` is the share of the remaining work that the money is estimated to cover.
    """
    done = pipeline.kept() / sum(pipeline.targets.values())
    reach = max(affordable * (1 - done), _MIN_REACH)
    yield lambda target: 1
    for multiple in _pass_multiples():
        share = done + reach * multiple
        if share >= 1:
            break
        yield lambda target, share=share: math.ceil(target * share)
    yield lambda target: target


def _pass_multiples() -> Iterator[float]:
    yield from _PASS_MULTIPLES
    multiple = _PASS_MULTIPLES[-1]
    while True:
        multiple *= _LATER_GROWTH
        yield multiple
