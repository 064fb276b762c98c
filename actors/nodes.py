"""Listing the cluster's nodes, and checking that each has what a run needs before it gets work."""

import os
import pickle
import sys
import time
import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ..cluster.ray_compat import is_submitted_job
from ..engine.models.api.endpoint import Endpoint
from ..engine.models.hf.loading import LOCAL_EXTRA
from ..engine.models.served.presets import find_program
from ..engine.store.output import Output
from ..engine.store.storage.storage_path import StoragePath
from ..schemas.errors import BadInput, StoppedEarly
from ..schemas.models import ModelSpec
from ..schemas.students import Student

_CHECK_TIMEOUT_SECONDS = 180
# A network file system may take a moment to show a new file.
_MARKER_PAUSES_SECONDS = (0, 0.5, 1, 2)


@dataclass(frozen=True)
class Node:
    """One machine of the cluster."""

    id: str
    name: str
    """How messages refer to it."""
    cpus: int
    gpus: float
    is_driver: bool
    """Whether this process runs on it."""

    @property
    def scheduling_strategy(self) -> NodeAffinitySchedulingStrategy:
        """The Ray option that runs a task or an actor on this node and no other."""
        return NodeAffinitySchedulingStrategy(self.id, soft=False)


def live_nodes() -> list[Node]:
    """Return the driver's node, and the other live nodes that offer a CPU."""
    driver_node_id = ray.get_runtime_context().get_node_id()
    nodes = [_node_from_ray(entry, driver_node_id) for entry in ray.nodes() if entry["Alive"]]
    return [node for node in nodes if node.cpus or node.is_driver]


def resources_by_node() -> dict[str, dict[str, float]]:
    """Return Ray's resources of every live node, such as "CPU" and "GPU", by node id."""
    return {entry["NodeID"]: entry["Resources"] for entry in ray.nodes() if entry["Alive"]}


def require_keys(specs: Iterable[ModelSpec]) -> None:
    """Raise `BadInput` if the driver, which alone reads API keys, lacks one.

    Under `submit` the driver is not the machine that the user is at, so the message names it.
    """
    try:
        for spec in specs:
            if spec.kind == "api":
                for model in spec.with_fallbacks():
                    Endpoint.for_each_key(model)
    except BadInput as error:
        if not is_submitted_job():
            raise
        driver = next(node for node in live_nodes() if node.is_driver)
        raise BadInput(
            f"{driver.name}: {error} Keys are not sent with a job: set it on this node "
            "before Ray starts there."
        ) from None


class NodeCheck:
    """Checks that nodes share the output, and have the models' packages, weights and servers."""

    def __init__(self, output: Output, models: Iterable[ModelSpec | Student] = ()) -> None:
        self._output = output
        self._models = [
            model for model in models if isinstance(model, Student) or model.kind != "api"
        ]
        self._marker: StoragePath | None = None
        """A file in the output that every node must be able to see."""

    def require(self, nodes: Sequence[Node]) -> list[Node]:
        """Raise `BadInput` with a line for each problem, or return the nodes that did not die."""
        if not nodes:
            return []
        calls = [self.start(node) for node in nodes]
        ended, _ = ray.wait(calls, num_returns=len(calls), timeout=_CHECK_TIMEOUT_SECONDS)
        no_answer = (
            f"no answer in {_CHECK_TIMEOUT_SECONDS} s. Mend it, or take it out of the cluster."
        )
        alive = []
        lines = []
        for node, call in zip(nodes, calls, strict=True):
            problems = self.problems(call) if call in ended else [no_answer]
            if problems is not None:
                alive.append(node)
                lines += [f"{node.name}: {problem}" for problem in problems]
        if lines:
            raise BadInput("\n".join(lines))
        return alive

    def start(self, node: Node) -> Any:
        """Start to check one node, and return the Ray call for `problems` to read."""
        if self._marker is None:
            self._marker = _write_marker(self._output)
        checks: list[Callable[[], object]] = [
            partial(_require_shared_output, self._output, self._marker)
        ]
        packages: Sequence[str] = ()
        for model in self._models:
            if not _may_load(node, model):
                continue
            if isinstance(model, ModelSpec) and model.server:
                checks.append(partial(find_program, model.server))
            else:
                packages = LOCAL_EXTRA
        task = ray.remote(num_cpus=0, max_retries=0)(_make_check_task())
        task = task.options(scheduling_strategy=node.scheduling_strategy)
        return task.remote(packages, self._model_folders(), pickle.dumps(checks))

    @staticmethod
    def problems(call: Any) -> list[str] | None:
        """Return the problems that a check found, or None if the node has died."""
        try:
            return ray.get(call)
        except RayTaskError as error:
            return [f"it cannot run rolecast ({error.cause!r}). Give it the head's environment."]
        except RayError:
            return None

    def _model_folders(self) -> list[str]:
        """Every node needs every folder, since a shard's journal keys hash the weights."""
        paths = [model.weights for model in self._models]
        for model in self._models:
            if isinstance(model, ModelSpec) and model.adapter:
                paths.append(model.adapter)
        return [path for path in dict.fromkeys(paths) if os.path.isabs(path)]


def _node_from_ray(entry: dict[str, Any], driver_node_id: str) -> Node:
    node_id = entry["NodeID"]
    return Node(
        id=node_id,
        name=f"node {entry['NodeManagerHostname']} ({entry['NodeManagerAddress']}, {node_id[:8]})",
        cpus=int(entry["Resources"].get("CPU", 0)),
        gpus=entry["Resources"].get("GPU", 0),
        is_driver=node_id == driver_node_id,
    )


def _may_load(node: Node, model: ModelSpec | Student) -> bool:
    """Return whether the model could be loaded on this node."""
    if node.is_driver and isinstance(model, Student):
        # The driver tokenises a student's samples.
        return True
    uses_gpus = ray.cluster_resources().get("GPU") if model.gpus is None else model.gpus
    return node.gpus > 0 if uses_gpus else node.cpus > 0


def _write_marker(output: Output) -> StoragePath:
    marker = output.scratch / "nodes" / uuid.uuid4().hex
    try:
        marker.write_atomic(b"")
    except OSError as error:
        raise BadInput(
            f"{output.root}: the cluster cannot write the output here ({error.strerror}). Name a "
            "folder that every node mounts at that path, or an s3:// URL."
        ) from None
    return marker


def _require_shared_output(output: Output, marker: StoragePath) -> None:
    """Raise `BadInput` unless this node sees the driver's marker, and can write beside it."""
    cause = "it does not see the files there"
    try:
        for pause in _MARKER_PAUSES_SECONDS:
            time.sleep(pause)
            if marker.exists():
                (marker.parent / uuid.uuid4().hex).write_atomic(b"")
                return
    except (OSError, BadInput, StoppedEarly) as error:
        cause = str(error)
    raise BadInput(
        f"it does not share the output {output.root} ({cause}). Name a folder that every node "
        "mounts at that path, or an s3:// URL that every node has credentials for."
    )


def _make_check_task() -> Any:
    """Return the function that runs on a node and lists its problems.

    Ray pickles a nested function by value, so it runs even on a node that lacks rolecast. That is
    why it names nothing of rolecast's, and gets its checks as bytes.
    """

    def find_problems(packages: list[str], paths: list[str], pickled_checks: bytes) -> list[str]:
        missing_packages = [name for name in packages if find_spec(name) is None]
        problems = [
            f"it lacks {path}. Copy or mount it there, at that path."
            for path in paths
            if not os.path.exists(path)
        ]
        try:
            import_module("rolecast.jobs")
            schemas = import_module("rolecast.schemas")
            for check in pickle.loads(pickled_checks):
                try:
                    check()
                except schemas.BadInput as error:
                    problems.append(str(error))
        except ModuleNotFoundError as error:
            missing_packages.append(str(error.name))
        if missing_packages:
            names = ", ".join(missing_packages)
            requirement = "rolecast[local]" if packages else "rolecast"
            problems.append(f"it lacks {names}. Install {requirement} for {sys.executable}.")
        return problems

    return find_problems
