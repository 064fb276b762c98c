"""The README of an exported data set. It names works and models, and never a path or address."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from ..training.card import hub_languages, limitations_text, markdown_table, public_name
from .export_stats import ExportStats

_MAX_CHARACTERS_LISTED = 200
_LLAMA_FACTORY_USAGE = (
    "For LLaMA-Factory, set `dataset_dir` to this folder, and `dataset: rolecast_train`. "
    "`dataset_info.json` has an entry for each split."
)
_USAGE_BY_FORMAT = {
    "messages": "Each row has `messages`, for TRL's `SFTTrainer` or Axolotl's "
    "`type: chat_template`. TRL learns the system prompt and the questions too, unless "
    "`assistant_only_loss` is set, which needs a chat template with generation markers.",
    "prompt-completion": "Each row has one reply as `completion`, and the turns before it as "
    "`prompt`. TRL's `SFTTrainer` then learns the reply alone, with any chat template.",
    "sharegpt": f"Each row has `system` and `conversations`. {_LLAMA_FACTORY_USAGE}",
    "alpaca": "Each row has `system`, `instruction`, `input`, `output` and `history`. "
    f"{_LLAMA_FACTORY_USAGE}",
    "preference": "Each row has `prompt`, `chosen` and `rejected`, for TRL's `DPOTrainer`. The "
    "rejected reply is one that was rewritten in a review, if `reason` is `edited`. Otherwise a "
    "filter found that the teacher left the character, and `reason` says how.",
    "rolebench": "The files are laid out as RoleBench's are. They hold none of its data unless the "
    "job imported it.",
    "hf": "`datasets.load_dataset` reads this folder. Each row has `messages`; a held-out row also "
    "has `references`, and `plain_answer` is its instruction's answer out of character. The "
    "configuration `characters` holds the profiles.",
}
_SPLIT_DESCRIPTIONS = {
    "train": "To learn from",
    "test": "Held-out questions to the same characters",
    "unseen": "Characters who are held out whole",
}


def write_dataset_card(
    folder: Path,
    format: str,
    stats: ExportStats,
    split_files: Mapping[str, str],
    extra_configs: Mapping[str, str] | None = None,
) -> None:
    """Write `README.md`, with the front matter by which `datasets` finds the files.

    A loader needs a configuration for each schema, so `extra_configs` maps a configuration's name
    to a file that does not hold samples.
    """
    front_matter = _front_matter(stats, split_files, extra_configs or {})
    usage = _USAGE_BY_FORMAT[format]
    sections = [
        f"---\n{yaml.safe_dump(front_matter, sort_keys=False)}---",
        "# Synthetic role-play data",
        f"Conversations with the characters below, exported with rolecast. {usage}",
        _splits_table(stats),
        *stats.remarks(),
        "## Sources",
        _sources_table(stats),
        "## Who wrote the replies",
        _teachers_table(stats),
        "No licence is declared here, since it depends on the sources and the teacher.",
        limitations_text("The text is"),
    ]
    (folder / "README.md").write_text("\n\n".join(sections), encoding="utf-8")


def _front_matter(
    stats: ExportStats, split_files: Mapping[str, str], extra_configs: Mapping[str, str]
) -> dict[str, Any]:
    front_matter: dict[str, Any] = {
        "language": hub_languages(language for _, _, language in stats.rows_by_character),
        "task_categories": ["text-generation"],
        "tags": ["rolecast", "role-play", "synthetic"],
    }
    if split_files:
        front_matter["configs"] = [
            _config("default", split_files),
            *(_config(name, {"train": path}) for name, path in extra_configs.items()),
        ]
    return front_matter


def _config(name: str, split_files: Mapping[str, str]) -> dict[str, Any]:
    data_files = [{"split": split, "path": path} for split, path in split_files.items()]
    return {"config_name": name, "data_files": data_files}


def _splits_table(stats: ExportStats) -> str:
    rows = [
        (split, f"{stats.written[split]:,}", _SPLIT_DESCRIPTIONS[split])
        for split in stats.written_splits()
    ]
    return markdown_table(("Split", "Rows", "Holds"), rows)


def _sources_table(stats: ExportStats) -> str:
    """List the characters, or only their works if the cast is large."""
    if len(stats.rows_by_character) <= _MAX_CHARACTERS_LISTED:
        characters = [
            (work, character, language, f"{count:,}")
            for (work, character, language), count in sorted(stats.rows_by_character.items())
        ]
        return markdown_table(("Work", "Character", "Language", "Rows"), characters)
    row_counts = Counter[str]()
    cast_sizes = Counter[str]()
    for (work, _, _), count in stats.rows_by_character.items():
        row_counts[work] += count
        cast_sizes[work] += 1
    works = [(work, cast_sizes[work], f"{row_counts[work]:,}") for work in sorted(row_counts)]
    return markdown_table(("Work", "Characters", "Rows"), works)


def _teachers_table(stats: ExportStats) -> str:
    counts = Counter[tuple[str, str]]()
    for (recipe, teacher, is_imported), count in stats.rows_by_origin.items():
        if is_imported:
            label = f"{public_name(teacher) or 'Not known'} (imported)"
        else:
            label = public_name(teacher) or "None: these are the sources' own lines"
        counts[recipe, label] += count
    rows = [(recipe, label, f"{count:,}") for (recipe, label), count in sorted(counts.items())]
    return markdown_table(("Recipe", "Teacher", "Rows"), rows)
