"""Adding to format 1's `training.json` the files that training wrote, and the defaults then."""

import json
from fnmatch import fnmatchcase

import polars as pl

from ..store.output import Output
from ..store.storage.storage_path import StoragePath, in_parallel
from ..training.card import model_card
from ..training.file_hashes import hash_files, remember_hashes
from ..training.record import (
    CARD_FILE,
    FORMAT_VERSION,
    RECORD_FILE,
    TRAINED_ON_FILE,
    DamagedRecord,
    TrainingRecord,
    WrittenFile,
    read_record,
    write_record,
)
from ..training.run import adapter_folder

_DEFAULTS = {
    "revision": None,
    "balance_languages": False,
    "retrieval": None,
    "held_out": 0.05,
    "max_length": 2048,
    "method": "lora",
    "rank": 16,
    "alpha": None,
    "target_modules": None,
    "epochs": 2,
    "batch_size": 16,
    "learning_rate": None,
    "schedule": "linear",
    "warmup": 0.05,
    "weight_decay": 0,
    "dtype": "auto",
}
_RETRIEVAL_DEFAULTS = {"retrieval.examples": 5, "retrieval.keep_instruction": False}
_VOCABULARY_FILES = ("tokenizer.json", "tokenizer.model", "vocab.json", "vocab.txt")
_OTHER_TOKENIZER_FILES = ("merges.txt", "special_tokens_map.json", "added_tokens.json")
_TEMPLATE_FILE = "chat_template.jinja"
_SHARD_PATTERN = "model-?????-of-?????.safetensors"
_SHARD_INDEX = "model.safetensors.index.json"
# Copying an output can leave any of its files this much newer than another.
_COPYING_NS = 60 * 10**9
_LOST = WrittenFile(size=0, digest="")
"""Stands for a file that is missing or damaged. No content matches it, so `train` starts again."""


def migrate_students(output: Output) -> None:
    """Rewrite each adapter's format-1 record, reading its weights. It is safe to interrupt."""
    students = output.student("any").parent
    shared = [path.parent for path in students.glob(f"[!.]*/{RECORD_FILE}")]
    in_parallel(lambda folder: _migrate_record(output, folder.name, folder), shared)
    per_character = [path.parent for path in students.glob(f"[!.]*/*/{RECORD_FILE}")]
    in_parallel(lambda folder: _migrate_record(output, folder.parent.name, folder), per_character)


def in_current_format(folder: StoragePath, record: TrainingRecord) -> TrainingRecord:
    """Return an adapter's record as the migration would store it, without writing anything."""
    if record.format > 1:
        return record
    all_names = [path.name for path in folder.glob("*")]
    files = _weight_files(folder, record, all_names) | _other_files(folder, record, all_names)
    update = {
        "format": FORMAT_VERSION,
        "files": files,
        "settings": _DEFAULTS | record.settings,
        "defaults": _DEFAULTS | _RETRIEVAL_DEFAULTS,
    }
    if files[_TEMPLATE_FILE] != _LOST and _ends_in_open_think(folder / _TEMPLATE_FILE):
        update["fault"] = "it was taught to answer inside <think>"
    return record.model_copy(update=update)


def _migrate_record(output: Output, student: str, folder: StoragePath) -> None:
    try:
        record = read_record(folder)
    except DamagedRecord:
        return
    if record is None or record.format > 1:
        return
    if folder != adapter_folder(output, student, record.character_id):
        return  # It is a copy that the user made.
    record = in_current_format(folder, record)
    hashes = {name: file.digest for name, file in record.files.items() if file != _LOST}
    _copy_edited_files(folder, [name for name in hashes if not _is_proved_ours(name)])
    remember_hashes(output, folder, hashes)
    write_record(folder, record)


def _ends_in_open_think(template: StoragePath) -> bool:
    """Whether the template's prompts open the tag, with no switch that would close it."""
    _, found, prompt_end = template.read_bytes().rpartition(b"add_generation_prompt")
    can_close = b"</think>" in prompt_end or b"thinking" in prompt_end
    return bool(found) and b"<think>" in prompt_end and not can_close


def _is_proved_ours(name: str) -> bool:
    """The weights are checked by their digest, and the card by writing it again."""
    return name.endswith(".safetensors") or name == CARD_FILE


def _weight_files(
    folder: StoragePath, record: TrainingRecord, all_names: list[str]
) -> dict[str, WrittenFile]:
    """Find the files that have the record's digest: one of the usual name, or else shards."""
    is_full = record.settings.get("method") == "full"
    single = "model.safetensors" if is_full else "adapter_model.safetensors"
    shards = sorted(name for name in all_names if is_full and fnmatchcase(name, _SHARD_PATTERN))
    if not shards:
        file = _describe(folder / single) if single in all_names else _LOST
        return {single: file if file.digest == record.weights_digest else _LOST}
    files = {name: _describe(folder / name) for name in shards}
    if hash_files(folder / name for name in shards) != record.weights_digest:
        return dict.fromkeys(shards, _LOST)
    return files | {_SHARD_INDEX: _if_readable(folder, _SHARD_INDEX)}


def _other_files(
    folder: StoragePath, record: TrainingRecord, all_names: list[str]
) -> dict[str, WrittenFile]:
    """Format 1 has no hashes of these, so any that can be read counts as what training wrote."""
    required = [TRAINED_ON_FILE, "tokenizer_config.json", _TEMPLATE_FILE]
    optional = [*_VOCABULARY_FILES, *_OTHER_TOKENIZER_FILES]
    if record.settings.get("method") == "full":
        required.append("config.json")
        optional.append("generation_config.json")
    else:
        required.append("adapter_config.json")
    if not any(name in _VOCABULARY_FILES or name.endswith(".model") for name in all_names):
        required.append("tokenizer.json")
    names = [*required, *(name for name in optional if name in all_names)]
    files = {name: _if_readable(folder, name) for name in names}
    if CARD_FILE in all_names and _is_our_card(folder / CARD_FILE, record):
        files[CARD_FILE] = _describe(folder / CARD_FILE)
    return files


def _copy_edited_files(folder: StoragePath, names: list[str]) -> None:
    """Keep a copy of each file that is newer than the record, since retraining will replace it."""
    trained_at = (folder / RECORD_FILE).stat().st_mtime_ns
    for name in names:
        copy = folder / f"{name}.kept-1"
        if (folder / name).stat().st_mtime_ns > trained_at + _COPYING_NS and not copy.exists():
            copy.write_atomic((folder / name).read_bytes())


def _is_our_card(path: StoragePath, record: TrainingRecord) -> bool:
    return path.read_bytes().replace(b"\r\n", b"\n") == model_card(record).encode()


def _if_readable(folder: StoragePath, name: str) -> WrittenFile:
    path = folder / name
    try:
        content = path.read_bytes()
        if path.suffix == ".json":
            json.loads(content)
        elif path.suffix == ".parquet":
            pl.read_parquet(content)
        elif path.suffix == ".jinja" and not content:
            return _LOST
    except (FileNotFoundError, ValueError, pl.exceptions.PolarsError):
        return _LOST
    return _describe(path)


def _describe(path: StoragePath) -> WrittenFile:
    return WrittenFile(size=path.stat().st_size, digest=hash_files([path]))
