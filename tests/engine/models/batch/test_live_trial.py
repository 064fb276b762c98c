"""Live requests show what an endpoint refuses, so that no round is spent on it."""

import pytest

from rolecast.engine.store.ledger import spent_usd
from rolecast.schemas import BadInput
from tests.support.batch_runs import CHARACTERS, PRICE, ROLE_GPT, SAMPLES
from tests.support.fake_batches import FakeBatches
from tests.support.fake_provider import error, fault_sequence


@pytest.fixture
def provider():
    with FakeBatches() as provider:
        yield provider


def test_three_refused_parameters_cost_no_batch(run, provider):
    provider.refuses = ("temperature", "top_p", "max_tokens")
    sampling = {"temperature": 0.5, "top_p": 0.9}
    assert run(recipes={"role_gpt": ROLE_GPT["role_gpt"] | {"sampling": sampling}}) is None
    assert len(provider.batches) == 2
    assert sum(provider.sizes()) == CHARACTERS + SAMPLES - 2
    assert run.result.usd == pytest.approx(provider.usd(PRICE))
    run.assert_complete_and_paid_once()


def test_what_the_user_must_change_is_refused_before_any_batch(run, provider):
    provider.refuses = ("seed",)
    with pytest.raises(BadInput, match="refuses `seed`"):
        run({"extra_body": {"seed": 1}})
    assert (provider.batches, spent_usd(run.output)) == ({}, 0)


def test_an_endpoint_that_takes_only_batches_keeps_its_schema(run, provider):
    provider._check_rate_limit = lambda body: error(400, "This deployment takes only batches.")
    assert run() is None
    assert provider.sizes() == [CHARACTERS, SAMPLES]
    assert "response_format" in provider.requests[0]
    run.assert_complete_and_paid_once()


def test_a_live_request_is_reserved_first_and_counts_if_its_reply_is_lost(run, provider):
    reserved = []
    provider.respond = lambda body: reserved.append(spent_usd(run.output))
    provider.fault = fault_sequence("drop")
    assert run() is None
    assert reserved[0] > PRICE.of(*provider.bill[0])
    assert spent_usd(run.output) > provider.usd(PRICE)


def test_no_live_request_passes_the_budget(run, provider):
    assert "budget_usd is used up" in run(budget_usd=0.0001)
    assert provider.received == 0
