"""What a release stored opens, whole, and is not paid for again."""

import shutil
from pathlib import Path

import polars as pl
import pytest

from rolecast.engine.store.output import Output
from rolecast.engine.training.record import read_record
from rolecast.jobs import export, generate, load_job, report, run, status
from tests.support.fake_provider import FakeProvider
from tests.support.judging import comparable, train_here, without_self_judged

STORED = Path(__file__).parent / "fixtures" / "format-1"
TABLES = ("characters", "lines", "samples", "rejects", "scores")
HALTED = "students={halted: {model: ./tiny, rank: 2, epochs: 2, batch_size: 4, dtype: float32}}"


@pytest.fixture
def job(tmp_path):
    return shutil.copytree(STORED, tmp_path / "job") / "job.yaml"


def test_it_opens_as_it_is(job, tmp_path):
    found = status(job)
    assert found.rows == {name: len(pl.read_parquet(STORED / "out" / name)) for name in TABLES}
    assert all(found.rows[name] for name in ("characters", "lines", "samples", "scores"))
    assert found.students == {"small": True}
    assert found.counted_usd == pytest.approx(found.usd) and found.usd > 0
    assert "Edda" in report(job).read_text(encoding="utf-8")
    assert (
        sum(export(job, "messages", tmp_path / "chats").written.values()) == found.rows["samples"]
    )
    assert (export(job, "merged", tmp_path / "model", character="Edda").path / "Modelfile").exists()


def test_it_resumes_without_a_request_and_grows_by_the_difference(job, ray_cluster, capsys):
    with FakeProvider() as provider:
        here = [f"teacher.base_url={provider.url}"]
        ran = run(load_job(job, here))
        assert provider.requests == []
        assert "Loading" not in capsys.readouterr().err
        assert [each.reused for each in ran.training.trained] == [True]
        for name in TABLES:
            stored = pl.read_parquet(STORED / "out" / name)
            if name == "scores":
                stored = without_self_judged(stored)
            now = pl.read_parquet(job.parent / "out" / name).select(stored.columns)
            assert comparable(name, now).equals(comparable(name, stored)), name
        more = generate(load_job(job, [*here, "recipes.script.samples=3", "filters.review=false"]))
        assert (more.kept, more.requests) == (ran.generated.kept + 2, 0)


@pytest.mark.slow
def test_its_checkpoint_is_trained_on_from(job):
    halted, output, steps = load_job(job, [HALTED]), Output.at(job.parent / "out"), []
    train_here(halted, lambda progress: steps.append(progress.step) or False)
    assert steps[0] == 3
    assert len(read_record(output.student("halted")).steps) == steps[-1]
