"""The public interface of a filter: it takes a `Draft`, and returns a `Rejection` or None."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ...schemas.records import Character, Message, Rejection


@dataclass(frozen=True, slots=True)
class Draft:
    """A question and its cleaned reply, which become a sample if no filter rejects them."""

    character: Character
    recipe: str
    question: str
    reply: str
    prompt: str = ""
    """The teacher's system text."""
    examples: tuple[str, ...] = ()
    """The retrieved lines of the character that the teacher was shown."""
    history: Sequence[Message] = ()
    """The turns before the reply, with the question last. A `system` turn holds the scene."""
    cites_passage: bool = False
    """Whether the sample asks about a passage of the source."""


Filter = Callable[[Draft], Rejection | None]
