"""The arguments and help of `rolecast train`."""

from typing import Annotated

import typer

from ..job_file import load_job
from ..train import train
from .options import JobFile, Overrides


def train_command(
    job: JobFile,
    student: Annotated[
        list[str], typer.Option(help="Train only this student. May be repeated.")
    ] = [],
    overrides: Overrides = [],
) -> None:
    """Train the students on the samples.

    Retraining replaces only the files that `training.json` lists. Your own files stay, as does an
    edited `README.md`, but other weights belong in a subfolder. If another of rolecast's files is
    missing, damaged or edited, the student is unusable until this command redoes it, keeping the
    changed file as `FILE.kept-1`.

    Checkpoints lie in `OUT/students/.checkpoints` until training ends. Each is named by a hash of
    the samples, tokens, model, seed and settings, so a changed run never finds an old one. A model
    folder counts by its contents, and a Hugging Face model by its name and `revision`. A date that
    the chat template writes into the prompt is not a change.

    `training.json` has the settings, counts, each step's loss, the `kept` step, and losses by
    epoch, where epoch 0 is the base model. It lists the `files`, and names the `samples_run`.
    `trained_on.parquet` has each sample's `id`, `character_id`, `group` and question hash, so that
    judging can find test questions that were once trained on.
    """
    print(train(load_job(job, overrides), students=student))
