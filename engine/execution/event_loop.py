"""Running coroutines from code that is not asynchronous."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

Value = TypeVar("Value")


class EventLoopThread:
    """An event loop on a thread of its own, since the caller may be in one, as in a notebook."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._runner = asyncio.Runner(loop_factory=lambda: self._loop)
        self._thread = ThreadPoolExecutor(1, "event-loop")

    def run(self, coroutine: Coroutine[Any, Any, Value]) -> Value:
        """Run a coroutine to its end. A KeyboardInterrupt in the caller cancels it."""
        tasks: list[asyncio.Task[Value]] = []

        async def run_as_task() -> Value:
            tasks.append(asyncio.create_task(coroutine))
            return await tasks[0]

        try:
            return self._thread.submit(self._runner.run, run_as_task()).result()
        except KeyboardInterrupt:
            for task in tasks:
                self._loop.call_soon_threadsafe(task.cancel)
            raise

    def close(self) -> None:
        """Cancel the tasks that are left, and end the thread."""
        self._thread.submit(self._runner.close).result()
        self._thread.shutdown()
