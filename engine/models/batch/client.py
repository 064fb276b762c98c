"""The client for one endpoint's Files and Batches routes, and for single live requests.

The API key is redacted from everything that it returns, writes or raises.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import httpx2
import openai

from ...store.storage.storage_path import StoragePath
from ..api.connection import Response, parse_body
from ..api.endpoint import Endpoint
from ..api.errors import Failure, FailureCause, classify_error
from .batch_job import CHAT_ROUTE

_MAX_RETRIES = 3
_MAX_CLOCK_SKEW_SECONDS = 86_400
"""How far the provider's clock may be behind ours."""
_DOWNLOAD_CHUNK_BYTES = 1 << 20
_FINAL_STATUSES = ("completed", "failed", "expired", "cancelled")
# `openai` adds an organisation, a project and any other headers that it finds in OPENAI_*.
_ALLOWED_HEADERS = {
    "accept",
    "accept-encoding",
    "authorization",
    "connection",
    "content-length",
    "content-type",
    "host",
    "transfer-encoding",
    "user-agent",
}


class BatchApiError(Exception):
    """A failed call. Unless the endpoint `refused` it, the call may still have had its effect."""

    def __init__(self, failure: Failure, refused: bool) -> None:
        super().__init__(failure.message)
        self.failure = failure
        self.refused = refused


@dataclass(frozen=True)
class BatchProgress:
    """How far the provider has come with a batch."""

    status: str
    answered: int
    """The requests that have succeeded so far."""
    result_file_ids: list[str]
    errors: list[dict[str, Any]]
    """Why the batch as a whole failed, if it did."""

    @property
    def ended(self) -> bool:
        """Whether the provider will do no more work on it."""
        return self.status in _FINAL_STATUSES


class BatchClient:
    """Makes the Batch API's calls through the `openai` package. Each may raise `BatchApiError`."""

    def __init__(self, endpoint: Endpoint) -> None:
        key = endpoint.key or "none"
        http_client = openai.DefaultHttpxClient(
            event_hooks={"request": [_drop_other_headers]}, trust_env=not endpoint.on_loopback
        )
        self._endpoint = endpoint
        self._api = openai.OpenAI(
            api_key=key,
            base_url=endpoint.spec.base_url,
            timeout=endpoint.spec.timeout,
            max_retries=_MAX_RETRIES,
            default_headers={"Authorization": f"Bearer {key}"},
            http_client=http_client,
        )

    def chat(self, body: dict[str, Any]) -> Response | Failure:
        """Send one live request, without retries. A `Failure` means that no response arrived."""
        api = self._api.with_options(max_retries=0)
        try:
            response = api.post("/chat/completions", body=body, cast_to=httpx2.Response)
        except openai.APIStatusError as error:
            response = error.response
        except (openai.APIError, httpx2.HTTPError):
            return Failure(FailureCause.TRANSIENT, "no response arrived", maybe_billed=True)
        content = self._redact(response.content)
        return Response(response.status_code, response.headers, parse_body(content))

    def upload(self, path: StoragePath) -> str:
        """Upload a file of requests, and return its id."""
        with self._translate_errors(), path.open("rb") as file:
            return self._api.files.create(file=file, purpose="batch").id

    def delete(self, file_id: str) -> None:
        """Delete an uploaded file."""
        with self._translate_errors():
            self._api.files.delete(file_id)

    def create(self, file_id: str) -> str:
        """Start a batch on an uploaded file, and return its id.

        This is never retried, because a call whose answer was lost may have made a batch.
        """
        with self._translate_errors():
            batch = self._api.with_options(max_retries=0).batches.create(
                input_file_id=file_id, endpoint=CHAT_ROUTE, completion_window="24h"
            )
            return batch.id

    def find(self, file_id: str, since: float) -> str | None:
        """Return the id of the batch that was made from a file after a given time, if one was."""
        with self._translate_errors():
            # The listing is newest first.
            for batch in self._api.batches.list(limit=100):
                if batch.input_file_id == file_id:
                    return batch.id
                if batch.created_at < since - _MAX_CLOCK_SKEW_SECONDS:
                    break
        return None

    def progress(self, batch_id: str) -> BatchProgress:
        """Ask the provider how far a batch has come."""
        with self._translate_errors():
            batch = self._api.batches.retrieve(batch_id)
            errors = batch.errors.data if batch.errors else None
            answered = batch.request_counts.completed if batch.request_counts else None
            file_ids = (batch.output_file_id, batch.error_file_id)
            return BatchProgress(
                status=batch.status,
                answered=answered or 0,
                result_file_ids=[file_id for file_id in file_ids if file_id],
                errors=[self._parse_redacted(error.model_dump_json()) for error in errors or []],
            )

    def download(self, file_ids: list[str], path: Path) -> None:
        """Write the provider's files into one local file, one after another."""
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            for file_id in file_ids:
                self._append_download(file_id, file)

    def close(self) -> None:
        """Close the connections."""
        self._api.close()

    def _append_download(self, file_id: str, file: BinaryIO) -> None:
        files = self._api.files.with_streaming_response
        with self._translate_errors(), files.content(file_id) as response:
            # Only whole lines are redacted, since a chunk may end in the middle of the key.
            # `iter_lines` will not do: it also splits at the Unicode line breaks in a reply.
            partial_line = b""
            for chunk in response.iter_bytes(_DOWNLOAD_CHUNK_BYTES):
                lines, newline, partial_line = (partial_line + chunk).rpartition(b"\n")
                file.write(self._redact(lines + newline))
            file.write(self._redact(partial_line) + b"\n")

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except openai.APIStatusError as error:
            status = error.status_code
            body = self._parse_redacted(json.dumps(error.body))
            failure = classify_error(status, error.response.headers, body)
            raise BatchApiError(failure, refused=status < 500 and status != 408) from None
        except (openai.APIError, httpx2.HTTPError) as error:
            message = self._endpoint.redact(str(error).encode()).decode() or "the connection failed"
            raise BatchApiError(Failure(FailureCause.TRANSIENT, message), refused=False) from None
        except (AttributeError, json.JSONDecodeError):
            # `openai` does not check the body of a 200, so a proxy's page comes back as a string.
            failure = Failure(FailureCause.TRANSIENT, "the answer is not the Batch API's")
            raise BatchApiError(failure, refused=False) from None

    def _parse_redacted(self, json_text: str) -> Any:
        return json.loads(self._endpoint.redact(json_text.encode()))

    def _redact(self, content: bytes) -> bytes:
        return self._endpoint.redact(content) if self._endpoint.has_secret else content


def _drop_other_headers(request: httpx2.Request) -> None:
    for name in set(request.headers) - _ALLOWED_HEADERS:
        del request.headers[name]
