"""What `status` says while a run is going on, and after each way in which one can end."""

import json
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from rolecast.engine.execution.inline import InlineExecutor
from rolecast.engine.history import progress_reporter
from rolecast.engine.history.run_progress import RunProcess, read_progress
from rolecast.engine.models.spending import JournalSpending
from rolecast.engine.store.output import Output
from rolecast.jobs import generate, load_job, status
from rolecast.schemas import StoppedEarly
from tests.support.command_line import rolecast
from tests.support.fake_provider import FakeProvider
from tests.support.generation import write_job

CAST = {
    "characters": {
        name: {"description": f"{name} is a cook.", "catchphrases": ["Eat!"]}
        for name in ("Ada", "Bo")
    }
}
RECIPE = """
from functools import partial
from rolecast.engine.recipes.interface import Candidate

async def sums(role, options, teacher):
    async def answer(question, attempt):
        messages = [{"role": "user", "content": f"{role.character.name}: {question}"}]
        return await teacher.ask(messages, attempt=attempt)

    for number in range(20):
        question = f"What is {number} doubled?"
        yield Candidate(question, question, partial(answer, question))
"""


def small_job(folder, provider, samples=3):
    price = {"input": 100, "output": 100}
    teacher = {"model": "fake", "base_url": provider.url, "price": price, "concurrency": 2}
    (folder / "mine.py").write_text(RECIPE)
    keys = {"recipes": {"sums": {"use": "mine.py:sums", "samples": samples}}, "cast": CAST}
    return write_job(folder, sources=[], teacher=teacher, filters={"review": False}, **keys)


def wait_for(job, condition):
    deadline = time.monotonic() + 20
    while not ((found := status(job)).run and condition(found.run)):
        assert time.monotonic() < deadline, found
        time.sleep(0.1)
    return found


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    with FakeProvider() as provider:
        job = small_job(tmp_path_factory.mktemp("finished"), provider)
        generate(job, executor_factory=lambda output, *_: InlineExecutor(output))
    return job


@pytest.fixture
def job(finished, tmp_path):
    return shutil.copytree(finished.parent, tmp_path / "job") / "job.yaml"


def test_in_mid_run_it_shows_the_figures_without_reading_the_journal(job, monkeypatch, capsys):
    earlier = sum(status(job).replies.values())
    monkeypatch.setattr(progress_reporter, "HEARTBEAT_SECONDS", 0.1)
    monkeypatch.setattr(JournalSpending, "read", lambda *_: pytest.fail("read the journal"))
    faults = iter(["http500", "null"])
    go_on = threading.Event()

    def fault(body):
        return next(faults, None) or (
            "http503" if len(provider.requests) >= 8 and not go_on.is_set() else None
        )

    with FakeProvider(fault=fault, latency=0.02) as provider, ThreadPoolExecutor(1) as thread:
        running = thread.submit(generate, small_job(job.parent, provider, 10), same_model=True)
        try:
            found = wait_for(job, lambda run: run.samples > 6 and run.rejects and run.replies >= 8)
        finally:
            go_on.set()
        result = running.result()

    run = found.run
    assert (found.running, run.state, run.target) == (True, "running", 20)
    assert run.samples < 20
    assert run.rejects >= 1
    assert run.seconds_left > 0
    assert run.by_recipe["sums"].samples == run.samples
    assert (run.by_teacher["fake"].errors, run.by_teacher["fake"].usd) == (run.errors, run.usd)
    assert sum(found.replies.values()) == earlier + run.replies
    assert f"{run.samples} of 20" in str(found)
    assert " left" in str(found)
    assert "`rolecast status` shows" in capsys.readouterr().err.splitlines()[0]

    after = status(job)
    assert (after.running, after.run.state, after.run.samples) == (False, "finished", 20)
    assert after.run.by_recipe["sums"].replies == result.requests == len(provider.requests)
    assert after.run.usd == pytest.approx(provider.usd(load_job(job).teacher.price))
    assert sum(after.replies.values()) == earlier + result.requests


def test_the_totals_of_a_finished_run_are_the_journals(job):
    found = status(job)
    (job.parent / "out/.rolecast/progress.json").write_text("{")
    from_journal = status(job)
    assert (from_journal.run, from_journal.replies) == (None, found.replies)
    assert from_journal.usd == pytest.approx(found.usd)
    assert found.usd > 0


def test_a_stopped_run_says_why(job):
    with FakeProvider(credit=1) as provider, pytest.raises(StoppedEarly) as stop:
        generate(small_job(job.parent, provider, samples=6), same_model=True)
    run = status(job).run
    assert (run.state, run.stopped) == ("stopped", str(stop.value).partition("\n")[0])


@pytest.mark.parametrize(
    ("is_here", "silence", "state"),
    [(True, 0, "killed"), (False, 1, "running"), (False, 20, "silent"), (False, 61, "killed")],
)
def test_a_killed_run_does_not_look_alive(job, is_here, silence, state):
    output = Output.at(job.parent / "out")
    stored = read_progress(output)
    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as ended:
        pass
    process = RunProcess(stored.process.machine if is_here else "another", ended.pid)
    run = replace(stored.run, state="running", updated=time.time() - silence)
    replace(stored, run=run, process=process, calls_are_current=False).write(output)
    found = status(job)
    assert (found.run.state, found.running) == (state, state != "killed")


def test_watching_prints_a_line_of_json_for_each_reading_until_the_run_ends(job, monkeypatch):
    output = Output.at(job.parent / "out")
    stored = read_progress(output)
    run = replace(stored.run, state="running", updated=time.time())
    replace(stored, run=run).write(output)
    monkeypatch.setattr(time, "sleep", lambda seconds: stored.write(output))
    lines = rolecast("status", job, "--watch", "--json").stdout.splitlines()
    assert [json.loads(line)["run"]["state"] for line in lines] == ["running", "finished"]


def test_the_executor_gets_the_same_counters_as_metrics(job):
    recorded = {}

    class Recording(InlineExecutor):
        def record_metrics(self, metrics):
            recorded.update({(name, *tags.values()): value for name, tags, value in metrics})

    with FakeProvider() as provider:
        job = small_job(job.parent, provider, samples=4)
        generate(job, same_model=True, executor_factory=lambda output, *_: Recording(output))
    run_id = status(job).run.id
    assert recorded["recipe_samples", run_id, "sums"] == 8
    assert recorded["teacher_replies", run_id, "fake"] == len(provider.requests)
