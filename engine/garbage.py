"""Making Python look for garbage less often."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

ALLOCATIONS_PER_COLLECTION = 50_000
"""At Python's 700, a fifth of the time goes on looking through lines or requests still in use."""


@contextmanager
def collecting_seldom() -> Iterator[None]:
    """Look for garbage less often in a block that makes many objects, and keeps most of them."""
    thresholds = gc.get_threshold()
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
