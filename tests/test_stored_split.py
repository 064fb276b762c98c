"""An output with a stored split opens, whole, and is not paid for again."""

import shutil
from pathlib import Path

import polars as pl
import pytest

from rolecast.jobs import generate, judge, load_job, status
from tests.support.fake_provider import FakeProvider

FIXTURES = Path(__file__).parent / "fixtures"
STORED = FIXTURES / "format-2-split" / "out"
TABLES = ("characters", "lines", "samples", "playtests", "calls")


@pytest.mark.slow
def test_it_keeps_its_held_out_lines_its_student_and_its_playtests(tmp_path):
    shutil.copytree(FIXTURES / "format-2" / "tiny", tmp_path / "format-2" / "tiny")
    folder = shutil.copytree(STORED.parent, tmp_path / "job")
    with FakeProvider() as provider:
        job = load_job(folder / "job.yaml", [f"teacher.base_url={provider.url}"])
        generate(job, same_model=True)
        summary = judge(job, same_model=True)

    assert provider.requests == []
    assert status(job).students == {"small": True}
    assert "line_loss" in {gap.metric for gap in summary.differences if gap.candidate == "small"}
    assert pl.read_parquet(STORED / "lines")["held_out"].any()
    for name in TABLES:
        stored = pl.read_parquet(STORED / name)
        assert pl.read_parquet(folder / "out" / name).select(stored.columns).equals(stored)
