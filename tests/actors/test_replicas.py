"""Local and served models as Ray actors."""

import asyncio
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import ray
from ray.exceptions import RayActorError

from rolecast.actors.replicas import place_on_cluster, start_replicas
from rolecast.engine.models.backend import ReplyUnavailable, RequestGroup
from rolecast.engine.models.local.engine import Engine
from rolecast.schemas.errors import BadInput, StoppedEarly
from rolecast.schemas.models import ModelSpec
from rolecast.schemas.requests import Request
from tests.support.fake_server import live_pids, served_model_keys, server_pids
from tests.support.tiny_model import save_tiny_model, tiny_model, tiny_tokenizer

ROOT = Path(__file__).parents[2]
DRIVER_SCRIPT = """
import sys
from rolecast.actors.replicas import place_on_cluster, start_replicas
from rolecast.cluster.connect import init_ray
from rolecast.schemas.models import ModelSpec
from tests.support.fake_server import served_model_keys

init_ray(address=sys.argv[1])
spec = ModelSpec(**served_model_keys(sys.argv[2]))
handle = start_replicas(spec, *place_on_cluster([spec]))
print("serving", flush=True)
input()
"""


def local_spec(model="tiny", **keys):
    return ModelSpec(kind="local", model=str(model), **keys)


def question(number, max_tokens=6):
    return Request([{"role": "user", "content": f"Question {number}"}], {"max_tokens": max_tokens})


def start_model(spec):
    [placement] = place_on_cluster([spec])
    return start_replicas(spec, placement)


def send_all(backend, requests, group):
    return [asyncio.create_task(backend.complete(request, group)) for request in requests]


def replies_without_ray(requests):
    return Engine(tiny_model(), tiny_tokenizer()).complete(requests)


async def replica_pid(handle):
    return await handle.actors[0].__ray_call__.remote(lambda _: os.getpid())


@pytest.fixture(scope="module")
def handle(ray_cluster, tmp_path_factory):
    folder = save_tiny_model(tmp_path_factory.mktemp("tiny"))
    handle = start_model(local_spec(folder, concurrency=2, dtype="float32"))
    yield handle
    handle.stop()
    with pytest.raises(RayActorError):
        for _ in range(1000):
            ray.get(handle.actors[0].load.remote())


@pytest.fixture
async def backend(handle):
    backend = handle.backend()
    yield backend
    await backend.close()


async def test_many_waiting_requests_get_the_engines_replies(backend):
    requests = [question(number, max_tokens=2) for number in range(100)]
    replies = await asyncio.gather(*send_all(backend, requests, RequestGroup("a")))
    assert replies == replies_without_ray(requests)


async def test_the_driver_learns_how_many_tokens_were_computed(handle, backend):
    await backend.complete(question("of its own", max_tokens=1), RequestGroup("a"))
    computed = await handle.actors[0].computed_tokens.remote()
    async with asyncio.timeout(60):
        while handle.computed_tokens() != computed:
            await asyncio.sleep(0.01)
    assert computed >= len("of its own")


@pytest.mark.parametrize("stop", ["halt", "close the group"])
async def test_begun_requests_finish_and_waiting_ones_are_withdrawn(backend, stop):
    group = RequestGroup("a")
    calls = send_all(backend, [question(number, max_tokens=300) for number in range(60)], group)
    await asyncio.wait(calls, return_when=asyncio.FIRST_COMPLETED)
    other_call = asyncio.create_task(backend.complete(question(0), RequestGroup("b")))
    if stop == "halt":
        backend.halt()
    else:
        group.open = False
    *results, other_result = await asyncio.gather(*calls, other_call, return_exceptions=True)
    replies = [result for result in results if not isinstance(result, ReplyUnavailable)]
    assert 2 <= len(replies) < 16
    assert all(reply.output_tokens > 0 for reply in replies)
    assert isinstance(other_result, ReplyUnavailable) == (stop == "halt")


async def test_a_replica_that_dies_comes_back_and_answers(handle, backend):
    pid = await replica_pid(handle)
    requests = [question(number, max_tokens=40) for number in range(8)]
    calls = send_all(backend, requests, RequestGroup("a"))
    await asyncio.wait(calls, return_when=asyncio.FIRST_COMPLETED)
    os.kill(pid, signal.SIGKILL)
    assert await asyncio.gather(*calls) == replies_without_ray(requests)
    assert await replica_pid(handle) != pid


def test_a_replica_computes_on_every_core_but_leaves_them_to_others(handle):
    def engine_threads(replica):
        import torch

        return replica._engine_thread.submit(torch.get_num_threads).result()

    assert ray.get(handle.actors[0].__ray_call__.remote(engine_threads)) == 2
    assert ray.get(ray.remote(num_cpus=1)(lambda: "placed").remote(), timeout=60) == "placed"


def test_a_missing_model_is_bad_input(ray_cluster, tmp_path):
    with pytest.raises(BadInput, match=r"^there is no model folder"):
        start_model(local_spec(tmp_path / "absent"))


def test_gpus_that_the_cluster_lacks_are_refused_at_once(ray_cluster):
    with pytest.raises(BadInput, match="gpus: 0"):
        start_model(local_spec(gpus=64))


@pytest.mark.slow
def test_the_driver_imports_no_torch():
    script = "import sys, rolecast.actors.replicas; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


async def test_a_killed_actor_leaves_no_server_and_is_replaced_three_times(ray_cluster, tmp_path):
    handle = start_model(ModelSpec(**served_model_keys(tmp_path)))
    backend = handle.backend()
    try:
        for server_count in range(1, 5):
            await backend.complete(question(0), RequestGroup("a"))
            assert len(server_pids(tmp_path)) == server_count
            os.kill(await replica_pid(handle), signal.SIGKILL)
            assert not await asyncio.to_thread(live_pids, tmp_path, within=30)
        with pytest.raises(StoppedEarly, match="keeps dying"):
            await backend.complete(question(0), RequestGroup("a"))
    finally:
        await backend.close()
        handle.stop()


def test_a_killed_driver_leaves_no_server(ray_cluster, tmp_path):
    command = [sys.executable, "-c", DRIVER_SCRIPT, ray_cluster, tmp_path]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=ROOT, text=True, **pipes) as driver:
        assert "serving\n" in driver.stdout
        assert live_pids(tmp_path)
        driver.kill()
    assert not live_pids(tmp_path, within=60)
