"""Half-price batch mode: replay, submit what the journal lacks, collect, and repeat.

Some requests depend on earlier replies, so a job takes several such rounds. `models/batch/` handles
the single batches.
"""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, BinaryIO

from ...schemas.errors import BadInput, StoppedEarly
from ...schemas.models import ModelSpec
from ...schemas.requests import Request
from ..cast.attribution import AttributionShard
from ..cast.profiles import ProfileShard
from ..execution.executor import Executor
from ..execution.shard import Shard, ShardContext, ShardResult, ShardWrapper, Value
from ..models.api.budget import (
    MAX_JUDGING_SHARE,
    out_of_budget_error,
    overrun_error,
    with_judging_share,
)
from ..models.api.protocol import Overrun
from ..models.backend import ModelStopped
from ..models.batch.batch_job import BatchJob, open_batches, remove_incomplete_batches
from ..models.batch.pending import PendingRequest, PendingRequests, pending_folder
from ..models.journal_key import model_identity, request_key
from ..models.spending import reconcile_ledger
from ..progress import log
from ..store.ledger import Ledger, spent_usd
from ..store.output import Output
from .judging_cost import judging_usd
from .pipeline import GenerationPipeline

if TYPE_CHECKING:
    from ..models.batch.runner import BatchRunner, RunningBatch


def buy_in_batches(pipeline: GenerationPipeline, executor: Executor) -> None:
    """Collect an earlier run's batches, then run rounds for the teachers that have `batch`.

    Afterwards the pipeline has replayed all that the journal holds. What it still lacks may be
    bought live, unless the executor has stopped.
    """
    job = pipeline.inputs.job
    output = pipeline.inputs.output
    teachers = [job.teacher] if job.teacher else []
    teachers += job.models("generate")
    needs_rounds = not pipeline.finished and any(teacher.batch for teacher in teachers)
    remove_incomplete_batches(output)
    if not (needs_rounds or open_batches(output)):
        return

    with closing(_BatchRounds(pipeline, executor, teachers)) as rounds:
        try:
            rounds.collect_open_batches()
            if needs_rounds and output.preview:
                log("A preview is bought live, at the full price.")
            elif needs_rounds:
                rounds.run()
        except ModelStopped as stop:
            _stop_batch_teachers(teachers, executor, output, stop)
        except StoppedEarly as stop:
            executor.stop(stop)
    if rounds.needs_replay:
        pipeline.run_pass(executor.replay)
    _warn_of_open_batches(output, executor)


@dataclass(frozen=True)
class RecordMisses(ShardWrapper[Value]):
    """Wraps a shard, so that replaying it writes down the requests that the journal lacks."""

    async def run(self, context: ShardContext) -> Value:
        """Run the shard, and write what it misses into the models' pending folders."""
        with closing(_PendingWriter(context.output)) as writer:
            context.on_missing = writer.write
            return await self.shard.run(context)


class _PendingWriter:
    """Writes missing requests, each once, into a file for each model, character and partition."""

    def __init__(self, output: Output) -> None:
        self._output = output
        self._files: dict[tuple[str, str, str], BinaryIO] = {}
        self._written: set[tuple[str, str, str]] = set()
        self._cleanup = ExitStack()

    def write(self, model: ModelSpec, character_id: str, partition: str, request: Request) -> None:
        if not model.batch:
            return
        key = request_key(model_identity(model), request)
        if (character_id, partition, key) in self._written:
            return
        self._written.add((character_id, partition, key))
        pending = PendingRequest(character_id, partition, key, request)
        self._file_for(model, character_id, partition).write(pending.to_line())

    def close(self) -> None:
        self._cleanup.close()

    def _file_for(self, model: ModelSpec, character_id: str, partition: str) -> BinaryIO:
        file_key = (model.key, character_id, partition)
        if file_key not in self._files:
            folder = pending_folder(self._output, model)
            folder.mkdir(parents=True, exist_ok=True)
            path = folder / f"{character_id}.{partition}.jsonl"
            self._files[file_key] = self._cleanup.enter_context(path.open("wb"))
        return self._files[file_key]


class _BatchRounds:
    """The rounds of one run, with a `BatchRunner` for each model."""

    def __init__(
        self, pipeline: GenerationPipeline, executor: Executor, teachers: list[ModelSpec]
    ) -> None:
        self.needs_replay = False
        """Whether the journal has gained replies since the pipeline last ran."""
        self._pipeline = pipeline
        self._executor = executor
        self._teachers = teachers
        self._job = pipeline.inputs.job
        self._output = pipeline.inputs.output
        self._budget_usd = math.inf if self._job.budget_usd is None else self._job.budget_usd
        self._runners: dict[str, BatchRunner] = {}
        self._rounds_done = 0
        self._cleanup = ExitStack()

    def collect_open_batches(self) -> None:
        """Wait for an earlier run's batches, which are paid for even if `batch` is now off."""
        batches = [
            (self._runner_for(self._spec_for(batch)), batch) for batch in open_batches(self._output)
        ]
        running = [(runner, batch) for runner, batch in batches if runner.recover(batch)]
        if not running:
            return
        records = [batch.record for _, batch in running]
        log(f"Picking up {', '.join(str(record.batch_id) for record in records)}")
        self._rounds_done = max(record.round for record in records) - 1
        self._wait(running)

    def run(self) -> None:
        """Run rounds until nothing is pending, or the rounds or the money are used up."""
        reconcile_ledger(self._job, self._output)
        self._executor.check_models(self._job.models("generate"))
        batch_teachers = [spec for spec in self._teachers if spec.batch]
        runners = list(dict.fromkeys(self._runner_for(spec) for spec in batch_teachers))
        max_judging_usd = self._usd_left(self._budget_usd) * MAX_JUDGING_SHARE
        while not self._executor.stopped:
            self._record_pending(runners)
            cap_usd = self._budget_usd - min(judging_usd(self._pipeline), max_judging_usd)
            if self._try_live(runners, cap_usd):
                continue
            if self._executor.stopped:
                return
            running = self._start_round(runners, cap_usd)
            if not running:
                return
            self._wait(running)

    def close(self) -> None:
        """Close the runners."""
        self._cleanup.close()

    def _record_pending(self, runners: list["BatchRunner"]) -> None:
        """Replay the pipeline to find what the next round should ask."""
        for runner in runners:
            runner.clear_pending()
        self._pipeline.run_pass(self._run_shards)
        self.needs_replay = False
        # A live quota reads the ledger only once, so it would not see the batches' reservations.
        self._executor.stop_models()
        if message := self._pipeline.stats().failure_message():
            raise StoppedEarly(message)

    def _run_shards(self, shards: Sequence[Shard[Value]], label: str) -> list[ShardResult[Value]]:
        # Every recipe waits on the speakers and profiles, so a live teacher gives those at once.
        precedes_recipes = shards and isinstance(shards[0], AttributionShard | ProfileShard)
        if precedes_recipes and not self._job.required_teacher.batch:
            return self._executor.run_live(shards, label)
        return self._executor.replay([RecordMisses(shard) for shard in shards])

    def _try_live(self, runners: list["BatchRunner"], cap_usd: float) -> bool:
        """Learn from live requests what the endpoints refuse. Return whether a reply was bought."""
        for runner in filter(self._has_rounds_left, runners):
            outcome = runner.try_live(self._usd_left(cap_usd), lambda: bool(self._executor.stopped))
            self._executor.spent.add(outcome.stats)
            if outcome.stats.bought:
                self.needs_replay = True
                self._stop_for_overrun(outcome.overrun)
        return self.needs_replay

    def _has_rounds_left(self, runner: "BatchRunner") -> bool:
        return bool(runner.spec.batch and self._rounds_done < runner.spec.batch.rounds)

    def _stop_for_overrun(self, overrun: Overrun | None) -> None:
        if overrun and self._job.budget_usd is not None:
            ledger = Ledger(self._output, self._output.run_id)
            raise overrun_error(overrun, ledger, self._budget_usd)

    def _start_round(self, runners: list["BatchRunner"], cap_usd: float) -> list["RunningBatch"]:
        """Submit batches for the models that have requests pending and rounds left."""
        scanned = {runner: runner.scan_pending() for runner in runners}
        unfinished = {runner: pending for runner, pending in scanned.items() if pending.files}
        to_submit = {
            runner: pending
            for runner, pending in unfinished.items()
            if self._has_rounds_left(runner)
        }
        running = self._submit(to_submit, self._usd_left(cap_usd))
        if running:
            return running
        if to_submit:
            out_of_budget = out_of_budget_error(spent_usd(self._output), cap_usd)
            raise with_judging_share(out_of_budget, self._budget_usd - cap_usd)
        for runner, pending in unfinished.items():
            _after_last_round(runner.spec, pending.total)
        return []

    def _submit(
        self, pending_by_runner: dict["BatchRunner", PendingRequests], usd_left: float
    ) -> list["RunningBatch"]:
        """Submit what the money covers. If it is short, each model gets its share by cost."""
        usd_needed = sum(pending.max_usd for pending in pending_by_runner.values())
        round_number = self._rounds_done + 1
        running: list[RunningBatch] = []
        for runner, pending in pending_by_runner.items():
            usd = math.inf if usd_needed <= usd_left else usd_left * pending.max_usd / usd_needed
            for batch in runner.prepare(pending, usd, round_number):
                runner.submit(batch)
                running.append((runner, batch))
                log(
                    f"Round {round_number}: submitted {batch.record.batch_id} with "
                    f"{batch.record.requests:,} of the {pending.total:,} requests for "
                    f"{runner.spec.model}. Ctrl-C is safe."
                )
                if self._executor.stopped:
                    return running
        return running

    def _wait(self, running: list["RunningBatch"]) -> None:
        """Collect a round's batches as they end, and then raise the first reason to stop."""
        from ..models.batch.runner import wait_for_batches

        # A finished job needs none of the replies, so it collects only the batches that have ended.
        already_finished = self._pipeline.finished

        def should_stop() -> bool:
            return bool(self._executor.stopped) or already_finished

        accepted: Counter[BatchRunner] = Counter()
        turned_away: Counter[BatchRunner] = Counter()
        round_counts = False
        stop = None
        overrun = None
        for runner, batch, outcome in wait_for_batches(running, should_stop):
            self.needs_replay = True
            self._executor.spent.add(outcome.stats)
            stop = stop or outcome.stop
            overrun = overrun or outcome.overrun
            if outcome.queue_full:
                turned_away[runner] += batch.record.requests
            else:
                accepted[runner] += batch.record.requests
            # A round that only showed what the endpoint accepts does not use up `batch.rounds`.
            if outcome.stats.bought or not (outcome.reworded or outcome.queue_full):
                round_counts = True
        if round_counts:
            self._rounds_done += 1
        self._stop_for_overrun(overrun)
        if stop:
            raise stop
        for runner, requests in turned_away.items():
            _fit_to_queue(runner, accepted=accepted[runner], turned_away=requests)

    def _usd_left(self, cap_usd: float) -> float:
        return max(cap_usd - spent_usd(self._output), 0)

    def _spec_for(self, batch: BatchJob) -> ModelSpec:
        """Find an open batch's endpoint among the job's teachers.

        The record's URL is not used on its own: a file in the output must not say where a key goes.
        """
        record = batch.record
        at_url = [
            spec
            for spec in self._teachers
            if spec.kind == "api" and spec.base_url == record.base_url
        ]
        if not at_url:
            raise BadInput(
                f"{batch.folder}: a batch is still to be collected from {record.base_url}, which "
                "the job no longer names. Run once more with that `base_url`, or delete this "
                "folder to give the batch up."
            )
        for spec in at_url:
            if spec.model == record.model:
                return spec
        connection_keys = at_url[0].model_dump(include={"base_url", "api_key_env", "timeout"})
        return ModelSpec(model=record.model, **connection_keys)

    def _runner_for(self, spec: ModelSpec) -> "BatchRunner":
        # Importing `openai` takes a second, which a job without batches need not spend.
        from ..models.batch.runner import BatchRunner

        if spec.key not in self._runners:
            runner = BatchRunner(self._output, spec)
            self._cleanup.callback(runner.close)
            self._runners[spec.key] = runner
        return self._runners[spec.key]


def _fit_to_queue(runner: "BatchRunner", *, accepted: int, turned_away: int) -> None:
    """Limit later rounds to what the provider's queue took, or else to half of what it refused."""
    runner.max_requests = accepted or turned_away // 2
    if not runner.max_requests:
        raise StoppedEarly(
            f"the batch queue at {runner.spec.base_url} is full. Run again when the "
            "account's other batches have ended."
        )


def _after_last_round(spec: ModelSpec, missing: int) -> None:
    """Stop the run, or announce the live finish, as `batch.then` says."""
    assert spec.batch
    cause = (
        f"batch.rounds ({spec.batch.rounds}) is used up, and {spec.model} has {missing:,} "
        "requests to go."
    )
    if spec.batch.then == "stop":
        raise StoppedEarly(
            f"{cause} Run again for more rounds, or set `then: live` under `batch` to finish at "
            "the full price."
        )
    log(f"{cause} Finishing live, at the full price.")


def _stop_batch_teachers(
    teachers: list[ModelSpec], executor: Executor, output: Output, stop: ModelStopped
) -> None:
    """End the rounds for an account with no credit, and leave what may be bought live."""
    if open_batches(output):
        executor.stop(stop)  # Bought live, their requests would be paid for twice.
        return
    for spec in teachers:
        has_others = spec.fallback or isinstance(spec.api_key_env, list)
        if spec.batch and spec.batch.then == "live" and has_others:
            log(f"{stop} Finishing live, at the full price.")
        elif spec.batch:
            executor.stop(ModelStopped.of(spec.key, stop))


def _warn_of_open_batches(output: Output, executor: Executor) -> None:
    """Say that batches are left running: in the reason for stopping, if there is one."""
    count = len(open_batches(output))
    if not count:
        return
    warning = (
        f"{count:,} {'batch goes' if count == 1 else 'batches go'} on at the provider, and will "
        "be billed. The next run collects the replies, and submits nothing twice."
    )
    if executor.stopped:
        executor.stopped = StoppedEarly(f"{executor.stopped}\n{warning}")
    else:
        log(warning)
