"""The concurrency limit: how many requests the cluster may have in flight at one endpoint.

A slot is the right to have one request in flight. `AdaptiveConcurrency` finds the number of slots
by multiplicative increase and decrease. It measures the mean latency over a round of replies, and:

- if requests time out, halves the slots;
- if the last increase raised the latency nearly in proportion, undoes it, since the new requests
  only queued at the server, and waits longer each time before it tries again;
- if requests had to wait for a slot, multiplies the slots: by two, or by up to eight where the
  timeout is far off.

With `concurrency` in the job file, the slots rise to that number and only timeouts lower them.

`SlotLeases` divides the slots among the workers. A worker's slots are a lease that each of its
reports renews, so those of a dead worker return by themselves.
"""

import math
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from .protocol import LEASE_SECONDS, ConfiguredLimits, Traffic, WorkerReport

_INITIAL_SLOTS_HOSTED = 8
_INITIAL_SLOTS_PRIVATE = 2
_MAX_INITIAL_SLOTS = 16
"""Even a configured concurrency is ramped up to, from this number."""
_MAX_SLOTS = 2048

_MAX_RAMP_PER_SECOND = 4.0
"""The most that the slots multiply in a second. A jump would meet a rate limit with a burst."""
_MAX_RAMP_STEP_SECONDS = 0.2
"""The most time that counts towards the ramp in one report."""

_MIN_ROUND_SAMPLES = 2
_ROUND_SAMPLES_PER_SLOT = 0.5
_MIN_TIMEOUTS = 2
_REPLIES_PER_TIMEOUT = 3
"""The slots halve at one timeout for this many replies, which is a quarter of the requests."""
_MAX_LATENCY_SHARE_OF_TIMEOUT = 0.6
"""The slots of a private server also halve at this latency, before requests time out."""
_TOO_SLOW_SLOTS = 2
"""Having to halve so few slots means that the timeout is too short for the model."""

_QUEUEING_EXPONENT = 0.6
"""An increase has failed if the latency grew by more than the slots' growth to this power."""
_NEGLIGIBLE_LATENCY_SECONDS = 0.02
"""A latency under this never fails an increase."""
_COOLDOWN_BASE = 3
_MAX_COOLDOWN_ROUNDS = 30

_GROWTH_FACTOR = 2
_FAST_GROWTH_FACTOR = 4
_FAST_GROWTH_HEADROOM = 24
"""The slots grow fast while the timeout is more than this many times the latency."""
_MAX_GROWTH_FACTOR = 8
_MIN_HEADROOM_AFTER_GROWTH = 4
"""After an increase that held, the next is as large as would leave this if all of it queued."""
_MIN_LATENCY_SECONDS = 1e-3

_ROTATION_SECONDS = 10.0
"""How long a worker keeps a slot when there are fewer slots than workers."""
_RESTART_GRACE_SECONDS = 0.5
"""The time in which every live worker reports to a restarted quota server."""


class AdaptiveConcurrency:
    """Finds the number of slots: tries more, and keeps them unless requests only queue."""

    def __init__(self, limits: ConfiguredLimits, now: float, slots_in_use: int = 0) -> None:
        self.too_slow = False
        """Whether the endpoint needs most of the timeout for a reply even with very few slots."""
        self._configured = limits.concurrency
        self._timeout = limits.timeout
        self._hosted = limits.hosted

        initial = _INITIAL_SLOTS_HOSTED if limits.hosted else _INITIAL_SLOTS_PRIVATE
        self._target = self._configured or max(initial, slots_in_use)
        self._slots = float(min(self._target, max(_MAX_INITIAL_SLOTS, slots_in_use)))
        self._observed_at = now
        self._changed_at = now

        self._latencies: list[float] = []
        self._timeouts = 0
        self._waited_for_slot = False

        self._baseline: _Baseline | None = None
        self._failed_increases = 0
        self._cooldown_rounds = 0

    @property
    def slots(self) -> int:
        """The requests that the whole cluster may have in flight now."""
        return int(self._slots)

    @property
    def ramping_up(self) -> bool:
        """Whether the slots are still on their way up to the target."""
        return self._slots < self._target

    def observe(self, configured: int | None, traffic: Traffic, now: float) -> None:
        """Add one worker's traffic to the round, and adjust the slots if that completes it."""
        if configured and configured < (self._configured or math.inf):
            self._configured = configured
            self._baseline = None
            self._set_target(min(configured, self._target), now)
        if traffic.waited_for_slot:
            self._waited_for_slot = True
            if self.ramping_up:
                self._ramp_up(now)
        self._observed_at = now

        # Only requests sent under the present number of slots say anything about it.
        self._latencies += [
            latency for latency in traffic.latencies if now - latency >= self._changed_at
        ]
        if now - self._timeout >= self._changed_at:
            self._timeouts += traffic.timeouts
        samples = len(self._latencies) + self._timeouts
        if samples >= max(_MIN_ROUND_SAMPLES, self._slots * _ROUND_SAMPLES_PER_SLOT):
            self._adjust(now)
            self._latencies = []
            self._timeouts = 0
            self._waited_for_slot = False

    def _ramp_up(self, now: float) -> None:
        seconds = min(now - self._observed_at, _MAX_RAMP_STEP_SECONDS)
        self._slots = min(self._target, self._slots * _MAX_RAMP_PER_SECOND**seconds)
        self._changed_at = now
        self._latencies.clear()

    def _adjust(self, now: float) -> None:
        """Act on a complete round of samples."""
        latency = fmean(self._latencies) if self._latencies else self._timeout
        baseline = self._baseline
        self._baseline = None
        if self._is_overloaded(latency):
            if self.slots <= _TOO_SLOW_SLOTS:
                self.too_slow = True
            self._set_target(max(1, self.slots // 2), now)
        elif self.ramping_up:
            # Too few requests came to try the increase, as at the end of a step.
            self._baseline = baseline
        elif baseline and self._is_queueing(latency, baseline):
            cooldown = _COOLDOWN_BASE**self._failed_increases - 1
            self._cooldown_rounds = min(cooldown, _MAX_COOLDOWN_ROUNDS)
            self._failed_increases += 1
            self._set_target(baseline.slots, now)
        elif self._cooldown_rounds:
            self._cooldown_rounds -= 1
        elif self._waited_for_slot:
            has_held = baseline is not None and not self._failed_increases
            if baseline:
                self._failed_increases = 0
            self._increase(latency, now, last_increase_held=has_held)

    @property
    def _may_be_small_server(self) -> bool:
        return not (self._configured or self._hosted)

    def _is_overloaded(self, latency: float) -> bool:
        if self._timeouts >= max(_MIN_TIMEOUTS, len(self._latencies) / _REPLIES_PER_TIMEOUT):
            return True
        return self._may_be_small_server and latency > _MAX_LATENCY_SHARE_OF_TIMEOUT * self._timeout

    def _is_queueing(self, latency: float, baseline: "_Baseline") -> bool:
        tolerated = baseline.latency * (self.slots / baseline.slots) ** _QUEUEING_EXPONENT
        return latency > max(_NEGLIGIBLE_LATENCY_SECONDS, tolerated)

    def _increase(self, latency: float, now: float, *, last_increase_held: bool) -> None:
        headroom = self._timeout / max(latency, _MIN_LATENCY_SECONDS)
        if headroom > _FAST_GROWTH_HEADROOM and not self._failed_increases:
            factor = _FAST_GROWTH_FACTOR
        elif self._may_be_small_server:
            # Even a server with one slot, whose latency grows by this factor, stays in the timeout.
            factor = min(_GROWTH_FACTOR, headroom / 2)
        else:
            factor = _GROWTH_FACTOR
        if last_increase_held:
            # Each increase takes two replies' time to judge, which a slow provider makes dear.
            factor = max(factor, min(headroom / _MIN_HEADROOM_AFTER_GROWTH, _MAX_GROWTH_FACTOR))
        target = min(int(self.slots * factor), self._configured or _MAX_SLOTS)
        if target > self.slots:
            if not self._configured:
                self._baseline = _Baseline(self.slots, latency)
            self._set_target(target, now)

    def _set_target(self, target: int, now: float) -> None:
        """A lower target takes effect at once, and a higher one is ramped up to."""
        self._target = target
        self._slots = min(self._slots, target)
        self._changed_at = now


class SlotShare(NamedTuple):
    """One worker's slots."""

    granted: int
    fair: int
    """What it will be granted once the other workers have given up their excess."""


class SlotLeases:
    """Divides an endpoint's slots among the workers, and never grants one that is still in use."""

    def __init__(self, now: float, slots_in_use: int = 0) -> None:
        self._leases: dict[str, _Lease] = {}
        # A worker that already has slots got them from a quota server that died. So may others.
        self._all_reported_at = now + _RESTART_GRACE_SECONDS if slots_in_use else now

    @property
    def workers(self) -> int:
        """How many workers are active, counting at least one."""
        return max(1, len(self._leases))

    def renew(self, report: WorkerReport, total_slots: int, now: float) -> SlotShare:
        """Renew a worker's lease, with as much of its fair share as is free."""
        lease = _Lease(demand=report.demand, slots=report.slots, expires_at=now + LEASE_SECONDS)
        self._leases[report.worker] = lease
        self._leases = {
            worker: other
            for worker, other in self._leases.items()
            if other.expires_at > now and (other.demand or other.slots)
        }
        if now >= self._all_reported_at:
            held_by_others = sum(
                other.slots for other in self._leases.values() if other is not lease
            )
            free = total_slots - held_by_others
        else:
            free = report.slots
        fair = self._fair_shares(total_slots, now).get(report.worker, 0)
        granted = max(0, min(fair, free))
        # Slots that are taken away stay in use until a later report says otherwise.
        lease.slots = max(lease.slots, granted)
        return SlotShare(granted, fair)

    def _fair_shares(self, total_slots: int, now: float) -> dict[str, int]:
        """Equal shares, except that what one worker has no use for goes to the others."""
        demands = {worker: lease.demand for worker, lease in self._leases.items() if lease.demand}
        if total_slots < len(demands):
            workers = list(demands)
            first = int(now / _ROTATION_SECONDS) % len(workers)
            rotated = workers[first:] + workers[:first]
            return dict.fromkeys(rotated[:total_slots], 1)
        remaining = total_slots
        shares: dict[str, int] = {}
        for worker in sorted(demands, key=demands.__getitem__):
            equal_share = remaining // (len(demands) - len(shares))
            shares[worker] = min(demands[worker], equal_share)
            remaining -= shares[worker]
        return {worker: share + remaining // len(shares) for worker, share in shares.items()}


class _Baseline(NamedTuple):
    """The slots and the latency before the increase that is being tried."""

    slots: int
    latency: float


@dataclass(slots=True)
class _Lease:
    """One worker's demand and slots, as of its latest report."""

    demand: int
    slots: int
    expires_at: float
