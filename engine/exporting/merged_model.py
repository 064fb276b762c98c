"""The `merged` format: a student as one whole model, with all that is needed to prompt it."""

import shutil
from pathlib import Path
from typing import Any

import orjson

from ...schemas.job import Job
from ..models.hf.chat_template import end_of_turn_ids
from ..models.hf.loading import load_model, load_tokenizer
from ..store.output import Output
from ..training.card import model_card
from ..training.write_errors import as_os_errors
from .export_stats import ExportStats
from .exported_student import ExportedStudent, ollama_settings, write_prompt_files

_USAGE = """\
Prompt it with the chat template in this folder, and with the character's system prompt from
`system_prompts.json`. For Ollama, run `ollama create NAME` in this folder. `Modelfile` plays the
first of those characters, and `-f Modelfile.CHARACTER_ID` chooses another."""


def write_merged_model(
    job: Job, output: Output, folder: Path, student: ExportedStudent, dtype: str
) -> ExportStats:
    """Write a student's merged weights, its system prompts, Modelfiles and a model card."""
    spec = student.spec.model_copy(update={"dtype": dtype})
    tokenizer = load_tokenizer(spec.weights, spec.revision, spec.trust_remote_code)
    model = load_model(spec)
    _save_model(model, tokenizer, folder)
    (folder / "README.md").write_text(model_card(student.record, _USAGE), encoding="utf-8")
    settings = ollama_settings(".", spec, model, tokenizer)
    return write_prompt_files(job, output, folder, student, settings)


def _save_model(model: Any, tokenizer: Any, folder: Path) -> None:
    # Other programs stop only at the tokens named here.
    model.generation_config.eos_token_id = sorted(end_of_turn_ids(tokenizer, model))
    with as_os_errors(folder):
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
    _add_legacy_rope_keys(folder / "config.json")
    # safetensors makes files that only their owner can read, and a server is often another user.
    for weights in folder.glob("*.safetensors"):
        shutil.copymode(folder / "config.json", weights)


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
