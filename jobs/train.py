"""`rolecast train`: fine-tune the job's students on the published samples."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..cluster.connect import ray_connection
from ..engine.generation.exclusions import check_exclusions_applied
from ..engine.migration.migrate import migrate_files
from ..engine.models.hf.loading import require_local_extra
from ..engine.progress import log
from ..engine.stopping import stop_at_once
from ..engine.store.lock import lock_output
from ..engine.store.output import Output
from ..engine.store.storage.storage_path import StoragePath
from ..engine.training.adapter_files import check_adapter_replaceable
from ..engine.training.dataset import TokenizedDataset, tokenize_dataset
from ..engine.training.record import TrainingRecord, read_record
from ..engine.training.run import TrainingRun, plan_training_runs
from ..engine.training.students import reason_to_train
from ..schemas.errors import BadInput, StoppedEarly
from ..schemas.job import Job
from .job_file import JobLike, load_job


@dataclass(frozen=True)
class TrainedAdapter:
    """One adapter, or one full fine-tune."""

    name: str
    """The student's name, followed by `/character_id` if it has an adapter for each character."""
    folder: StoragePath
    record: TrainingRecord
    reused: bool
    """Whether it was up to date, and so was not trained again."""

    def __str__(self) -> str:
        record = self.record
        first_epoch = record.epochs[0]
        last_epoch = record.epochs[-1]
        state = "up to date" if self.reused else f"trained in {record.seconds:.0f} s"
        steps = "1 step" if len(record.steps) == 1 else f"{len(record.steps)} steps"
        batching = "" if record.packed else " (plain batches: this model cannot share prefixes)"
        held_out = "no samples held out"
        if record.counts.held_out:
            kept_loss = record.kept.loss if record.kept else last_epoch.held_out_loss
            held_out = (
                f"held-out loss {first_epoch.held_out_loss:.3f} -> {kept_loss:.3f} "
                f"(n = {record.counts.held_out})"
            )
        if record.kept:
            held_out += f", lowest at step {record.kept.step}, which was kept"
        if record.preference:
            held_out += f"\n  then DPO on {record.preference.pairs} pairs"
            if record.preference.edits:
                held_out += f" ({record.preference.edits} from your edits)"
            if record.preference.held_out_loss is not None:
                held_out += f", held-out loss {record.preference.held_out_loss:.3f}"
        return (
            f"{self.name}: {state}, on {record.counts.trained} samples in {steps}{batching}\n"
            f"  training loss {last_epoch.train_loss:.3f}, {held_out}\n  {self.folder}"
        )


@dataclass(frozen=True)
class TrainResult:
    """The adapters of the chosen students, whether they were trained now or earlier."""

    trained: tuple[TrainedAdapter, ...]

    def __str__(self) -> str:
        return "\n".join(map(str, self.trained))


def train(job: JobLike, *, students: Sequence[str] = ()) -> TrainResult:
    """Train the named students, or all. One that is up to date is left as it is."""
    job = load_job(job)
    output = Output.at(job.output)
    names = _student_names(job, students)
    with lock_output(output):
        migrate_files(output)
        runs: list[TrainingRun] = []
        for name in names:
            runs += plan_training_runs(output, name, job.students[name], job.seed)
        check_exclusions_applied(job, output)
        stale_runs = [run for run in runs if reason_to_train(run)]
        for run in stale_runs:
            check_adapter_replaceable(run)
        if stale_runs:
            _train_runs(output, stale_runs)

    trained_now = {run.title for run in stale_runs}
    adapters = []
    for run in runs:
        record = read_record(run.folder)
        if record:
            reused = run.title not in trained_now
            adapters.append(TrainedAdapter(run.title, run.folder, record, reused))
    return TrainResult(tuple(adapters))


def _student_names(job: Job, requested: Sequence[str]) -> list[str]:
    if not job.students:
        raise BadInput("the job has no students; add one, such as students: {small: {model: NAME}}")
    for name in requested:
        if name not in job.students:
            raise BadInput(f"the job has no student '{name}'; it has {', '.join(job.students)}")
    return list(dict.fromkeys(requested or job.students))


def _train_runs(output: Output, runs: list[TrainingRun]) -> None:
    require_local_extra()
    scratch = output.scratch / "training"
    runs_by_student: dict[str, list[tuple[TrainingRun, TokenizedDataset]]] = {}
    try:
        # All are tokenised first, so a wrong name or length limit shows before hours of training.
        for run in runs:
            dataset = _prepare_dataset(run, scratch)
            runs_by_student.setdefault(run.name, []).append((run, dataset))
        with stop_at_once(), ray_connection():
            from ..actors.trainer import train_students

            train_students(output, runs_by_student, scratch)
    except KeyboardInterrupt:
        raise StoppedEarly(
            "training was interrupted; run it again to go on from the last checkpoint"
        ) from None


def _prepare_dataset(run: TrainingRun, scratch: StoragePath) -> TokenizedDataset:
    """Tokenise a run's samples into a folder that every node can read, and log their counts."""
    log(f"{run.title}: preparing to train, since {reason_to_train(run)}")
    shared_folder = scratch / uuid.uuid4().hex
    with (scratch / "preparing").temp_dir() as local_folder:
        dataset = tokenize_dataset(run, local_folder)
        shared_folder.replace_dir(local_folder)
    counts = {
        "to train on": dataset.counts.trained,
        "held out": dataset.counts.held_out,
        "cut at max_length": dataset.counts.cut,
        "left out as too long for max_length": dataset.counts.too_long,
        "left out for having no reply": dataset.counts.no_reply,
        "left out because the chat template refuses them": dataset.counts.refused,
    }
    summary = ", ".join(f"{count} {label}" for label, count in counts.items() if count)
    log(f"{run.title}: samples: {summary}")
    return replace(dataset, folder=shared_folder)
