"""The quota server: the one place in a cluster that knows the limits and the money left.

It only combines three mechanisms, which are in `concurrency.py`, `rate_limit.py` and `budget.py`.
It has no clock and no network of its own, so the same code runs in a Ray actor, in a single process
and under a simulated clock.
"""

from dataclasses import replace

from ...store.ledger import Ledger
from .budget import Budget
from .concurrency import AdaptiveConcurrency, SlotLeases, SlotShare
from .protocol import Amounts, QuotaGrant, WorkerReport
from .rate_limit import RateLimiter

_REPORT_INTERVAL_SECONDS = 0.3
_FAST_REPORT_INTERVAL_SECONDS = 0.07
"""For a worker whose slots are changing, so that the change completes soon."""
_MAX_REPORTS_PER_SECOND = 200
"""Over all workers. With many of them, the interval grows."""


class QuotaServer:
    """A quota for each endpoint, model and key, and one budget over them all."""

    def __init__(self, ledger: Ledger, budget_usd: float | None, now: float) -> None:
        self._budget = Budget(ledger, budget_usd, now)
        self._quotas: dict[tuple[str, str | None], EndpointQuota] = {}
        """By the endpoint's name and the key's variable."""
        self._answered: set[str] = set()
        self._notices: set[str] = set()

    def exchange(self, report: WorkerReport, now: float) -> QuotaGrant:
        """Answer a worker's report with its share of slots, rate-limit credit and money."""
        name = report.limits.endpoint_name
        key = name, report.limits.key_variable
        if key not in self._quotas:
            self._quotas[key] = EndpointQuota(report, now)
        grant = self._quotas[key].exchange(report, now)
        self._notices |= report.notices
        if report.traffic.latencies:
            self._answered.add(name)
        money = report.budget and self._budget.grant(report.worker, name, report.budget, now)
        return replace(grant, budget=money, has_answered=name in self._answered)

    def notices(self) -> list[str]:
        """Return the messages for the user about problems that did not stop the run."""
        too_slow = {
            f"{name} needs most of its `timeout` for a reply, so few requests went at once. "
            "Raise `timeout`."
            for (name, _), quota in self._quotas.items()
            if quota.concurrency.too_slow
        }
        return sorted(self._notices) + sorted(too_slow) + self._budget.notices()


class EndpointQuota:
    """Shares one endpoint's slots and rate among the workers that report to it."""

    def __init__(self, first_report: WorkerReport, now: float) -> None:
        self.concurrency = AdaptiveConcurrency(first_report.limits, now, first_report.slots)
        self._leases = SlotLeases(now, first_report.slots)
        self._rate_limiter = RateLimiter(now)

    def exchange(self, report: WorkerReport, now: float) -> QuotaGrant:
        """Learn from the worker's traffic, and grant it slots and credit."""
        self.concurrency.observe(report.limits.concurrency, report.traffic, now)
        share = self._leases.renew(report, self.concurrency.slots, now)

        limiter = self._rate_limiter
        limiter.observe(report.limits.per_minute, report.header_limits, report.traffic, now)
        credit: Amounts = {}
        delay = limiter.remaining_pause(now)
        if report.next_request_cost:
            credit, delay = limiter.grant(
                report.credit, report.next_request_cost, self._leases.workers, now
            )

        return QuotaGrant(
            slots=share.granted,
            limited_units=tuple(limiter.rates),
            credit=credit,
            delay=delay,
            epoch=limiter.epoch,
            report_interval=self._report_interval(report, share),
        )

    def _report_interval(self, report: WorkerReport, share: SlotShare) -> float:
        more_to_come = share.granted < share.fair or self.concurrency.ramping_up
        gaining_slots = report.traffic.waited_for_slot and more_to_come
        losing_slots = 0 < share.granted < report.slots
        if gaining_slots or losing_slots:
            interval = _FAST_REPORT_INTERVAL_SECONDS
        else:
            interval = _REPORT_INTERVAL_SECONDS
        return max(interval, self._leases.workers / _MAX_REPORTS_PER_SECOND)
