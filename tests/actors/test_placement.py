import pytest

from rolecast.actors.placement import place
from rolecast.schemas.errors import BadInput
from rolecast.schemas.models import ModelSpec


def local(**keys):
    return ModelSpec(kind="local", model="small", **keys)


def served(**keys):
    return ModelSpec(kind="served", model="large", server="vllm", **keys)


def node(name, cpus, gpus=0):
    return {"NodeID": name, "Resources": {"CPU": cpus, "GPU": gpus}}


NODES = [node("head", 0), node("c", 4), node("b", 8, 1), node("a", 16, 2)]


@pytest.mark.parametrize(
    ("keys", "gpus", "seats"),
    [
        ({}, 1, [(None, 8), (None, 8), (None, 8)]),
        ({"gpus": 2}, 2, [(None, 16)]),
        ({"gpus": 0.4}, 0.4, [(None, 4)] * 6),
        ({"gpus": 0}, 0, [("a", 16)]),
        ({"gpus": 0, "replicas": 4}, 0, [("a", 8), ("b", 8), ("c", 4), ("a", 8)]),
    ],
)
def test_replicas_fill_the_gpus_or_spread_over_the_nodes(keys, gpus, seats):
    (placed,) = place([local(**keys)], NODES)
    assert (placed.gpus, [(seat.node_id, seat.threads) for seat in placed.seats]) == (gpus, seats)


@pytest.mark.parametrize(
    ("specs", "nodes", "expected"),
    [
        ([local(), served()], [node("a", 8, 4)], [(1, "aa"), (1, "aa")]),
        ([local(), served(gpus=2)], NODES, [(1, "b"), (2, "a")]),
        ([local(), served()], [node("a", 8, 1)], [(0.5, "a"), (0.5, "a")]),
        ([local(), served(gpus=2)], [node("a", 8, 2)], [(0, "a"), (2, [None])]),
    ],
)
def test_models_that_are_needed_together_divide_the_gpus(specs, nodes, expected):
    placed = [(one.gpus, [seat.node_id for seat in one.seats]) for one in place(specs, nodes)]
    assert placed == [(gpus, list(where)) for gpus, where in expected]


@pytest.mark.parametrize(
    "specs",
    [
        [local(gpus=3)],
        [local(replicas=4)],
        [local(gpus=1.5)],
        [local(gpus=2), served(gpus=2)],
    ],
)
def test_replicas_that_can_never_be_placed_are_refused(specs):
    with pytest.raises(BadInput, match="gpus"):
        place(specs, NODES)


def test_gpus_that_an_autoscaler_may_add_are_waited_for():
    (placed,) = place([served()], [node("head", 2)], most_gpus=float("inf"))
    assert (placed.gpus, len(placed.seats), placed.grows) == (1, 1, True)
    assert not place([served()], NODES, most_gpus=8)[0].grows
    with pytest.raises(BadInput):
        place([served(gpus=8)], [node("head", 2)], most_gpus=4)
