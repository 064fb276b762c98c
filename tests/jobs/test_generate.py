"""`generate` on real Ray, against the fake provider over HTTP."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import polars as pl
import psutil
import pyarrow.parquet as pq
import pytest

from rolecast.jobs import generate, plan, status
from rolecast.schemas import TABLES, BadInput, StoppedEarly
from tests.support.fake_provider import FakeProvider
from tests.support.generation import read_table, write_job

pytestmark = pytest.mark.usefixtures("ray_cluster")

RECIPES = {"role_gpt": {"samples": 60, "references": 1}, "context_instruct": {"samples": 20}}
PRICE = {"input": 1, "output": 4}
COMMAND = [sys.executable, "-c", "from rolecast.jobs.cli import main; main()"]


@pytest.fixture
def provider():
    with FakeProvider() as provider:
        yield provider


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory, ray_cluster):
    """The folder of a run with one worker and no trouble, and how many replies it bought."""
    folder = tmp_path_factory.mktemp("unbroken")
    with FakeProvider() as provider, pytest.MonkeyPatch.context() as patch:
        # Its workers start while the sources are read, as for long ones, and the other runs' later.
        patch.setattr(sys.modules[generate.__module__], "_MAX_BYTES_READ_BEFORE_RAY", 0)
        assert generate(job(folder, provider)).requests == len(provider.requests)
    return folder, len(provider.requests)


def job(folder, provider, teacher=None, **keys):
    teacher = {"model": "fake", "base_url": provider.url} | (teacher or {})
    return write_job(folder, **{"teacher": teacher, "recipes": RECIPES, "workers": 1} | keys)


def journal_writers(folder):
    """Those of this test run's own processes that have a segment open."""
    found = []
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if any(str(folder / "out" / "journal") in file.path for file in child.open_files()):
                found.append(child)
    return found


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_tables_open_with_their_declared_schemas_even_when_empty(unbroken):
    out = unbroken[0] / "out"
    for name in ("characters", "lines", "samples", "rejects"):
        assert pq.read_table(out / name).schema.equals(TABLES[name])
    assert pl.scan_parquet(out / "rejects").collect().is_empty()
    assert pl.scan_parquet(out / "samples").collect()["id"].n_unique() == 240
    assert sum(status(unbroken[0] / "job.yaml").replies.values()) == unbroken[1]


def test_three_workers_after_a_preview_give_one_workers_tables(tmp_path, provider, unbroken):
    path = job(tmp_path, provider, workers=3)
    planned = plan(path).total
    assert not provider.requests
    assert generate(path, preview=2).kept == len(read_table(tmp_path, "preview/samples")) == 12
    assert not (tmp_path / "out/samples").exists()
    generate(path)
    assert read_table(tmp_path, "samples").equals(read_table(unbroken[0], "samples"))
    assert len(provider.requests) == unbroken[1] == pytest.approx(planned.requests, rel=0.05)
    assert provider.input_tokens == pytest.approx(planned.input_tokens, rel=0.25)


def test_a_finished_job_needs_no_teacher(unbroken):
    assert generate(unbroken[0] / "job.yaml").requests == 0


def test_a_wrong_key_spends_nothing_and_is_never_stored(tmp_path, provider, monkeypatch):
    provider.key = "right"
    monkeypatch.setenv("TEST_KEY", "sk-wrong-secret")
    with pytest.raises(BadInput, match="TEST_KEY") as caught:
        generate(job(tmp_path, provider, {"api_key_env": "TEST_KEY"}))
    assert "secret" not in str(caught.value)
    assert not provider.requests
    assert not any(b"wrong-secret" in f.read_bytes() for f in tmp_path.rglob("*") if f.is_file())


def test_a_teacher_that_only_refuses_is_stopped_early_with_examples(tmp_path, provider):
    refusal = "I'm sorry, but I can't help with that request."
    provider.respond = lambda body: None if "response_format" in body else refusal
    provider.latency = 0.2
    with pytest.raises(StoppedEarly, match="can't help with that"):
        generate(
            job(tmp_path, provider, {"concurrency": 8}, recipes={"role_gpt": {"samples": 140}})
        )
    assert len(provider.requests) < 120
    assert set(read_table(tmp_path, "rejects")["reason"]) == {"refusal"}


def test_a_budget_that_is_too_small_is_spread_over_all_and_never_passed(tmp_path, provider, capsys):
    recipes = {"role_gpt": {"samples": 150, "references": 1}}
    path = job(tmp_path, provider, {"price": PRICE}, recipes=recipes, budget_usd=0.1)
    with pytest.raises(StoppedEarly, match="budget"):
        generate(path)
    assert 0.09 <= (provider.input_tokens + 4 * provider.output_tokens) / 1e6 <= 0.1
    kept = read_table(tmp_path, "samples")["character"].value_counts()["count"]
    assert len(kept) == 3
    assert kept.min() >= 0.7 * kept.max()
    assert "Pass 1: up to 3 of 450 samples.\n" in capsys.readouterr().err


def test_a_killed_worker_is_replaced(tmp_path, provider, unbroken):
    killed = []

    def kill_the_worker(body):
        if len(provider.requests) == 100:
            killed.extend(journal_writers(tmp_path))
            for worker in killed:
                worker.kill()

    provider.respond = kill_the_worker
    generate(job(tmp_path, provider, {"concurrency": 4}))
    assert killed
    assert read_table(tmp_path, "samples").equals(read_table(unbroken[0], "samples"))
    assert len(provider.requests) <= unbroken[1] + 4


def test_ctrl_c_publishes_exits_3_and_loses_no_reply(tmp_path, provider, unbroken, ray_cluster):
    provider.latency = 0.1
    path = job(tmp_path, provider, {"concurrency": 4})
    environment = os.environ | {"RAY_ADDRESS": ray_cluster}
    with subprocess.Popen(
        [*COMMAND, "generate", path], env=environment, stderr=-1, stdout=-1
    ) as run:
        wait_until(lambda: len(provider.requests) > 20 or run.poll() is not None)
        run.send_signal(signal.SIGINT)
        printed, said = run.communicate(timeout=120)
    assert run.returncode == 3
    assert b"interrupted" in said
    assert b"Traceback" not in said
    assert f"{len(read_table(tmp_path, 'samples'))} samples".encode() in printed
    assert 0 < len(read_table(tmp_path, "samples")) < 240
    provider.latency = 0
    generate(path)
    assert len(provider.requests) == unbroken[1]
    assert read_table(tmp_path, "samples").equals(read_table(unbroken[0], "samples"))


def test_two_kills_and_a_torn_record_cost_only_what_was_in_flight(
    tmp_path, provider, unbroken, ray_cluster
):
    provider.latency = 0.03
    path = job(tmp_path, provider, {"concurrency": 4})
    environment = os.environ | {"RAY_ADDRESS": ray_cluster}
    for share in (0.2, 0.8):
        with subprocess.Popen([*COMMAND, "generate", path], env=environment, stderr=-3) as run:
            wait_until(lambda: len(provider.requests) > share * unbroken[1])  # noqa: B023
            for process in [*journal_writers(tmp_path), run]:
                process.kill()
    segment = max((tmp_path / "out" / "journal").rglob("*.jsonl"), key=lambda each: each.name)
    segment.write_bytes(segment.read_bytes()[:-9])
    provider.latency = 0
    assert generate(path).requests <= 0.2 * unbroken[1] + 2 * 4 + 1
    assert len(provider.requests) <= unbroken[1] + 2 * 4 + 1
    assert read_table(tmp_path, "samples").equals(read_table(unbroken[0], "samples"))


def test_bad_input_is_one_message_and_exit_code_2(tmp_path, provider):
    path = job(tmp_path, provider, cast={"names": ["Brin"]})
    run = subprocess.run([*COMMAND, "generate", path], capture_output=True, text=True)
    assert (run.returncode, run.stdout, run.stderr.count("Error: ")) == (2, "", 1)
    assert "Brine" in run.stderr.splitlines()[-1]
