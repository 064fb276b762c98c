"""The job as a run's record keeps it: with no secret, and with paths relative to the job file."""

import codecs
import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from ...schemas.errors import BadInput
from ...schemas.job import Job
from ...schemas.recipe_options import CustomRecipeOptions, PersonalityOptions, RoleGptOptions
from ...schemas.section import function_name
from ..plugins import Reference, source_digest
from ..sources.globbing import find_files
from ..submitted_paths import as_submitted
from ..text.words import replace_surrogates
from .redaction import redact_keys, redact_yaml

_DATA_SUFFIXES = (".jsonl", ".ndjson", ".json", ".parquet")
_DIGEST_LENGTH = 16
_UTF16_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


@dataclass(frozen=True)
class JobCopy:
    """A job as it was run."""

    text: str | None
    """The job file, or None for a job that was made in Python."""
    keys: dict[str, Any]
    """The keys that were set, after `--set`."""
    files: dict[str, str]
    """A hash of each of the user's templates, data sets and other files that shape the samples.
    The sources are not among them, since the snapshot has their lines.
    """

    @classmethod
    def of(cls, job: Job) -> "JobCopy":
        """Copy a job, and read its files as they are now."""
        keys = job.model_dump(mode="json", exclude_unset=True, by_alias=True)
        return cls(
            text=_job_text(job),
            keys=redact_keys(_with_relative_paths(keys, job.folder)),
            files=_file_hashes(job),
        )


def _job_text(job: Job) -> str | None:
    if job.file is None:
        return None
    try:
        content = job.file.read_bytes()
        encoding = "utf-16" if content.startswith(_UTF16_BOMS) else "utf-8-sig"
        return redact_yaml(content.decode(encoding))
    except (OSError, ValueError, yaml.YAMLError):
        # It has been changed since it was loaded. `keys` still says what was run.
        return None


def _with_relative_paths(value: Any, folder: Path) -> Any:
    if isinstance(value, dict):
        return {key: _with_relative_paths(item, folder) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_relative_paths(item, folder) for item in value]
    return _relative(value, folder) if isinstance(value, str) else value


def _relative(text: str, folder: Path) -> str:
    """Undo the loading of a job, which puts its folder before each relative path."""
    if text == str(folder):
        return "."
    return replace_surrogates(as_submitted(text.removeprefix(os.path.join(folder, ""))))


def _file_hashes(job: Job) -> dict[str, str]:
    hashes = {}
    for pattern in _input_patterns(job):
        # A file that cannot be read is reported by the step that needs it.
        with suppress(BadInput, OSError):
            for path in find_files(pattern, _DATA_SUFFIXES, skip=[Path(job.output)]):
                with path.open("rb") as file:
                    content_hash = hashlib.file_digest(file, "sha256").hexdigest()
                hashes[_relative(str(path), job.folder)] = content_hash[:_DIGEST_LENGTH]
    for function in _functions(job):
        if not isinstance(function, str):
            hashes[function_name(function)] = source_digest(function, job.folder)
    return hashes


def _input_patterns(job: Job) -> Iterator[str]:
    yield from (dataset.path for dataset in job.datasets)
    yield job.review
    if job.prompts:
        yield from map(str, sorted(Path(job.prompts).glob("*.jinja")))
    for options in job.recipes.chosen().values():
        if isinstance(options, RoleGptOptions) and options.instructions:
            yield options.instructions
        elif isinstance(options, PersonalityOptions) and options.items:
            yield options.items
    for function in _functions(job):
        module = function_name(function).rpartition(":")[0]
        if module.endswith(".py"):
            yield str(job.folder / module)


def _functions(job: Job) -> Iterator[Reference]:
    yield from job.filters.custom
    for options in job.recipes.chosen().values():
        if isinstance(options, CustomRecipeOptions):
            yield options.use
