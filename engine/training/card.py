"""The model card of a trained student, and what other cards share with it."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PureWindowsPath
from typing import Any
from urllib.parse import urlsplit

import yaml

from .record import TrainingRecord

_LIMITATIONS = """\
## Before you use or share it

- {subject} synthetic: a teacher model wrote the characters' replies,
  except any that come straight from a script or an imported data set. They can hold that model's
  mistakes and biases, and can repeat the sources' words.
- Rights and consent are yours to obtain: to the source texts, to the characters, from any real
  person portrayed, and under the terms of the teacher and of any base model.
- A convincing character can mislead. It is taught to stay in role, and states inventions as
  confidently as facts. Tell people that they are talking to a model.
"""
_USAGE = (
    "Prompt it with the chat template in this folder, and with the system message that "
    "opens the character's samples."
)
_RETRIEVAL_NOTE = (
    "It was trained with the character's own exchanges, retrieved from the script for each "
    "question, as the first turns. Without them it is not prompted as it was taught."
)
_PATH_START = re.compile(r"[/~.]|[A-Za-z]:[\\/]")
_MARKDOWN_SPECIAL = re.compile(r"[\\|<\[`]")


def model_card(
    record: TrainingRecord, merged_use: str | None = None, library: str = "transformers"
) -> str:
    """Write a student's README.md.

    `merged_use` is given for an export, which holds whole weights and no record, and says how to
    prompt it. `library` is the one that loads whole weights.
    """
    is_merged = bool(merged_use)
    sections = [
        _front_matter(record, is_merged, library),
        f"# {record.student}",
        _summary(record, is_merged),
        merged_use or _USAGE,
    ]
    if record.settings.get("retrieval"):
        sections.append(_RETRIEVAL_NOTE)
    sections += _data_section(record)
    sections += _training_section(record, is_merged)
    sections.append(limitations_text("The text that it learnt from is"))
    return "\n\n".join(sections)


def limitations_text(subject: str) -> str:
    """Write the section that ends every card. `subject` is what it calls synthetic, with a verb."""
    return _LIMITATIONS.format(subject=subject)


def public_name(model: str) -> str:
    """Return a model's name without the folders, host or credentials of where it is kept."""
    if "://" in model:
        _, _, name = urlsplit(model).path.rstrip("/").rpartition("/")
        return name or "a model"
    if _PATH_START.match(model) or "\\" in model or model.count("/") > 1:
        # A Windows path splits at either kind of slash.
        return PureWindowsPath(model).name or "a model"
    return model


def hub_languages(languages: Iterable[str]) -> list[str]:
    """Reduce language tags to ISO codes, since the Hub refuses anything else."""
    codes = {language.partition("-")[0].lower() for language in languages}
    return sorted(code for code in codes if re.fullmatch("[a-z]{2,3}", code))


def markdown_table(columns: tuple[str, ...], rows: Sequence[tuple[object, ...]]) -> str:
    """Format a Markdown table, escaping whatever in a cell would be read as markup."""
    rule = ("---",) * len(columns)
    return "\n".join(f"| {' | '.join(map(_escape_cell, row))} |" for row in [columns, rule, *rows])


def _front_matter(record: TrainingRecord, is_merged: bool, library: str) -> str:
    has_whole_weights = is_merged or record.settings["method"] == "full"
    metadata: dict[str, Any] = {
        "library_name": library if has_whole_weights else "peft",
        "pipeline_tag": "text-generation",
        "language": hub_languages(record.languages),
        "tags": ["rolecast", "role-play", "synthetic-data"],
    }
    # The Hub refuses a card whose base model is not one of its names.
    if not _base_is_folder(record) and public_name(record.model) == record.model:
        metadata["base_model"] = record.model
    return f"---\n{yaml.safe_dump(metadata, sort_keys=False)}---"


def _summary(record: TrainingRecord, is_merged: bool) -> str:
    base = public_name(record.model)
    if _base_is_folder(record):
        _, _, base = base.rpartition("/")
    if record.settings["method"] == "full":
        kind = "full fine-tune of"
    elif is_merged:
        kind = "LoRA adapter merged into"
    else:
        kind = "LoRA adapter for"
    return f"A {kind} `{base}` that plays the characters below, trained with rolecast."


def _base_is_folder(record: TrainingRecord) -> bool:
    return record.settings["model"].startswith("folder:")


def _data_section(record: TrainingRecord) -> list[str]:
    counts = record.counts
    characters = [
        (character.name, character.work, character.samples) for character in record.characters
    ]
    return [
        "## Data",
        f"It learnt from {counts.trained} samples. {counts.held_out} more were held out to measure "
        f"loss, {counts.left_out} were left out, and {counts.cut} were cut at the length limit.",
        markdown_table(("Character", "Work", "Samples"), characters),
        markdown_table(("Recipe", "Samples"), list(record.recipes.items())),
    ]


def _training_section(record: TrainingRecord, is_merged: bool) -> list[str]:
    steps = len(record.steps)
    introduction = f"Loss is in nats for each token of the character's turns, over {steps} steps."
    if not is_merged:
        introduction += " `training.json` holds the settings and every step."
    losses = [
        (
            epoch.epoch or "0 (the base model)",
            _format_loss(epoch.train_loss),
            _format_loss(epoch.held_out_loss),
        )
        for epoch in record.epochs
    ]
    table = markdown_table(("Epoch", "Training loss", "Held-out loss"), losses)
    return ["## Training", introduction, table, *_kept_step(record), *_preference(record)]


def _kept_step(record: TrainingRecord) -> list[str]:
    if record.kept:
        return [
            f"The weights of step {record.kept.step} were kept, since its held-out loss was the "
            f"lowest: {record.kept.loss:.3f}."
        ]
    if record.held_out_losses:
        return ["The last step's weights were kept, since too little was held out to choose."]
    return []


def _preference(record: TrainingRecord) -> list[str]:
    if not record.preference:
        return []
    text = (
        f"DPO followed, on {record.preference.pairs} pairs that prefer a reply from the samples to "
        "the student's own."
    )
    if record.preference.held_out_loss is not None:
        text += f" Held-out loss was then {record.preference.held_out_loss:.3f}."
    return [text]


def _escape_cell(value: object) -> str:
    one_line = " ".join(str(value).split())
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", one_line)


def _format_loss(loss: float | None) -> str:
    return "" if loss is None else f"{loss:.3f}"
