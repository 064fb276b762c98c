"""A batch's files and its record."""

import json

import pytest

from rolecast.engine.models.batch import batch_job
from rolecast.engine.models.batch.batch_job import open_batches
from rolecast.jobs import status
from rolecast.schemas import BadInput
from tests.support.batch_runs import (
    SAMPLES,
)


def test_status_lists_a_batch_until_it_is_collected(interrupted, provider):
    state = status(interrupted.folder / "job.yaml")
    [batch] = state.batches
    assert (batch.batch_id, batch.requests) == (list(provider.batches)[-1], SAMPLES)
    assert f"{batch.batch_id}, 30 requests for fake, at most $0.0" in str(state)
    interrupted()
    assert status(interrupted.folder / "job.yaml").batches == []


@pytest.mark.parametrize(("limit", "maximum"), [("MAX_REQUESTS", 12), ("MAX_BYTES", 25_000)])
@pytest.mark.slow
def test_files_stay_within_the_limits(run, provider, monkeypatch, limit, maximum):
    monkeypatch.setattr(batch_job, limit, maximum)
    assert run({"batch": {"rounds": 2}}) is None
    sent = [provider.files[batch["input_file_id"]].encode() for batch in provider.batches.values()]
    assert len(sent) > 2
    sizes = [len(file) for file in sent] if limit == "MAX_BYTES" else provider.sizes()
    assert max(sizes) <= maximum
    run.assert_complete_and_paid_once()


def test_a_newer_record_of_a_batch_is_refused(interrupted):
    path = open_batches(interrupted.output)[0].folder / "order.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"rolecast_batch": 99}))
    with pytest.raises(BadInput, match="newer rolecast"):
        interrupted()
