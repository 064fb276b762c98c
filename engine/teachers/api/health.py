"""Telling a request that cannot succeed from an endpoint that is down."""

from dataclasses import dataclass

from ....schemas.errors import BadInput, StoppedEarly
from ....schemas.requests import Reply
from .endpoint import Endpoint
from .errors import Cause, Failure

_STRIKES = {Cause.PASSING: 1, Cause.TIMEOUT: 2, Cause.INVALID: 5}
_MOST_STRIKES = 10
_OUTAGE = 6
"""Failures in a row that are more than bad luck."""


@dataclass(slots=True)
class Record:
    """One request's failures so far."""

    successes: int
    """The endpoint's, when this request last failed or else when it was first sent."""
    strikes: int = 0
    refusals: int = 0


class Health:
    """A failure counts against a request only while others succeed, as its error is for good."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self.successes = self._failures = 0
        self._failing_since = 0.0

    @property
    def in_outage(self) -> bool:
        return self._failures >= _OUTAGE

    def succeeded(self) -> None:
        self.successes += 1
        self._failures = 0

    def judge(self, failure: Failure, record: Record, now: float) -> Reply | None:
        """The request's permanent fault, or None to try again. Raises if none can succeed."""
        match failure.cause:
            case Cause.TOO_LONG:
                return Reply(failure.message, "error", error="too_long")
            case Cause.FILTERED:
                return Reply(failure.message, "error", error="filtered")
            case Cause.KEY | Cause.MODEL | Cause.URL if not self.successes:
                raise self._endpoint.mistake(failure)
            case Cause.CREDIT:
                raise StoppedEarly(
                    f"the account for {self._endpoint.name} has no credit or allowance left "
                    f"({failure.message}). Add credit or wait for the reset, then run again."
                )
        others_succeed, record.successes = self.successes > record.successes, self.successes
        if failure.cause is Cause.INVALID:
            record.refusals += 1
            if record.refusals >= 4 and not self.successes:
                raise BadInput(
                    f"{self._endpoint.name} refuses every request ({failure.message}). "
                    "Check `model`, `sampling` and what the key is allowed to do."
                )
        if others_succeed or (failure.cause is Cause.INVALID and record.refusals > 4):
            record.strikes += _STRIKES.get(failure.cause, 0)
        if record.strikes >= _MOST_STRIKES:
            reason = "bad_request" if failure.cause is Cause.INVALID else "server_error"
            return Reply(failure.message, "error", error=reason)
        self._count(failure, now)
        return None

    def _count(self, failure: Failure, now: float) -> None:
        if not self._failures:
            self._failing_since = now
        self._failures += 1
        timeout = self._endpoint.spec.timeout
        patience = max(5 * timeout, 90) if failure.cause is Cause.RATE else timeout
        if self.in_outage and now - self._failing_since >= patience:
            raise StoppedEarly(
                f"{self._endpoint.name} has failed every request for "
                f"{now - self._failing_since:.0f} s ({failure.message}). "
                "Run again when it is back: nothing is bought twice."
            )
