"""Finding a rate limit that nobody states, from the refusals that it causes."""

import math
from collections import deque

from .reports import Amounts, Traffic, Unit

_CUT = 0.85
_SPAN_SECONDS, _SPAN_REQUESTS = 3.0, 20
"""The least that a rate is measured over, unless the last cut is nearer."""
_GROWTH_A_SECOND, _GROWTH_A_REQUEST = 0.02, 0.001
"""The slower of the two holds, so that some hundred requests pass between two refusals."""


class Finder:
    """On a refusal, goes just under what the provider was admitting, then creeps up again.

    The provider's allowance is empty at each refusal, so what it admits between two is its limit.
    Creeping from under the limit to over it first saves allowance and then spends it: none is lost.
    """

    def __init__(self) -> None:
        self.unit: Unit = "requests"
        self.rate = math.inf
        """In `unit` a second."""
        self._admitted: deque[tuple[float, int, int]] = deque()
        self._measured: Amounts = {}
        self._sure = False
        self._since_cut = 0
        self._falls: list[tuple[float, int]] = []
        """The request rate before each of a series of cuts that did not help, and its requests."""
        self._noise = self._pardons = 0.0

    def count(self, traffic: Traffic, now: float) -> None:
        log = self._admitted
        _, requests, tokens = log[-1] if log else (now, 0, 0)
        if traffic.requests or not log:
            log.append((now, requests + traffic.requests, tokens + traffic.tokens))
        while len(log) > 2 and (
            now - log[1][0] > _SPAN_SECONDS and log[-1][1] - log[1][1] >= _SPAN_REQUESTS
        ):
            log.popleft()
        self._since_cut += traffic.requests
        self._noise *= 0.9998 ** max(traffic.requests, 0)
        self._pardons = min(self._pardons + self._noise * traffic.requests, 10 + 100 * self._noise)

    def pardons(self, refusals: int) -> bool:
        """Whether these are no more than the refusals that come at any rate."""
        if refusals > self._pardons:
            return False
        self._pardons -= refusals
        return True

    def cut(self, now: float) -> bool:
        """Slow down. False if nothing got through since the last cut, so only waiting can help."""
        (start, *before), last = self._admitted[0], self._admitted[-1]
        requests, tokens = last[1] - before[0], last[2] - before[1]
        if requests <= 0 or tokens <= 0:
            return False
        seconds = max(now - start, 0.5)
        measured: Amounts = {"requests": requests / seconds, "tokens": tokens / seconds}
        earlier, self._measured = self._measured, measured
        floor = self.rate / 2 if requests < 10 and self.rate < math.inf else 0.0
        if earlier and requests >= _SPAN_REQUESTS:
            # The unit that the provider limits is the one whose measure stays the same.
            drift = {unit: abs(math.log(measured[unit] / earlier[unit])) for unit in measured}
            other: Unit = "tokens" if self.unit == "requests" else "requests"
            if drift[other] < drift[self.unit] - 0.1:
                self.unit = other
        self._sure = bool(earlier) and 0.8 < measured[self.unit] / earlier[self.unit] < 1.25
        self.rate = max(floor, _CUT * min(measured[self.unit], 2 * floor or math.inf))
        self._notice_noise(earlier, measured)
        self._admitted, self._since_cut = deque([(now, 0, 0)]), 0
        return True

    def grow(self, seconds: float) -> None:
        """Creep up, after `seconds` for which this rate held requests back."""
        past = self.rate / self._measured[self.unit]
        growth = min(_GROWTH_A_SECOND, _GROWTH_A_REQUEST * self._measured["requests"] * past)
        # Well past the last measure with no refusal, the limit must have been raised.
        boldness = (1 if self._sure else 3) + min(30 * max(0.0, past - 1.1), 20)
        self.rate *= 1 + growth * boldness * seconds

    def _notice_noise(self, earlier: Amounts, measured: Amounts) -> None:
        """Under a real limit the measures agree. If each cut only lowers the next, undo them."""
        if (
            not earlier
            or measured["requests"] > 1.3 * earlier["requests"]
            or self._since_cut > 2000
        ):
            self._falls.clear()
        self._falls.append((measured["requests"], self._since_cut))
        recent = self._falls = self._falls[-8:]
        if len(recent) >= 6 and recent[-1][0] < 0.7 * recent[-3][0] < 0.5 * recent[-5][0]:
            between = sum(requests for _, requests in recent[1:]) / (len(recent) - 1)
            self._noise, self._pardons = min(3 / between, 0.5), 10
            self.rate = math.inf
            self._falls.clear()
