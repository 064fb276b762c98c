"""Running an HTTP server that only its user can reach.

Binding to the loopback address keeps other machines out, but not the pages in the user's browser.
Those are stopped by `Origin`, or by `Host` if a site has pointed its own name at this machine.
"""

import asyncio
import hmac
import ipaddress
import os
import socket
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler, Middleware

from ..schemas.errors import BadInput
from .stopping import on_stop_signal

LOOPBACK = "127.0.0.1"

_MAX_PORT = 65535
_SHUTDOWN_SECONDS = 1


class KeyNeeded(BadInput):
    """A server was to listen beyond this machine, with no key."""


@dataclass(frozen=True)
class Access:
    """Where a server listens, and whom it answers. The default is this machine's own programs."""

    host: str = LOOPBACK
    key: str | None = field(default=None, repr=False)
    """The bearer token that every request must carry. With one, any `Host` is answered."""
    origins: Collection[str] = ()
    """The sites, other than the server itself, whose pages may call it."""

    def __post_init__(self) -> None:
        if not self.key and not _is_loopback(self.host):
            raise KeyNeeded(f"other machines can reach {self.host}, so listening there needs a key")
        for origin in self.origins:
            scheme, _, site = origin.partition("://")
            if not scheme or not site or "/" in site:
                raise BadInput(f"'{origin}' is no origin; write one such as http://localhost:5173")

    def middleware(self) -> Middleware:
        """Return the checks. They raise `HTTPForbidden` or `HTTPUnauthorized`, with a reason."""

        @web.middleware
        async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
            self._check_host_and_origin(request)
            # A browser sends no key when it asks whether it may send one.
            if request.method != hdrs.METH_OPTIONS:
                self._check_key(request)
            return await handler(request)

        return check

    def _check_host_and_origin(self, request: web.Request) -> None:
        host = request.headers.get(hdrs.HOST, "")
        # Any port will do, since a tunnel may give the server another.
        if not self.key and not _is_loopback(_host_name(host)):
            raise web.HTTPForbidden(text=f"this server answers only as {LOOPBACK} or localhost")
        origin = request.headers.get(hdrs.ORIGIN)
        if origin not in (None, f"http://{host}", *self.origins):
            raise web.HTTPForbidden(text="this server does not answer pages of that origin")

    def _check_key(self, request: web.Request) -> None:
        if not self.key:
            return
        scheme, _, given = request.headers.get(hdrs.AUTHORIZATION, "").partition(" ")
        is_right = hmac.compare_digest(given.encode(errors="replace"), self.key.encode())
        if scheme.lower() != "bearer" or not is_right:
            raise web.HTTPUnauthorized(text="the API key is missing or wrong")


@asynccontextmanager
async def listening(
    app: web.Application,
    port: int,
    access: Access | None = None,
    *,
    cancel_on_hang_up: bool = False,
) -> AsyncIterator[str]:
    """Serve the app during the block, and yield its URL. Port 0 is any free one.

    The checks of `access` run after the app's own middlewares, which may reword their errors.
    """
    access = access or Access()
    app.middlewares.append(access.middleware())
    runner = web.AppRunner(
        app,
        access_log=None,
        handler_cancellation=cancel_on_hang_up,
        shutdown_timeout=_SHUTDOWN_SECONDS,
    )
    with _bind(access.host, port) as listener:
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            host = f"[{access.host}]" if ":" in access.host else access.host
            yield f"http://{host}:{listener.getsockname()[1]}"
        finally:
            await runner.cleanup()


async def wait_for_stop_signal() -> None:
    """Return at Ctrl-C, SIGTERM or SIGHUP."""
    loop = asyncio.get_running_loop()
    signalled = asyncio.Event()
    with on_stop_signal(lambda: loop.call_soon_threadsafe(signalled.set)):
        await signalled.wait()


def _bind(host: str, port: int) -> socket.socket:
    if not 0 <= port <= _MAX_PORT:
        raise BadInput(f"there is no port {port}; choose one up to {_MAX_PORT}")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise BadInput(
            f"cannot listen on {host}, port {port}: {cause}. Choose another --port, or 0 for any."
        ) from None


def _host_name(host_header: str) -> str:
    try:
        return urlsplit(f"//{host_header}").hostname or ""
    except ValueError:
        return ""


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
