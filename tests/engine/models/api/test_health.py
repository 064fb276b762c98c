import asyncio

import pytest

from rolecast.engine.models.backend import ModelStopped, RequestGroup
from rolecast.schemas.errors import BadInput, StoppedEarly
from rolecast.schemas.requests import Reply, Request
from tests.support.fake_provider import error


async def test_one_long_prompt_is_rejected_alone_and_not_retried(start, provider):
    provider.context = 100
    run = start()
    long, others = await asyncio.gather(run.ask("word " * 200), run.ask_many(20))
    assert (long.finish, long.error, long.usd) == ("error", "too_long", 0)
    assert {reply.finish for reply in others} == {"stop"}
    assert provider.received == 21


@pytest.mark.parametrize(("status", "reason"), [(400, "bad_request"), (500, "server_error")])
async def test_a_request_that_always_fails_while_others_succeed_is_rejected(
    start, provider, status, reason
):
    refusal = error(status, "Cannot.", headers={"retry-after-ms": "30"})
    provider.fault = lambda body: refusal if "poison" in str(body) else None
    run = start()
    poisoned = asyncio.create_task(run.ask("poison"))
    while not poisoned.done():
        await run.ask()
    assert (poisoned.result().finish, poisoned.result().error) == ("error", reason)


async def test_a_refusal_of_every_request_is_bad_input_and_never_an_error_to_store(start, provider):
    provider.fault = lambda body: error(403, "Not in your region.")
    outcomes = await start(timeout=0.5).ask_many(10)
    assert {type(outcome) for outcome in outcomes} == {BadInput}
    assert "Not in your region" in str(outcomes[0])


async def test_a_refused_first_request_waits_for_a_slow_second_to_show_whose_fault_it_is(
    start, provider
):
    refusal = error(400, "Cannot.", headers={"retry-after-ms": "20"})
    provider.latency = 0.5
    provider.fault = lambda body: refusal if " 0" in str(body) else None
    first, second = await start().ask_many(2)
    assert (first.error, second.finish) == ("bad_request", "stop")


async def test_refusals_that_begin_midway_stop_the_run_and_few_become_errors(start, provider):
    run = start(timeout=0.5)
    await run.ask()
    provider.fault = lambda body: error(403, "This account is suspended.")
    outcomes = await run.ask_many(30)
    assert sum(isinstance(outcome, StoppedEarly) for outcome in outcomes) >= 27


async def test_an_endpoint_that_stays_down_stops_the_run(start, provider):
    run = start(timeout=0.5)
    await run.ask()
    provider.__exit__()
    outcomes = await run.ask_many(10)
    assert {type(outcome) for outcome in outcomes} == {ModelStopped}
    assert "failed every request" in str(outcomes[0])


async def test_spent_credit_stops_the_run_and_paid_replies_are_returned(start, provider):
    provider.credit = 5
    provider.latency = 0.02
    outcomes = await start().ask_many(40)
    assert sum(isinstance(outcome, Reply) for outcome in outcomes) == 5
    assert sum(isinstance(outcome, StoppedEarly) for outcome in outcomes) == 35
    assert provider.received < 15


@pytest.mark.parametrize(("status", "reason"), [(400, "bad_request"), (500, "server_error")])
@pytest.mark.slow
async def test_a_run_of_requests_that_failed_before_is_no_outage(start, provider, status, reason):
    provider.fault = lambda body: error(status, "Cannot.", headers={"retry-after-ms": "1"})
    request = Request([{"role": "user", "content": "Hm?"}], {"max_tokens": 9}, failed_before=True)
    [backend] = start().backends
    replies = await asyncio.gather(*(backend.complete(request, RequestGroup("a")) for _ in "12345"))
    assert {reply.error for reply in replies} == {reason}
