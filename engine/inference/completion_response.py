"""Replies and errors in the shapes of OpenAI's API, whole or as server-sent events."""

import time
from typing import Any
from uuid import uuid4

import orjson
from aiohttp import web

from ...schemas.requests import Reply

_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_RETRY_SECONDS = 1


class ApiError(Exception):
    """A refusal or a failure, which the client is told."""

    def __init__(
        self, status: int, message: str, code: str | None = None, param: str | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        usual_type = "server_error" if status >= 500 else "invalid_request_error"
        kind = _ERROR_TYPES.get(status, usual_type)
        self.body = {"error": {"message": message, "type": kind, "param": param, "code": code}}

    def response(self) -> web.Response:
        """Return the error as a whole response."""
        headers = {"Retry-After": str(_RETRY_SECONDS)} if self.status == 429 else None
        return web.json_response(self.body, status=self.status, headers=headers)


class WholeCompletion:
    """Answers one request once its reply has ended."""

    def __init__(self, model: str) -> None:
        self._head = _completion_head(model, "chat.completion")

    async def add(self, _chunk: str) -> None:
        """Send nothing yet."""

    async def finish(self, reply: Reply) -> web.StreamResponse:
        """Return the response."""
        message = {"role": "assistant", "content": reply.text}
        choice = {"index": 0, "message": message, "finish_reason": reply.finish}
        return web.json_response(self._head | {"choices": [choice], "usage": _usage(reply)})

    async def fail(self, error: ApiError) -> web.StreamResponse:
        """Return the error's response."""
        return error.response()


class StreamedCompletion:
    """Answers one request chunk by chunk. Until the first, an error still gets its own status."""

    def __init__(self, model: str, request: web.Request, *, with_usage: bool) -> None:
        self._head = _completion_head(model, "chat.completion.chunk")
        self._request = request
        self._with_usage = with_usage
        headers = {"Content-Type": "text/event-stream; charset=utf-8", "Cache-Control": "no-cache"}
        self._response = web.StreamResponse(headers=headers)

    async def add(self, chunk: str) -> None:
        """Send more of the reply."""
        await self._send_delta({"content": chunk})

    async def finish(self, reply: Reply) -> web.StreamResponse:
        """End the stream."""
        await self._send_delta({}, reply.finish)
        if self._with_usage:
            await self._send(self._head | {"choices": [], "usage": _usage(reply)})
        await self._response.write(b"data: [DONE]\n\n")
        return self._response

    async def fail(self, error: ApiError) -> web.StreamResponse:
        """End the stream with an error, or return its response if nothing has been sent."""
        if not self._response.prepared:
            return error.response()
        await self._send(error.body)
        return self._response

    async def _send_delta(self, delta: dict[str, str], finish: str | None = None) -> None:
        if not self._response.prepared:
            await self._response.prepare(self._request)
            delta = {"role": "assistant", "content": ""} | delta
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        await self._send(self._head | {"choices": [choice]})

    async def _send(self, event: dict[str, Any]) -> None:
        await self._response.write(b"data: " + orjson.dumps(event) + b"\n\n")


def _completion_head(model: str, kind: str) -> dict[str, Any]:
    created = int(time.time())
    return {"id": f"chatcmpl-{uuid4().hex}", "object": kind, "created": created, "model": model}


def _usage(reply: Reply) -> dict[str, int]:
    return {
        "prompt_tokens": reply.input_tokens,
        "completion_tokens": reply.output_tokens,
        "total_tokens": reply.input_tokens + reply.output_tokens,
    }
