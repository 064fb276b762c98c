"""One loaded copy of a local model: an engine on its own thread, behind asynchronous calls."""

import asyncio
import gc
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, TypeVar

from ....schemas.errors import BadInput, StoppedEarly
from ....schemas.models import ModelSpec
from ....schemas.requests import Reply, Request
from ..hf.loading import is_out_of_memory, load_model, load_tokenizer
from .cpu import limit_thread_spinning
from .listener import ReplyListener

if TYPE_CHECKING:
    from .engine import Engine

# Closing waits for the step in progress, which for a padded batch may take minutes.
_CLOSE_TIMEOUT_SECONDS = 2

Value = TypeVar("Value")


class Replica:
    """Loads a model in the background, and steps its engine for as long as it has requests.

    `threads` is torch's thread count, if not its default. With `gpus` below 1, the replica keeps
    to that fraction of its GPU's memory. `reserved_slots` is as for `Engine`.
    """

    def __init__(
        self,
        spec: ModelSpec,
        threads: int | None,
        max_batch_size: int | None,
        gpus: float,
        reserved_slots: int | None = None,
    ) -> None:
        self._model_name = spec.model
        self._engine_thread = ThreadPoolExecutor(1)
        self._loading = self._engine_thread.submit(
            _load_engine, spec, threads, max_batch_size, gpus, reserved_slots
        )
        self._pending: dict[str, asyncio.Future[Reply | None]] = {}
        self._step_loop: asyncio.Task[None] | None = None
        self._failure: str | None = None
        """Why the engine crashed. It is not stepped again."""

    @property
    def has_failed(self) -> bool:
        """Whether the model could not be loaded, has crashed or was closed."""
        return bool(self._failure or (self._loading.done() and self._loading.exception()))

    async def ready(self) -> int:
        """Wait for the model to load, and return how many requests it answers at once."""
        engine = await self._engine()
        return engine.max_batch_size

    async def load(self) -> int:
        """Count the requests that are waiting or running. It answers while the model loads."""
        return len(self._pending)

    async def between_steps(self, function: "Callable[[Engine], Value]") -> Value:
        """Call a function on the engine's thread, which alone may use its tokenizer."""
        engine = await self._engine()
        return await asyncio.wrap_future(self._engine_thread.submit(function, engine))

    async def complete(
        self, request_id: str, request: Request, listener: ReplyListener | None = None
    ) -> Reply | None:
        """Return the reply, or None if the request was withdrawn before the model began it."""
        loop = asyncio.get_running_loop()
        future: asyncio.Future[Reply | None] = loop.create_future()
        self._pending[request_id] = future

        def on_reply(reply: Reply) -> None:
            loop.call_soon_threadsafe(_resolve, future, reply)

        try:
            engine = await self._engine()
            if self._failure:
                raise StoppedEarly(self._failure)
            engine.submit(request_id, request, on_reply, listener)
            if self._step_loop is None:
                self._step_loop = loop.create_task(self._step_until_idle(engine))
            reply = await future
            if reply is None and self._failure:
                raise StoppedEarly(self._failure)
            return reply
        finally:
            self._pending.pop(request_id, None)

    async def withdraw(self, request_ids: list[str]) -> None:
        """Take back those of the requests that the model has not begun."""
        engine = await self._engine()
        for request_id in engine.withdraw(request_ids):
            if future := self._pending.get(str(request_id)):
                _resolve(future, None)

    def computed_tokens(self) -> int:
        """Count the tokens of prompts and replies that have gone through the model."""
        engine = self._loaded_engine()
        return engine.decoder.computed_tokens if engine else 0

    def take_notices(self) -> list[str]:
        """Return, once each, the reasons why the model runs more slowly than it might."""
        engine = self._loaded_engine()
        notices: list[str] = []
        while engine and engine.notices:
            notices.append(f"{self._model_name} {engine.notices.popleft()}")
        return notices

    async def close(self) -> list[str]:
        """Free the model's memory, which the next model of this process needs. Returns notices."""
        notices = self.take_notices()
        if self._loaded_engine():
            self._loading = Future()
            self._loading.set_exception(StoppedEarly(f"the model {self._model_name} was stopped."))
            if step_loop := self._step_loop:
                step_loop.cancel()
                await asyncio.wait([step_loop])
                # Its traceback holds the engine.
                del step_loop
            freeing = self._engine_thread.submit(_free_memory)
            await asyncio.wait([asyncio.wrap_future(freeing)], timeout=_CLOSE_TIMEOUT_SECONDS)
        return notices

    def _loaded_engine(self) -> "Engine | None":
        has_loaded = self._loading.done() and not self._loading.exception()
        return self._loading.result() if has_loaded else None

    async def _engine(self) -> "Engine":
        if self._loading.done():
            return self._loading.result()
        # Shielded, so that one cancelled call does not cancel the loading for all.
        return await asyncio.shield(asyncio.wrap_future(self._loading))

    async def _step_until_idle(self, engine: "Engine") -> None:
        loop = asyncio.get_running_loop()
        try:
            while engine.load:
                await loop.run_in_executor(self._engine_thread, engine.step)
        except Exception as error:
            cause = error if isinstance(error, BadInput) else f"{type(error).__name__}: {error}"
            self._failure = f"the model {self._model_name} failed: {cause}"
            for future in self._pending.values():
                _resolve(future, None)
        finally:
            self._step_loop = None


def _resolve(future: "asyncio.Future[Reply | None]", reply: Reply | None) -> None:
    if not future.done():
        future.set_result(reply)


def _free_memory() -> None:
    import torch

    # A model's modules refer to each other, so only the collector frees them.
    gc.collect()
    torch.cuda.empty_cache()


def _load_engine(
    spec: ModelSpec,
    threads: int | None,
    max_batch_size: int | None,
    gpus: float,
    reserved_slots: int | None,
) -> "Engine":
    limit_thread_spinning()
    # Before torch is imported, since this explains a missing installation.
    tokenizer = load_tokenizer(spec.weights, spec.revision, spec.trust_remote_code)

    import torch

    from .engine import Engine

    if threads:
        torch.set_num_threads(threads)
    if spec.gpus != 0 and torch.cuda.is_available():
        # Set for a whole card too, since an earlier model of this process may have had a share.
        torch.cuda.set_per_process_memory_fraction(gpus if 0 < gpus < 1 else 1.0)
    try:
        return Engine(
            load_model(spec), tokenizer, spec.context, max_batch_size, reserved_slots=reserved_slots
        )
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
    raise BadInput(f"{spec.model} does not fit in memory. Raise `gpus`, or use a smaller model.")
