"""`run`: the checks before it spends, and the report that it always writes."""

import json

import pytest

from rolecast.jobs import run
from rolecast.schemas.errors import BadInput, OutOfBudget
from tests.support.fake_provider import FakeProvider
from tests.support.generation import write_job

PRICE = {"input": 1, "output": 1}


def write_small_job(folder, provider, **keys):
    teacher = {"model": "fake", "base_url": provider.url, "price": PRICE}
    small = {"recipes": {"role_gpt": {"samples": 3}}, "cast": {"top": 1}, "splits": {"test": 0.5}}
    return write_job(folder, teacher=teacher, workers=1, **small | keys)


def test_a_wrong_judge_is_reported_before_spending_and_a_finished_job_needs_none(
    tmp_path, ray_cluster, monkeypatch
):
    with FakeProvider() as teacher, FakeProvider(key="right") as other:
        rival = {"model": "rival", "base_url": other.url, "api_key_env": "RIVAL_KEY"}
        path = write_small_job(
            tmp_path, teacher, judge={"candidates": {"rival": rival}, "sample": 0}
        )
        monkeypatch.setenv("RIVAL_KEY", "wrong")
        with pytest.raises(BadInput, match=r"judging would fail.*RIVAL_KEY"):
            run(path)
        assert teacher.requests == []
        monkeypatch.setenv("RIVAL_KEY", "right")
        first = run(path)
    assert first.report == tmp_path / "out" / "report.html"
    assert b"Worst replies of rival" in first.report.read_bytes()
    assert run(path).summary == first.summary


def test_a_student_that_cannot_be_found_is_reported_before_spending(tmp_path):
    with FakeProvider() as teacher:
        with pytest.raises(BadInput, match=r"students\.small: there is no model folder"):
            run(write_small_job(tmp_path, teacher, students={"small": {"model": "./missing"}}))
        assert teacher.requests == []


def test_a_run_that_stops_early_still_writes_its_report(tmp_path, capsys):
    with FakeProvider() as teacher, pytest.raises(OutOfBudget):
        run(
            write_small_job(
                tmp_path, teacher, budget_usd=0.004, recipes={"role_gpt": {"samples": 100}}
            )
        )
    assert b'"short":1' in (tmp_path / "out" / "report.html").read_bytes()
    assert "Report of what there is so far" in capsys.readouterr().err


def test_a_job_of_data_sets_alone_runs_through(tmp_path):
    messages = [{"role": "user", "content": "Well?"}, {"role": "assistant", "content": "Aye."}]
    (tmp_path / "test.jsonl").write_text(json.dumps({"character": "Ada", "messages": messages}))
    answer = {"character": "Ada", "question": "Well?", "reply": "Aye."}
    (tmp_path / "mine.jsonl").write_text(json.dumps(answer))
    keys = "datasets: [test.jsonl]\njudge: {candidates: {mine: {answers: mine.jsonl}}}"
    (tmp_path / "job.yaml").write_text(f"output: out\nworkers: 1\n{keys}")
    result = run(tmp_path / "job.yaml")
    assert (result.generated.kept, result.summary.figures[0].mean) == (1, 1)
    assert result.report.exists()
