"""How fast a step is going, and how long the rest of it will take."""

from collections import deque
from dataclasses import dataclass

from .shard_stats import ShardStats

_RECENT_SHARE_OF_STEP = 0.5
"""The rate is that of this last part of the step, since concurrency starts low and then rises."""
_RECENT_TURNS = 64
_READINGS_PER_WINDOW = 32


@dataclass(frozen=True, kw_only=True)
class Pace:
    """A step's speed at one moment, and the work that it has begun."""

    replies_per_second: float
    replies_per_item: float
    open_conversations: int
    turns_left: int
    """The turns that the open conversations still need, in all."""
    longest_conversation_seconds: float
    """The time that the one with most turns left still needs, since each waits for the last."""

    def seconds_for(self, items: int) -> float:
        """Return the time until so many more items are done, the open conversations among them."""
        not_begun = max(items - self.open_conversations, 0)
        replies = self.turns_left + not_begun * self.replies_per_item
        return max(replies / self.replies_per_second, self.longest_conversation_seconds)


class PaceMeter:
    """Follows the counts of one step."""

    def __init__(self) -> None:
        self._replies_per_second = _RecentSlope()
        self._seconds_per_turn = _RecentSlope()

    def measure(self, stats: ShardStats, elapsed: float) -> Pace | None:
        """Return the pace so many seconds into the step, or None if it is too early to tell."""
        window = elapsed * _RECENT_SHARE_OF_STEP
        rate = self._replies_per_second.update(elapsed, stats.bought, window)
        turn = self._seconds_per_turn.update(stats.timed_turns, stats.turn_seconds, _RECENT_TURNS)
        conversations = +stats.open_conversations
        begun = stats.done + conversations.total()
        if rate <= 0 or not begun:
            return None
        turns_left = sum(turns * count for turns, count in conversations.items())
        return Pace(
            replies_per_second=rate,
            replies_per_item=(stats.bought + stats.replayed + turns_left) / begun,
            open_conversations=conversations.total(),
            turns_left=turns_left,
            longest_conversation_seconds=max(conversations, default=0) * turn,
        )


class _RecentSlope:
    """How much one total has lately risen for each unit of another. Both start at zero."""

    def __init__(self) -> None:
        self._readings: deque[tuple[float, float]] = deque([(0, 0)])

    def update(self, x: float, y: float, window: float) -> float:
        """Return the slope over the last `window` of `x`, or as far back as `y` last rose."""
        readings = self._readings
        last_x, last_y = readings[-1]
        if y > last_y and x - last_x >= window / _READINGS_PER_WINDOW:
            readings.append((x, y))
        while len(readings) > 2 and readings[1][0] <= x - window:
            readings.popleft()
        first_x, first_y = readings[0]
        return (y - first_y) / (x - first_x) if x > first_x else 0.0
