"""A failure whose cause the user can mend stands only for the run that met it."""

import json
import shutil
from pathlib import Path

import pytest

from rolecast.jobs import generate, judge, load_job
from rolecast.jobs.executors import open_inline_executor
from rolecast.schemas.requests import Reply
from tests.support.fake_provider import FakeProvider
from tests.support.generation import ScriptedJob

FIXTURES = Path(__file__).parents[2] / "fixtures"
QUESTIONS = ["Where is the bell?", "Who keeps the horse?", "When does it rain?"]


def job_with_three_questions(folder):
    lines = [json.dumps({"instruction": question}) for question in QUESTIONS]
    (folder / "questions.jsonl").write_text("\n".join(lines))
    role_gpt = {"samples": 3, "instructions": "questions.jsonl"}
    return {"cast": {"top": 1}, "recipes": {"role_gpt": role_gpt}, "splits": {"test": 0}}


def fail_one(reason):
    failure = Reply("It failed.", "error", error=reason)
    return lambda request: failure if request.messages[-1]["content"] == QUESTIONS[1] else None


@pytest.mark.parametrize("reason", ["too_long", "prompt_cut", "server_error"])
@pytest.mark.slow
def test_each_run_that_needs_a_failed_request_tries_it_once(tmp_path, reason):
    job = job_with_three_questions(tmp_path)
    scripted = ScriptedJob(tmp_path, fail_one(reason))
    assert scripted.generate(**job).kept == 2
    assert scripted.generate(**job).kept == 2
    assert [request.failed_before for request in scripted.requests] == [True]
    scripted.respond = None
    assert (scripted.generate(**job).kept, len(scripted.requests)) == (3, 1)
    assert scripted.generate(**job).requests == 0


def test_a_prompt_that_the_providers_filter_refused_is_not_sent_again(tmp_path):
    job = job_with_three_questions(tmp_path)
    scripted = ScriptedJob(tmp_path, fail_one("filtered"))
    scripted.generate(**job)
    assert (scripted.generate(**job).kept, scripted.requests) == (2, [])


def test_a_finished_job_tries_nothing_again(tmp_path):
    job = job_with_three_questions(tmp_path)
    job["recipes"]["role_gpt"]["samples"] = 2
    failures = iter([Reply("It failed.", "error", error="too_long")])
    scripted = ScriptedJob(tmp_path, lambda r: None if r.schema else next(failures, None))
    assert scripted.generate(**job).rejects == {"too_long": 1}
    assert scripted.generate(**job).requests == 0


@pytest.mark.slow
@pytest.mark.parametrize("stored", ["format-1", "format-2"])
def test_a_failure_that_a_release_stored_is_tried_again(tmp_path, stored):
    folder = shutil.copytree(FIXTURES / stored, tmp_path / "job")
    failure = {"text": "No memory.", "finish": "error", "error": "too_long"}
    for path in folder.glob("out/journal/*/judge.verdicts/*.jsonl"):
        rows = [json.loads(line) for line in path.read_text().splitlines()]
        failed = [row | failure if "text" in row else row for row in rows]
        path.write_text("".join(f"{json.dumps(row)}\n" for row in failed))
    with FakeProvider() as provider:
        job = load_job(folder / "job.yaml", [f"teacher.base_url={provider.url}"])
        generate(job, same_model=True, executor_factory=open_inline_executor)
        for _ in range(2):
            summary = judge(job, executor_factory=open_inline_executor)
            assert len(provider.requests) == summary.judge.verdicts == 6
