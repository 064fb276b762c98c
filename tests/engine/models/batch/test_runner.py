"""Submitting, recovering and polling batches, through crashes and outages."""

import itertools
import signal

import pytest

from rolecast.engine.models.batch.client import BatchClient
from rolecast.engine.store.journal import Journal
from rolecast.engine.store.ledger import spent_usd
from rolecast.engine.store.output import Output
from rolecast.schemas import BadInput
from tests.support.batch_runs import (
    NO_WAIT,
    PRICE,
    BatchRun,
    creates_batch,
)
from tests.support.fake_provider import FakeProvider, RawResponse, error


class Crash(BaseException):
    """Ends a run past every handler, as a kill would."""


def test_a_cancelled_batch_is_collected_and_not_submitted_again(run, provider):
    provider.endings = [("completed", None), ("cancelled", 12)]
    assert "cancelled" in run()
    assert (len(provider.batches), len(run.table("samples"))) == (2, 12)


def test_a_signal_during_the_upload_creates_no_batch(run, provider, monkeypatch):
    upload = BatchClient.upload
    monkeypatch.setattr(
        BatchClient, "upload", lambda *args: signal.raise_signal(signal.SIGTERM) or upload(*args)
    )
    assert "interrupted" in run()
    assert not provider.batches
    assert spent_usd(run.output) == 0


def test_an_endpoint_without_batches_is_bad_input(tmp_path):
    with FakeProvider() as provider, pytest.raises(BadInput, match="does not take batches"):
        BatchRun(tmp_path, provider)()
    assert spent_usd(Output.at(tmp_path / "out")) == pytest.approx(provider.usd(PRICE))


@pytest.mark.parametrize(
    ("owner", "step", "crashing_call"),
    [(BatchClient, "upload", 2), (BatchClient, "create", 2), (Journal, "put", 9)],
)
@pytest.mark.parametrize("after", [False, True])
@pytest.mark.slow
def test_a_crash_at_any_step_buys_nothing_twice(
    run, monkeypatch, owner, step, crashing_call, after
):
    real = getattr(owner, step)
    call_numbers = itertools.count(1)

    def crashing(*args, **keys):
        if next(call_numbers) != crashing_call:
            return real(*args, **keys)
        if after:
            real(*args, **keys)
        raise Crash

    monkeypatch.setattr(owner, step, crashing)
    with pytest.raises(Crash):
        run()
    assert run() is None
    assert len(run.provider.batches) == 2
    run.assert_complete_and_paid_once()


def test_a_batch_whose_creation_seemed_to_fail_is_found(run, provider):
    provider.intercept = lambda request, served: (
        served and creates_batch(request) and error(502, "Bad gateway.", headers=NO_WAIT)
    )
    assert run() is None
    assert len(provider.batches) == 2
    run.assert_complete_and_paid_once()


def test_waiting_outlasts_an_outage(run, provider):
    outage = iter([error(503, "Down.", headers=NO_WAIT)] * 5 + [RawResponse(200, "<html>")])
    provider.intercept = lambda request, served: request.method == "GET" and next(outage, None)
    assert run() is None
    run.assert_complete_and_paid_once()
