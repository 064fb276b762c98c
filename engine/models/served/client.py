"""The client of one running server process: the send loop, and a watch on the server's health."""

import asyncio
import time
from functools import partial

from ....schemas.errors import StoppedEarly
from ....schemas.models import ModelSpec
from ....schemas.requests import Reply, Request
from ..api.connection import Connection, Response
from ..api.dialect import Dialect
from ..api.endpoint import Endpoint
from ..api.errors import Failure
from ..api.health import FailureHistory
from ..api.send_loop import REWORDED, ChatSender, retry_after_failure
from .process import HOST, ServerProcess

_DEFAULT_TIMEOUT_SECONDS = 600
"""The wait for a reply. A full batch is slow, and there is no provider to hurry."""
_MAX_HEALTH_CHECK_SECONDS = 30
_BASE_BACKOFF_SECONDS = 0.025
_MAX_BACKOFF_DOUBLINGS = 10
_MAX_BACKOFF_SECONDS = 1


class ServerClient:
    """Sends requests to one server process over loopback.

    A restarted server gets a new client, so the old server's failures count against no request.
    """

    def __init__(
        self, spec: ModelSpec, dialect: Dialect, process: ServerProcess, port: int, health_path: str
    ) -> None:
        self.process = process
        self.unresponsive: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        """Gets a description when the server, though it runs, has stopped answering."""
        self._dialect = dialect
        self._health_path = health_path

        timeout = spec.timeout if "timeout" in spec.model_fields_set else _DEFAULT_TIMEOUT_SECONDS
        root_url = f"http://{HOST}:{port}"
        chat_spec = spec.model_copy(
            update={"base_url": f"{root_url}/v1", "timeout": timeout, "price": None}
        )
        self._sender = ChatSender(
            Endpoint(chat_spec), dialect, clock=time.monotonic, server_lost=lambda: self.lost
        )
        root_spec = chat_spec.model_copy(update={"base_url": root_url})
        self._health_connection = Connection(
            Endpoint(root_spec), timeout=min(timeout, _MAX_HEALTH_CHECK_SECONDS)
        )

    @property
    def lost(self) -> bool:
        """Whether the server has ended or stopped answering. It never recovers."""
        return self.unresponsive.done() or self.process.ended.done()

    async def is_healthy(self) -> bool:
        """Return whether the server answers its health check with a 200."""
        response = await self._health_connection.send(self._health_path)
        return isinstance(response, Response) and response.status == 200

    async def complete(self, request: Request) -> Reply | None:
        """Return the reply, or None if the server was lost first."""
        history = FailureHistory()
        outcome = await self._attempt(request, history)
        if not isinstance(outcome, Failure):
            return outcome
        return await retry_after_failure(
            outcome,
            attempt=partial(self._attempt, request, history),
            backoff=lambda failure, _attempts: _backoff(failure, history),
            sleep=self._sleep,
        )

    async def aclose(self) -> None:
        """Close the connections, and end the requests that wait to be retried."""
        self._mark_unresponsive("was stopped")
        await self._sender.close()
        await self._health_connection.close()

    async def _attempt(self, request: Request, history: FailureHistory) -> Reply | Failure | None:
        if self.lost:
            return None
        if self._sender.completions.fatal_error:
            raise self._sender.completions.fatal_error
        size = self._dialect.measure(request)
        try:
            outcome = await self._sender.attempt(request, size, history)
            if isinstance(outcome, Reply) or outcome is REWORDED or not await self._is_down():
                return outcome
        except StoppedEarly:
            # What would stop a run against an API only restarts a server of our own.
            pass
        self._mark_unresponsive(f"stopped answering ({history.last_message})")
        return None

    async def _is_down(self) -> bool:
        """Whether a server that is not yet lost fails all requests, and its health check too."""
        if self.lost or not self._sender.health.in_outage:
            return False
        return not await self.is_healthy()

    async def _sleep(self, seconds: float) -> None:
        """Sleep, but wake as soon as the server is found unresponsive."""
        if seconds:
            await asyncio.wait([self.unresponsive], timeout=seconds)

    def _mark_unresponsive(self, description: str) -> None:
        if not self.unresponsive.done():
            self.unresponsive.set_result(description)


def _backoff(failure: Failure, history: FailureHistory) -> float:
    """No wait for a reworded request, and exponential backoff for any other."""
    if failure is REWORDED:
        return 0
    seconds = _BASE_BACKOFF_SECONDS * 2 ** min(history.count, _MAX_BACKOFF_DOUBLINGS)
    return min(seconds, _MAX_BACKOFF_SECONDS)
