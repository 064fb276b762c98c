"""A batch's folder in the output, kept from before it is submitted until its replies are stored.

The folder holds the batch's record, and its requests in two files that match line for line. While
it exists, the ledger counts the most that the batch can cost.
"""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import orjson
from pydantic import BaseModel

from ....schemas.api import Price
from ....schemas.requests import Request
from ...store.ledger import Ledger
from ...store.output import Output, new_run_id
from ...store.storage.storage_path import StoragePath
from ...store.versioned import read_versioned
from ..api.budget import record_overrun
from ..api.dialect import Dialect
from ..api.protocol import Overrun
from .pending import MaxCost, PendingRequest, read_pending

CHAT_ROUTE = "/v1/chat/completions"
"""The route that every request in a batch is addressed to."""
MAX_REQUESTS = 50_000
"""The Batch API's limit on the requests in one file."""
MAX_BYTES = 190_000_000
"""A margin under the Batch API's limit of 200 MB for one file."""

_VERSION = 1
_RECORD_FILE = "order.json"
_JOB_FOLDERS = "[0-9]*Z-*/"
"""Matches the names that `new_run_id` gives."""


class BatchRecord(BaseModel):
    """What is stored about a batch, so that a later run can find it and count its cost."""

    rolecast_batch: int = _VERSION
    base_url: str
    model: str
    price: Price | None
    """The full price, as the job file gave it."""
    round: int
    created: float
    """In seconds since the epoch."""
    requests: int = 0
    reserved_usd: float = 0.0
    file_id: str | None = None
    """The upload's id. It is saved before the batch is created, so it can always find the batch."""
    batch_id: str | None = None


@dataclass(frozen=True, slots=True)
class SentRequest:
    """One request of a batch, with the line that was uploaded for it."""

    custom_id: str
    """The number of its line, from 0, by which the provider names its result."""
    pending: PendingRequest
    line: bytes

    @property
    def request(self) -> Request:
        """The request before it was adapted to the endpoint."""
        return self.pending.request

    @property
    def body(self) -> dict[str, Any]:
        """The body that the endpoint received."""
        return orjson.loads(self.line)["body"]


@dataclass(frozen=True)
class BatchJob:
    """One batch: its files, its record, and its account in the ledger."""

    output: Output
    name: str
    record: BatchRecord

    @classmethod
    def create(cls, output: Output, record: BatchRecord) -> "BatchJob":
        """Make an empty folder for a new batch. The record is not saved yet."""
        job = cls(output, new_run_id(), record)
        job.folder.mkdir(parents=True)
        return job

    @property
    def folder(self) -> StoragePath:
        """The folder that holds its files."""
        return batches_folder(self.output) / self.name

    @property
    def pending_file(self) -> StoragePath:
        """The file of its `PendingRequest`s, which say where each reply belongs."""
        return self.folder / "wanted.jsonl"

    @property
    def upload_file(self) -> StoragePath:
        """The same requests in the Batch API's format."""
        return self.folder / "sent.jsonl"

    def sent_requests(self) -> Iterator[SentRequest]:
        """Yield its requests in the order that they were uploaded."""
        with self.upload_file.open("rb") as lines:
            pairs = zip(read_pending(self.pending_file), lines, strict=True)
            for number, (pending, line) in enumerate(pairs):
                yield SentRequest(str(number), pending, line)

    def save(self) -> None:
        """Write the record atomically."""
        content = self.record.model_dump_json(indent=2).encode()
        (self.folder / _RECORD_FILE).write_atomic(content)

    def reserve(self) -> None:
        """Save the record, and then count the most that the batch can cost in the ledger."""
        self.save()
        self._write_ledger(self.record.reserved_usd)

    def settle(self, usd: float = 0.0, overrun: Overrun | None = None) -> None:
        """Replace the reservation with what the batch cost, and then delete its folder."""
        self._write_ledger(usd, overrun)
        (self.folder / _RECORD_FILE).unlink(missing_ok=True)
        self.folder.remove_tree()

    def _write_ledger(self, usd: float, overrun: Overrun | None = None) -> None:
        if self.record.price or overrun:
            ledger = Ledger(self.output, f"{self.name}-batch")
            ledger.accounts["batch"] = usd
            if overrun:
                record_overrun(ledger, overrun)
            ledger.save()


def write_batches(
    requests: Iterator[PendingRequest],
    dialect: Dialect,
    max_cost: MaxCost,
    create_job: Callable[[], BatchJob],
) -> Iterator[BatchJob]:
    """Write the requests into as many batches as the API's limits call for.

    Each is yielded with its files on disk, and the next is begun only when it is asked for.
    """
    pending = next(requests, None)
    while pending:
        job = create_job()
        record = job.record
        with job.pending_file.open("wb") as pending_file, job.upload_file.open("wb") as upload_file:
            while pending and record.requests < MAX_REQUESTS:
                line = _upload_line(record.requests, dialect.body(pending.request))
                if record.requests and upload_file.tell() + len(line) > MAX_BYTES:
                    break
                upload_file.write(line)
                pending_file.write(pending.to_line())
                record.requests += 1
                record.reserved_usd += max_cost(pending.request)
                pending = next(requests, None)
            for file in (pending_file, upload_file):
                file.flush()
                os.fsync(file.fileno())
        yield job


def batches_folder(output: Output) -> StoragePath:
    """Return the folder that holds a folder for each open batch, and the stored refusals."""
    return output.root / "batches"


def open_batches(output: Output) -> list[BatchJob]:
    """Return the batches that are still to be collected, oldest first."""
    paths = sorted(batches_folder(output).glob(f"*/{_RECORD_FILE}"))
    return [BatchJob(output, path.parent.name, _read_record(path)) for path in paths]


def remove_incomplete_batches(output: Output) -> None:
    """Remove the folders that a crash left without a record."""
    for folder in batches_folder(output).glob(_JOB_FOLDERS):
        if not (folder / _RECORD_FILE).exists():
            folder.remove_tree()


def _upload_line(number: int, body: dict[str, Any]) -> bytes:
    call = {"custom_id": str(number), "method": "POST", "url": CHAT_ROUTE, "body": body}
    return orjson.dumps(call, option=orjson.OPT_APPEND_NEWLINE)


def _read_record(path: StoragePath) -> BatchRecord:
    if_damaged = (
        "this record of a batch is damaged. Restore it, or delete its folder to give that batch "
        "up and buy its replies again."
    )
    return read_versioned(path, BatchRecord, _VERSION, key="rolecast_batch", if_damaged=if_damaged)
