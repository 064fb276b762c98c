"""An output in format 2 opens, whole, and is not paid for again."""

import shutil
from pathlib import Path

import polars as pl
import pytest

from rolecast.engine.store.output import Output
from rolecast.engine.training.retrieval import retrieval_digest
from rolecast.jobs import diff, generate, load_job, run, status
from tests.engine.generation.test_kept_samples import upgrade
from tests.support.fake_provider import FakeProvider
from tests.support.judging import comparable, without_self_judged

STORED = Path(__file__).parent / "fixtures" / "format-2"
TABLES = ("characters", "lines", "samples", "rejects", "scores", "calls")


@pytest.fixture
def job(tmp_path):
    return shutil.copytree(STORED, tmp_path / "job") / "job.yaml"


def test_it_opens_with_its_student_its_money_and_its_history(job):
    found = status(job)
    assert found.students == {"small": True}
    assert found.usd == pytest.approx(pl.read_parquet(STORED / "out/calls")["usd"].sum())
    assert "4 added" in str(diff(job))


@pytest.mark.slow
def test_it_runs_again_without_a_request_though_the_recipes_have_changed(
    job, tmp_path, monkeypatch
):
    upgrade(monkeypatch, tmp_path / "later")
    with FakeProvider() as provider:
        ran = run(load_job(job, [f"teacher.base_url={provider.url}"]), same_model=True)
    assert provider.requests == []
    assert [student.reused for student in ran.training.trained] == [True]
    for name in TABLES:
        stored = pl.read_parquet(STORED / "out" / name)
        if name == "scores":
            stored = without_self_judged(stored)
        now = pl.read_parquet(job.parent / "out" / name).select(stored.columns)
        assert comparable(name, now).equals(comparable(name, stored)), name


@pytest.mark.slow
def test_the_split_does_not_make_a_student_that_retrieves_stale(job, monkeypatch):
    # The novel is read as it was then, since a changed line does make such a student stale.
    monkeypatch.setattr("rolecast.engine.sources.novels.novel._STOP_BY_COMMA", {})
    output = Output.at(job.parent / "out")
    before = retrieval_digest(output)
    with FakeProvider() as provider:
        generate(load_job(job, [f"teacher.base_url={provider.url}"]), same_model=True)
    assert "test" in pl.read_parquet(job.parent / "out" / "lines")["split"]
    assert retrieval_digest(output) == before
