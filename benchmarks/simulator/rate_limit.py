"""A limit on requests or tokens, with the headers that OpenAI sends for one."""

import time


class TokenBucket:
    """A limit for each minute, which refills continuously and holds one second's worth."""

    def __init__(self, per_minute: float) -> None:
        self.per_second = per_minute / 60
        self._per_minute = per_minute
        self._size = max(1.0, self.per_second)
        self._level = self._size
        self._refilled_at = time.monotonic()

    def seconds_until(self, amount: float) -> float:
        """Return the wait for this amount. One that exceeds the bucket waits for a full one."""
        now = time.monotonic()
        self._level = min(self._size, self._level + (now - self._refilled_at) * self.per_second)
        self._refilled_at = now
        return max(0.0, (min(amount, self._size) - self._level) / self.per_second)

    def take(self, amount: float) -> None:
        self._level -= amount

    def headers(self, unit: str) -> dict[str, str]:
        return {
            f"x-ratelimit-limit-{unit}": str(int(self._per_minute)),
            f"x-ratelimit-remaining-{unit}": str(max(0, int(self._level))),
            f"x-ratelimit-reset-{unit}": _duration((self._size - self._level) / self.per_second),
        }


def _duration(seconds: float) -> str:
    if seconds < 1:
        return f"{int(seconds * 1000)}ms"
    minutes, rest = divmod(seconds, 60)
    return f"{int(minutes)}m{rest:.0f}s" if minutes else f"{rest:.3f}s"
