"""Finding out which paid replies a piece of work used, without passing a list through recipes."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple


class Call(NamedTuple):
    """A reply that a teacher gave, from the journal or newly bought."""

    call_id: str
    """Its row in the `calls` table."""
    output_tokens: int
    model: str
    """The name of the model that gave it, which may be a fallback."""
    by_helper: bool = False


_open_log: ContextVar[list[Call] | None] = ContextVar("open_log", default=None)


@contextmanager
def record_calls() -> Iterator[list[Call]]:
    """Yield a list that gets each reply given to this task, or to one that it starts in the block.

    They are in order of arrival. A nested block's replies go to its own list only.
    """
    calls: list[Call] = []
    token = _open_log.set(calls)
    try:
        yield calls
    finally:
        _open_log.reset(token)


def log_call(call: Call) -> None:
    """Add a reply to the list of the innermost `record_calls`, if there is one."""
    calls = _open_log.get()
    if calls is not None:
        calls.append(call)
