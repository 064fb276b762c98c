"""Making a piece of work buy new replies to requests that the journal has already answered."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_offset: ContextVar[int] = ContextVar("attempt_offset", default=0)


@contextmanager
def attempts_from(offset: int) -> Iterator[None]:
    """Add `offset` to the attempt of each request of this task, and of any that it starts."""
    token = _offset.set(offset)
    try:
        yield
    finally:
        _offset.reset(token)


def attempt_offset() -> int:
    """Return the offset of the innermost `attempts_from`, or 0."""
    return _offset.get()
