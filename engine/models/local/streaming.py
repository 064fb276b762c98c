"""Following one reply as a replica decodes it."""

import asyncio
from collections.abc import Awaitable, Callable
from uuid import uuid4

from ....schemas.requests import Reply, Request
from .listener import ReplyListener
from .replica import Replica


async def stream_reply(
    replica: Replica, request: Request, on_text: Callable[[str], Awaitable[bool]]
) -> Reply:
    """Return the reply, and meanwhile call `on_text` with all of it so far.

    The reply ends early once `on_text` returns False. A slow `on_text` misses some calls, and holds
    up nothing else. If this is cancelled, the request gives up its place.
    """
    loop = asyncio.get_running_loop()
    changed = asyncio.Event()
    latest_text = ""

    def hear(text: str) -> None:
        nonlocal latest_text
        latest_text = text
        loop.call_soon_threadsafe(changed.set)

    listener = ReplyListener(hear)
    request_id = uuid4().hex
    completion = asyncio.create_task(replica.complete(request_id, request, listener))
    completion.add_done_callback(lambda _: changed.set())
    try:
        while not listener.cancelled:
            await changed.wait()
            changed.clear()
            if completion.done():
                break
            # A character may span tokens, and reads as U+FFFD until its last byte comes.
            listener.cancelled = not await on_text(latest_text.rstrip("\ufffd"))
        reply = await completion
    finally:
        listener.cancelled = True
        if completion.cancel() or completion.cancelled():
            await replica.withdraw([request_id])
    assert reply is not None, "only this function withdraws the request"
    return reply
