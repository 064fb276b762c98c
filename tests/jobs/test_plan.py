"""`plan` beside what the provider then bills."""

import json

import pytest

from rolecast.jobs import generate, judge, plan
from rolecast.schemas.api import Price
from tests.support.fake_provider import FakeProvider
from tests.support.generation import write_job

PRICE = Price(input=1, output=4)
RECIPES = {"role_gpt": {"samples": 6, "references": 1}}


@pytest.fixture
def provider():
    with FakeProvider() as provider:
        yield provider


def model(provider, name="fake", **keys):
    limits = {"price": PRICE.model_dump(), "concurrency": 32}
    return {"model": name, "base_url": provider.url} | limits | keys


@pytest.mark.slow
@pytest.mark.parametrize("shown_in", [None, ("<think>", "</think>")])
def test_after_a_preview_the_plan_counts_reasoning_and_judging(tmp_path, provider, shown_in):
    provider.reasoning = lambda body: 1500 if body["model"] == "fake" else 0
    provider.reasoning_in = shown_in
    job = write_job(
        tmp_path,
        teacher=model(provider),
        recipes=RECIPES,
        splits={"test": 1},
        judge={
            "candidates": {
                name: model(provider, name, sampling={"temperature": 1})
                for name in ("one", "other")
            },
            "checks": 0,
        },
    )
    generate(job, preview=1)
    planned = plan(job)
    previewed = provider.usd(PRICE)
    generate(job)
    generated = provider.usd(PRICE)
    assert planned.steps["role_gpt"].usd == pytest.approx(generated - previewed, rel=0.1)
    assert plan(job).total == planned.steps["judge"]
    earlier = len(provider.requests)
    judge(job)
    assert planned.steps["judge"].requests == len(provider.requests) - earlier
    assert planned.steps["judge"].usd == pytest.approx(provider.usd(PRICE) - generated, rel=0.2)
    assert planned.total.usd == pytest.approx(provider.usd(PRICE) - previewed, rel=0.15)
    assert plan(job).total.requests == 0


def test_before_any_reply_the_plan_counts_the_reasoning_that_the_job_allows(tmp_path, provider):
    def planned(**keys):
        teacher = model(provider, **keys)
        students = {"small": {"model": "some/student"}}
        return plan(write_job(tmp_path, teacher=teacher, recipes=RECIPES, students=students))

    plain, reasoning = planned(), planned(reasoning_tokens=2000)
    for step in ("role_gpt", "judge"):
        added = reasoning.steps[step].output_tokens - plain.steps[step].output_tokens
        assert added == pytest.approx(700 * plain.steps[step].requests, abs=1)
    assert plain.steps["judge"].usd > 0
    assert not provider.received


def test_judging_of_imported_samples_is_planned(tmp_path, provider):
    def row(number):
        turns = {"user": f"Is it {number} bells?", "assistant": "Aye, so it is."}
        messages = [{"role": role, "content": text} for role, text in turns.items()]
        return json.dumps({"character": "Ada", "split": "test", "messages": messages})

    (tmp_path / "chats.jsonl").write_text("\n".join(row(number) for number in range(7)))
    judging = {"candidates": {"rival": model(provider)}}
    job = write_job(tmp_path, sources=[], teacher=None, datasets=["chats.jsonl"], judge=judging)
    assert {step: cost.requests for step, cost in plan(job).steps.items()} == {"judge": 7}
