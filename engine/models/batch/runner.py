"""Running batches: submitting them, recovering them after a crash, and polling until they end."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain

from ....schemas.api import BATCH_DISCOUNT
from ....schemas.errors import BadInput, StoppedEarly
from ....schemas.models import ModelSpec
from ....schemas.requests import Request
from ...progress import format_duration, log
from ...stopping import INTERRUPTED, was_signalled
from ...store.ledger import Ledger
from ...store.output import Output
from ..api.budget import WorkerBudget
from ..api.endpoint import Endpoint
from ..api.errors import FailureCause
from .batch_job import BatchJob, BatchRecord, write_batches
from .client import BatchApiError, BatchClient, BatchProgress
from .collect import BatchCollector, BatchOutcome
from .live_trial import LiveTrial
from .pending import PendingRequests, pending_folder, read_pending
from .stored_dialect import StoredDialect

_MAX_OUTAGE_TIMEOUTS = 30
"""A batch takes hours, so polling may fail for this many of the model's `timeout` in a row."""
_CAUSES_UNRELATED_TO_BATCH = (
    FailureCause.RATE_LIMIT,
    FailureCause.TRANSIENT,
    FailureCause.KEY,
    FailureCause.NO_CREDIT,
)
"""A poll that is refused for any other cause means that the endpoint does not know the batch."""

_FIRST_POLL_SECONDS = 0.1
_MAX_POLL_SECONDS = 60.0
_POLL_BACKOFF = 1.5
_STOP_CHECK_SECONDS = 0.1


class BatchRunner:
    """Prepares, submits and collects one model's batches."""

    def __init__(self, output: Output, spec: ModelSpec) -> None:
        self.spec = spec
        self.max_requests: int | None = None
        """The limit for one round, once the provider's queue has proved too small for more."""
        self._output = output
        self._endpoint = Endpoint.from_spec(spec)
        stored_dialect = StoredDialect(output, spec)
        self._dialect = stored_dialect.dialect
        self._budget = WorkerBudget.of(self._endpoint, self._dialect.notices)
        """Holds no money. It only estimates costs, from the bills of the replies so far."""
        if self._budget:
            known = Ledger(output, output.run_id).min_output_tokens
            self._budget.min_output_tokens = known.get(self._endpoint.name, 0)
        self._collector = BatchCollector(self._endpoint, stored_dialect, self._budget)
        self._client = BatchClient(self._endpoint)
        self._trial = LiveTrial(output, self._endpoint, self._client, stored_dialect, self._budget)
        self._failing_since: dict[str, float] = {}
        """When the polls of each batch began to fail, by the name of its job."""

    def clear_pending(self) -> None:
        """Delete the requests that the last replay recorded."""
        pending_folder(self._output, self.spec).remove_tree()

    def scan_pending(self) -> PendingRequests:
        """Count and price the requests that the last replay recorded."""
        return PendingRequests.scan(pending_folder(self._output, self.spec), self._max_cost)

    def try_live(self, usd: float, should_stop: Callable[[], bool]) -> BatchOutcome:
        """Buy one pending request live for each form that this run has not yet seen accepted."""
        paths = sorted(pending_folder(self._output, self.spec).glob("*.jsonl"))
        return self._trial.run(chain.from_iterable(map(read_pending, paths)), usd, should_stop)

    def prepare(
        self, pending: PendingRequests, usd: float, round_number: int
    ) -> Iterator[BatchJob]:
        """Yield batches that are ready to submit, with the requests that `usd` is sure to cover."""

        def create_job() -> BatchJob:
            record = BatchRecord(
                base_url=self.spec.base_url,
                model=self.spec.model,
                price=self.spec.price,
                round=round_number,
                created=time.time(),
            )
            return BatchJob.create(self._output, record)

        chosen = pending.choose(usd, self.max_requests, self._max_cost)
        return write_batches(chosen, self._dialect, self._max_cost, create_job)

    def submit(self, job: BatchJob) -> None:
        """Reserve the money, upload the file, and create the batch.

        Each step is on disk before the next, so a crash anywhere leaves nothing untraceable.
        """
        record = job.record
        job.reserve()
        try:
            record.file_id = self._client.upload(job.upload_file)
            job.save()
            if was_signalled():
                # An upload may take minutes, and only the next call spends.
                self._abandon(job)
                raise StoppedEarly(INTERRUPTED)
            record.batch_id = self._client.create(record.file_id)
        except BatchApiError as error:
            if error.refused or not record.file_id:
                job.settle()
                raise self._user_error(error) from None
            with suppress(BatchApiError):
                record.batch_id = self._client.find(record.file_id, record.created)
            if not record.batch_id:
                # The batch may yet appear. The next run looks again before it gives the job up.
                raise self._user_error(error) from None
        job.save()

    def recover(self, job: BatchJob) -> bool:
        """Return whether an earlier run's job became a batch. If not, release its money."""
        record = job.record
        if record.file_id and not record.batch_id:
            try:
                record.batch_id = self._client.find(record.file_id, record.created)
            except BatchApiError as error:
                raise self._user_error(error) from None
            job.save()
        if not record.batch_id:
            self._abandon(job)
        return record.batch_id is not None

    def poll(self, job: BatchJob) -> BatchOutcome | BatchProgress | None:
        """Collect and settle a batch that has ended, or else return its progress.

        Returns None if the endpoint cannot be reached just now.
        """
        assert job.record.batch_id
        with (self._output.scratch / f"results-{job.name}").temp_dir() as folder:
            results_path = folder / "results.jsonl"
            try:
                progress = self._client.progress(job.record.batch_id)
                if progress.ended:
                    self._client.download(progress.result_file_ids, results_path)
            except BatchApiError as error:
                self._on_poll_error(job, error)
                return None
            self._failing_since.pop(job.name, None)
            if not progress.ended:
                return progress
            outcome = self._collector.collect(job, progress, results_path)
        job.settle(outcome.stats.usd + outcome.lost_usd, outcome.overrun)

        unanswered = job.record.requests - outcome.stats.bought - outcome.rejected
        log(
            f"Batch {job.record.batch_id} {progress.status}: {outcome.stats.bought:,} replies, "
            f"{outcome.rejected:,} requests at fault, {unanswered:,} to ask again."
        )
        if progress.status == "cancelled" and not outcome.stop:
            outcome.stop = StoppedEarly(
                f"the batch {job.record.batch_id} was cancelled. Run again to ask for the rest."
            )
        return outcome

    def close(self) -> None:
        """Log how requests were reworded, and close the connections."""
        for notice in sorted(self._dialect.notices):
            log(notice)
        self._client.close()

    def _max_cost(self, request: Request) -> float:
        if not self._budget:
            return 0.0
        return self._budget.max_cost(self._dialect.measure(request)) * BATCH_DISCOUNT

    def _on_poll_error(self, job: BatchJob, error: BatchApiError) -> None:
        """Raise unless polling again may succeed."""
        cause = error.failure.cause
        if error.refused and cause not in _CAUSES_UNRELATED_TO_BATCH:
            raise BadInput(
                f"{self.spec.base_url} does not give the batch {job.record.batch_id} or its "
                f"results ({error}). Use the key that submitted it, or delete {job.folder} to "
                "give it up and buy its replies again."
            )
        now = time.monotonic()
        outage_seconds = now - self._failing_since.setdefault(job.name, now)
        if cause is FailureCause.KEY or outage_seconds >= _MAX_OUTAGE_TIMEOUTS * self.spec.timeout:
            raise self._user_error(error)

    def _abandon(self, job: BatchJob) -> None:
        """Delete the upload of a job that became no batch, and release its money."""
        if job.record.file_id:
            with suppress(BatchApiError):
                self._client.delete(job.record.file_id)
        job.settle()

    def _user_error(self, error: BatchApiError) -> BadInput | StoppedEarly:
        """Build the error that ends the run, with its remedy."""
        match error.failure.cause:
            case FailureCause.KEY | FailureCause.MODEL:
                return self._endpoint.setup_error(error.failure)
            case FailureCause.NO_CREDIT:
                return self._endpoint.no_credit_error(error.failure)
            case FailureCause.RATE_LIMIT | FailureCause.TRANSIENT | FailureCause.TIMEOUT:
                return StoppedEarly(
                    f"the Batch API at {self.spec.base_url} failed ({error}). "
                    "Run again when it is back: nothing is bought twice."
                )
        return BadInput(
            f"{self.spec.base_url} does not take batches ({error}). "
            f"Take `batch` out of {self.spec.model}'s settings, or correct `base_url`."
        )


RunningBatch = tuple[BatchRunner, BatchJob]
"""A submitted batch, and the runner that collects it."""


def wait_for_batches(
    running: Sequence[RunningBatch], should_stop: Callable[[], bool]
) -> Iterator[tuple[BatchRunner, BatchJob, BatchOutcome]]:
    """Poll with backoff, and yield each batch once it is collected.

    All are polled at least once, even if `should_stop` is true from the start.
    """
    waiting = list(running)
    poll_seconds = _FIRST_POLL_SECONDS
    last_answered = 0
    started_at = time.monotonic()
    while True:
        answered = 0
        for runner, job in list(waiting):
            state = runner.poll(job)
            if isinstance(state, BatchOutcome):
                waiting.remove((runner, job))
                yield runner, job, state
            elif state is not None:
                answered += state.answered
        if not waiting:
            return
        if answered > last_answered:
            total = sum(job.record.requests for _, job in waiting)
            elapsed = format_duration(time.monotonic() - started_at)
            log(f"Batches: {answered:,}/{total:,} answered after {elapsed}")
        last_answered = answered
        _sleep_unless_stopped(poll_seconds, should_stop)
        if should_stop():
            return
        poll_seconds = min(poll_seconds * _POLL_BACKOFF, _MAX_POLL_SECONDS)


def _sleep_unless_stopped(seconds: float, should_stop: Callable[[], bool]) -> None:
    deadline = time.monotonic() + seconds
    while not should_stop() and time.monotonic() < deadline:
        time.sleep(_STOP_CHECK_SECONDS)
