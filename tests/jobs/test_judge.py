import json
import re

import polars as pl
import pytest

from rolecast.engine.judging.metrics import EVAL_SCALES
from rolecast.jobs.job_file import load_job
from rolecast.jobs.judge import judge
from rolecast.schemas.errors import BadInput, StoppedEarly
from tests.support.fake_provider import FakeProvider
from tests.support.judging import (
    find,
    for_training,
    held_out,
    make_job,
    publish,
    respond,
    student,
    train_here,
)
from tests.support.tables import publish_table
from tests.support.tiny_model import save_tiny_model


def test_a_budget_stop_publishes_a_partial_summary_and_nothing_is_bought_twice(
    tmp_path, ray_cluster
):
    output = publish(tmp_path, held_out())
    with FakeProvider(respond=lambda body: respond(body["model"], body["messages"])) as provider:
        with pytest.raises(StoppedEarly, match="marked partial") as stopped:
            judge(make_job(tmp_path, provider.url, ["good"], budget_usd=0.01))
        stored = json.loads((output.root / "summary.json").read_text())
        assert (stored["format"], stored["partial"]) == (1, True)
        assert [answers["answered"] for answers in stored["answers"]] == [48, 48]
        _, second_line, *_ = str(stopped.value.result).split("\n")
        assert "stopped early" in second_line and "\nPARTIAL" in str(stopped.value.result)
        assert 0 < stored["judge"]["verdicts"] < 176

        summary = judge(make_job(tmp_path, provider.url, ["good"]))
        bodies = [json.dumps(body) for body in provider.requests]
        assert len(bodies) == len(set(bodies))
    assert (summary.partial, summary.judge.verdicts, summary.warnings) == (False, 176, [])
    assert find(summary.differences, "good", "cus").mean == pytest.approx(1 / 3)
    # The provider is gone, so this can only come from the journal.
    assert judge(make_job(tmp_path, provider.url, ["good"])) == summary


def test_every_evaluation_runs_in_both_languages_over_http(tmp_path, ray_cluster):
    output = publish(tmp_path, held_out(1))
    cast = pl.read_parquet(output.table("characters")).with_columns(
        language=pl.Series(["en", "zh"])
    )
    publish_table(output, "characters", [cast.to_arrow()])
    labels = {name: {"bfi": {"extraversion": "high"}} for name in ("Ada", "Bo")}
    spec = {
        "checks": 2,
        "interviews": {"questions": 1, "conversations": 1, "rounds": 2},
        "personality": {"labels": labels, "questions": 1, "turns": 2},
        "motivation": {"questions": 1},
    }
    with FakeProvider() as provider:
        summary = judge(make_job(tmp_path, provider.url, ["good"], spec))
    scored = pl.read_parquet(output.table("scores")).drop_nulls("value")
    for character_id in ("ada", "bo"):
        metrics = set(scored.filter(character_id=character_id, candidate="good")["metric"])
        assert metrics >= {"rouge_l", "win", *EVAL_SCALES}
    rated = [str(body) for body in provider.requests if body["model"] == "judge"]
    in_chinese = [text for text in rated if re.search("[\u4e00-\u9fff]", text)]
    assert 2 * len(in_chinese) == len(rated)
    assert all(answers.mean_prompt_tokens > 0 for answers in summary.answers)


def test_a_student_and_its_base_answer_and_a_second_run_loads_no_model(
    tmp_path, ray_cluster, capsys
):
    output = publish(tmp_path, for_training() + held_out(1))
    model = save_tiny_model(tmp_path / "tiny")
    spec = {"model": None, "include_teacher": False, "sampling": {"max_tokens": 6}, "checks": 1}
    teacher = {"kind": "local", "model": str(save_tiny_model(tmp_path / "other", seed=1))}
    job = make_job(tmp_path, judge=spec, teacher=teacher, students={"small": student(model)})
    train_here(job)
    summary = judge(job)
    assert capsys.readouterr().err.count("Loading") == 3
    replies = pl.read_parquet(output.table("scores")).filter(dimension="cus").sort("sample_id")
    tuned, base = (replies.filter(candidate=name)["reply"] for name in ("small", "small-base"))
    assert len(tuned) == len(base) == 2
    assert (tuned != base).all()
    assert (summary.judge.verdicts, summary.judge.failed) == (10, {})
    assert "- small-base" in str(summary)

    assert judge(job) == summary
    assert "Loading" not in capsys.readouterr().err


def test_judging_before_generating_says_what_to_run(tmp_path):
    with pytest.raises(BadInput, match="run `rolecast generate` first"):
        judge(make_job(tmp_path))


def test_a_mistake_in_a_candidate_gets_one_message_with_its_line(tmp_path):
    lines = ["output: out", "sources: [a.txt]", "teacher: {model: x}", "judge:", "  candidates:"]
    (tmp_path / "job.yaml").write_text("\n".join([*lines, "    big:", "      modle: y"]))
    with pytest.raises(BadInput) as caught:
        load_job(tmp_path / "job.yaml")
    expected = "job.yaml:7: judge.candidates.big: unknown key 'modle'; did you mean 'model'?"
    assert str(caught.value) == f"{tmp_path}/{expected}"
