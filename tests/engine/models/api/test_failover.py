"""How a backend shares requests among keys, and moves them to a fallback and back."""

import asyncio
from collections import Counter

import pytest

from rolecast.engine.models.backend import ModelStopped
from tests.support.keyed_provider import KeyedProvider, set_keys

KEYS = ["KEY_A", "KEY_B", "KEY_C"]


@pytest.fixture
def provider(monkeypatch):
    monkeypatch.setattr("rolecast.engine.models.api.client._MIN_PROBE_SECONDS", 0.02)
    with KeyedProvider() as provider:
        yield provider


@pytest.fixture
def spare():
    with KeyedProvider(latency=0.02) as provider:
        yield provider


async def test_each_key_has_limits_of_its_own(start, provider, monkeypatch):
    keys = set_keys(monkeypatch, *KEYS)
    provider.latency = 0.05
    await start(api_key_env=KEYS, concurrency=2).ask_many(24)
    assert provider.peak_in_flight == 6
    assert (set(provider.paid_by_key), len(provider.requests)) == (set(keys), 24)


async def test_one_key_in_two_variables_has_one_keys_limits(start, provider, monkeypatch):
    monkeypatch.setenv("KEY_B", *set_keys(monkeypatch, "KEY_A"))
    provider.latency = 0.02
    await start(api_key_env=KEYS[:2], concurrency=2).ask_many(8)
    assert provider.peak_in_flight == 2


async def test_a_slow_key_holds_back_no_request(start, provider, monkeypatch):
    set_keys(monkeypatch, *KEYS)
    provider.fault = lambda body: "hang" if "Stuck" in str(body) else None
    run = start(api_key_env=KEYS, concurrency=1)
    hanging = asyncio.create_task(run.ask("Stuck"))
    replies = await run.ask_many(9)
    assert {reply.finish for reply in replies} == {"stop"} and not hanging.done()
    hanging.cancel()


@pytest.mark.parametrize("trouble", ["outage", "credit"])
async def test_waiting_requests_return_to_a_teacher_that_is_back(start, provider, spare, trouble):
    if trouble == "outage":
        provider.fault = lambda body: "http503"
    else:
        provider.credit = 0
    fallback = {"model": "spare", "base_url": spare.url, "concurrency": 1}
    run = start(timeout=0.4, concurrency=8, fallback=[fallback])
    asked = asyncio.create_task(run.ask_many(200))
    while len(spare.requests) < 3:
        await asyncio.sleep(0.01)
    provider.fault = provider.credit = None
    ranks = Counter(reply.rank for reply in await asked if reply.finish == "stop")
    assert ranks == {0: len(provider.requests), 1: len(spare.requests)}
    assert ranks.total() == 200 and ranks[0] > ranks[1]


async def test_a_key_that_is_revoked_in_mid_run_stops_only_its_model(start, provider, monkeypatch):
    [key] = set_keys(monkeypatch, "KEY_A")
    run = start(api_key_env="KEY_A", workers=2)
    await run.ask()
    await run.backends[0].close()
    provider.refused = {key}
    with pytest.raises(ModelStopped, match="refuses the API key in KEY_A"):
        await run.ask(worker=1)
