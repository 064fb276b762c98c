"""How a run of `generate` ends."""

import errno
import signal
from contextlib import contextmanager

import pytest

from rolecast.engine.generation import run
from rolecast.engine.store.storage import segments
from rolecast.jobs import generate, status
from rolecast.schemas import StoppedEarly
from tests.support.fake_provider import FakeProvider
from tests.support.generation import ScriptedJob, write_job

SMALL = {"recipes": {"role_gpt": {"samples": 2}}, "cast": {"top": 1}}
IDLE_RECIPE = "async def idle(role, options, teacher):\n    return\n    yield\n"


def test_a_run_with_no_samples_never_succeeds(tmp_path):
    (tmp_path / "idle.py").write_text(IDLE_RECIPE)
    job = ScriptedJob(tmp_path)
    loaded = job.load(**SMALL | {"recipes": {"idle": {"samples": 2, "use": "idle.py:idle"}}})
    for _ in ("a first run", "one with nothing to do"):
        with pytest.raises(StoppedEarly, match="no sample was made") as stopped:
            generate(loaded, executor_factory=job.executor)
        assert stopped.value.result.kept == 0
        assert stopped.value.result.shortfalls


def test_a_run_with_nothing_to_do_checks_each_table_once(tmp_path, monkeypatch):
    job = ScriptedJob(tmp_path)
    job.generate(**SMALL)
    checked = []
    monkeypatch.setattr(run, "is_intact", lambda _, name: checked.append(name) or True)
    job.generate(**SMALL)
    assert sorted(checked) == sorted(run.GENERATED_TABLES)


def test_publishing_follows_the_executor_and_outlasts_a_signal(tmp_path, monkeypatch):
    job = ScriptedJob(tmp_path)
    events = []

    @contextmanager
    def open_executor(output, *_):
        with job.executor(output) as executor:
            yield executor
        events.append("closed")

    def update_calls(_):
        events.append("publishing")
        signal.raise_signal(signal.SIGHUP)

    monkeypatch.setattr(run, "update_calls", update_calls)
    with pytest.raises(StoppedEarly, match="interrupted") as stopped:
        generate(job.load(**SMALL), executor_factory=open_executor)
    assert events == ["closed", "publishing"]
    assert stopped.value.result.kept == len(job.table("samples")) == 2


@pytest.mark.slow
def test_a_full_disk_loses_no_more_replies_than_are_in_flight(tmp_path, monkeypatch):
    concurrency = 8
    append = segments.LocalSegmentWriter.append

    def fail():
        raise OSError(errno.ENOSPC, "No space left on device")

    def append_until_full(writer, lines):
        if len(provider.requests) > 30:
            writer.close()
            writer._create_file = fail
        append(writer, lines)

    monkeypatch.setattr(segments.LocalSegmentWriter, "append", append_until_full)
    with FakeProvider(latency=0.005) as provider:
        teacher = {"model": "fake", "base_url": provider.url, "concurrency": concurrency}
        path = write_job(tmp_path, teacher=teacher, recipes={"role_gpt": {"samples": 40}})
        with pytest.raises(StoppedEarly, match="No space left"):
            generate(path)
    assert 0 < len(provider.requests) - sum(status(path).replies.values()) <= concurrency
