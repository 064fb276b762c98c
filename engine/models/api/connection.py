"""The HTTP connections to one endpoint."""

import json
import os
import sys
import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit
from weakref import WeakSet

import aiohttp
import orjson

from .endpoint import Endpoint
from .errors import Failure, FailureCause

_KEEPALIVE_SECONDS = 4
"""Idle connections are dropped before servers drop them, commonly after five seconds, because a
request lost on a stale one has to be counted as perhaps billed."""
_MAX_CONNECT_SECONDS = 30
_SOCKETS_SHARE_OF_OPEN_FILES = 0.5
"""The rest of the process's limit is left to the journal's files, S3 and Ray."""

_open_pools: "WeakSet[Connection]" = WeakSet()


@dataclass(frozen=True, slots=True)
class Response:
    """An HTTP response of any status."""

    status: int
    headers: Mapping[str, str]
    body: Any
    """Parsed JSON, or else text."""


class Connection:
    """A pool of connections to an endpoint. The key is redacted from the bodies and errors."""

    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        self._endpoint = endpoint
        self._base_url = endpoint.spec.base_url
        self._has_secret = endpoint.has_secret
        self._timeout = timeout
        headers = {"Content-Type": "application/json"}
        if endpoint.key:
            headers["Authorization"] = f"Bearer {endpoint.key}"
        connect_timeout = min(timeout / 2, _MAX_CONNECT_SECONDS)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEPALIVE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers=headers,
            proxy=None if endpoint.on_loopback else _proxy_for(self._base_url),
            timeout=aiohttp.ClientTimeout(total=timeout, sock_connect=connect_timeout),
        )
        _open_pools.add(self)

    async def send(
        self, path: str, body: dict[str, Any] | None = None, extra_seconds: float = 0
    ) -> Response | Failure:
        """POST the body, or GET if there is none. A `Failure` means that no response arrived.

        A redirect is not followed, since that would send the key on. `extra_seconds` is added to
        the timeout.
        """
        method = "GET" if body is None else "POST"
        data = None if body is None else orjson.dumps(body)
        seconds = self._timeout + extra_seconds
        timeout = self._session.timeout
        if extra_seconds:
            timeout = aiohttp.ClientTimeout(total=seconds, sock_connect=timeout.sock_connect)
        try:
            async with self._session.request(
                method, self._base_url + path, data=data, allow_redirects=False, timeout=timeout
            ) as response:
                content = await response.read()
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            return Failure(FailureCause.TRANSIENT, self._error_message(error))
        except TimeoutError:
            message = f"no reply within the `timeout` of {seconds:g} s"
            return Failure(FailureCause.TIMEOUT, message, maybe_billed=True)
        except (aiohttp.ClientError, OSError) as error:
            return Failure(FailureCause.TRANSIENT, self._error_message(error), maybe_billed=True)
        if self._has_secret or response.status != 200:
            content = self._endpoint.redact(content)
        return Response(response.status, response.headers, parse_body(content))

    async def close(self) -> None:
        """Close every connection in the pool."""
        _open_pools.discard(self)
        await self._session.close()

    def _error_message(self, error: Exception) -> str:
        message = str(error) or type(error).__name__
        return self._endpoint.redact(message.encode()).decode()


def max_connections() -> int:
    """Return how many requests one pool may have in flight, under the limit on open files.

    Each takes a socket, and the limit (`ulimit -n`) is shared by all the pools of this process.
    """
    max_open_files = -1 if sys.platform == "win32" else os.sysconf("SC_OPEN_MAX")
    if max_open_files < 0:
        return sys.maxsize
    sockets = int(max_open_files * _SOCKETS_SHARE_OF_OPEN_FILES)
    return max(1, sockets // max(1, len(_open_pools)))


def _proxy_for(url: str) -> str | None:
    """Look the proxy up once: aiohttp's `trust_env` does it in a thread for every request."""
    parts = urlsplit(url)
    if urllib.request.proxy_bypass(parts.hostname or ""):
        return None
    return urllib.request.getproxies().get(parts.scheme)


def parse_body(content: bytes) -> Any:
    """Return a response's JSON, or else its text."""
    try:
        return orjson.loads(content)
    except orjson.JSONDecodeError:
        text = content.decode(errors="replace")
    try:
        # orjson refuses lone surrogates and broken UTF-8, which a paid reply may hold.
        return json.loads(text, strict=False)
    except ValueError:
        return text
