import asyncio
import json
import os
import signal
import tempfile

import pytest

from rolecast.engine.models.served import process
from rolecast.engine.models.served.replica import ServedReplica
from rolecast.schemas.errors import BadInput, StoppedEarly
from rolecast.schemas.models import ModelSpec
from rolecast.schemas.requests import Request
from tests.support.fake_server import live_pids, served_model_keys, server_pids

SUPERVISOR_WITH_SHORT_GRACE = """
import importlib.util, sys
spec = importlib.util.spec_from_file_location("supervisor", {script!r})
supervisor = importlib.util.module_from_spec(spec)
spec.loader.exec_module(supervisor)
supervisor._GRACE_SECONDS = 0.2
supervisor.main(*sys.argv[1:])
"""


@pytest.fixture
def short_grace(tmp_path, monkeypatch):
    """Shorten the supervisor's wait between SIGTERM and SIGKILL, which is in another process."""
    script = tmp_path / "short_grace.py"
    script.write_text(SUPERVISOR_WITH_SHORT_GRACE.format(script=str(process._SUPERVISOR_SCRIPT)))
    monkeypatch.setattr(process, "_SUPERVISOR_SCRIPT", script)


@pytest.fixture
async def start(tmp_path, monkeypatch):
    """A function that makes a replica. After the test, none of its processes may be left."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr("rolecast.engine.models.served.replica._POLL_SECONDS", 0.02)
    replicas = []

    def start(*args, **keys):
        spec = ModelSpec(**served_model_keys(tmp_path, *args, **keys))
        replicas.append(ServedReplica(spec, threads=3, concurrency=2, gpus=0))
        return replicas[-1]

    yield start
    for replica in replicas:
        await replica.close()
    assert not live_pids(tmp_path, within=5)


def ask(replica, text):
    """Start a request, with its text as its id."""
    request = Request([{"role": "user", "content": text}], {"max_tokens": 9})
    return asyncio.create_task(replica.complete(text, request))


async def describe_server(replica, text="hello"):
    """Return the description that the server gives of itself in its reply."""
    return json.loads((await ask(replica, text)).text)


async def wait_until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)


async def test_values_reach_the_server_as_single_arguments(start):
    model = "a b; $(touch x) {port}"
    args = "{model}", "--threads={threads}", '{"json": 1}'
    server = await describe_server(
        start(*args, model=model, server={"env": {"MINE": "{concurrency}"}})
    )
    assert server["args"] == [model, "--threads=3", '{"json": 1}']
    assert server["env"] == {"CUDA_VISIBLE_DEVICES": "", "MINE": "2"}
    assert (server["body"]["model"], server["body"]["temperature"]) == (model, 0.7)


async def test_closing_ends_even_children_that_ignore_sigterm(start, short_grace, tmp_path):
    (tmp_path / "ignore_sigterm").touch()
    replica = start()
    await replica.ready()
    await wait_until(lambda: len(live_pids(tmp_path)) == 3)
    await replica.close()
    assert not live_pids(tmp_path)
    assert not list(tmp_path.glob("*.log"))


@pytest.mark.parametrize("killed", ["pid", "supervisor_pid"])
@pytest.mark.slow
async def test_a_killed_server_is_restarted_and_its_requests_are_answered(start, tmp_path, killed):
    if killed == "supervisor_pid":
        (tmp_path / "no_daemon").touch()
    replica = start()
    first = await describe_server(replica)
    first_pids = set(live_pids(tmp_path))
    (tmp_path / "held").touch()
    calls = [ask(replica, text) for text in "abcd"]
    await wait_until((tmp_path / "asked.b").exists)
    os.kill(first[killed], signal.SIGKILL)
    await wait_until(lambda: len(server_pids(tmp_path)) == 2)
    (tmp_path / "held").unlink()
    answers = [json.loads(reply.text) for reply in await asyncio.gather(*calls)]
    assert [answer["body"]["messages"][0]["content"] for answer in answers] == list("abcd")
    assert not first_pids & {*live_pids(tmp_path), *(answer["pid"] for answer in answers)}


async def test_a_server_that_runs_but_fails_everything_is_restarted(start, tmp_path):
    replica = start()
    first = await describe_server(replica)
    later = await asyncio.gather(
        describe_server(replica, "fail_all"), describe_server(replica, "other")
    )
    assert later[0]["pid"] != first["pid"]


@pytest.mark.slow
async def test_a_server_that_hangs_is_restarted(start, short_grace):
    replica = start(timeout=0.5)
    first = await describe_server(replica)
    os.kill(first["pid"], signal.SIGSTOP)
    assert (await describe_server(replica))["pid"] != first["pid"]


@pytest.mark.slow
async def test_restarts_are_bounded_and_store_no_error(start, tmp_path):
    with pytest.raises(StoppedEarly, match=r"(?s)exited with code 7.*the engine fell over"):
        await ask(start(), "crash")
    assert len(server_pids(tmp_path)) == 4


async def test_a_server_that_cannot_start_shows_the_end_of_its_log(start, tmp_path):
    (tmp_path / "broken").touch()
    with pytest.raises(BadInput, match="could not start: it exited with code 1") as raised:
        await start().ready()
    (log,) = tmp_path.glob("*.log")
    assert str(log) in str(raised.value)
    assert str(raised.value).endswith("  loading the weights\n  the weights do not fit")
    assert len(server_pids(tmp_path)) == 1


@pytest.mark.slow
async def test_a_server_that_never_becomes_healthy_fails_at_the_start_timeout(start, tmp_path):
    (tmp_path / "stuck").touch()
    with pytest.raises(BadInput, match=r"did not answer /v1/models within server\.start_timeout"):
        await start(server={"start_timeout": 2}).ready()


async def test_a_faulty_request_fails_alone(start):
    replica = start()
    long, other = await asyncio.gather(ask(replica, "long"), ask(replica, "other"))
    assert (long.finish, long.error, other.finish) == ("error", "too_long", "stop")


async def test_only_requests_that_the_server_has_not_seen_are_withdrawn(start, tmp_path):
    replica = start()
    (tmp_path / "held").touch()
    calls = [ask(replica, text) for text in "abcd"]
    await wait_until(lambda: len(list(tmp_path.glob("asked.*"))) == 2)
    assert await replica.load() == 4
    await replica.withdraw(list("abc"))
    (tmp_path / "held").unlink()
    assert [bool(reply) for reply in await asyncio.gather(*calls)] == [True, True, False, True]
    assert not (tmp_path / "asked.c").exists()
