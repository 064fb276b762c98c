"""Entering a context manager in another thread, while the caller goes on."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import TypeVar

Value = TypeVar("Value")


@contextmanager
def entered_in_background(manager: AbstractContextManager[Value]) -> Iterator[Future[Value]]:
    """Yield the future of what the manager yields. It is left when the block ends.

    The thread lives until then, since Linux ends Ray's processes with the thread that began them.
    """
    stack = ExitStack()
    with ThreadPoolExecutor(1) as thread:
        try:
            yield thread.submit(stack.enter_context, manager)
        finally:
            thread.submit(stack.close).result()
