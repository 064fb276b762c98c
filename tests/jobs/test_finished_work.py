"""Stopped runs, damage and the user's own files, through the commands."""

import importlib
import json
from functools import partial

import polars as pl
import pytest

from rolecast.engine.judging.summarise import read_summary
from rolecast.engine.store.lock import lock_output
from rolecast.engine.store.output import Output
from rolecast.engine.store.table_files import is_intact, published_rows, published_run
from rolecast.jobs import generate, judge, report, run
from rolecast.schemas import BadInput, StoppedEarly
from rolecast.schemas.errors import OutOfBudget
from rolecast.schemas.requests import Reply
from tests.support.generation import ScriptedJob
from tests.support.judging import RecordingProvider, held_out, make_job, publish, respond
from tests.support.scripted_executor import ScriptedExecutor

FEW = {"role_gpt": {"samples": 3}}
STOP = OutOfBudget("no money")
EDIT = {"cast": {"characters": {"Tex": {"description": "You are somebody else."}}}}


@pytest.fixture
def finished(tmp_path):
    scripted = ScriptedJob(tmp_path)
    scripted.generate(recipes=FEW)
    return scripted


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_unfinished_samples_stand_beside_finished_ones_until_a_run_finishes(finished):
    root = finished.output.root
    before = files_in(root / "samples") | files_in(root / "characters")
    with pytest.raises(OutOfBudget, match=f"This run's are in {root / 'unfinished'}"):
        finished.generate(stopped=STOP, recipes=FEW, **EDIT)
    assert files_in(root / "samples") | files_in(root / "characters") == before
    page = report(finished.folder / "job.yaml", unfinished=True)
    assert page == root / "unfinished" / "report.html"
    assert '"unfinished":true' in page.read_text()

    finished.generate(recipes=FEW, **EDIT)
    assert not (root / "unfinished").exists()
    with pytest.raises(BadInput, match="leave out --unfinished"):
        report(finished.folder / "job.yaml", unfinished=True)


def test_a_stopped_run_that_loses_no_sample_publishes_in_place(finished):
    with pytest.raises(OutOfBudget) as stop:
        finished.generate(stopped=STOP, recipes={"role_gpt": {"samples": 5}})
    assert not stop.value.result.unfinished
    assert not (finished.output.root / "unfinished").exists()
    assert published_rows(finished.output, "samples") >= 9


def test_a_stopped_run_leaves_the_users_unfinished_folder_alone(finished):
    mine = finished.output.root / "unfinished" / "samples" / "draft.txt"
    mine.write_atomic(b"mine")
    with pytest.raises(OutOfBudget, match=r"would replace your .*draft\.txt"):
        finished.generate(stopped=STOP, recipes=FEW, **EDIT)
    finished.generate(recipes=FEW, **EDIT)
    assert mine.read_bytes() == b"mine"


def test_run_goes_no_further_with_fewer_samples_than_before(finished, monkeypatch, capsys):
    def stopped_executor(output, *_):
        executor = finished.executor(output)
        executor.stop(STOP)
        return executor

    module = importlib.import_module(run.__module__)
    monkeypatch.setattr(module, "generate", partial(generate, executor_factory=stopped_executor))
    for name in ("check_later_stages", "require_local_extra"):
        monkeypatch.setattr(module, name, lambda *_, **__: None)
    monkeypatch.setattr(module, "train", lambda *_, **__: pytest.fail("trained"))
    job = finished.load(recipes=FEW, students={"small": {"model": "any"}}, **EDIT)
    with pytest.raises(OutOfBudget, match="still stand"):
        run(job)
    assert f"so far: {finished.output.root}/unfinished/report.html" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["characters", "lines", "samples", "rejects"])
@pytest.mark.slow
def test_generate_rebuilds_a_table_that_was_cut_short_for_nothing(finished, name):
    rows = len(finished.table(name))
    [part] = finished.output.table(name).iterdir()
    part.write_bytes(part.read_bytes()[:100])
    finished.generate(recipes=FEW)
    assert finished.requests == []
    assert is_intact(finished.output, name)
    assert len(finished.table(name)) == rows


def test_the_users_file_is_not_emptied_to_make_a_lock(tmp_path):
    (tmp_path / ".hold").write_text("mine")
    with pytest.raises(BadInput, match="did not write this"), lock_output(Output.at(tmp_path)):
        pass
    assert (tmp_path / ".hold").read_text() == "mine"


def judge_until_stopped(job):
    async def complete(model, request):
        return Reply(respond(model.model, request.messages))

    def stopped_executor(output, *_):
        executor = ScriptedExecutor(output, complete)
        executor.stop(STOP)
        return executor

    with pytest.raises(StoppedEarly) as stop:
        judge(job, executor_factory=stopped_executor)
    return stop.value


@pytest.mark.slow
def test_partial_scores_stand_beside_finished_ones_until_a_judging_finishes(tmp_path):
    output = publish(tmp_path, held_out(2))
    summary = RecordingProvider().judge(make_job(tmp_path, candidates=["good"]))
    before = files_in(output.table("scores"))
    larger_job = make_job(tmp_path, candidates=["good", "long"])
    assert "earlier scores still stand" in str(judge_until_stopped(larger_job))
    assert files_in(output.table("scores")) == before
    assert read_summary(output).run == summary.run
    assert json.loads((output.root / "unfinished" / "summary.json").read_text())["partial"]
    assert "PARTIAL: the run" in report(larger_job, unfinished=True).read_text()
    assert "PARTIAL: the run" not in report(larger_job).read_text()

    RecordingProvider().judge(larger_job)
    assert not (output.root / "unfinished").exists()


def test_partial_scores_replace_partial_ones_that_they_include(tmp_path):
    output = publish(tmp_path, held_out(2))
    for candidates in (["good"], ["good", "long"]):
        stop = judge_until_stopped(make_job(tmp_path, candidates=candidates))
        assert read_summary(output).run == stop.result.run


@pytest.mark.slow
def test_a_score_names_the_run_that_first_published_it(finished):
    output = publish(finished.folder / "judged", held_out(2))
    job = make_job(finished.folder / "judged", candidates=["good"])
    first = RecordingProvider().judge(job)
    before = files_in(output.table("scores")), (output.root / "summary.json").read_bytes()
    assert RecordingProvider().judge(job).run == first.run == published_run(output, "scores")
    assert (files_in(output.table("scores")), (output.root / "summary.json").read_bytes()) == before

    second = RecordingProvider().judge(make_job(job.folder, candidates=["good", "long"]))
    answers = pl.read_parquet(output.table("scores")).filter(metric="rouge_l")
    runs = set(answers.select("candidate", "run").iter_rows())
    assert runs == {("teacher", first.run), ("good", first.run), ("long", second.run)}


def test_a_summary_names_the_run_whose_samples_it_judged(tmp_path):
    scripted = ScriptedJob(tmp_path)
    scripted.generate(recipes=FEW, splits={"test": 0.5})
    job = scripted.load(recipes=FEW, splits={"test": 0.5}, judge={"sample": 0})
    summary = judge(job, executor_factory=scripted.executor)
    assert summary.samples_run == published_run(scripted.output, "samples") is not None


@pytest.mark.parametrize("name", ["summary.json", "scores/part-00000.parquet"])
@pytest.mark.slow
def test_judge_rebuilds_what_was_cut_short(tmp_path, name):
    output = publish(tmp_path, held_out(2))
    job = make_job(tmp_path, candidates=["good"])
    summary = RecordingProvider().judge(job)
    (output.root / name).write_bytes((output.root / name).read_bytes()[:200])
    with pytest.raises(BadInput, match=f"{name}: .*damaged.*`rolecast judge` again"):
        report(job)
    provider = RecordingProvider()
    provider.judge(job)
    assert provider.asked == []
    assert read_summary(output) == summary
    assert is_intact(output, "scores")


def test_judge_carries_on_beside_the_users_files(tmp_path):
    output = publish(tmp_path, held_out(2))
    mine = [output.root / name for name in ("summary.json", "ratings.json", ".scratch/notes.txt")]
    for path in mine:
        path.write_atomic(b'{"format": 1, "mine": true}')
    job = make_job(tmp_path, candidates=["good"])
    summary = RecordingProvider().judge(job)
    report(job)
    assert {path.read_bytes() for path in mine} == {b'{"format": 1, "mine": true}'}
    assert json.loads((output.root / "rolecast-summary.json").read_text())["run"] == summary.run


def test_judge_refuses_the_users_scores_folder_before_spending(tmp_path):
    output = publish(tmp_path, held_out(2))
    (output.table("scores") / "mine.csv").write_atomic(b"mine")
    provider = RecordingProvider()
    with pytest.raises(BadInput, match="did not write this"):
        provider.judge(make_job(tmp_path, candidates=["good"]))
    assert provider.asked == []
