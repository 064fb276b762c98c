"""The lock on an output in a bucket: a lease, which is an object that its holder keeps rewriting.

Its age is told by the server's clock, and every write names the version that it replaces, so two
runs cannot both take it.
"""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

import orjson

from ....schemas.errors import BadInput
from ...progress import log
from ...stopping import stop_from_thread
from .s3_client import PreconditionFailed, s3_client, s3_url
from .storage_path import LockHeld

LEASE_KEY = "rolecast_hold"
VERSION = 1
HEARTBEAT_SECONDS = 5.0
EXPIRY_SECONDS = 60.0

_lost_outputs: set[str] = set()
"""The URLs of outputs whose lease this process has lost, and where it must write no more."""


class Lease:
    """The lease on the folder that holds the object `key`."""

    def __init__(self, bucket: str, key: str) -> None:
        self._bucket = bucket
        self._key = key
        self._folder_key = key.rpartition("/")[0]
        self._output_url = s3_url(bucket, self._folder_key)
        self._holder = uuid.uuid4().hex
        self._heartbeats = 0
        self._etag = ""
        self._lost = False
        self._released = threading.Event()

    @contextmanager
    def hold(self, delete: Callable[[], None]) -> Iterator[None]:
        """Take the lease, renew it during the block, and then `delete` its object.

        A dead run's lease is waited out. A run that loses its own is stopped, and writes no more.
        """
        self._acquire()
        heartbeat = threading.Thread(target=self._renew_until_released, daemon=True)
        heartbeat.start()
        try:
            yield
        except KeyboardInterrupt:
            if self._lost:
                raise _taken_over_error(self._output_url) from None
            raise
        finally:
            self._released.set()
            heartbeat.join()
            _lost_outputs.discard(self._output_url)
            with suppress(BadInput):  # A lease that cannot be deleted expires.
                state = self._read()
                if state and state.holder == self._holder:
                    delete()

    def is_held(self) -> bool:
        """Whether any run has renewed the lease lately."""
        state = self._read()
        return state is not None and state.is_live

    def _acquire(self) -> None:
        state = self._read()
        if state and state.is_live:
            state = self._wait_for_expiry(state)
        condition = {"IfMatch": state.etag} if state else {"IfNoneMatch": "*"}
        if not self._write(condition):
            raise LockHeld

    def _wait_for_expiry(self, first: "_LeaseState") -> "_LeaseState | None":
        """Poll until the lease is gone or expired. Raise `LockHeld` if its holder renews it."""
        log(
            f"{self._output_url} is held. If that run is dead, its hold lapses in "
            f"{EXPIRY_SECONDS - first.age_seconds:.0f} s."
        )
        state = first
        while state and state.is_live:
            if state.etag != first.etag:
                raise LockHeld
            time.sleep(HEARTBEAT_SECONDS / 5)
            state = self._read()
        return state

    def _renew_until_released(self) -> None:
        while not self._released.wait(HEARTBEAT_SECONDS):
            with suppress(BadInput):  # The server may be back for the next heartbeat.
                if not self._write({"IfMatch": self._etag}):
                    self._lost = True
                    _lost_outputs.add(self._output_url)
                    stop_from_thread()
                    return

    def _write(self, condition: dict[str, str]) -> bool:
        """Write the lease if the condition holds, and return whether this run now has it."""
        self._heartbeats += 1
        body = orjson.dumps({LEASE_KEY: VERSION, "holder": self._holder, "beat": self._heartbeats})
        try:
            with s3_client(self._bucket, self._key) as s3:
                response = s3.put_object(Bucket=self._bucket, Key=self._key, Body=body, **condition)
            self._etag = response["ETag"]
        except (PreconditionFailed, FileNotFoundError):
            # A write of our own may have arrived although its answer did not.
            state = self._read()
            if state is None or state.holder != self._holder:
                return False
            self._etag = state.etag
        return True

    def _read(self) -> "_LeaseState | None":
        try:
            with s3_client(self._bucket, self._folder_key) as s3:
                response = s3.get_object(Bucket=self._bucket, Key=self._key)
                body = response["Body"].read()
        except FileNotFoundError:
            return None
        try:
            holder = orjson.loads(body)["holder"]
        except (ValueError, TypeError, KeyError):
            # This is the lock file of an output that was copied here from a folder.
            return _LeaseState(holder="", etag=response["ETag"], age_seconds=EXPIRY_SECONDS)
        server_time = parsedate_to_datetime(response["ResponseMetadata"]["HTTPHeaders"]["date"])
        age = server_time - response["LastModified"]
        return _LeaseState(holder=holder, etag=response["ETag"], age_seconds=age.total_seconds())


def check_lease_not_lost(url: str) -> None:
    """Raise `BadInput` if the URL lies in an output that another run has taken from this one."""
    for output_url in tuple(_lost_outputs):  # A copy, since the heartbeat thread adds to the set.
        if f"{url}/".startswith(f"{output_url}/"):
            raise _taken_over_error(output_url)


@dataclass(frozen=True)
class _LeaseState:
    """Who holds a lease, and how long ago they renewed it."""

    holder: str
    etag: str
    age_seconds: float

    @property
    def is_live(self) -> bool:
        return self.age_seconds < EXPIRY_SECONDS


def _taken_over_error(output_url: str) -> BadInput:
    return BadInput(
        f"{output_url}: this run was cut off from S3 for so long that another took the output "
        "over. Stored replies are safe; run again when that one has ended."
    )
