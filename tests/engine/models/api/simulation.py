"""Real admission queues and a real quota server against a fake provider, in simulated time."""

import asyncio
import random
import selectors
from dataclasses import dataclass, field
from typing import NamedTuple

from rolecast.engine.models.api.admission import AdmissionQueue, QueuedRequest, acquire
from rolecast.engine.models.api.dialect import RequestSize
from rolecast.engine.models.api.protocol import ConfiguredLimits
from rolecast.engine.models.api.quota import QuotaServer
from rolecast.engine.models.backend import RequestGroup
from rolecast.engine.store.ledger import Ledger

_FOREVER = 1e9
_MAX_SIMULATED_SECONDS = 100_000
_QUOTA_LATENCY_SECONDS = 0.002
_RETRY_SECONDS = 0.2
_MAX_OPEN_REQUESTS_PER_WORKER = 512


class SimulatedTimeLoop(asyncio.SelectorEventLoop):
    """An event loop that moves its clock to the next timer, and so never waits."""

    def __init__(self):
        self._clock = _ClockAdvancingSelector()
        super().__init__(self._clock)

    def time(self):
        return self._clock.now


class _ClockAdvancingSelector(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None and self.now < _MAX_SIMULATED_SECONDS, "the run is stuck"
        self.now += timeout
        return []


class Accepted(NamedTuple):
    """A request that the provider let through its rate limit."""

    at: float
    cost: dict


@dataclass
class Simulation:
    """A provider and a job file's limits. After `run`, it also holds what the provider counted."""

    output: object

    per_minute: dict = field(default_factory=dict)
    """The provider's limits, which it enforces with a token bucket of `bucket_seconds`."""
    bucket_seconds: float = 1.0
    fixed_window: bool = False
    """Count requests in whole minutes instead."""
    sends_headers: bool = True
    latency: float = 1.0
    server_slots: int = 100_000
    background_429_rate: float = 0.0
    hang_rate: float = 0.0

    configured_per_minute: dict = field(default_factory=dict)
    concurrency: int | None = None
    timeout: float = 120.0
    hosted: bool = False

    seed: int = 0

    def run(self, requests, workers=4, events=()):
        """Get this many replies. `events` are pairs of a time and a function to call then."""
        self.accepted = []
        self.rate_limited = 0
        self.timeouts = 0
        self.reports = 0
        self.peak_in_flight = 0
        self._in_flight = 0
        self._bucket_full_at = {}
        self._dead_workers = set()
        self._random = random.Random(self.seed)
        with asyncio.Runner(loop_factory=SimulatedTimeLoop) as runner:
            self._loop = runner.get_loop()
            for at, event in events:
                self._loop.call_at(at, event)
            self.restart_quota_server()
            runner.run(self._run_workers(workers, requests // workers))
            self.seconds = self._loop.time()
        return self

    def restart_quota_server(self):
        self._quota_server = QuotaServer(Ledger(self.output, "run"), None, self._loop.time())

    def kill_worker(self, worker):
        self._dead_workers.add(worker)
        self._workers[worker].cancel()

    @property
    def rate_limited_share(self):
        return self.rate_limited / (self.rate_limited + len(self.accepted))

    def utilisation(self, start=None, end=None):
        """The share of the binding limit used between two times, or in the run's middle 80%."""
        tenth = len(self.accepted) // 10
        start = start or self.accepted[tenth].at
        end = end or self.accepted[-tenth].at
        costs = [request.cost for request in self.accepted if start <= request.at < end]
        return max(
            sum(cost[unit] for cost in costs) * 60 / limit / (end - start)
            for unit, limit in self.per_minute.items()
        )

    async def _run_workers(self, workers, requests_per_worker):
        self._server_slots = asyncio.Semaphore(self.server_slots)
        self._workers = [
            asyncio.create_task(self._run_worker(worker, requests_per_worker))
            for worker in range(workers)
        ]
        await asyncio.wait(self._workers)
        assert not any(task.exception() for task in self._workers if not task.cancelled())

    async def _run_worker(self, worker, requests):
        async def exchange(report):
            is_dead = worker in self._dead_workers
            await asyncio.sleep(_FOREVER if is_dead else _QUOTA_LATENCY_SECONDS)
            self.reports += 1
            grant = self._quota_server.exchange(report, self._loop.time())
            await asyncio.sleep(_QUOTA_LATENCY_SECONDS)
            return grant

        async def send_remaining():
            for position in positions:
                size = RequestSize(self._random.randint(1200, 3600), messages=2, max_tokens=300)
                request = QueuedRequest(position, RequestGroup("a"), size)
                while not await self._attempt(queue, request):
                    await asyncio.sleep(_RETRY_SECONDS)

        limits = ConfiguredLimits(
            endpoint_name="model",
            per_minute=self.configured_per_minute,
            concurrency=self.concurrency,
            timeout=self.timeout,
            hosted=self.hosted,
        )
        queue = AdmissionQueue(limits, exchange, budget=None, notices=set())
        positions = iter(range(requests))
        senders = min(requests, _MAX_OPEN_REQUESTS_PER_WORKER)
        await asyncio.gather(*(send_remaining() for _ in range(senders)))
        await queue.close()

    async def _attempt(self, queue, request):
        """Send a request once, as `ApiBackend` would, and return whether it was answered."""
        await acquire({queue: request}, self._loop.create_future())
        sent_at = self._loop.time()
        try:
            await asyncio.sleep(self._random.uniform(0.005, 0.015))
            retry_after = self._apply_rate_limit(request.cost)
            if retry_after is None:
                await asyncio.wait_for(self._generate(), self.timeout)
            await asyncio.sleep(0.01)
            if self.sends_headers:
                queue.header_limits |= self.per_minute
            if retry_after is None:
                queue.traffic.latencies.append(self._loop.time() - sent_at)
                return True
            queue.record_429(request, retry_after if self.sends_headers else 0)
            return False
        except TimeoutError:
            self.timeouts += 1
            queue.traffic.timeouts += 1
            return False
        finally:
            queue.release(request)

    def _apply_rate_limit(self, cost):
        """Charge a request and return None, or return the Retry-After of its 429."""
        now = self._loop.time()
        refill_seconds = {unit: 60 * cost[unit] / limit for unit, limit in self.per_minute.items()}
        if self.fixed_window:
            wait = self._wait_for_window(now)
        else:
            wait = self._wait_for_bucket(refill_seconds, now)
        if wait > 0 or self._random.random() < self.background_429_rate:
            self.rate_limited += 1
            return wait
        for unit, seconds in refill_seconds.items():
            self._bucket_full_at[unit] = max(self._bucket_full_at.get(unit, 0), now) + seconds
        self.accepted.append(Accepted(now, cost))
        return None

    def _wait_for_bucket(self, refill_seconds, now):
        wait = 0
        for unit, seconds in refill_seconds.items():
            overdraft = self._bucket_full_at.get(unit, 0) - now + min(seconds, self.bucket_seconds)
            wait = max(wait, overdraft - self.bucket_seconds)
        return wait

    def _wait_for_window(self, now):
        limit = self.per_minute["requests"]
        is_full = len(self.accepted) >= limit and self.accepted[-limit].at // 60 == now // 60
        return 60 - now % 60 if is_full else 0

    async def _generate(self):
        self._in_flight += 1
        self.peak_in_flight = max(self.peak_in_flight, self._in_flight)
        try:
            if self._random.random() < self.hang_rate:
                await asyncio.sleep(_FOREVER)
            async with self._server_slots:
                # The factor's mean is 1.
                await asyncio.sleep(self.latency * self._random.lognormvariate(-0.125, 0.5))
        finally:
            self._in_flight -= 1
