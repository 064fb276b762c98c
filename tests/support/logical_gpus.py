"""Serves fake models on a cluster whose GPUs are only Ray resources, and records where they ran.

python -m tests.support.logical_gpus FOLDER
"""

import asyncio
import json
import os
import sys
from dataclasses import replace
from pathlib import Path

import ray
from ray.cluster_utils import Cluster

from rolecast.actors.model_pool import ModelPool
from rolecast.cluster.connect import init_ray
from rolecast.cluster.ray_compat import without_unused_processes
from rolecast.engine.models.backend import RequestGroup
from rolecast.engine.store.output import Output
from rolecast.schemas.errors import StoppedEarly
from rolecast.schemas.models import ModelSpec
from rolecast.schemas.requests import Request
from tests.support.fake_server import live_pids, served_model_keys

HELLO = Request([{"role": "user", "content": "hello"}], {"max_tokens": 9})


def visible_gpus(reply):
    """Return the GPUs that the server of this reply could see, such as "0,1"."""
    devices = json.loads(reply.text)["env"]["CUDA_VISIBLE_DEVICES"]
    return ",".join(sorted(devices.split(",")))


def node_id_of(actor):
    return ray.get(actor.__ray_call__.remote(lambda _: ray.get_runtime_context().get_node_id()))


def replica_locations(models, big_node):
    """Return the node and the GPUs of every replica of these models."""
    locations = []
    for model in models.values():
        for actor in model.handle.actors:
            reply = ray.get(actor.complete.remote("request-id", HELLO))
            node_name = "big" if node_id_of(actor) == big_node.node_id else "small"
            locations.append([node_name, visible_gpus(reply)])
    return sorted(locations)


async def gpus_that_answer(handle):
    """Send many requests. Return the GPUs that replied, or the first sentence of the error."""
    backend = handle.backend()
    calls = [backend.complete(HELLO, RequestGroup(str(number))) for number in range(24)]
    try:
        replies = await asyncio.gather(*calls)
        return sorted({visible_gpus(reply) for reply in replies})
    except StoppedEarly as error:
        return str(error).partition(".")[0]
    finally:
        await backend.close()


def main(folder, cluster):
    with without_unused_processes():
        big_node = cluster.add_node(num_cpus=1, num_gpus=2, include_dashboard=False)
    small_node = cluster.add_node(num_cpus=1, num_gpus=1)
    init_ray(address=cluster.address)
    first = folder / "first"
    second = folder / "second"
    first.mkdir()
    second.mkdir()
    pool = ModelPool(Output.at(folder / "out"), None)
    observed = {}

    models = pool.start(
        [ModelSpec(**served_model_keys(first)), ModelSpec(**served_model_keys(first, gpus=2))]
    )
    observed["two models at once"] = replica_locations(models, big_node)
    models = pool.start([ModelSpec(**served_model_keys(second))])
    observed["processes left of those two"] = live_pids(first)
    observed["one replica per GPU"] = replica_locations(models, big_node)

    [handle] = [model.handle for model in models.values()]
    small_node_actors = [actor for actor in handle.actors if node_id_of(actor) != big_node.node_id]
    small_node_handle = replace(handle, actors=small_node_actors)
    cluster.remove_node(small_node)
    observed["after a node died"] = asyncio.run(gpus_that_answer(handle))
    impatient_handle = replace(small_node_handle, restart_timeout=0)
    observed["with no room left"] = asyncio.run(gpus_that_answer(impatient_handle))
    cluster.add_node(num_cpus=1, num_gpus=1)
    observed["on a new node"] = asyncio.run(gpus_that_answer(small_node_handle))

    pool.close()
    train = ray.remote(num_gpus=2)(lambda: sorted(os.environ["CUDA_VISIBLE_DEVICES"].split(",")))
    observed["training"] = ray.get(train.remote(), timeout=60)
    (folder / "observed.json").write_text(json.dumps(observed))


if __name__ == "__main__":
    os.environ.pop("CUDA_VISIBLE_DEVICES", None)
    cluster = Cluster()
    try:
        main(Path(sys.argv[1]), cluster)
    finally:
        ray.shutdown()
        cluster.shutdown()
