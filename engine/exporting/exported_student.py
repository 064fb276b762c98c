"""What every export of a model shares: the student, its characters, and how to prompt them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...schemas.errors import BadInput
from ...schemas.job import Job
from ...schemas.models import ModelSpec
from ..characters.published import read_characters
from ..characters.system_prompt import published_system_prompts
from ..lore.published import read_published_lore
from ..models.hf.chat_template import end_of_turn_ids
from ..models.hf.loading import context_length
from ..name_lookup import matches_name
from ..store.output import Output
from ..training.record import TrainedCharacter, TrainingRecord
from ..training.students import stale_warning, training_records, tuned_model
from .export_stats import ExportStats
from .ollama import TRIPLE_QUOTES, OllamaSettings, go_template, render_modelfile
from .redaction import redactors
from .row_io import Row, write_json

_MAX_NAMES_SUGGESTED = 20


@dataclass(frozen=True)
class ExportedStudent:
    """The one set of trained weights that an export is made from."""

    name: str
    record: TrainingRecord
    cast: list[TrainedCharacter]
    """The character whom the user named comes first, and then those with the most samples."""
    spec: ModelSpec
    """It loads on the CPU."""


def choose_student(
    job: Job, output: Output, student_name: str | None, character_name: str | None
) -> ExportedStudent:
    """Find the weights to export. The names may be None if there is only one set."""
    name = _student_name(job, student_name)
    student = job.students[name]
    records = training_records(output, name, student)
    record, cast = _choose_adapter(records, name, character_name)
    spec = tuned_model(output, name, student, cast[0].character_id)
    assert spec
    return ExportedStudent(name, record, cast, spec.model_copy(update={"gpus": 0}))


def ollama_settings(
    weights: str, spec: ModelSpec, model: Any, tokenizer: Any, opens_with_space: bool = False
) -> OllamaSettings:
    """Return the Modelfile's settings for a loaded model, which is saved at `weights`."""
    stop_ids = sorted(end_of_turn_ids(tokenizer, model))
    return OllamaSettings(
        weights=weights,
        template=go_template(tokenizer, opens_with_space),
        stop_tokens=[str(tokenizer.decode([token_id])) for token_id in stop_ids],
        context_length=context_length(model.config, spec.context),
    )


def write_prompt_files(
    job: Job, output: Output, folder: Path, student: ExportedStudent, settings: OllamaSettings
) -> ExportStats:
    """Write `system_prompts.json` and the Modelfiles."""
    stats = ExportStats()
    characters = _with_system_prompts(student.cast, output)
    _redact_system_prompts(job, output, characters, stats)
    write_json(folder / "system_prompts.json", characters)
    _write_modelfiles(folder, settings, characters)

    stats.written["characters"] = len(characters)
    without_prompt = len(student.cast) - len(characters)
    stats.left_out["system prompts of characters who have no samples now"] = without_prompt
    if stale := stale_warning(job, output, student.name):
        stats.notes.append(f"{stale} The system prompts are those of the samples as they are now.")
    if read_published_lore(output).world.entries:
        stats.notes.append(
            "Its lore is in no system prompt. A card's lorebook brings it into a chat, as "
            "`rolecast serve` does."
        )
    stats.notes.extend(_caveats(student.record, settings, characters))
    return stats


def _student_name(job: Job, name: str | None) -> str:
    if not job.students:
        raise BadInput("the job has no students, so there is no model to export; add and train one")
    if name is None and len(job.students) == 1:
        return next(iter(job.students))
    if name not in job.students:
        cause = f"the job has no student '{name}'" if name else "the job has several students"
        raise BadInput(f"{cause}; give --student one of {', '.join(job.students)}")
    return name


def _choose_adapter(
    records: list[TrainingRecord], student_name: str, character_name: str | None
) -> tuple[TrainingRecord, list[TrainedCharacter]]:
    """Return the record of the one adapter that plays the character, and that adapter's cast."""

    def is_named(character: TrainedCharacter) -> bool:
        if character_name is None:
            return True
        return matches_name(character_name, character.character_id, character.name, character.work)

    matching = [record for record in records if any(map(is_named, record.characters))]
    if len(matching) != 1:
        if matching:
            cause = "has an adapter for each character"
        else:
            cause = f"does not play '{character_name}'"
        choices = ", ".join(_character_names(matching or records)[:_MAX_NAMES_SUGGESTED])
        raise BadInput(f"the student '{student_name}' {cause}; give --character one of {choices}")
    [record] = matching
    cast = sorted(
        record.characters, key=lambda character: (not is_named(character), -character.samples)
    )
    return record, cast


def _character_names(records: list[TrainingRecord]) -> list[str]:
    """Return a value of `--character` for each character that these adapters play."""
    cast = [character for record in records for character in record.characters]
    names = [f"{character.work}/{character.name}" for character in cast]
    if len(set(names)) < len(names):
        # One character in two languages differs only by id.
        return [character.character_id for character in cast]
    return names


def _with_system_prompts(cast: list[TrainedCharacter], output: Output) -> list[Row]:
    """Return the entries of `system_prompts.json`. A character with no samples now has none."""
    prompts = published_system_prompts(output)
    return [
        character.model_dump(exclude={"samples"}) | {"system": prompts[character.character_id]}
        for character in cast
        if character.character_id in prompts
    ]


def _redact_system_prompts(
    job: Job, output: Output, characters: list[Row], stats: ExportStats
) -> None:
    """An imported sample brings its own system prompt, which nothing has screened."""
    redactor_of = redactors(job, output)
    published = {character.character_id: character for character in read_characters(output)}
    for character in characters:
        redactor = redactor_of(published[character["character_id"]])
        if objection := redactor.objection(character["system"]):
            character["system"] = redactor.redact(character["system"])
            stats.left_out[f"parts of system prompts that hold {objection}"] += 1


def _write_modelfiles(folder: Path, settings: OllamaSettings, characters: list[Row]) -> None:
    """Write a Modelfile for each character, and the default one for the first of them."""
    prompt_by_file = {"Modelfile": characters[0]["system"] if characters else ""}
    for character in characters:
        prompt_by_file[f"Modelfile.{character['character_id']}"] = character["system"]
    for name, prompt in prompt_by_file.items():
        (folder / name).write_bytes(render_modelfile(settings, prompt).encode())


def _caveats(
    record: TrainingRecord, settings: OllamaSettings, characters: list[Row]
) -> Iterator[str]:
    """Yield a note for each way in which the export differs from the student as trained."""
    if not settings.template:
        yield (
            "The chat template could not be put into Ollama's language, so the Modelfile has no "
            "TEMPLATE; add the base model's."
        )
    if any(TRIPLE_QUOTES in character["system"] for character in characters):
        yield (
            "A Modelfile cannot hold three double quotes in a row, so its system prompt has single "
            "ones there."
        )
    if record.settings["method"] == "qlora":
        yield (
            "It was trained over a 4-bit base and is merged into the full one, so its replies may "
            "differ a little."
        )
    if record.settings.get("retrieval"):
        yield (
            "It was trained with retrieved examples, which no export holds. The system prompts are "
            "those that it gets when no example is found."
        )
