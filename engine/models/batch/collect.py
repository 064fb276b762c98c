"""Collecting a batch that has ended: storing its results in the journal, and counting their cost.

Collecting a batch again, after a crash, stores nothing twice and counts the same money.
"""

import json
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import groupby, islice
from pathlib import Path
from typing import Any

from ....schemas.api import BATCH_DISCOUNT
from ....schemas.errors import BadInput, StoppedEarly
from ....schemas.requests import Reply
from ...shard_stats import ShardStats
from ...store.journal import Journal
from ..api.budget import WorkerBudget
from ..api.completions import CompletionReader
from ..api.connection import Response
from ..api.endpoint import Endpoint
from ..api.errors import (
    REJECT_REASONS,
    SETUP_CAUSES,
    Failure,
    FailureCause,
    classify_error,
    refuses_output_cap,
)
from ..api.protocol import Overrun
from ..api.send_loop import read_reply
from .batch_job import BatchJob, SentRequest
from .client import BatchProgress
from .stored_dialect import StoredDialect

_QUEUE_FULL_CODES = ("token_limit_exceeded", "request_limit_exceeded")


@dataclass
class BatchOutcome:
    """What collecting a batch stored, and what it means for the next round."""

    stats: ShardStats = field(default_factory=ShardStats)
    """The replies that were bought, with their tokens and cost."""
    rejected: int = 0
    """Requests that can never succeed, and are stored as such."""
    lost_usd: float = 0.0
    """The most that can have been billed for replies which did not arrive."""
    reworded: bool = False
    """Whether some requests were refused, and will be sent in another wording."""
    queue_full: bool = False
    """Whether the provider turned the whole batch away for lack of room in its queue."""
    overrun: Overrun | None = None
    """The largest reply that was billed past its output cap."""
    stop: BadInput | StoppedEarly | None = None
    """Why no further round should be submitted."""


class BatchCollector:
    """Collects one model's batches. A request with nothing stored is pending again next round."""

    def __init__(
        self, endpoint: Endpoint, stored_dialect: StoredDialect, budget: WorkerBudget | None
    ) -> None:
        self._endpoint = endpoint
        self._stored_dialect = stored_dialect
        self._dialect = stored_dialect.dialect
        self._budget = budget
        self._any_succeeded = False

    def collect(self, job: BatchJob, progress: BatchProgress, results_path: Path) -> BatchOutcome:
        """Store the replies and the permanent failures in a batch's downloaded results."""
        results = _ResultsFile(job, results_path)
        if progress.answered and not results:
            # Settling it would buy the same requests again in every round, and store none.
            raise StoppedEarly(
                f"{self._endpoint.name} answered {progress.answered:,} requests of the batch "
                f"{job.record.batch_id}, but gives no results that can be read. Run again to "
                f"fetch them anew, or delete {job.folder} to give them up."
            )
        outcome = BatchOutcome()
        # Replies go first: what a refusal means depends on whether other requests succeeded.
        self._store_replies(job, results, outcome)
        maybe_billed = self._handle_failures(results, outcome)

        lost_replies = max(maybe_billed, progress.answered - outcome.stats.bought)
        unspent_usd = max(job.record.reserved_usd - outcome.stats.usd, 0)
        outcome.lost_usd = min(unspent_usd, self._max_cost(job, lost_replies))
        if progress.status == "failed":
            self._handle_failed_batch(job, progress, outcome)
        return outcome

    def _store_replies(self, job: BatchJob, results: "_ResultsFile", outcome: BatchOutcome) -> None:
        # The job file's price may have changed since the batch was submitted.
        spec = self._endpoint.spec.model_copy(update={"price": job.record.price})
        completions = CompletionReader(spec)
        for result in results:
            request = result.sent.request
            size = self._dialect.measure(request)
            reply = read_reply(result.response, request, size, completions)
            if reply is None:
                continue
            self._any_succeeded = True
            self._dialect.observe(request, reply)
            if self._budget:
                self._budget.pay(reply, size)
            reply = replace(reply, usd=reply.usd * BATCH_DISCOUNT)
            results.store(result, reply)
            outcome.stats.count_bought(reply, self._endpoint.spec.model)
        outcome.stop = completions.fatal_error
        if self._budget:
            outcome.overrun = self._budget.overrun

    def _handle_failures(self, results: "_ResultsFile", outcome: BatchOutcome) -> int:
        """Act on the results that hold no reply. Return how many of them may have been billed."""
        maybe_billed = 0
        for result in results:
            failure = classify_error(result.response.status, {}, result.response.body)
            if failure.maybe_billed:
                maybe_billed += 1
            reject_reason = self._handle_failure(failure, result.sent, outcome)
            if reject_reason:
                results.store(result, Reply(failure.message, "error", error=reject_reason))
                outcome.rejected += 1
        return maybe_billed

    def _handle_failure(
        self, failure: Failure, sent: SentRequest, outcome: BatchOutcome
    ) -> str | None:
        """Return the reason to reject the request, or None to send it again.

        A reason to stop the run is kept in the outcome, so that the rest is still collected.
        """
        try:
            if failure.cause is FailureCause.INVALID:
                return self._handle_refusal(failure, sent, outcome)
            if failure.cause in SETUP_CAUSES and not self._any_succeeded:
                raise self._endpoint.setup_error(failure)
            if failure.cause is FailureCause.NO_CREDIT:
                raise self._endpoint.no_credit_error(failure)
        except (BadInput, StoppedEarly) as stop:
            outcome.stop = outcome.stop or stop
        return REJECT_REASONS.get(failure.cause)

    def _handle_refusal(
        self, refusal: Failure, sent: SentRequest, outcome: BatchOutcome
    ) -> str | None:
        if self._stored_dialect.adapt(sent.request, sent.body, refusal):
            outcome.reworded = True
            return None
        if sent.request.added_tokens > 0 and refuses_output_cap(refusal):
            return REJECT_REASONS[FailureCause.TOO_LONG]
        if self._any_succeeded or sent.request.failed_before:
            return "bad_request"
        raise BadInput(
            f"{self._endpoint.name} refuses every request of a batch ({refusal.message}). "
            "Check `model` and `sampling`, or take `batch` out."
        )

    def _handle_failed_batch(
        self, job: BatchJob, progress: BatchProgress, outcome: BatchOutcome
    ) -> None:
        """Act on the failure of a batch as a whole."""
        error = progress.errors[0] if progress.errors else {}
        if error.get("code") in _QUEUE_FULL_CODES:
            outcome.queue_full = True
            return
        failure = classify_error(400, {}, error)
        if failure.cause is not FailureCause.INVALID or failure.param:
            self._handle_failure(failure, _blamed_request(job, error), outcome)
        if not (outcome.stop or outcome.reworded):
            outcome.stop = BadInput(
                f"{self._endpoint.name} failed the batch {job.record.batch_id} "
                f"({failure.message}). Mend what it names, or take `batch` out."
            )

    def _max_cost(self, job: BatchJob, count: int) -> float:
        """Return the most that any `count` of the batch's requests can cost."""
        if not count or not job.record.price:
            return 0.0
        budget = WorkerBudget(job.record.price, self._endpoint.name, set())
        budget.min_output_tokens = self._budget.min_output_tokens if self._budget else 0
        sizes = (self._dialect.measure(sent.request) for sent in job.sent_requests())
        costs = sorted(budget.max_cost(size) for size in sizes)
        return sum(costs[-count:]) * BATCH_DISCOUNT


@dataclass(frozen=True, slots=True)
class _RequestResult:
    """The response to one request, and the open journal that its reply belongs in."""

    sent: SentRequest
    response: Response
    journal: Journal


class _ResultsFile:
    """A batch's results, joined to its requests without holding either in memory.

    Iterating gives the requests that have a response and are not stored yet, in the batch's order.
    One that expired or was cancelled before its turn has none: it is free, and is sent again.
    """

    def __init__(self, job: BatchJob, path: Path) -> None:
        self._job = job
        self._path = path
        self._offsets: dict[str, int] = {}
        """Where each response that is not stored yet starts in the file, by `custom_id`."""
        with path.open("rb") as file:
            offset = 0
            for line in file:
                match _parse_line(line):
                    case {"custom_id": custom_id, "response": {"status_code": int(), "body": _}}:
                        self._offsets.setdefault(str(custom_id), offset)
                offset += len(line)

    def __len__(self) -> int:
        return len(self._offsets)

    def __iter__(self) -> Iterator[_RequestResult]:
        answered = (sent for sent in self._job.sent_requests() if sent.custom_id in self._offsets)
        with self._path.open("rb") as file:
            for (character_id, partition), requests in groupby(answered, _journal_partition):
                folder = self._job.output.journal.joinpath(character_id, partition)
                with closing(Journal(folder, self._job.output.run_id)) as journal:
                    for sent in requests:
                        file.seek(self._offsets[sent.custom_id])
                        response = _parse_line(file.readline())["response"]
                        yield _RequestResult(
                            sent=sent,
                            response=Response(response["status_code"], {}, response["body"]),
                            journal=journal,
                        )

    def store(self, result: _RequestResult, reply: Reply) -> None:
        """Put the reply in the journal, unless an earlier attempt at collecting already has.

        It is stored even if the key has another reply, since both were paid for.
        """
        record = self._job.record
        key = result.sent.pending.key
        request = result.sent.request
        if not result.journal.holds(key, reply, request.added_tokens):
            result.journal.put(
                key, reply, model=record.model, source=record.base_url, request=request
            )
        del self._offsets[result.sent.custom_id]


def _blamed_request(job: BatchJob, error: dict[str, Any]) -> SentRequest:
    """Return the request on the line that a batch's error names, or else the first."""
    line_number = error.get("line")
    index = 0
    if isinstance(line_number, int) and 0 < line_number <= job.record.requests:
        index = line_number - 1
    return next(islice(job.sent_requests(), index, None))


def _journal_partition(sent: SentRequest) -> tuple[str, str]:
    return sent.pending.character_id, sent.pending.partition


def _parse_line(line: bytes) -> Any:
    try:
        # Not orjson, which refuses the lone surrogates that a paid reply may hold.
        return json.loads(line.decode(errors="replace"), strict=False)
    except ValueError:
        return None
