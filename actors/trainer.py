"""Training students on Ray Train's workers.

Ray Train places the workers and joins them in a process group. Checkpoints are the engine's own,
named by content, so they also outlive a change of cluster or of worker count.
"""

import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import ray

from ..cluster.ray_compat import autoscaler_max_resources, train_worker_died
from ..engine.models.hf.loading import is_out_of_memory
from ..engine.models.local.cpu import cpu_environment, usable_cores
from ..engine.progress import log
from ..engine.store.output import Output
from ..engine.store.storage.local_path import LocalPath
from ..engine.store.storage.storage_path import StoragePath
from ..engine.training.dataset import TokenizedDataset
from ..engine.training.run import TrainingProgress, TrainingRun
from ..engine.training.students import reason_to_train
from ..schemas.errors import BadInput, StoppedEarly
from ..schemas.students import Student
from .cuda import gpus_for_torch
from .nodes import NodeCheck, live_nodes, resources_by_node

_MAX_ATTEMPTS = 3
_POLL_SECONDS = 0.25
_SECONDS_BETWEEN_PROGRESS_LINES = 5
_SECONDS_BEFORE_START_WARNING = 60
_SECONDS_BETWEEN_START_WARNINGS = 300

PreparedRuns = Sequence[tuple[TrainingRun, TokenizedDataset]]
"""The training runs of one student, each with its dataset."""


def train_students(
    output: Output, runs_by_student: Mapping[str, PreparedRuns], scratch: StoragePath
) -> None:
    """Check that the cluster can train every student, then train and publish one after another."""
    students = {name: _student_of(runs) for name, runs in runs_by_student.items()}
    other_nodes = [node for node in live_nodes() if not node.is_driver]
    NodeCheck(output, students.values()).require(other_nodes)
    gpus = {name: gpus_per_worker(name, student) for name, student in students.items()}
    logger = _ProgressLogger()
    for number, (name, runs) in enumerate(runs_by_student.items()):
        _train_with_restarts(name, runs, gpus[name], scratch / f"ray-{number}", logger)


def gpus_per_worker(name: str, student: Student) -> int:
    """Return how many GPUs each of a student's workers gets.

    Raises `BadInput` if the cluster could never hold the workers, since Ray would wait for ever.
    """
    nodes = list(resources_by_node().values())
    autoscaler_max = autoscaler_max_resources()
    gpus = gpus_for_torch(f"students.{name}", student.gpus)
    if gpus is None:
        has_gpu = any(resources.get("GPU", 0) >= 1 for resources in [*nodes, autoscaler_max])
        gpus = 1 if has_gpu else 0
    capacity_now = sum(_worker_capacity(resources, gpus) for resources in nodes)
    capacity = max(capacity_now, _worker_capacity(autoscaler_max, gpus))
    if student.workers <= capacity:
        return gpus

    remedies = []
    if capacity:
        remedies.append(f"set workers: {capacity}")
    if gpus:
        remedies.append("set gpus: 0")
    remedies.append("add nodes")
    needs = "a CPU and a GPU" if gpus else "a CPU"
    raise BadInput(
        f"students.{name}: each worker needs {needs}, and the cluster has "
        f"room for {capacity} of the {student.workers}; {', or '.join(remedies)}"
    )


@dataclass(frozen=True)
class _TrainingStatus:
    """What the workers and the driver tell each other."""

    started: bool = False
    progress: TrainingProgress | None = None
    error: BadInput | OSError | None = None
    """A worker's error that the user can mend, which the driver raises as its own."""
    stop_requested: bool = False


class _StatusActor:
    """Holds the status where both the workers and the driver can reach it."""

    def __init__(self) -> None:
        self._status = _TrainingStatus()

    def update(self, **changes: Any) -> _TrainingStatus:
        self._status = replace(self._status, **changes)
        return self._status

    def read(self) -> _TrainingStatus:
        return self._status


class _ProgressLogger:
    """Logs few enough steps to read in a log file, and always the last one."""

    def __init__(self) -> None:
        self._quiet_until = 0.0

    def show(self, progress: TrainingProgress) -> None:
        if time.monotonic() < self._quiet_until and progress.step < progress.steps:
            return
        self._quiet_until = time.monotonic() + _SECONDS_BETWEEN_PROGRESS_LINES
        log(str(progress))


def _student_of(runs: PreparedRuns) -> Student:
    first_run, _ = runs[0]
    return first_run.student


def _worker_capacity(resources: Mapping[str, float], gpus: int) -> int:
    """Count the workers that these resources can hold."""
    cpus = resources.get("CPU", 0)
    return int(min(cpus, resources.get("GPU", 0)) if gpus else cpus)


def _train_with_restarts(
    name: str, runs: PreparedRuns, gpus: int, scratch: StoragePath, logger: _ProgressLogger
) -> None:
    """Train one student's runs on the same workers, and start new workers if one dies."""
    from ray.train import TrainingFailedError

    for attempt in range(_MAX_ATTEMPTS):
        unfinished = [(run, dataset) for run, dataset in runs if reason_to_train(run)]
        if not unfinished:
            return
        status_actor = _start_status_actor()
        try:
            # Only Ray Train's own bookkeeping goes here, and no worker reads it.
            with (scratch / f"run-{attempt}").temp_dir() as ray_storage:
                training = _start_training(unfinished, gpus, ray_storage, status_actor)
                _follow_training(name, training, status_actor, logger)
            return
        except TrainingFailedError as error:
            status = _read_status(status_actor)
            if status.error:
                raise status.error from None
            if not train_worker_died(error):
                raise
            if attempt + 1 < _MAX_ATTEMPTS:
                log(f"{name}: a worker died; going on from the last checkpoint")
        finally:
            ray.kill(status_actor)
    raise StoppedEarly(
        f"students.{name}: workers died {_MAX_ATTEMPTS} times. If memory ran out, lower "
        "tokens_per_pass or workers, or set gradient_checkpointing. The last checkpoint is kept."
    )


def _start_status_actor() -> Any:
    """On the driver's node, it outlives the death of any other node."""
    driver = next(node for node in live_nodes() if node.is_driver)
    actor_class: Any = ray.remote(num_cpus=0)(_StatusActor)
    return actor_class.options(scheduling_strategy=driver.scheduling_strategy).remote()


def _start_training(
    runs: PreparedRuns, gpus: int, ray_storage: Path, status_actor: Any
) -> Future[None]:
    from ray.train import RunConfig, ScalingConfig
    from ray.train.torch import TorchTrainer

    trainer = TorchTrainer(
        _train_on_worker,
        train_loop_config={"runs": runs, "status_actor": status_actor},
        scaling_config=ScalingConfig(
            num_workers=_student_of(runs).workers,
            use_gpu=gpus > 0,
            resources_per_worker={"CPU": 1, "GPU": gpus} if gpus else {"CPU": 1},
            placement_strategy="PACK" if gpus else "SPREAD",
        ),
        run_config=RunConfig(
            name="run",
            storage_path=str(ray_storage),
            worker_runtime_env={"env_vars": {} if gpus else cpu_environment()},
        ),
    )
    training: Future[None] = Future()

    def fit() -> None:
        try:
            trainer.fit()
            training.set_result(None)
        except BaseException as error:
            training.set_exception(error)

    # On the main thread, Ray Train would take over Ctrl-C and answer it by exiting with 0.
    threading.Thread(target=fit, daemon=True).start()
    return training


def _follow_training(
    name: str, training: Future[None], status_actor: Any, logger: _ProgressLogger
) -> None:
    """Log progress until training ends, and raise its error if it failed."""
    last_progress = None
    warn_at = time.monotonic() + _SECONDS_BEFORE_START_WARNING
    try:
        while True:
            has_ended = wait([training], timeout=_POLL_SECONDS).done
            status = _read_status(status_actor)
            if status.progress and status.progress != last_progress:
                last_progress = status.progress
                logger.show(status.progress)
            if has_ended:
                return training.result()
            if not status.started and time.monotonic() > warn_at:
                log(f"{name}: no worker has started yet; `ray status` shows if resources are taken")
                warn_at += _SECONDS_BETWEEN_START_WARNINGS
    except KeyboardInterrupt:
        with suppress(KeyboardInterrupt):
            status = _update_status(status_actor, stop_requested=True)
            if status.progress:
                log(f"{name}: saving a checkpoint after this step; Ctrl-C again stops at once")
                wait([training])
        raise


def _read_status(status_actor: Any) -> _TrainingStatus:
    status: Any = ray.get(status_actor.read.remote())
    return status


def _update_status(status_actor: Any, **changes: Any) -> _TrainingStatus:
    status: Any = ray.get(status_actor.update.remote(**changes))
    return status


def _train_on_worker(config: dict[str, Any]) -> None:
    """The function that Ray Train calls on every worker."""
    import torch
    from ray.train import get_context
    from ray.train.torch import get_device

    from ..engine.training.loop import train_adapter

    status_actor = config["status_actor"]

    def report(progress: TrainingProgress) -> bool:
        return _update_status(status_actor, progress=progress).stop_requested

    _update_status(status_actor, started=True)
    workers_on_node = get_context().get_local_world_size()
    torch.set_num_threads(max(1, _cores_on_node() // workers_on_node))
    for run, dataset in config["runs"]:
        try:
            with dataset.folder.as_local() as folder:
                local_dataset = replace(dataset, folder=LocalPath(folder))
                finished = train_adapter(run, local_dataset, get_device(), report)
            if not finished:
                return
        except BadInput as error:
            _update_status(status_actor, error=error)
            raise
        except Exception as error:
            if is_out_of_memory(error):
                message = (
                    f"students.{run.name}: out of memory; lower tokens_per_pass or "
                    "max_length, or set gradient_checkpointing: true or method: qlora"
                )
                _update_status(status_actor, error=BadInput(message))
            elif isinstance(error, OSError) and error.filename:
                _update_status(status_actor, error=error)
            raise


def _cores_on_node() -> int:
    """Count the cores that this node offers to Ray and that this process may use."""
    node_id = ray.get_runtime_context().get_node_id()
    offered = int(resources_by_node()[node_id]["CPU"])
    return min(offered, usable_cores())
