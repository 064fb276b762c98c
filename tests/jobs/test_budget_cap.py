"""`budget_usd` by the provider's own books: live, in batches and in judging."""

import os

import pytest

from rolecast.engine.store.output import Output
from rolecast.jobs import generate, judge, plan, status
from rolecast.schemas.api import Price
from rolecast.schemas.errors import OutOfBudget, StoppedEarly
from tests.support.fake_batches import FakeBatches
from tests.support.fake_provider import USAGE_STYLES, output_cap
from tests.support.generation import write_job
from tests.support.judging import held_out, make_job, publish

pytestmark = pytest.mark.slow

PRICE = Price(input=1, output=1)
MODES = ("live", "batch", "judge")
EVERY_CASE = bool(os.environ.get("ROLECAST_SLOW"))
USAGES = USAGE_STYLES if EVERY_CASE else ["missing"]
MAX_IN_FLIGHT = 4


@pytest.fixture
def provider():
    with FakeBatches() as provider:
        yield provider


def generation_job(folder, provider, budget_usd=None, samples=30, **teacher):
    usual = {"model": "fake", "base_url": provider.url, "price": PRICE.model_dump()}
    return write_job(
        folder,
        teacher=usual | {"concurrency": MAX_IN_FLIGHT} | teacher,
        recipes={"role_gpt": {"samples": samples, "references": 1}},
        budget_usd=budget_usd,
    )


def spend(mode, folder, provider, budget_usd):
    """Run a job that needs more than the budget, and return why it stopped."""
    with pytest.raises(StoppedEarly) as stop:
        if mode == "judge":
            if not (folder / "out").exists():
                publish(folder, held_out())
            teacher = {"model": "teacher", "base_url": provider.url, "price": PRICE.model_dump()}
            teacher["concurrency"] = MAX_IN_FLIGHT
            keys = {"teacher": teacher, "budget_usd": budget_usd}
            judge(
                make_job(
                    folder, provider.url, ["good"], {"model": teacher | {"model": "judge"}}, **keys
                )
            )
        else:
            batch = {"rounds": 50} if mode == "batch" else None
            generate(generation_job(folder, provider, budget_usd, batch=batch))
    return stop.value


@pytest.mark.parametrize("usage", USAGES)
@pytest.mark.parametrize("mode", MODES)
def test_reasoning_up_to_the_output_cap_stays_within_the_budget(tmp_path, provider, mode, usage):
    provider.usage = usage
    provider.reasoning = lambda body: int(0.6 * output_cap(body))
    assert "budget_usd is used up" in str(spend(mode, tmp_path, provider, 0.015))
    assert 0.005 < provider.usd(PRICE) <= 0.015


@pytest.mark.parametrize("mode", MODES)
def test_billing_past_the_output_cap_stops_the_run_with_the_amount(tmp_path, provider, mode):
    provider.caps_reasoning = False
    provider.reasoning = lambda body: 20_000 if len(provider.requests) > 8 else 0
    stop = spend(mode, tmp_path, provider, 0.02)
    assert f"${provider.usd(PRICE):.4g} of $0.02 is spent, which is $" in str(stop)
    if mode == "batch":
        assert sum(provider.sizes()[:-1]) <= 8
    else:
        assert len(provider.requests) <= 8 + MAX_IN_FLIGHT


@pytest.mark.parametrize("mode", MODES)
def test_deleting_the_ledger_does_not_reset_the_cap(tmp_path, provider, mode):
    spend(mode, tmp_path, provider, 0.015)
    first_bill = provider.usd(PRICE)
    Output.at(tmp_path / "out").ledger.remove_tree()
    spend(mode, tmp_path, provider, 0.015)
    assert 0.0075 < first_bill <= provider.usd(PRICE) <= 0.015


@pytest.mark.parametrize("usage", ["openai", "missing"] if EVERY_CASE else ["missing"])
def test_replies_bought_without_a_price_count_once_there_is_one(tmp_path, provider, usage):
    provider.usage = usage
    provider.reasoning = 150
    generate(generation_job(tmp_path, provider, samples=4, price=None))
    job = generation_job(tmp_path, provider, budget_usd=0.04)
    assert plan(job).spent_usd == pytest.approx(status(job).usd)
    with pytest.raises(OutOfBudget):
        generate(job)
    counted = status(job)
    assert provider.usd(PRICE) - 1e-9 <= counted.usd == pytest.approx(counted.counted_usd)
    assert counted.usd <= 0.04
    if usage == "openai":
        assert counted.usd == pytest.approx(provider.usd(PRICE))
    # The money stays counted after the job has stopped naming that model.
    other = generation_job(tmp_path, provider, budget_usd=0.04, model="other")
    assert status(other).counted_usd == pytest.approx(counted.usd)
