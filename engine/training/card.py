"""The model card of a trained student."""

from collections.abc import Sequence

import yaml

from .record import TrainingRecord

_LIMITS = """\
## Before you use or share it

- The replies that it learnt from are synthetic: a teacher model wrote them, prompted with the
  sources. They can hold that model's mistakes and biases, and can repeat the sources' words.
- Rights and consent are yours to obtain: to the source texts, to the characters, from any real
  person portrayed, and under the terms of the teacher and of the base model.
- A convincing character can mislead. It is taught to stay in role, and states inventions as
  confidently as facts. Tell people that they are talking to a model.
"""


def model_card(record: TrainingRecord) -> str:
    full, counts = record.settings["method"] == "full", record.counts
    header = {
        "library_name": "transformers" if full else "peft",
        "pipeline_tag": "text-generation",
        "language": list(record.languages),
        "tags": ["rolecast", "role-play", "synthetic-data"],
    }
    # The Hub refuses a card whose base model is not one of its names.
    if not record.settings["model"].startswith("folder:"):
        header["base_model"] = record.model
    characters = [(member.name, member.work, member.samples) for member in record.characters]
    losses = [
        (epoch.epoch or "0 (the base model)", _loss(epoch.train_loss), _loss(epoch.held_out_loss))
        for epoch in record.epochs
    ]
    sections = [
        f"---\n{yaml.safe_dump(header, sort_keys=False)}---",
        f"# {record.student}",
        f"A {'full fine-tune of' if full else 'LoRA adapter for'} `{record.model}` that plays the "
        "characters below, trained with rolecast. Prompt it with the chat template in this folder, "
        "and with the system message that opens the character's samples.",
        "## Data",
        f"It learnt from {counts.trained} samples. {counts.held_out} more were held out to measure "
        f"loss, {counts.left_out} were left out, and {counts.cut} were cut at the length limit.",
        _table(("Character", "Work", "Samples"), characters),
        _table(("Recipe", "Samples"), list(record.recipes.items())),
        "## Training",
        f"Loss is in nats for each token of the character's turns, over {len(record.steps)} steps. "
        "`training.json` holds the settings and every step.",
        _table(("Epoch", "Training loss", "Held-out loss"), losses),
        _LIMITS,
    ]
    return "\n\n".join(sections)


def _loss(loss: float | None) -> str:
    return "" if loss is None else f"{loss:.3f}"


def _table(columns: tuple[str, ...], rows: Sequence[tuple[object, ...]]) -> str:
    lines = [columns, ("---",) * len(columns), *rows]
    cells = ([" ".join(str(cell).split()).replace("|", "\\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)
