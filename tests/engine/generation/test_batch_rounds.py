"""The rounds of batch mode, against the fake provider."""

import signal
import subprocess
import sys
import time

import pytest

from rolecast.engine.models.batch.batch_job import open_batches
from rolecast.engine.store.ledger import spent_usd
from rolecast.engine.store.output import Output
from rolecast.jobs import generate, plan
from rolecast.schemas import BadInput
from rolecast.schemas.errors import OutOfBudget
from tests.support.batch_runs import (
    CHARACTERS,
    PRICE,
    ROLE_GPT,
    SAMPLES,
    creates_batch,
    interrupted_fixture,  # noqa: F401
    is_answer,
    provider_fixture,  # noqa: F401
    run_fixture,  # noqa: F401
    write_batch_job,
)
from tests.support.fake_provider import completion, error, output_cap
from tests.support.generation import read_table


def test_each_dependent_step_is_one_batch_at_half_price(run, provider):
    assert run() is None
    run.assert_complete_and_paid_once()
    assert provider.sizes() == [CHARACTERS, SAMPLES]
    assert provider.received == 0
    full_usd = PRICE.of(provider.input_tokens, provider.output_tokens)
    assert run.result.usd == pytest.approx(full_usd / 2)
    assert sum(record["usd"] for record in run.records()) == pytest.approx(full_usd / 2)


def test_a_batch_is_picked_up_from_an_output_on_s3(run, s3):
    run.output = Output.at(s3.url())
    run.interrupt_second_batch()
    assert run() is None
    run.assert_complete_and_paid_once()


def test_stored_replies_serve_a_job_without_batch(run, provider):
    run()
    assert run({"batch": False}) is None
    assert (run.result.kept, run.result.requests) == (SAMPLES, 0)


def test_a_teacher_whose_replies_are_all_rejected_gets_no_further_round(run, provider):
    provider.fault = lambda body: is_answer(body) and "truncated"
    assert "were rejected" in run(recipes={"role_gpt": {"samples": 15, "references": 1}})
    assert provider.sizes() == [CHARACTERS, 45]


def test_rounds_shrink_to_fit_the_providers_queue(run, provider):
    provider.queue = 20
    assert run({"batch": {"rounds": 3}}) is None
    assert provider.sizes() == [CHARACTERS, SAMPLES, 15, 15]
    run.assert_complete_and_paid_once()


def test_a_queue_that_takes_nothing_stops_the_run(run, provider):
    provider.queue = 0
    assert "queue" in run()


@pytest.mark.slow
def test_the_worst_case_is_in_the_ledger_before_each_batch_and_within_the_budget(run, provider):
    reserved = []

    def watch(request, served):
        if creates_batch(request) and not served:
            reserved.append(spent_usd(run.output))
        assert not reserved or provider.usd(PRICE) <= reserved[-1]

    provider.intercept = watch
    cap = 0.018  # It covers the worst case of all three profiles.
    assert "budget_usd is used up" in run(
        {"batch": {"rounds": 30}},
        budget_usd=cap,
        recipes={"role_gpt": {"samples": 30, "references": 1}},
    )
    assert max(reserved) <= cap
    assert 0.85 * cap < provider.usd(PRICE) == pytest.approx(spent_usd(run.output))
    kept = run.table("samples")["character"].value_counts()["count"]
    assert len(kept) == CHARACTERS
    assert kept.min() >= kept.max() / 2


@pytest.mark.slow
def test_a_budget_that_ends_leaves_the_judges_share_and_lets_run_go_on(run, provider):
    judge = {"candidates": {name: {"model": name} for name in ("one", "other")}}
    recipes = {"role_gpt": {"samples": 30, "references": 1}}
    run({"batch": {"rounds": 30}}, budget_usd=0.012, recipes=recipes, judge=judge)
    assert isinstance(run.stopped, OutOfBudget)
    assert 0.004 < provider.usd(PRICE) <= 0.006
    assert "The other $0.006 of budget_usd is kept for judging" in str(run.stopped)


@pytest.mark.parametrize("batch", [True, False])
@pytest.mark.slow
def test_an_interrupted_run_picks_up_its_batch(interrupted, provider, batch):
    assert spent_usd(interrupted.output) > provider.usd(PRICE)
    assert interrupted({"batch": batch}) is None
    assert len(provider.batches) == 2
    interrupted.assert_complete_and_paid_once()


def test_a_batch_is_not_forgotten_when_the_url_changes(interrupted, provider):
    with pytest.raises(BadInput, match="still to be collected"):
        interrupted({"base_url": provider.url + "/other"})


def test_the_plan_is_at_half_price(run, provider):
    live = plan(write_batch_job(run.folder, provider, {"batch": False})).total
    assert live.usd == pytest.approx(PRICE.of(live.input_tokens, live.output_tokens))
    assert plan(write_batch_job(run.folder, provider)).total.usd == pytest.approx(live.usd / 2)


@pytest.mark.usefixtures("ray_cluster")
def test_batches_and_a_live_finish_give_the_tables_of_a_live_run(tmp_path, provider):
    recipes = ROLE_GPT | {"context_instruct": {"samples": 10}}
    provider.endings = [("completed", None), ("expired", 25)]
    teacher = {"batch": {"rounds": 2, "then": "live"}}
    batched = generate(
        write_batch_job(tmp_path / "batch", provider, teacher, recipes=recipes, budget_usd=1)
    )
    assert (len(provider.batches), batched.requests) == (2, len(provider.requests))
    assert provider.received == batched.requests - CHARACTERS - 25 > 0
    assert batched.usd == pytest.approx(provider.usd(PRICE))
    assert batched.usd == pytest.approx(spent_usd(Output.at(tmp_path / "batch" / "out")))
    live = generate(write_batch_job(tmp_path / "live", provider, {"batch": False}, recipes=recipes))
    assert live.requests == batched.requests
    assert read_table(tmp_path / "batch", "samples").equals(
        read_table(tmp_path / "live", "samples")
    )


def test_ctrl_c_leaves_a_recipes_batch_running_and_says_so(
    tmp_path, provider, ray_cluster, monkeypatch
):
    monkeypatch.setenv("RAY_ADDRESS", ray_cluster)
    provider.holding = True
    recipe_teacher = {"model": "fake", "base_url": provider.url, "batch": True}
    recipes = {"role_gpt": ROLE_GPT["role_gpt"] | {"teacher": recipe_teacher}}
    job = write_batch_job(tmp_path, provider, {"batch": False}, recipes=recipes)
    command = [sys.executable, "-c", "from rolecast.jobs.cli import main; main()", "generate", job]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as child:
        try:
            deadline = time.monotonic() + 120
            while not provider.batches and child.poll() is None and time.monotonic() < deadline:
                time.sleep(0.02)
            child.send_signal(signal.SIGINT)
            stderr = child.communicate(timeout=120)[1]
        finally:
            child.kill()
    assert child.returncode == 3, stderr
    assert "1 batch goes on at the provider" in stderr
    assert (provider.received, provider.sizes()) == (CHARACTERS + 1, [SAMPLES - 1])
    [batch] = open_batches(Output.at(tmp_path / "out"))
    assert batch.record.batch_id == "batch_0"


def test_a_reasoning_teacher_costs_one_more_round(run, provider):
    provider.reasoning = 1500
    assert run() is None
    assert provider.sizes() == [CHARACTERS, CHARACTERS, SAMPLES]
    assert (run.result.kept, run.result.rejects) == (SAMPLES, {})


def test_a_reply_that_is_cut_off_alike_with_more_room_is_not_bought_each_round(run, provider):
    usage = {"prompt_tokens": 100, "completion_tokens": 200}
    cut_off = completion({"content": ""}, "length", usage=usage)
    provider.fault = lambda body: cut_off
    assert "no sample was made" in run()
    assert provider.sizes() == [CHARACTERS] * 3


def test_a_batch_finds_the_room_that_the_provider_takes(run, provider):
    provider.reasoning = 1500
    refusal = error(400, "max_tokens must be at most 3000.")
    provider.fault = lambda body: refusal if output_cap(body) > 3000 else None
    assert run() is None
    assert (run.result.kept, run.result.rejects) == (SAMPLES, {})


@pytest.mark.slow
def test_a_request_that_fails_again_is_sent_once_a_run(run, provider):
    provider.context = 100
    for batches in (1, 2):
        assert "no sample was made" in run()
        assert provider.sizes() == [CHARACTERS] * batches
    provider.context = None
    assert run() is None
    assert run.result.kept == SAMPLES
