import asyncio
import os

import pytest

from rolecast.engine.models.backend import ReplyUnavailable
from rolecast.schemas.requests import Reply
from tests.support.fake_provider import error


async def wait_until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.005)


async def test_a_halt_fails_waiting_calls_and_lets_those_in_flight_finish(start, provider):
    provider.latency = 0.3
    run = start(concurrency=2)
    calls = asyncio.create_task(run.ask_many(10))
    await wait_until(lambda: provider.requests)
    run.backends[0].halt()
    types = [type(outcome) for outcome in await calls]
    paid = len(provider.requests)
    assert types == [Reply] * paid + [ReplyUnavailable] * (10 - paid)
    assert paid < 10


async def test_a_halt_ends_a_long_wait_for_a_retry(start, provider):
    provider.fault = lambda body: error(429, "Wait.", headers={"Retry-After": "600"})
    run = start()
    call = asyncio.create_task(run.ask())
    await wait_until(lambda: provider.statuses[429])
    run.backends[0].halt()
    with pytest.raises(ReplyUnavailable):
        await call


@pytest.mark.slow
async def test_a_rate_limit_in_the_response_headers_is_obeyed(start, provider):
    provider.rpm = 1800
    replies = await start(workers=4).ask_many(60)
    assert {reply.finish for reply in replies} == {"stop"}
    assert provider.statuses[429] <= 3


async def test_requests_in_flight_stay_within_the_limit_on_open_files(start, provider, monkeypatch):
    sysconf = os.sysconf
    monkeypatch.setattr(os, "sysconf", lambda name: 16 if name == "SC_OPEN_MAX" else sysconf(name))
    provider.latency = 0.05
    replies = await start(workers=2, concurrency=100).ask_many(48)
    assert {reply.finish for reply in replies} == {"stop"}
    assert provider.peak_in_flight <= 8
