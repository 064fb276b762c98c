"""Saving the folder that training leaves: weights, tokenizer, model card and `training.json`."""

import shutil
from pathlib import Path
from typing import Any

from ...schemas.students import Student
from ..models.hf.chat_template import end_of_turn_ids
from ..models.hf.loading import load_tokenizer
from ..models.weight_hashes import hash_trained_weights
from .adapter_files import describe_files, install_adapter
from .card import model_card
from .checkpoints import TrainingLog
from .record import CARD_FILE, TRAINED_ON_FILE, TrainingRecord
from .run import TrainingRun
from .settings import setting_defaults
from .trainer import Trainer
from .write_errors import as_os_errors


def save_student(run: TrainingRun, trainer: Trainer, log: TrainingLog) -> None:
    """Replace our files in the run's folder, and delete its checkpoints.

    The student's earlier weights stay in use until the new files are ready to move in.
    """
    with (run.checkpoint_folder / "finished").temp_dir() as folder:
        record = _write_files(folder, run, trainer, log)
        install_adapter(run, folder, record)
    run.checkpoint_folder.remove_tree()


def _write_files(
    folder: Path, run: TrainingRun, trainer: Trainer, log: TrainingLog
) -> TrainingRecord:
    """Write all files but the record, and return that."""
    dataset = trainer.dataset
    with as_os_errors(folder):
        _save_model_and_tokenizer(folder, run.student, trainer.model)
    shutil.copyfile(dataset.folder.local_copy() / TRAINED_ON_FILE, folder / TRAINED_ON_FILE)
    record = TrainingRecord(
        student=run.name,
        model=run.student.model,
        character_id=run.character_id,
        settings=run.settings,
        defaults=setting_defaults(),
        samples_digest=run.samples_digest,
        samples_run=run.samples_run,
        weights_digest=hash_trained_weights(folder),
        characters=dataset.characters,
        recipes=dataset.recipes,
        languages=dataset.languages,
        counts=dataset.counts,
        workers=trainer.workers,
        packed=trainer.packed,
        seconds=round(log.seconds, 1),
        epochs=log.epochs,
        steps=log.steps,
        held_out_losses=log.held_out_losses,
        kept=log.best,
        preference=log.preference,
    )
    (folder / CARD_FILE).write_text(model_card(record), encoding="utf-8")
    # safetensors lets only a file's owner read it, and a server often runs as someone else.
    for weights in folder.glob("*.safetensors"):
        shutil.copymode(folder / CARD_FILE, weights)
    return record.model_copy(update={"files": describe_files(folder)})


def _save_model_and_tokenizer(folder: Path, student: Student, model: Any) -> None:
    tokenizer = load_tokenizer(student.weights, student.revision, student.trust_remote_code)
    if student.method == "full":
        # Other programs stop only at the tokens named here.
        model.generation_config.eos_token_id = sorted(end_of_turn_ids(tokenizer, model))
        model.save_pretrained(folder)
    else:
        # PEFT would name the folder that it loaded, which for a base on S3 is this node's cache.
        model.peft_config["default"].base_model_name_or_path = student.weights
        model.save_pretrained(folder, save_embedding_layers=False)
    tokenizer.save_pretrained(folder)
