"""The DRY ("don't repeat yourself") penalty, on tokens that would lengthen a repeated phrase.

It grows exponentially with the phrase, so words may recur and loops cannot. It sees only the
model's own turns: a name or catchphrase costs nothing for being in the prompt.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

_GROWTH = 1.75
# The tokens that may be repeated at no cost. A catchphrase may return in a later turn.
_FREE_IN_REPLY = 3
_FREE_FROM_EARLIER_TURNS = 6
# Far beyond any gap between logits, and far from overflowing.
_MAX_EXPONENT = 20
_TURN_START = -1


class RepeatPenalty:
    """Follows one reply as it grows, and knows which phrases its end repeats."""

    def __init__(self, multiplier: float, earlier_turns: Iterable[Sequence[int]]) -> None:
        self._multiplier = multiplier
        self._tokens = [token for turn in earlier_turns for token in (_TURN_START, *turn)]
        self._reply_start = len(self._tokens)
        self._positions: defaultdict[int, list[int]] = defaultdict(list)
        for position, token in enumerate(self._tokens):
            self._positions[token].append(position)
        self._match_lengths: dict[int, int] = {}
        """By position: how many tokens up to it are the same as the reply's last ones."""
        self.append(_TURN_START)

    def append(self, token: int) -> None:
        """Add the reply's next token."""
        self._match_lengths = {
            position: self._match_lengths.get(position - 1, 0) + 1
            for position in self._positions[token]
        }
        self._positions[token].append(len(self._tokens))
        self._tokens.append(token)

    def penalties(self) -> dict[int, float]:
        """Return what to subtract from the logit of each token that would go on with a repeat."""
        penalties: dict[int, float] = {}
        for position, length in self._match_lengths.items():
            free = _FREE_IN_REPLY if position >= self._reply_start else _FREE_FROM_EARLIER_TURNS
            following = self._tokens[position + 1]
            if length >= free and following != _TURN_START:
                penalty = self._multiplier * _GROWTH ** min(length - free, _MAX_EXPONENT)
                penalties[following] = max(penalty, penalties.get(following, 0))
        return penalties
