"""Entering a context manager in another thread, while the caller goes on."""

from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager
from threading import Event, Thread
from typing import TypeVar

Value = TypeVar("Value")

_MAX_SECONDS_FOR_UNUSED_ENTRY = 15


@contextmanager
def entered_in_background(manager: AbstractContextManager[Value]) -> Iterator[Future[Value]]:
    """Yield the future of what the manager yields. It is left when the block ends.

    One thread does both, since Linux ends Ray's processes with the thread that started them. If
    entering hangs and the block has not waited for it, the thread is left to finish by itself.
    """
    entered: Future[Value] = Future()
    left: Future[None] = Future()
    block_ended = Event()

    def hold() -> None:
        try:
            with manager as value:
                entered.set_result(value)
                block_ended.wait()
            left.set_result(None)
        except BaseException as error:
            (left if entered.done() else entered).set_exception(error)

    thread = Thread(target=hold, daemon=True)
    thread.start()
    try:
        yield entered
    finally:
        block_ended.set()
        thread.join(_MAX_SECONDS_FOR_UNUSED_ENTRY)
        if entered.done() and not entered.exception():
            left.result()
