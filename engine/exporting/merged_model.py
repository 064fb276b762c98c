"""The `merged` format: a student as one whole model, with all that is needed to prompt it."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson

from ...schemas.errors import BadInput
from ...schemas.job import Job
from ...schemas.models import ModelSpec
from ..characters.system_prompt import published_system_prompts
from ..models.hf.chat_template import end_of_turn_ids
from ..models.hf.loading import load_model, load_tokenizer
from ..name_lookup import matches_name
from ..store.output import Output
from ..training.card import model_card
from ..training.record import TrainedCharacter, TrainingRecord
from ..training.students import stale_warning, training_records, tuned_model
from ..training.write_errors import as_os_errors
from .export_stats import ExportStats
from .ollama import TRIPLE_QUOTES, go_template, render_modelfile
from .row_io import Row, write_json

_USAGE = """\
Prompt it with the chat template in this folder, and with the character's system prompt from
`system_prompts.json`. For Ollama, run `ollama create NAME` in this folder. `Modelfile` plays the
first of those characters, and `-f Modelfile.CHARACTER_ID` chooses another."""
_MAX_NAMES_SUGGESTED = 20


def write_merged_model(
    job: Job,
    output: Output,
    folder: Path,
    *,
    student_name: str | None,
    character_name: str | None,
    dtype: str,
) -> ExportStats:
    """Write a student's merged weights, its system prompts, Modelfiles and a model card.

    The names may be None if the job has one student, and that student one adapter.
    """
    student_name = _choose_student(job, student_name)
    student = job.students[student_name]
    records = training_records(output, student_name, student)
    record, cast = _choose_adapter(records, student_name, character_name)
    spec = tuned_model(output, student_name, student, cast[0].character_id)
    assert spec

    settings = _save_model(spec, dtype, folder)
    characters = _with_system_prompts(cast, output)
    write_json(folder / "system_prompts.json", characters)
    _write_modelfiles(folder, settings, characters)
    (folder / "README.md").write_text(model_card(record, _USAGE), encoding="utf-8")

    stats = ExportStats()
    stats.written["characters"] = len(characters)
    without_prompt = len(cast) - len(characters)
    stats.left_out["system prompts of characters who have no samples now"] = without_prompt
    if stale := stale_warning(job, output, student_name):
        stats.notes.append(f"{stale} The system prompts are those of the samples as they are now.")
    stats.notes.extend(_caveats(record, settings, characters))
    return stats


@dataclass(frozen=True)
class _OllamaSettings:
    """What all of a model's Modelfiles have in common."""

    template: str | None
    stop_tokens: list[str]
    context_length: int


def _choose_student(job: Job, name: str | None) -> str:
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
    """Return the record of the one adapter that plays the character, and that adapter's cast.

    The named character comes first in the cast, and then those with the most samples.
    """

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


def _save_model(spec: ModelSpec, dtype: str, folder: Path) -> _OllamaSettings:
    """Load the model on the CPU with its adapter merged in, and save it with its tokenizer."""
    tokenizer = load_tokenizer(spec.weights, spec.revision, spec.trust_remote_code)
    model: Any = load_model(spec.model_copy(update={"gpus": 0, "dtype": dtype}))
    stop_ids = sorted(end_of_turn_ids(tokenizer, model))
    # Other programs stop only at the tokens named here.
    model.generation_config.eos_token_id = stop_ids
    with as_os_errors(folder):
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
    _add_legacy_rope_keys(folder / "config.json")
    # safetensors makes files that only their owner can read, and a server is often another user.
    for weights in folder.glob("*.safetensors"):
        shutil.copymode(folder / "config.json", weights)

    max_positions = getattr(model.config.get_text_config(), "max_position_embeddings", None)
    return _OllamaSettings(
        template=go_template(tokenizer),
        stop_tokens=[str(tokenizer.decode([token_id])) for token_id in stop_ids],
        context_length=min(spec.context, max_positions or spec.context),
    )


def _add_legacy_rope_keys(config_path: Path) -> None:
    """Repeat `rope_parameters` under the older keys.

    Ollama and transformers 4 read only those, and would silently use a wrong RoPE base.
    """
    config = orjson.loads(config_path.read_bytes())
    rope = config.get("rope_parameters") or {}
    if "rope_theta" not in rope:
        return
    config["rope_theta"] = rope["rope_theta"]
    if rope.get("rope_type", "default") != "default":
        config["rope_scaling"] = rope
    # `write_json` would escape any token that the configuration names.
    config_path.write_bytes(orjson.dumps(config, option=orjson.OPT_INDENT_2))


def _with_system_prompts(cast: list[TrainedCharacter], output: Output) -> list[Row]:
    """Return the entries of `system_prompts.json`. A character with no samples now has none."""
    prompts = published_system_prompts(output)
    return [
        character.model_dump(exclude={"samples"}) | {"system": prompts[character.character_id]}
        for character in cast
        if character.character_id in prompts
    ]


def _write_modelfiles(folder: Path, settings: _OllamaSettings, characters: list[Row]) -> None:
    """Write a Modelfile for each character, and the default one for the first of them."""
    prompt_by_file = {"Modelfile": characters[0]["system"] if characters else ""}
    for character in characters:
        prompt_by_file[f"Modelfile.{character['character_id']}"] = character["system"]
    for name, prompt in prompt_by_file.items():
        text = render_modelfile(
            settings.template, settings.stop_tokens, prompt, settings.context_length
        )
        (folder / name).write_bytes(text.encode())


def _caveats(
    record: TrainingRecord, settings: _OllamaSettings, characters: list[Row]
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
