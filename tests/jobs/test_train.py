"""`train` on Ray Train's workers."""

import _thread
from unittest.mock import Mock

import psutil
import pytest
import ray
import torch

from rolecast.actors import trainer
from rolecast.actors.nodes import Node
from rolecast.engine.store.output import Output
from rolecast.engine.training.checkpoints import TrainingLog, load_checkpoint, save_checkpoint
from rolecast.engine.training.dataset import tokenize_dataset
from rolecast.engine.training.loop import train_adapter
from rolecast.engine.training.run import plan_training_runs
from rolecast.jobs.train import train
from rolecast.schemas import BadInput, Job, StoppedEarly
from tests.support.failing_writes import writes_fail
from tests.support.slowest import only_if_slow
from tests.support.tiny_model import save_tiny_model, single_threaded
from tests.support.training import OVERFITTING, cast_samples, noise_samples, publish


@pytest.fixture
def make_job(tmp_path):
    """A function that makes a job with the given students, over a tiny model and its samples."""
    save_tiny_model(tmp_path / "tiny")
    publish(Output.at(tmp_path / "out"), cast_samples())
    common = {
        "model": "tiny",
        "batch_size": 8,
        "rank": 4,
        "dtype": "float32",
        "learning_rate": 3e-3,
    }

    def make(**students):
        keys = {"output": "out", "sources": ["play.txt"], "teacher": {"model": "any"}}
        keys["students"] = {name: common | settings for name, settings in students.items()}
        return Job.model_validate(keys, context={"folder": tmp_path})

    return make


def on_first_step(monkeypatch, action):
    """Call `action` once, as soon as the driver hears of a step."""
    show = trainer._ProgressLogger.show
    steps = []

    def show_and_act(logger, progress):
        show(logger, progress)
        steps.append(progress.step)
        if len(steps) == 1:
            action()

    monkeypatch.setattr(trainer._ProgressLogger, "show", show_and_act)


def kill_a_worker():
    """Kill one training worker of the cluster that this test process started."""
    for child in psutil.Process().children(recursive=True):
        # Ray puts the actor's class in the title of its process.
        title = " ".join(child.as_dict(["cmdline"])["cmdline"] or ())
        if title.startswith("ray::RayTrainWorker"):
            child.kill()
            return
    pytest.fail("no training worker is running")


def train_in_process(job, name):
    """Train a student as one worker would, without Ray."""
    output = Output.at(job.output)
    [run] = plan_training_runs(output, name, job.students[name], job.seed)
    dataset = tokenize_dataset(run, output.scratch / "here")
    with single_threaded():
        train_adapter(run, dataset, torch.device("cpu"), lambda progress: False)


def test_two_workers_reach_one_workers_loss_even_if_one_dies(
    ray_cluster, make_job, monkeypatch, capsys
):
    # 17 samples in batches of 8 leave one for the last step, and one worker with nothing to do.
    publish(Output.at(make_job().output), cast_samples()[2:])
    job = make_job(one={"epochs": 20}, two={"epochs": 20, "workers": 2, "checkpoint_seconds": 0})
    train_in_process(job, "one")
    on_first_step(monkeypatch, kill_a_worker)
    result = train(job)

    progress = capsys.readouterr().err
    assert "two: a worker died" in progress
    assert "two: step 60/60, loss" in progress
    one, two = (trained.record for trained in result.trained)
    assert (one.workers, two.workers, two.counts.trained) == (1, 2, 17)
    one_worker_losses = [step.loss for step in one.steps]
    assert [step.loss for step in two.steps] == pytest.approx(one_worker_losses, abs=1e-4)
    assert two.epochs[-1].held_out_loss == pytest.approx(one.epochs[-1].held_out_loss, abs=1e-4)
    assert two.epochs[-1].held_out_loss < two.epochs[0].held_out_loss - 1
    assert [trained.reused for trained in result.trained] == [True, False]
    assert "one: up to date, on 17 samples in 60 steps" in str(result)


@only_if_slow
def test_two_workers_keep_one_workers_best_step_and_match_its_dpo(ray_cluster, make_job):
    publish(Output.at(make_job().output), noise_samples())
    settings = OVERFITTING | {"preference": {"epochs": 2, "learning_rate": 1e-3}}
    job = make_job(one=settings, two=settings | {"workers": 2})
    train_in_process(job, "one")
    result = train(job)
    one, two = (trained.record for trained in result.trained)
    assert two.kept.step == one.kept.step < len(one.steps)
    one_worker_losses = [step.loss for step in one.preference.steps]
    assert [step.loss for step in two.preference.steps] == pytest.approx(
        one_worker_losses, abs=1e-3
    )
    assert "then DPO on 7 pairs" in str(result)


def test_ctrl_c_saves_a_checkpoint_and_stops_early(ray_cluster, make_job, monkeypatch):
    endless_job = make_job(small={"epochs": 10_000, "checkpoint_seconds": 3600})
    on_first_step(monkeypatch, _thread.interrupt_main)
    with pytest.raises(StoppedEarly, match="last checkpoint"):
        train(endless_job)
    [checkpoint] = Output.at(endless_job.output).root.glob("students/.checkpoints/*/*")
    assert load_checkpoint(checkpoint)[1].steps


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"workers": 3}, "room for 2 of the 3; set workers: 2"), ({"gpus": 1}, "set gpus: 0")],
)
def test_workers_that_the_cluster_cannot_hold_are_refused(ray_cluster, make_job, keys, message):
    if "gpus" in keys and ray.cluster_resources().get("GPU"):
        pytest.skip("this cluster has a GPU")
    with pytest.raises(BadInput, match=message):
        train(make_job(small=keys))


def test_bad_input_found_by_a_worker_is_one_message(ray_cluster, make_job):
    with pytest.raises(BadInput, match=r"^target_modules: tiny cannot take LoRA weights on query"):
        train(make_job(small={"target_modules": ["query"]}))


def test_a_checkpoint_that_cannot_be_written_is_an_os_error(tmp_path):
    path = Output.at(tmp_path).root / "step.safetensors"
    with writes_fail(), pytest.raises(OSError, match="File too large"):
        save_checkpoint(path, {"weight": torch.zeros(100)}, TrainingLog())
    assert not list(tmp_path.iterdir())


@only_if_slow
def test_a_write_that_fails_on_a_worker_is_the_drivers_error(ray_cluster, make_job):
    job = make_job(small={"epochs": 1})
    [run] = plan_training_runs(Output.at(job.output), "small", job.students["small"], job.seed)
    run.checkpoint_folder.write_atomic(b"in the way")
    with pytest.raises(OSError, match=run.checkpoint_folder.name):
        train(job)


def test_students_that_are_not_in_the_job_are_refused(make_job):
    with pytest.raises(BadInput, match="has no students"):
        train(make_job())
    with pytest.raises(BadInput, match="no student 'big'; it has small"):
        train(make_job(small={}), students=["big"])


def test_the_status_actor_is_pinned_to_the_drivers_node(monkeypatch):
    nodes = [Node(name * 56, name, cpus=1, gpus=0, is_driver=name == "b") for name in "ab"]
    monkeypatch.setattr(trainer, "live_nodes", lambda: nodes)
    monkeypatch.setattr(ray, "remote", remote := Mock())
    trainer._start_status_actor()
    strategy = remote()().options.call_args.kwargs["scheduling_strategy"]
    assert (strategy.node_id, strategy.soft) == (nodes[1].id, False)
