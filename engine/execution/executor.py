"""The interface of an executor, which starts models and runs shards.

Its implementations are `RayExecutor` in `actors/executor.py` and `InlineExecutor` in `inline.py`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from typing import NamedTuple, Protocol, Self

from ...schemas.errors import BadInput, StoppedEarly
from ...schemas.models import ModelSpec
from ..models.api.preflight import check_variant
from ..models.backend import ModelStopped
from ..models.local.routing import CountsTokens
from ..pace import Pace
from ..progress import Metric, ProgressBar, log
from ..shard_stats import ShardStats
from ..stopping import INTERRUPTED, on_stop_signal
from ..store.output import Output
from .shard import Shard, ShardResult, StopReason, Value
from .worker import StartedModels

POLL_SECONDS = 0.25
"""How often an executor reads its workers' counts, and looks for a reason to stop."""

_STOPPING = "Stopping once the replies in flight are stored. Ctrl-C again abandons them."


class LiveStep(NamedTuple):
    """The shards that are buying replies now, and the sum of their counts."""

    label: str
    size: int
    stats: ShardStats
    pace: Pace | None = None

    def __str__(self) -> str:
        return f"{self.label}: {self.stats.done:,}/{self.size:,}"


class OnShardCounts(Protocol):
    """A function that is given a live shard's counts while it runs, and when it has ended."""

    def __call__(self, shard: Shard[object], stats: ShardStats, /, *, ended: bool) -> None: ...


class Executor(ABC):
    """Runs shards, either from the journal alone (a replay) or live, buying what it lacks.

    Use it as a context manager. Inside the block, Ctrl-C, SIGTERM and SIGHUP stop it cleanly.

    After a stop (the budget, Ctrl-C, a teacher that is down), every run is a replay. The caller
    publishes what is finished, and then raises `stopped`. Bad input is raised at once.

    With `outlives_models`, a model that stops turns only the shards that need it into replays.
    """

    def __init__(self) -> None:
        self.stopped: StopReason | None = None
        """The first reason why nothing more may be bought."""
        self.outlives_models = False
        self.stopped_models: dict[str, ModelStopped] = {}
        """By `ModelSpec.key`: why each model stopped, while the run went on without it."""
        self.spent = ShardStats()
        """The counts of all shards that ran live."""
        self.step: LiveStep | None = None
        self.on_shard_counts: OnShardCounts = lambda shard, stats, *, ended: None
        self._interrupted = False
        self._halted = False
        self._starting_models = False
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        self._cleanup.enter_context(on_stop_signal(self.request_stop))
        self._cleanup.callback(self.close)
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def run(self, shards: Sequence[Shard[Value]], label: str) -> list[ShardResult[Value]]:
        """Replay the shards, then run the unfinished ones live. Results come in order."""
        results = self.replay(shards)
        if self.stopped:
            return results
        unfinished = [index for index, result in enumerate(results) if not result.finished]
        live_results = self.run_live([shards[index] for index in unfinished], label)
        for index, result in zip(unfinished, live_results, strict=True):
            results[index] = result
        return results

    def replay(self, shards: Sequence[Shard[Value]], label: str = "") -> list[ShardResult[Value]]:
        """Run the shards from the journal alone. No model is started."""
        return self._run_shards(shards, None, None)

    def run_live(self, shards: Sequence[Shard[Value]], label: str) -> list[ShardResult[Value]]:
        """Start the shards' models, and run the shards, buying what the journal lacks."""
        live_shards = [shard for shard in shards if self._may_buy(shard)]
        if not live_shards:
            return self.replay(shards)
        specs = list({spec.key: spec for shard in live_shards for spec in shard.models}.values())
        self.check_models(specs)
        for spec in specs:
            check_variant(spec)
        models = self._start_unless_interrupted(specs)
        if models is None:
            return self.replay(shards)
        total = sum(shard.size for shard in shards)
        self.step = LiveStep(label, total, ShardStats())
        with ProgressBar(label, total, partial(_computed_tokens, models)) as progress:
            results = self._run_shards(shards, models, progress)
        self.spent = ShardStats.of([self.spent, *(result.stats for result in results)])
        self.step = None
        return results

    def spent_so_far(self) -> ShardStats:
        """Return `spent` with the step in progress. Another thread may call this."""
        spent = self.spent
        step = self.step
        return ShardStats.of([spent, step.stats] if step else [spent])

    def record_metrics(self, metrics: Iterable[Metric]) -> None:  # noqa: B027
        """Pass a run's figures to the cluster's monitoring, if there is a cluster."""

    def stop(self, reason: StopReason | None) -> None:
        """Buy nothing more if there is a reason. The first reason is the one that is kept."""
        if not (self.outlives_models and isinstance(reason, ModelStopped) and reason.model_key):
            self.stopped = self.stopped or reason
        elif reason.model_key not in self.stopped_models:
            self.stopped_models[reason.model_key] = reason
            log(f"Warning: {reason} The work that does not need this model goes on.")

    def request_stop(self) -> None:
        """Answer a stop signal: buy nothing more, but wait for the replies in flight."""
        self._interrupted = True
        self.stop(StoppedEarly(INTERRUPTED))
        if self._starting_models:
            raise KeyboardInterrupt

    @abstractmethod
    def check_models(self, specs: Sequence[ModelSpec]) -> None:
        """Raise now for a wrong key, URL or node that a step would meet after others have spent."""

    @abstractmethod
    def lower_budget(self, budget_usd: float) -> None:
        """Replace the cap on the output's spending, for the rest of this run."""

    @abstractmethod
    def stop_models(self) -> None:
        """Stop the models before a long wait. They start again when they are next needed."""

    @abstractmethod
    def close(self) -> None:
        """Stop the models and the workers."""

    @abstractmethod
    def _start_models(self, specs: Sequence[ModelSpec]) -> StartedModels:
        """Start those that are not running, and return once all can take requests."""

    @abstractmethod
    def _run_shards(
        self,
        shards: Sequence[Shard[Value]],
        models: StartedModels | None,
        progress: ProgressBar | None,
    ) -> list[ShardResult[Value]]:
        """Run all the shards on the workers. Raise `stopped` instead if it is a `BadInput`."""

    @abstractmethod
    def _halt_workers(self) -> None:
        """Tell the workers to send no more requests, without waiting for them."""

    def _may_buy(self, shard: Shard[Value]) -> bool:
        """Whether a shard that starts now may run live."""
        if self.stopped:
            return False
        stopped = self.stopped_models
        return not (stopped and any(spec.key in stopped for spec in shard.models))

    def _start_unless_interrupted(self, specs: Sequence[ModelSpec]) -> StartedModels | None:
        """A model may take half an hour to load, with nothing in flight, so one Ctrl-C ends it."""
        try:
            self._starting_models = True
            return None if self.stopped else self._start_models(specs)
        except KeyboardInterrupt:
            return None
        finally:
            self._starting_models = False

    def _show_progress(self, stats: ShardStats, progress: ProgressBar) -> None:
        """Show the counts so far, and stop the run if nearly every reply is being rejected."""
        progress.show(stats)
        self.step = self.step and self.step._replace(stats=stats, pace=progress.pace)
        message = stats.failure_message()
        if message:
            self.stop(StoppedEarly(message))

    def _halt_if_stopped(self) -> None:
        if self.stopped and not self._halted:
            self._halted = True
            self._halt_workers()
            if self._interrupted:
                log(_STOPPING)


ExecutorFactory = Callable[[Output, int | None, float | None], AbstractContextManager[Executor]]
"""Opens an executor, given the output and the job's `workers` and `budget_usd`."""


def require_price(spec: ModelSpec, budget_usd: float | None) -> None:
    """Raise `BadInput` if there is a budget that this API model's replies cannot be charged to."""
    for model in spec.with_fallbacks():
        if budget_usd is not None and model.price is None:
            name = model.model if model is spec else f"the fallback {model.model}"
            raise BadInput(
                f"budget_usd needs a price for {name}. Add `price: {{input: ..., output: "
                "...}` to that model, in USD a million tokens."
            )


def _computed_tokens(models: StartedModels) -> int:
    handles = [model.handle for model in models.values()]
    return sum(handle.computed_tokens() for handle in handles if isinstance(handle, CountsTokens))
