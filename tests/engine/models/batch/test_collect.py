"""Collecting a batch stores what was paid for, and counts what may have been."""

import pytest

from rolecast.engine.models.batch.batch_job import open_batches
from rolecast.engine.store.ledger import spent_usd
from rolecast.schemas import BadInput
from tests.support.batch_runs import (
    CHARACTERS,
    PRICE,
    SAMPLES,
    BatchRun,
    is_answer,
    skip_live_trial,
)
from tests.support.fake_batches import FakeBatches
from tests.support.fake_provider import RawResponse, error


def test_an_expired_batch_keeps_what_was_paid_for(run, provider):
    provider.endings = [("completed", None), ("expired", 12)]
    assert run() is None
    assert provider.sizes() == [CHARACTERS, SAMPLES, SAMPLES - 12]
    run.assert_complete_and_paid_once()


def test_requests_with_transient_failures_are_sent_again(run, provider):
    faults = iter(["http500", "html"] * 2)
    provider.fault = lambda body: is_answer(body) and next(faults, None)
    assert run() is None
    assert provider.sizes() == [CHARACTERS, SAMPLES, 4]
    run.assert_complete_and_paid_once()


def test_a_permanent_failure_is_stored_and_its_sample_replaced(run, provider):
    faults = iter([error(400, "Too long.", "context_length_exceeded"), error(400, "Odd.")])
    provider.fault = lambda body: is_answer(body) and next(faults, None)
    assert run() is None
    assert sorted(run.table("rejects")["reason"]) == ["bad_request", "too_long"]
    assert (len(run.table("samples")), provider.sizes()) == (SAMPLES, [CHARACTERS, SAMPLES, 2])


def test_results_that_never_arrive_count_as_spent(run, provider):
    def lose_a_line(request, served):
        if request.path == "/v1/files/file-1/content":
            return RawResponse(200, provider.files["file-1"].partition("\n")[2])

    provider.intercept = lose_a_line
    assert run() is None
    assert spent_usd(run.output) >= provider.usd(PRICE) > run.result.usd


def test_a_batch_whose_results_cannot_be_read_is_kept_and_not_bought_again(run, provider):
    provider.intercept = lambda request, served: (
        request.path.endswith("/content") and RawResponse(200, "<html>Sign in</html>")
    )
    assert "no results that can be read" in run()
    assert provider.sizes() == [CHARACTERS]
    provider.intercept = None
    assert run() is None
    run.assert_complete_and_paid_once()


@pytest.mark.parametrize(
    ("provider_keys", "teacher", "message"),
    [
        ({"refuses": ("seed",)}, {"extra_body": {"seed": 1}}, "refuses `seed`"),
        ({"fault": lambda body: error(400, "No.")}, {}, "refuses every request"),
        ({"models": ["other"]}, {}, "has no model 'fake'"),
        ({"endings": [("failed", {"code": "bad", "message": "Not for you."})]}, {}, "Not for you"),
    ],
)
def test_what_can_never_succeed_is_bad_input(
    tmp_path, monkeypatch, provider_keys, teacher, message
):
    skip_live_trial(monkeypatch)
    with FakeBatches(**provider_keys) as provider:
        run = BatchRun(tmp_path, provider)
        with pytest.raises(BadInput, match=message):
            run(teacher)
    assert len(provider.batches) <= 2
    assert (spent_usd(run.output), run.records(), open_batches(run.output)) == (0, [], [])


def test_spent_credit_stops_the_run_with_its_replies_kept(run, provider):
    provider.credit = CHARACTERS + 7
    assert "no credit" in run()
    assert len(run.table("samples")) == 7
