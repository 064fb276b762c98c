"""Serves fake models on a cluster whose GPUs exist only in Ray's books, and notes where they ran.

python -m tests.logical_gpus FOLDER
"""

import asyncio
import json
import os
import sys
from pathlib import Path

import ray
from ray.cluster_utils import Cluster

from rolecast.actors.models import Models
from rolecast.engine.store.output import Output
from rolecast.engine.teachers.backend import Lane
from rolecast.schemas.models import ModelSpec
from rolecast.schemas.requests import Request
from tests.fake_server import served, survivors

HELLO = Request([{"role": "user", "content": "hello"}], {"max_tokens": 9})


def cards(reply):
    return ",".join(sorted(json.loads(reply.text)["env"]["CUDA_VISIBLE_DEVICES"].split(",")))


def seats(services, big):
    def seat(replica):
        node = replica.__ray_call__.remote(lambda _: ray.get_runtime_context().get_node_id())
        reply = ray.get(replica.complete.remote("ticket", HELLO))
        return ["big" if ray.get(node) == big else "small", cards(reply)]

    return sorted(seat(each) for _, service in services.values() for each in service.replicas)


async def answered_on(service):
    backend = service.backend()
    replies = await asyncio.gather(*(backend.complete(HELLO, Lane(str(n))) for n in range(24)))
    await backend.close()
    return sorted(set(map(cards, replies)))


def main(folder, cluster):
    big = cluster.add_node(num_cpus=1, num_gpus=2, include_dashboard=False).node_id
    small = cluster.add_node(num_cpus=1, num_gpus=1)
    ray.init(address=cluster.address, log_to_driver=False)
    first, second = folder / "first", folder / "second"
    first.mkdir()
    second.mkdir()
    models = Models(Output.at(str(folder / "out")), None)

    pair = [ModelSpec(**served(first)), ModelSpec(**served(first, gpus=2))]
    seen = {"two at once": seats(models.serve(pair), big)}
    services = models.serve([ModelSpec(**served(second))])
    seen |= {"left of the first": survivors(first), "one a GPU": seats(services, big)}

    cluster.remove_node(small)
    ((_, service),) = services.values()
    seen["after a node died"] = asyncio.run(answered_on(service))

    models.close()
    train = ray.remote(num_gpus=2)(lambda: sorted(os.environ["CUDA_VISIBLE_DEVICES"].split(",")))
    seen["training"] = ray.get(train.remote(), timeout=60)
    (folder / "seen.json").write_text(json.dumps(seen))


if __name__ == "__main__":
    os.environ.pop("CUDA_VISIBLE_DEVICES", None)
    cluster = Cluster()
    try:
        main(Path(sys.argv[1]), cluster)
    finally:
        ray.shutdown()
        cluster.shutdown()
