"""What a local model does when its GPU runs out of memory."""

import asyncio
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from rolecast.engine.models.local.engine import Engine
from rolecast.engine.models.local.replica import Replica
from rolecast.schemas.errors import BadInput
from rolecast.schemas.models import ModelSpec
from rolecast.schemas.requests import Request

from .inputs import SMALL, build_model, greedy_requests, require_equal, save_model, tokenizer

_MEGABYTE = 2**20


def out_of_memory(folder: Path) -> None:
    """A smaller batch gives the same replies, and what cannot fit fails only while it cannot."""
    requests = greedy_requests(64, 16)
    expected = [reply.text for reply in Engine(build_model(SMALL), tokenizer()).complete(requests)]

    engine = Engine(build_model(SMALL), tokenizer())
    with _only_free(96 * _MEGABYTE):
        texts = [reply.text for reply in engine.complete(requests)]
    require_equal(f"with 96 MB free, in batches of {engine.max_batch_size}", texts, expected)

    long_request = Request([{"role": "user", "content": "the " * 7000}], {"max_tokens": 4})
    engine = Engine(build_model(SMALL), tokenizer())
    with _only_free(_MEGABYTE):
        [failure] = engine.complete([long_request])
    print(f"  with 1 MB free: {failure.text}")
    assert failure.error == "out_of_memory"
    [reply] = engine.complete([long_request])
    assert reply.error is None, reply

    spec = ModelSpec(kind="local", model=save_model(build_model(SMALL), folder), dtype="float32")
    del engine
    gc.collect()
    torch.cuda.empty_cache()
    print(f"  on too small a share of the card: {asyncio.run(_load_error(spec))}")


@contextmanager
def _only_free(size: int) -> Iterator[None]:
    """Fail this process's allocations beyond `size` more bytes, as a neighbour would make them."""
    gc.collect()
    torch.cuda.empty_cache()
    _, total = torch.cuda.mem_get_info()
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + size) / total)
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


async def _load_error(spec: ModelSpec) -> BadInput:
    try:
        await Replica(spec, threads=1, max_batch_size=None, gpus=1e-6).ready()
    except BadInput as error:
        return error
    raise AssertionError("the model loaded")
