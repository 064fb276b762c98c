"""Likeness from a source to the report, on real shards and a provider that bills."""

import pytest

from rolecast.jobs import plan, run
from tests.support.fake_provider import FakeProvider
from tests.support.generation import write_job
from tests.support.judging import find
from tests.support.likeness import play


@pytest.mark.ray
def test_a_job_with_no_test_samples_is_planned_and_judged_on_its_real_lines(tmp_path, ray_cluster):
    source = tmp_path / "harbour.csv"
    source.write_text(
        "speaker,text\n" + "".join(f"{line.speaker},{line.text}\n" for line in play())
    )
    with FakeProvider() as provider:
        rival = {"model": "rival", "base_url": provider.url, "price": {"input": 1, "output": 1}}
        job = write_job(
            tmp_path,
            sources=[source.name],
            teacher=None,
            recipes={"scenes": {"samples": 3}},
            splits={"test": 0},
            judge={"candidates": {"rival": rival}},
        )
        planned = plan(job).steps["judge"].requests
        result = run(job)
        assert len(provider.requests) == planned >= 10
        assert plan(job).total.requests == 0
    assert find(result.summary.figures, "rival", "tell_apart").n == planned
    assert "tell_apart" in result.report.read_bytes().decode()
