import asyncio
import shutil

import pytest

from rolecast.engine.store.ledger import spent_usd
from rolecast.engine.store.output import Output
from rolecast.schemas.api import Price
from rolecast.schemas.errors import BadInput, OutOfBudget, StoppedEarly
from rolecast.schemas.requests import Reply
from tests.support.fake_provider import USAGE_STYLES

PRICE = Price(input=1, output=4)
PROMPT = "Tell me of the sea. " * 20
"""With its reply, about $0.00026."""


@pytest.mark.parametrize("workers", [1, 4])
@pytest.mark.slow
async def test_a_run_uses_nine_tenths_of_the_cap_and_no_more(start, provider, output, workers):
    run = start(budget_usd=0.02, price=PRICE, workers=workers)
    outcomes = await run.ask_many(200, PROMPT)
    await run.close()
    replies = [outcome for outcome in outcomes if isinstance(outcome, Reply)]
    assert 0.018 <= provider.usd(PRICE) <= 0.02
    assert sum(reply.usd for reply in replies) == pytest.approx(provider.usd(PRICE))
    assert spent_usd(output) == pytest.approx(provider.usd(PRICE))
    assert {type(outcome) for outcome in outcomes} == {Reply, OutOfBudget}
    assert "Raise budget_usd" in str(outcomes[-1])


async def test_replies_that_were_billed_and_lost_count(start, provider):
    provider.faults = {"drop": 0.2}
    await start(budget_usd=0.01, price=PRICE, timeout=1).ask_many(100, PROMPT)
    assert 0.007 <= provider.usd(PRICE) <= 0.01


@pytest.mark.parametrize("usage", USAGE_STYLES)
@pytest.mark.slow
async def test_hidden_reasoning_stays_within_the_cap_however_it_is_reported(
    start, provider, output, usage
):
    provider.usage = usage
    provider.reasoning = 50
    provider.respond = lambda body: "Aye, the sea."
    run = start(budget_usd=0.005, price=PRICE, workers=2)
    await run.ask_many(40, PROMPT)
    await run.close()
    assert 0.003 < provider.usd(PRICE) <= spent_usd(output) + 1e-9 <= 0.005
    is_partial = usage in ("missing", "input_only")
    assert ("priced at their output cap" in str(run.quota_server.notices())) == is_partial


async def test_billing_past_the_output_cap_stops_every_worker_and_gives_the_amount(start, provider):
    provider.caps_reasoning = False
    provider.reasoning = lambda body: 1000 if len(provider.requests) > 20 else 0
    run = start(budget_usd=0.015, price=PRICE, workers=3, concurrency=6)
    outcomes = await run.ask_many(200, PROMPT)
    assert 20 < len(provider.requests) <= 26
    errors = {str(outcome) for outcome in outcomes if not isinstance(outcome, Reply)}
    [message] = errors
    assert "capped at 64" in message
    assert f"${provider.usd(PRICE):.4g} of $0.015 is spent" in message
    assert ("too much" in message) == (provider.usd(PRICE) > 0.015)


@pytest.mark.parametrize("first_budget", [None, 0.05])
async def test_the_next_run_reserves_for_a_server_that_ignores_the_output_cap(
    start, provider, first_budget
):
    provider.respond = lambda body: "word " * 400
    first = start(budget_usd=first_budget, price=PRICE, concurrency=2)
    await first.ask_many(6, PROMPT)
    await first.close()
    assert len(provider.requests) == (2 if first_budget else 6)
    outcomes = await start(budget_usd=0.05, price=PRICE, workers=2).ask_many(100, PROMPT)
    assert 0.04 <= provider.usd(PRICE) <= 0.05
    assert isinstance(outcomes[-1], OutOfBudget)


async def test_a_last_reply_that_is_billed_past_its_cap_is_told(start, provider):
    provider.respond = lambda body: "word " * 400
    run = start(budget_usd=0.001, price=PRICE)
    await run.ask(PROMPT)
    await run.close()
    assert "$0.0021 of $0.001 is spent, which is $0.0011 too much" in run.quota_server.notices()[0]


async def test_an_earlier_run_without_a_cap_counts(start, provider):
    first = start(price=PRICE)
    await first.ask_many(20, PROMPT)
    await first.close()
    await start(budget_usd=0.01, price=PRICE).ask_many(100, PROMPT)
    assert 0.009 <= provider.usd(PRICE) <= 0.01


async def test_the_ledger_on_disk_covers_the_bill_at_every_moment(
    start, provider, output, tmp_path
):
    crashed = Output.at(tmp_path / "as a crash would leave it")
    partial_files = shutil.ignore_patterns(".*")
    margins = []

    def record_margin(body):
        shutil.copytree(output.ledger, crashed.ledger, dirs_exist_ok=True, ignore=partial_files)
        margins.append(spent_usd(crashed) - provider.usd(PRICE) - PRICE.of(100, 64))

    provider.respond = record_margin
    await start(budget_usd=1, price=PRICE, workers=2).ask_many(60, PROMPT)
    assert len(margins) == 60
    assert min(margins) > 0


async def test_a_request_cancelled_in_flight_counts(start, provider, output):
    provider.fault = lambda body: "hang"
    run = start(price=PRICE)
    call = asyncio.create_task(run.ask(PROMPT))
    while not provider.requests:
        await asyncio.sleep(0.01)
    call.cancel()
    await asyncio.wait([call])
    await run.close()
    assert spent_usd(output) >= provider.usd(PRICE) > 0


async def test_a_cap_of_zero_sends_no_paid_request_but_allows_a_free_model(start, provider):
    with pytest.raises(StoppedEarly, match="budget_usd"):
        await start(budget_usd=0, price=PRICE).ask()
    assert provider.received == 0
    assert (await start(budget_usd=0, price=Price(input=0, output=0)).ask()).finish == "stop"


async def test_nothing_is_sent_if_the_ledger_cannot_be_written(start, provider, output):
    run = start(budget_usd=1, price=PRICE)
    output.ledger.write_text("a file in the folder's place")
    with pytest.raises(StoppedEarly, match="cannot write the ledger") as raised:
        await run.ask()
    assert not isinstance(raised.value, OutOfBudget)
    assert provider.received == 0


@pytest.mark.parametrize(
    ("content", "message"),
    [('{"version": 1, "us', "damaged"), ('{"version": 2}', "newer rolecast")],
)
def test_a_ledger_that_cannot_be_read_is_never_taken_for_empty(output, content, message):
    output.ledger.mkdir()
    (output.ledger / "run.json").write_text(content)
    with pytest.raises(BadInput, match=message):
        spent_usd(output)
