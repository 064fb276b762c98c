"""Starting API models, and the budget that their workers share."""

import asyncio
import os
import signal

import pytest
import ray

from rolecast.actors.api_models import ApiModels
from rolecast.engine.models.backend import RequestGroup
from rolecast.engine.store.ledger import spent_usd
from rolecast.engine.store.output import Output
from rolecast.schemas.api import Price
from rolecast.schemas.errors import BadInput, OutOfBudget
from rolecast.schemas.models import ModelSpec
from rolecast.schemas.requests import Reply, Request
from tests.support.fake_provider import FakeProvider

KEY = "test-0123456789abcdef"
PRICE = Price(input=1, output=4)


@pytest.fixture
def provider():
    with FakeProvider(key=KEY, models=["big-model", "small-model"]) as provider:
        yield provider


def spec_for(provider, **overrides):
    keys = {"model": "big-model", "base_url": provider.url, "api_key_env": "LATE_KEY"}
    return ModelSpec(**keys | overrides)


@pytest.mark.parametrize(
    ("key", "overrides", "message"),
    [
        (None, {}, "LATE_KEY is not set"),
        ("not-the-right-key", {}, "refuses the API key in LATE_KEY"),
        ("two\nlines-of-key", {}, "LATE_KEY holds characters"),
        (KEY, {"api_key_env": None}, "needs an API key"),
    ],
)
def test_a_wrong_key_gets_one_message_and_is_not_shown(
    provider, tmp_path, monkeypatch, key, overrides, message
):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("LATE_KEY", key or "")
    with pytest.raises(BadInput, match=message) as raised:
        ApiModels(Output.at(tmp_path), None).start(spec_for(provider, **overrides))
    assert key is None or key not in str(raised.value)
    assert provider.requests == []


def test_a_server_that_is_down_is_bad_input(provider, tmp_path):
    provider.__exit__()
    with pytest.raises(BadInput, match="cannot reach"):
        ApiModels(Output.at(tmp_path), None).start(spec_for(provider, api_key_env=None))


def test_a_budget_needs_a_price(provider, tmp_path):
    with pytest.raises(BadInput, match="needs a price for big-model"):
        ApiModels(Output.at(tmp_path), 5).start(spec_for(provider))


async def test_an_unlisted_model_is_warned_of_and_its_refusal_names_the_nearest(
    ray_cluster, provider, tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv("LATE_KEY", KEY)
    models = ApiModels(Output.at(tmp_path), None)
    backend = models.start(spec_for(provider, model="smal-model")).backend()
    assert "does not list 'smal-model'" in capsys.readouterr().err
    with pytest.raises(BadInput, match=r"no model 'smal-model'.*: small-model"):
        await backend.complete(Request([], {"max_tokens": 9}), RequestGroup("a"))
    await backend.close()
    models.close()
    assert provider.requests == []


def test_the_cap_holds_over_workers_and_a_killed_quota_and_the_key_is_not_stored(
    ray_cluster, provider, tmp_path, monkeypatch
):
    @ray.remote(num_cpus=0)
    def run_worker(handle):
        async def send_requests():
            backend = handle.backend()
            request = Request([{"role": "user", "content": "Sing. " * 60}], {"max_tokens": 64})
            calls = (backend.complete(request, RequestGroup("a")) for _ in range(150))
            outcomes = await asyncio.gather(*calls, return_exceptions=True)
            await backend.close()
            return outcomes

        return asyncio.run(send_requests())

    def kill_quota(body):
        if len(provider.requests) == 30:
            os.kill(pid, signal.SIGKILL)

    def quota_pid():
        return ray.get(handle.quota_actor.__ray_call__.remote(lambda _: os.getpid()))

    # The cluster is already up, so its workers do not have this variable.
    monkeypatch.setenv("LATE_KEY", KEY)
    models = ApiModels(Output.at(tmp_path), 0.04)
    handle = models.start(spec_for(provider, price=PRICE))
    pid = quota_pid()
    provider.respond = kill_quota
    first, second = ray.get([run_worker.remote(handle), run_worker.remote(handle)])
    outcomes = first + second
    assert quota_pid() != pid
    models.close()

    assert {type(outcome) for outcome in outcomes} == {Reply, OutOfBudget}
    assert sum(isinstance(outcome, Reply) for outcome in outcomes) == len(provider.requests)
    assert 0.036 <= provider.usd(PRICE) <= 0.04
    assert spent_usd(Output.at(tmp_path)) == pytest.approx(provider.usd(PRICE))
    assert KEY not in repr(handle)
    assert not any(KEY in path.read_text() for path in tmp_path.rglob("*.json"))
