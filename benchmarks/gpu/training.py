"""LoRA training and DPO that are interrupted and resumed."""

import json
import math
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from rolecast.engine.models.hf.loading import load_model
from rolecast.engine.store.output import Output
from rolecast.engine.training.checkpoints import checkpoint_path, load_checkpoint, save_checkpoint
from rolecast.engine.training.dataset import TokenizedDataset, tokenize_dataset
from rolecast.engine.training.loop import train_adapter
from rolecast.engine.training.record import TrainingRecord, read_record
from rolecast.engine.training.run import TrainingProgress, TrainingRun, plan_training_runs
from rolecast.jobs.cast import cast
from rolecast.jobs.executors import open_inline_executor
from rolecast.jobs.generate import generate
from rolecast.jobs.train import train
from rolecast.schemas.job import Job
from rolecast.schemas.models import ModelSpec

from ..decoding import ours
from .inputs import (
    DEVICE,
    HAS_GPU,
    LARGE,
    PLAY,
    SMALL,
    build_model,
    greedy_requests,
    save_model,
    tokenizer,
)

_STEPS_BEFORE_STOP = 2
# A GPU adds in an order that differs between runs.
_LOSS_TOLERANCE = 0.01
_DPO_ROUNDING = 0.05
_LONG_AGO_SECONDS = 10**6


def lora_with_resume(folder: Path) -> None:
    """A resumed run has an unbroken run's losses, and its adapter changes the model's replies."""
    job = _job_with_samples(folder, LARGE, ["unbroken", "resumed"])
    unbroken_run, dataset = _prepare(job, "unbroken", folder)
    _train(unbroken_run, dataset)
    unbroken = _record(unbroken_run)
    first, last = unbroken.epochs[0].held_out_loss, unbroken.epochs[-1].held_out_loss
    rate = unbroken.counts.trained * unbroken_run.student.epochs / unbroken.seconds
    print(f"  held-out loss {first:.3f} -> {last:.3f}; {rate:.1f} samples a second")
    assert unbroken.packed
    assert first and last and last < first

    run, dataset = _prepare(job, "resumed", folder)
    _train(run, dataset, stop_after=_STEPS_BEFORE_STOP)
    steps_after_resuming = _train(run, dataset)
    assert steps_after_resuming[0] == _STEPS_BEFORE_STOP + 1
    pairs = zip(_record(run).steps, unbroken.steps, strict=True)
    difference = max(abs(step.loss / other.loss - 1) for step, other in pairs)
    print(f"  resumed: {len(unbroken.steps)} losses differ by {difference:.2%} at most")
    assert difference < _LOSS_TOLERANCE

    base = {"kind": "local", "model": run.student.weights}
    requests = greedy_requests(4, 16)
    before = ours(load_model(ModelSpec(**base)), tokenizer(), requests)
    after = ours(load_model(ModelSpec(**base, adapter=str(run.folder))), tokenizer(), requests)
    assert before.texts != after.texts


def resume_through_ray_train(folder: Path) -> None:
    """`rolecast train` goes on from a checkpoint, on a Ray Train worker."""
    job = _job_with_samples(folder, SMALL, ["student"])
    run, dataset = _prepare(job, "student", folder)
    _train(run, dataset, stop_after=_STEPS_BEFORE_STOP)
    _mark_checkpoint(run, dataset)

    [adapter] = train(job).trained
    steps = adapter.record.steps
    print(f"  loss {steps[0].loss:.3f} -> {steps[-1].loss:.3f} in {len(steps)} steps")
    assert adapter.record.seconds > _LONG_AGO_SECONDS
    assert math.isfinite(steps[-1].loss)


def dpo_with_resume(folder: Path) -> None:
    """DPO starts level with its reference and lowers its loss, and `train` resumes it."""
    preference = {"nll_weight": 0, "epochs": 2}
    job = _job_with_samples(folder, SMALL, ["unbroken", "resumed"], preference=preference)
    unbroken_run, dataset = _prepare(job, "unbroken", folder)
    _train(unbroken_run, dataset)
    unbroken = _record(unbroken_run).preference
    assert unbroken
    first, last = unbroken.steps[0].loss, unbroken.steps[-1].loss
    print(f"  {unbroken.pairs} pairs: loss {first:.3f} -> {last:.3f}")
    assert abs(first - math.log(2)) < _DPO_ROUNDING
    assert last < first

    run, dataset = _prepare(job, "resumed", folder)
    _train(run, dataset, stop_after=_STEPS_BEFORE_STOP, unit="preference step")
    _mark_checkpoint(run, dataset)
    if find_spec("ray"):
        train(job)
    else:
        print("  Ray is missing, so it resumes in this process")
        _train(run, dataset)
    record = _record(run)
    assert record.preference and record.seconds > _LONG_AGO_SECONDS
    pairs = zip(record.preference.steps, unbroken.steps, strict=True)
    difference = max(abs(step.loss - other.loss) for step, other in pairs)
    print(f"  resumed: {len(unbroken.steps)} losses differ by {difference:.4f} at most")
    # On a GPU, rounding changes some of the sampled replies, and so the pairs.
    assert HAS_GPU or difference < _DPO_ROUNDING


def _mark_checkpoint(run: TrainingRun, dataset: TokenizedDataset) -> None:
    """Only a run that resumes from this checkpoint can have taken so long."""
    path = checkpoint_path(run, dataset)
    state, log = load_checkpoint(path)
    save_checkpoint(path, state, log.model_copy(update={"seconds": _LONG_AGO_SECONDS}))


def _job_with_samples(folder: Path, shape: dict[str, Any], students: list[str], **keys: Any) -> Job:
    """Publish samples that answer `role_gpt`'s prompts with the play's lines."""
    requests = greedy_requests(150 if HAS_GPU else 16, new_tokens=1)
    lines = cast(PLAY).lines
    with (folder / "chats.jsonl").open("w") as file:
        for number, request in enumerate(requests):
            system, *_, question = request.messages
            reply = {"role": "assistant", "content": lines[number % len(lines)].text}
            print(json.dumps({"messages": [system, question, reply]}), file=file)
    student = {
        "model": save_model(build_model(shape).bfloat16(), folder / "base"),
        "batch_size": 16 if HAS_GPU else 4,
        "held_out": 0.1,
    }
    job = Job.model_validate(
        {
            "output": str(folder / "output"),
            "datasets": [{"path": str(folder / "chats.jsonl"), "character": "Brine"}],
            "students": dict.fromkeys(students, student | keys),
        }
    )
    generate(job, executor_factory=open_inline_executor)
    return job


def _prepare(job: Job, name: str, folder: Path) -> tuple[TrainingRun, TokenizedDataset]:
    [run] = plan_training_runs(Output.at(job.output), name, job.students[name], job.seed)
    return run, tokenize_dataset(run, folder / name)


def _train(
    run: TrainingRun, dataset: TokenizedDataset, stop_after: int | None = None, unit: str = "step"
) -> list[int]:
    """Train in this process, and return the numbers of the steps that it took."""
    steps: list[int] = []

    def report(progress: TrainingProgress) -> bool:
        steps.append(progress.step)
        return (progress.unit, progress.step) == (unit, stop_after)

    train_adapter(run, dataset, torch.device(DEVICE), report)
    return steps


def _record(run: TrainingRun) -> TrainingRecord:
    record = read_record(run.folder)
    assert record
    return record
