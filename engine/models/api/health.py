"""Deciding after a failure whether to retry, to reject the request, or to give up.

A rejection stands for the rest of the run, so a request must not be blamed for an endpoint that
is down. A failure therefore counts against a request only if another request has succeeded since.
That other request must have been sent after the failure: earlier ones say nothing of the present.

Failures with no success between them are an outage. As with a circuit breaker, one that lasts for
the model's `timeout` gives the endpoint up, and no request is rejected for it.
"""

import itertools
import math
from dataclasses import dataclass

from ....schemas.requests import Reply
from ..backend import ModelStopped
from .endpoint import Endpoint, Refused
from .errors import REJECT_REASONS, SETUP_CAUSES, Failure, FailureCause

_FAILURE_WEIGHTS = {FailureCause.TRANSIENT: 1, FailureCause.TIMEOUT: 2, FailureCause.INVALID: 10}
_REJECTION_SCORE = 10
"""A request is rejected when the failures that count against it weigh this much."""
_OUTAGE_SCORE = 6
"""Failures in a row that weigh this much are more than bad luck."""

_MAX_REPEATED_FAILURES = 3
"""The attempts at a request that an earlier run has given up already."""
_MAX_REFUSALS = 4
"""How often a request is refused as invalid before it is given up with no success to compare."""
_MAX_UNPROVEN_REJECTIONS = 3
"""How many requests in a row may be given up in that way before the run stops."""

_RATE_LIMITED_OUTAGE_TIMEOUTS = 5
_MIN_RATE_LIMITED_OUTAGE_SECONDS = 90
"""An outage of 429s may last longer than others, so that a limit per minute can reset."""


@dataclass(slots=True)
class FailureHistory:
    """One request's failures so far, without the refusals that changed the dialect."""

    count: int = 0
    last_message: str = ""
    last_failed_at: float = -math.inf
    refusals: int = 0
    """How many of the failures were `FailureCause.INVALID`."""
    score: int = 0
    """The weight of the failures that count against the request."""
    scored_at: float = math.inf
    """The time of the latest failure that counted, or else of the first."""


class EndpointHealth:
    """Tracks one endpoint's successes and failures, to tell a bad request from an outage."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._attempt_ids = itertools.count()
        self._sent_at: dict[int, float] = {}
        """When each attempt in flight was sent, oldest first."""
        self._last_success_sent_at = -math.inf
        self._outage_score = 0
        self._failing_since = 0.0
        self._unproven_rejections = 0

    @property
    def in_outage(self) -> bool:
        """Whether so many attempts have failed in a row that the endpoint seems to be down."""
        return self._outage_score >= _OUTAGE_SCORE

    def attempt_started(self, now: float) -> int:
        """Record that an attempt is being sent, and return an id for `attempt_ended`."""
        attempt_id = next(self._attempt_ids)
        self._sent_at[attempt_id] = now
        return attempt_id

    def attempt_ended(self, attempt_id: int, succeeded: bool) -> None:
        """Record the end of an attempt. A success ends any outage."""
        sent_at = self._sent_at.pop(attempt_id)
        if succeeded:
            self._last_success_sent_at = max(self._last_success_sent_at, sent_at)
            self._outage_score = 0
            self._unproven_rejections = 0

    def judge(self, failure: Failure, history: FailureHistory, now: float) -> Reply | None:
        """Return the error reply that rejects the request, or None to retry it.

        Raises `Refused` or `ModelStopped` if no request can succeed.
        """
        if failure.cause in REJECT_REASONS:
            return _rejection(failure, REJECT_REASONS[failure.cause])
        if failure.cause in SETUP_CAUSES and not self._has_succeeded:
            raise self._endpoint.setup_error(failure)
        if failure.cause is FailureCause.NO_CREDIT:
            raise self._endpoint.no_credit_error(failure)

        if self._last_success_sent_at > history.scored_at:
            history.score += _FAILURE_WEIGHTS.get(failure.cause, 0)
            history.scored_at = now
        history.scored_at = min(history.scored_at, now)
        previously_failed_at = history.last_failed_at
        history.last_failed_at = now

        if failure.cause is FailureCause.INVALID:
            return self._judge_refusal(failure, history, previously_failed_at)
        if history.score >= _REJECTION_SCORE:
            return _rejection(failure, "server_error")
        self._count_towards_outage(failure, now)
        return None

    @property
    def _has_succeeded(self) -> bool:
        return self._last_success_sent_at > -math.inf

    def _judge_refusal(
        self, failure: Failure, history: FailureHistory, previously_failed_at: float
    ) -> Reply | None:
        history.refusals += 1
        if history.score < _REJECTION_SCORE:
            # A request that has been in flight since this one last failed was not refused, and
            # its reply may yet show whose fault this is.
            oldest_sent_at = next(iter(self._sent_at.values()), math.inf)
            if history.refusals < _MAX_REFUSALS or oldest_sent_at < previously_failed_at:
                return None
            self._count_unproven_rejection(failure)
        return _rejection(failure, "bad_request")

    def _count_unproven_rejection(self, failure: Failure) -> None:
        """With no success to compare with, a refusal may be of the job or the account instead."""
        if not self._has_succeeded:
            raise Refused(
                f"{self._endpoint.label} refuses every request ({failure.message}). "
                "Check `model`, `sampling` and what the key is allowed to do."
            )
        self._unproven_rejections += 1
        if self._unproven_rejections > _MAX_UNPROVEN_REJECTIONS:
            raise ModelStopped(
                f"{self._endpoint.label} now refuses every request ({failure.message}). "
                "Mend that and run again: nothing is bought twice."
            )

    def _count_towards_outage(self, failure: Failure, now: float) -> None:
        if not self._outage_score:
            self._failing_since = now
        self._outage_score += _FAILURE_WEIGHTS.get(failure.cause, 1)

        max_seconds = self._endpoint.spec.timeout
        if failure.cause is FailureCause.RATE_LIMIT:
            max_seconds = max(
                _RATE_LIMITED_OUTAGE_TIMEOUTS * max_seconds, _MIN_RATE_LIMITED_OUTAGE_SECONDS
            )
        seconds = now - self._failing_since
        if self.in_outage and seconds >= max_seconds:
            raise ModelStopped(
                f"{self._endpoint.label} has failed every request for {seconds:.0f} s "
                f"({failure.message}). Run again when it is back: nothing is bought twice."
            )


def judge_repeated_failure(failure: Failure, history: FailureHistory) -> Reply | None:
    """Reject a request that failed in an earlier run too, or return None to judge it as any other.

    A run may have no other requests, and these say nothing about the endpoint.
    """
    if failure.cause is FailureCause.INVALID:
        return _rejection(failure, "bad_request")
    if failure.cause in _FAILURE_WEIGHTS and history.count >= _MAX_REPEATED_FAILURES:
        return _rejection(failure, "server_error")
    return None


def _rejection(failure: Failure, reason: str) -> Reply:
    return Reply(failure.message, "error", error=reason)
