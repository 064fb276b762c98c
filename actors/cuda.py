"""Whether torch can use the GPUs that Ray counts.

Ray also counts a Mac's GPU, and a card beside a torch that was built for CPUs or a newer driver. A
served model may still use those, since its server does not run on this torch.
"""

from functools import cache
from typing import Any, TypeVar

import ray
from ray.exceptions import RayError

from ..engine.progress import log
from ..schemas.errors import BadInput
from .nodes import Node, live_nodes

Gpus = TypeVar("Gpus", bound=float)


def gpus_for_torch(name: str, gpus: Gpus | None) -> Gpus | int | None:
    """Return the `gpus` of a local model or a student, or 0 if it is unset and torch has no CUDA.

    Raises `BadInput` if it asks for such a GPU, or if Ray could give it one among usable others.
    """
    if gpus == 0:
        return 0
    gpu_nodes = frozenset(node for node in live_nodes() if node.gpus)
    without_cuda = _nodes_without_cuda(gpu_nodes)
    if not without_cuda:
        return gpus
    cause = f"torch cannot use the GPU of {without_cuda[0].name} with CUDA"
    if len(without_cuda) < len(gpu_nodes):
        raise BadInput(
            f"{name}: {cause}. Install a torch with CUDA there, or start that node with "
            "--num-gpus=0."
        )
    if gpus:
        raise BadInput(f"{name}: {cause}. Install a torch with CUDA, or set gpus: 0.")
    _announce_cpus(gpu_nodes)
    return 0


@cache
def _nodes_without_cuda(nodes: frozenset[Node]) -> list[Node]:
    # With `max_calls`, the process ends afterwards, and torch's memory is given back.
    task: Any = ray.remote(num_cpus=0, max_calls=1)(_has_cuda)
    calls = {
        node: task.options(scheduling_strategy=node.scheduling_strategy).remote() for node in nodes
    }
    without_cuda = []
    for node, call in calls.items():
        try:
            if not ray.get(call):
                without_cuda.append(node)
        except RayError:
            continue  # The node has died, or lacks torch, which `NodeCheck` reports.
    return without_cuda


def _has_cuda() -> bool:
    import torch

    return torch.cuda.is_available()


@cache
def _announce_cpus(gpu_nodes: frozenset[Node]) -> None:
    """Say it once for a cluster, however many models ask."""
    log("Local models and training run on the CPU, since torch cannot use the GPU with CUDA.")
