"""The interface behind which an API, a served model and a local model look alike."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from ...schemas.errors import StoppedEarly
from ...schemas.requests import Reply, Request


class ReplyUnavailable(Exception):
    """The journal lacks this reply, and the run may not send the request now."""


class ModelStopped(StoppedEarly):
    """One model can answer no more, as when it is down or out of credit. Others still may."""

    model_key = ""
    """The `ModelSpec.key` of the model, once a shard has met the error."""

    @classmethod
    def of(cls, model_key: str, cause: Exception) -> "ModelStopped":
        """Build the error that stops this model, with the message of its cause."""
        stopped = cls(str(cause))
        stopped.model_key = model_key
        return stopped


@dataclass(slots=True)
class DriverLease:
    """Until when a worker may send requests. Each call from its driver extends that."""

    expires_at: float = math.inf

    @property
    def expired(self) -> bool:
        """Whether the driver has gone silent: it is suspended, cut off or dead."""
        return time.monotonic() > self.expires_at


@dataclass(slots=True)
class RequestGroup:
    """One shard's requests for one character, which share a prompt prefix.

    Setting `open` to False cancels those that have not been sent. They wait while `lease` is
    expired.
    """

    character_id: str
    open: bool = True
    lease: DriverLease = field(default_factory=DriverLease)
    on_error: Callable[[str], None] | None = None
    """Called with the model's name for each attempt that a provider fails."""


class Backend(Protocol):
    """Sends one worker's requests to one model."""

    async def complete(self, request: Request, group: RequestGroup) -> Reply:
        """Queue a request in order of arrival, and get its reply, retrying transient errors.

        An error of this request alone comes back as a reply with `finish="error"`. Raises
        `ReplyUnavailable` if the group closed or `halt` was called before the request was sent, and
        `BadInput` or `StoppedEarly` when no request can succeed. A paid reply is always returned.
        """
        ...

    def halt(self) -> None:
        """Send nothing more. Waiting calls raise `ReplyUnavailable`; paid ones in flight finish."""
        ...

    async def close(self) -> None:
        """Release this worker's connections and background tasks."""
        ...


class ModelHandle(Protocol):
    """A model that has been started for a run. It is sent to every worker, so it must pickle."""

    def backend(self) -> Backend:
        """Create this worker's backend. Called once, inside the worker's event loop."""
        ...

    def stop(self) -> None:
        """Free what the model holds on the cluster. Called by the driver."""
        ...
