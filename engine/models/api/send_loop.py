"""The send loop that API models and served models share.

One attempt sends the request, reads the reply, adapts the dialect to a refusal, and judges any
other failure (`ChatSender.attempt`). A failed attempt is repeated with backoff until one gives a
reply (`retry_after_failure`). The caller adds what is its own: `ApiBackend` waits for the quota and
counts the money, and a served model's `ServerClient` watches the server's process.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import TypeVar

from tenacity import AsyncRetrying, RetryCallState, retry_if_result

from ....schemas.requests import Reply, Request
from .completions import CompletionReader
from .connection import Connection, Response
from .dialect import Dialect, RequestSize
from .endpoint import Endpoint
from .errors import Failure, FailureCause, classify_error, completion_in_error, refuses_output_cap
from .health import EndpointHealth, FailureHistory, judge_repeated_failure
from .ollama import fetch_loaded_contexts

Result = TypeVar("Result")

OnOutcome = Callable[[Reply | Failure, Mapping[str, str], float], None]
"""Receives an attempt's outcome, the response's headers if it had any, and the seconds it took."""

REWORDED = Failure(FailureCause.INVALID, "refused, and put in other words", retry_after=0)
"""The outcome of an attempt whose refusal changed the dialect, so that a retry differs from it."""

_SECONDS_PER_REASONING_TOKEN = 0.05
"""Unless the user sets `timeout`, a request with room for reasoning may take this much longer."""


class ChatSender:
    """Makes single attempts at chat completions from one endpoint, and learns from each.

    While `server_lost()` is true, failures are not judged, because they are no request's fault.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        dialect: Dialect,
        clock: Callable[[], float],
        server_lost: Callable[[], bool] = lambda: False,
    ) -> None:
        self.completions = CompletionReader(endpoint.spec)
        self.health = EndpointHealth(endpoint)
        self._connection = Connection(endpoint, endpoint.spec.timeout)
        self._endpoint = endpoint
        self._must_ask_context = endpoint.program == "ollama"
        self._dialect = dialect
        self._clock = clock
        self._server_lost = server_lost
        self._timeout_is_default = "timeout" not in endpoint.spec.model_fields_set

    async def attempt(
        self,
        request: Request,
        size: RequestSize,
        history: FailureHistory,
        on_outcome: OnOutcome | None = None,
    ) -> Reply | Failure:
        """Send the request once. Return its reply, its permanent error, or a failure to retry.

        Raises `BadInput` or `StoppedEarly` when no request can succeed. `on_outcome` is called
        before that, so that the last failure is still paid for.
        """
        body = self._dialect.body(request)
        extra_seconds = 0.0
        if request.added_tokens > 0 and self._timeout_is_default:
            extra_seconds = request.added_tokens * _SECONDS_PER_REASONING_TOKEN
        sent_at = self._clock()
        attempt_id = self.health.attempt_started(sent_at)
        try:
            response = await self._connection.send("/chat/completions", body, extra_seconds)
            if self._must_ask_context and isinstance(response, Response) and response.status == 200:
                # Only now is the model sure to be loaded.
                self.completions.cut_lengths = await fetch_loaded_contexts(self._endpoint)
                self._must_ask_context = False
        except asyncio.CancelledError:
            self.health.attempt_ended(attempt_id, succeeded=False)
            raise
        seconds = self._clock() - sent_at
        outcome = self._read(response, request, size)
        self.health.attempt_ended(attempt_id, succeeded=isinstance(outcome, Reply))
        if on_outcome:
            on_outcome(outcome, response.headers if isinstance(response, Response) else {}, seconds)

        if isinstance(outcome, Reply):
            self._dialect.observe(request, outcome)
            return outcome
        if outcome.cause is FailureCause.INVALID and self._dialect.adapt(request, body, outcome):
            return REWORDED
        if request.added_tokens > 0 and refuses_output_cap(outcome):
            outcome = replace(outcome, cause=FailureCause.TOO_LONG)
        history.count += 1
        history.last_message = outcome.message
        if self._server_lost():
            return outcome
        if request.failed_before and (rejection := judge_repeated_failure(outcome, history)):
            return rejection
        return self.health.judge(outcome, history, self._clock()) or outcome

    async def close(self) -> None:
        """Close the connections."""
        await self._connection.close()

    def _read(
        self, response: Response | Failure, request: Request, size: RequestSize
    ) -> Reply | Failure:
        if isinstance(response, Failure):
            return response
        reply = read_reply(response, request, size, self.completions)
        return reply or classify_error(response.status, response.headers, response.body)


def read_reply(
    response: Response, request: Request, size: RequestSize, completions: CompletionReader
) -> Reply | None:
    """Return the reply that a response holds or stands for, or None if it is a failure."""
    if response.status == 200:
        reply = completions.read(response.body, request, size)
        if reply:
            return reply
    completion = completion_in_error(response.body, size.max_tokens)
    return completions.read(completion, request, size) if completion else None


async def retry_after_failure(
    first_failure: Failure,
    attempt: Callable[[], Awaitable[Result | Failure]],
    backoff: Callable[[Failure, int], float],
    sleep: Callable[[float], Awaitable[None]],
) -> Result:
    """Sleep and call `attempt`, until it returns something other than a `Failure`, or raises.

    `backoff` gives the seconds to sleep, from the last failure and the number of attempts so far.
    The caller makes the first attempt itself, which keeps tenacity off the hot path: thousands of
    calls wait at once, and few of them ever need a retry.
    """

    def wait(state: RetryCallState) -> float:
        assert state.outcome
        return backoff(state.outcome.result(), state.attempt_number + 1)

    await sleep(backoff(first_failure, 1))
    is_failure = retry_if_result(lambda outcome: isinstance(outcome, Failure))
    return await AsyncRetrying(retry=is_failure, wait=wait, sleep=sleep)(attempt)
