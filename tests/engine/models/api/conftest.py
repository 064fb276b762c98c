import asyncio
import time
import uuid
from dataclasses import replace
from functools import partial

import pytest

from rolecast.engine.models.api.backend import ApiBackend
from rolecast.engine.models.api.endpoint import Endpoint
from rolecast.engine.models.api.quota import QuotaServer
from rolecast.engine.models.backend import RequestGroup
from rolecast.engine.store.ledger import Ledger
from rolecast.engine.store.output import Output
from rolecast.schemas.models import ModelSpec
from rolecast.schemas.requests import Request
from tests.engine.models.api.simulation import Simulation
from tests.support.fake_provider import FakeProvider


class ApiRun:
    """Backends that share a quota server, as a run's workers do, but in one process."""

    def __init__(self, provider, output, budget_usd=None, workers=1, program=None, **model_keys):
        ledger = Ledger(output, uuid.uuid4().hex)
        self.quota_server = QuotaServer(ledger, budget_usd, time.monotonic())
        spec = ModelSpec(**{"model": "m", "base_url": provider.url} | model_keys)
        endpoints = [
            replace(endpoint, program=program, rank=rank)
            for rank, model in enumerate(spec.with_fallbacks())
            for endpoint in Endpoint.for_each_key(model)
        ]
        self._fallbacks = len(spec.fallback)
        self.backends = [ApiBackend(endpoints, self._exchange) for _ in range(workers)]

    async def ask(self, prompt="Who goes there?", *, worker=0, group=None, schema=None, **sampling):
        """Send one request, whose prompt is a user's text or a list of messages."""
        messages = prompt if isinstance(prompt, list) else [{"role": "user", "content": prompt}]
        request = Request(messages, {"max_tokens": 64} | sampling, schema)
        request = replace(request, fallbacks=[request] * self._fallbacks)
        return await self.backends[worker].complete(request, group or RequestGroup("guard"))

    async def ask_many(self, count, prompt="Question"):
        """Send numbered requests at once, and return their replies and exceptions in order."""
        calls = (self.ask(f"{prompt} {n}", worker=n % len(self.backends)) for n in range(count))
        return await asyncio.gather(*calls, return_exceptions=True)

    async def close(self):
        for backend in self.backends:
            await backend.close()

    async def _exchange(self, report):
        await asyncio.sleep(0)
        return self.quota_server.exchange(report, time.monotonic())


@pytest.fixture
def provider():
    with FakeProvider() as provider:
        yield provider


@pytest.fixture
def output(tmp_path):
    return Output.at(tmp_path)


@pytest.fixture
async def start(provider, output):
    """A function that starts an `ApiRun` against the fake provider."""
    runs = []

    def start(**settings):
        runs.append(ApiRun(provider, output, **settings))
        return runs[-1]

    yield start
    for run in runs:
        await run.close()


@pytest.fixture
def simulate(output):
    """A function that sets up a `Simulation`."""
    return partial(Simulation, output)
