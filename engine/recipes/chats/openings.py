"""Taking off the opening words that a teacher repeats in turn after turn of a chat."""

from collections.abc import Iterable
from itertools import takewhile

from ...text.address import COMMAS, Clause, clauses
from ...text.words import words

# "No, sir," is an answer and not a habit.
_FEWEST_WORDS = 3


def without_repeated_opening(reply: str, earlier_replies: Iterable[str]) -> str:
    """Return the reply without a phrase such as "By the way," if an earlier one opened with it.

    Asking again does not help, since the teacher copies the earlier turn again.
    """
    own = clauses(reply)
    shared = max((_count_shared(own, clauses(earlier)) for earlier in earlier_replies), default=0)
    opening = "".join(clause.text + clause.end for clause in own[:shared])
    rest = reply.removeprefix(opening)
    if min(len(words(opening)), len(words(rest))) < _FEWEST_WORDS:
        return reply
    return rest[0].upper() + rest[1:]


def _count_shared(own: list[Clause], earlier: list[Clause]) -> int:
    """Count the first clauses that are alike, as long as a comma ends them."""
    alike = (
        one == other and one.end.startswith(COMMAS)
        for one, other in zip(own, earlier, strict=False)
    )
    return sum(takewhile(bool, alike))
