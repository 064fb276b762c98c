"""Where Ray counts a GPU that torch cannot use with CUDA, as on a Mac."""

from dataclasses import replace

import pytest

from rolecast.actors import cuda, model_pool, replicas, trainer
from rolecast.actors.nodes import Node, live_nodes
from rolecast.schemas.errors import BadInput
from rolecast.schemas.models import ModelSpec
from rolecast.schemas.students import Student

MAC = Node("a", "the Mac", cpus=2, gpus=1, is_driver=True)
SERVER = Node("b", "the server", cpus=2, gpus=1, is_driver=False)


@pytest.fixture
def use_nodes(monkeypatch):
    def use(*nodes):
        resources = {node.id: {"CPU": node.cpus, "GPU": node.gpus} for node in nodes}
        monkeypatch.setattr(cuda, "live_nodes", lambda: nodes)
        monkeypatch.setattr(cuda, "_nodes_without_cuda", lambda asked: list(asked & {MAC}))
        for module in (replicas, trainer):
            monkeypatch.setattr(module, "resources_by_node", lambda: resources)
            monkeypatch.setattr(module, "autoscaler_max_resources", dict)

    cuda._announce_cpus.cache_clear()
    return use


@pytest.mark.parametrize(("node", "gpus", "notes"), [(MAC, 0, 1), (SERVER, 1, 0)])
def test_torch_gets_a_gpu_only_where_it_has_cuda(use_nodes, capsys, node, gpus, notes):
    use_nodes(node)
    [placement] = model_pool._place([ModelSpec(kind="local", model="m")])
    assert placement.gpus_per_replica == trainer.gpus_per_worker("s", Student(model="m")) == gpus
    assert capsys.readouterr().err.count("run on the CPU") == notes


def test_a_server_keeps_the_gpu_that_torch_cannot_use(use_nodes):
    use_nodes(MAC)
    [placement] = model_pool._place([ModelSpec(kind="served", model="m", server="llama.cpp")])
    assert placement.gpus_per_replica == 1


@pytest.mark.parametrize(
    ("nodes", "gpus", "remedy"), [([MAC], 1, "set gpus: 0"), ([MAC, SERVER], None, "--num-gpus=0")]
)
def test_a_gpu_without_cuda_is_never_handed_out(use_nodes, nodes, gpus, remedy):
    use_nodes(*nodes)
    with pytest.raises(BadInput, match=f"the Mac.*{remedy}"):
        trainer.gpus_per_worker("s", Student(model="m", gpus=gpus))


@pytest.mark.slow
def test_the_node_itself_is_asked(ray_cluster, monkeypatch):
    import torch

    monkeypatch.setattr(cuda, "live_nodes", lambda: [replace(live_nodes()[0], gpus=1)])
    assert cuda.gpus_for_torch("m", None) == (None if torch.cuda.is_available() else 0)
