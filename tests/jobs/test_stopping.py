"""Stopping stops the spending: the real command, with a Ray of its own, and real signals.

ROLECAST_SLOW=1 runs every case.
"""

import itertools
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from signal import SIGHUP, SIGINT, SIGTERM

import psutil
import pytest

from rolecast.engine.judging.summarise import read_summary
from rolecast.engine.store.output import Output
from rolecast.jobs import status
from tests.support import judging
from tests.support.fake_provider import FakeProvider
from tests.support.generation import read_table, write_job
from tests.support.slowest import only_if_slow

pytestmark = pytest.mark.ray

MAIN = "from rolecast.cluster.local_entry import main; main()"
CALLERS_RAY = "from rolecast.cluster.connect import init_ray; init_ray()"
JOINED_CLUSTER = """
import os, subprocess, sys
head = '''
import time
from rolecast.cluster.connect import init_ray
print(init_ray().address_info["gcs_address"], flush=True)
time.sleep(300)
'''
cluster = subprocess.Popen([sys.executable, "-c", head], stdout=subprocess.PIPE, text=True)
os.environ["RAY_ADDRESS"] = cluster.stdout.readline().strip()
"""
ENDLESS_READING = """
import sys, time, rolecast.jobs.cli.generate
module = sys.modules["rolecast.jobs.generate"]
module._MAX_BYTES_READ_BEFORE_RAY = 0
module._read_inputs = lambda *_, **__: time.sleep(300)
"""
DEADLINE_SECONDS = 2

ALL_CASES = itertools.product(
    ["generate", "judge", "run"],
    ["SIGINT", "SIGTERM", "SIGHUP"],
    ["process", "group"],
    ["open", "closed"],
)
DEFAULT_CASES = [
    ("generate", "SIGINT", "group", "closed"),
    ("judge", "SIGHUP", "process", "closed"),
    ("run", "SIGTERM", "group", "open"),
]


@pytest.fixture
def provider():
    """It notes when each request came, and is slow enough for a job to take over ten seconds."""

    def respond(body):
        provider.times.append(time.monotonic())
        return None if body["model"] == "fake" else judging.respond(body["model"], body["messages"])

    with FakeProvider(respond=respond, latency=0.2) as provider:
        provider.times = []
        yield provider


def write_job_for(command, folder, provider):
    def model(name):
        return {"model": name, "base_url": provider.url, "concurrency": 4}

    keys = {"teacher": model("fake"), "workers": 1}
    keys["recipes"] = {"role_gpt": {"samples": 80, "references": 1}}
    if command != "generate":
        keys["judge"] = {"model": model("judge"), "candidates": {"good": model("good")}}
    if command == "judge":
        judging.publish(folder, judging.held_out())
    return write_job(folder, **keys)


@contextmanager
def started(command, job, script=MAIN, **variables):
    """Start the command in a session of its own, and leave nothing of it running."""
    with subprocess.Popen(
        [sys.executable, "-c", script, command, job],
        env=os.environ | {"RAY_ADDRESS": "local"} | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as run:
        try:
            yield run
        finally:
            for process in processes_of(run):
                with suppress(psutil.NoSuchProcess):
                    process.kill()


def processes_of(run):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.NoSuchProcess, ProcessLookupError):
            if os.getsid(process.pid) == run.pid and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def wait_for_requests(run, provider, count=20):
    wait_until(lambda: len(provider.requests) >= count or run.poll() is not None)
    assert run.poll() is None, run.stderr.read()


def assert_stops_quietly(run):
    assert run.wait(50) == 3, run.stderr.closed or run.stderr.read()
    wait_until(lambda: not processes_of(run), DEADLINE_SECONDS)
    if not run.stderr.closed:
        said = run.stderr.read()
        assert "Stopped early: interrupted" in said
        assert "Traceback" not in said
        assert "SIGTERM" not in said


def assert_all_is_stored(job, provider):
    assert sum(status(job).replies.values()) == len(provider.requests)


@pytest.mark.parametrize(
    ("command", "name", "target", "stderr"),
    [
        pytest.param(*case, marks=() if case in DEFAULT_CASES else only_if_slow)
        for case in ALL_CASES
    ],
)
def test_a_signal_stops_the_spending_and_publishes(
    tmp_path, provider, command, name, target, stderr
):
    job = write_job_for(command, tmp_path, provider)
    with started(command, job) as run:
        wait_for_requests(run, provider)
        if stderr == "closed":
            run.stdout.close()
            run.stderr.close()
        signalled_at = time.monotonic()
        (os.killpg if target == "group" else os.kill)(run.pid, signal.Signals[name])
        assert_stops_quietly(run)
    assert provider.times[-1] <= signalled_at + DEADLINE_SECONDS
    assert_all_is_stored(job, provider)
    if command == "judge":
        assert read_summary(Output.at(tmp_path / "out")).partial
        assert len(read_table(tmp_path, "scores")) > 0
    else:
        assert 0 < len(read_table(tmp_path, "samples")) < 240
    assert (tmp_path / "out" / "report.html").exists() == (command == "run")


def test_a_suspended_run_buys_nothing_and_a_signal_to_every_process_loses_nothing(
    tmp_path, provider
):
    job = write_job_for("generate", tmp_path, provider)
    with started("generate", job) as run:
        wait_for_requests(run, provider)
        assert {process.nice() for process in processes_of(run)} == {psutil.Process().nice()}
        suspended_at = time.monotonic()
        run.send_signal(signal.SIGSTOP)
        time.sleep(DEADLINE_SECONDS + 1)
        assert provider.times[-1] <= suspended_at + DEADLINE_SECONDS
        run.send_signal(signal.SIGCONT)
        wait_for_requests(run, provider, len(provider.requests) + 8)
        # As systemd does it.
        for process, number in itertools.product(processes_of(run), (SIGTERM, SIGHUP)):
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)
        assert_stops_quietly(run)
    assert_all_is_stored(job, provider)
    assert len(read_table(tmp_path, "samples")) > 0


@pytest.mark.parametrize(
    ("phase", "number"),
    [
        ("imports", SIGINT),
        ("raylet", SIGTERM),
        pytest.param("imports", SIGHUP, marks=only_if_slow),
        pytest.param("gcs_server", SIGINT, marks=only_if_slow),
        pytest.param("agent.py", SIGHUP, marks=only_if_slow),
    ],
)
def test_a_signal_during_the_start_is_quiet(tmp_path, provider, phase, number):
    def has_begun():
        with suppress(psutil.Error):
            if phase == "imports":
                return any("pydantic" in part.path for part in driver.memory_maps())
            commands = [child.cmdline() for child in driver.children(recursive=True)]
            return any(word.endswith("/" + phase) for words in commands for word in words[:3])

    with started("generate", write_job_for("generate", tmp_path, provider)) as run:
        driver = psutil.Process(run.pid)
        wait_until(has_begun)
        os.killpg(run.pid, number)
        assert_stops_quietly(run)
    assert not provider.requests


def test_ray_starts_during_a_long_reading_and_a_signal_then_is_quiet(tmp_path, provider):
    def has_worker():
        with suppress(psutil.Error):
            return any(process.name().startswith("ray::Worker") for process in processes_of(run))

    job = write_job_for("generate", tmp_path, provider)
    with started("generate", job, ENDLESS_READING + MAIN) as run:
        wait_until(has_worker)
        run.send_signal(SIGTERM)
        assert_stops_quietly(run)


@only_if_slow
@pytest.mark.parametrize("setup", [CALLERS_RAY, JOINED_CLUSTER], ids=["caller's", "joined"])
def test_a_run_publishes_though_the_signal_has_ended_its_cluster(tmp_path, provider, setup):
    """rolecast has not started this Ray, so its processes get the group's signal too."""
    script = f"{setup}\n{MAIN}"
    with started("generate", write_job_for("generate", tmp_path, provider), script) as run:
        wait_for_requests(run, provider)
        os.killpg(run.pid, SIGTERM)
        assert run.wait(50) == 3, run.stderr.read()
    assert len(read_table(tmp_path, "samples")) > 0


@only_if_slow
def test_nothing_of_rays_goes_to_a_proxy(tmp_path, provider):
    job = write_job_for("generate", tmp_path, provider)
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        url = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        with started("generate", job, http_proxy=url, https_proxy=url, no_proxy="") as run:
            wait_for_requests(run, provider, 60)
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()


@only_if_slow
def test_a_killed_driver_leaves_no_buyer_and_no_process(tmp_path, provider):
    with started("generate", write_job_for("generate", tmp_path, provider)) as run:
        wait_for_requests(run, provider)
        killed_at = time.monotonic()
        run.kill()
        wait_until(lambda: not processes_of(run), 90)
    assert provider.times[-1] <= killed_at + DEADLINE_SECONDS
