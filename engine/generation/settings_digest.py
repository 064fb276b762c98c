"""The digests that decide when kept samples are replaced, and when a shard is run again."""

import os
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import Any

from ...schemas.job import Job
from ...schemas.recipe_options import CustomRecipeOptions, RecipeOptions
from ..hashing import digest
from ..models.journal_key import model_identity
from ..plugins import source_digest
from ..recipes.interface import Traits
from ..templates import Prompts

# These say how many samples are made and how hard to try, or are covered as the teacher's.
_KEYS_LEFT_OUT = {"samples", "tries", "patience", "teacher", "helper", "sampling", "use"}


def settings_digest(
    job: Job, options: RecipeOptions, traits: Traits, prompts: Prompts, language: str
) -> str:
    """Hash what the user chose for a recipe: its teacher, keys, seed, templates and code.

    Our own prompts and defaults are not in it, and neither are the sources. Kept samples are stored
    under it, so a change to what it covers for an existing job sets their samples aside.
    """
    keys = options.model_dump(mode="json", exclude_unset=True, exclude=_KEYS_LEFT_OUT)
    settings: dict[str, Any] = {
        "seed": job.seed,
        "keys": {key: _content_if_file(value) for key, value in keys.items()},
        "templates": prompts.users_templates(traits.templates, language),
    }
    teacher = job.teacher_of(options)
    if teacher and traits.uses_teacher:
        settings["teacher"] = model_identity(teacher)
        settings["sampling"] = teacher.sampling_with(options.sampling)
        if "context" in teacher.model_fields_set:
            settings["context"] = teacher.context
    if options.helper:
        settings["helper"] = [model_identity(options.helper), options.helper.sampling_with()]
    if isinstance(options, CustomRecipeOptions):
        settings["code"] = source_digest(options.use, job.folder)
    elif options.use:
        settings["recipe"] = options.use
    return digest(settings)


@cache
def code_digest() -> str:
    """Hash the engine's own files. After an upgrade, today's filters screen every shard again."""
    hashed = blake2b(digest_size=8)
    for path in sorted(Path(__file__).parent.parent.rglob("*")):
        if path.suffix in (".py", ".jinja"):
            hashed.update(path.read_bytes())
    return hashed.hexdigest()


def _content_if_file(value: Any) -> Any:
    """A file counts by its content, so that moving the job's folder changes nothing."""
    if isinstance(value, str) and os.path.isabs(value) and os.path.isfile(value):
        return blake2b(Path(value).read_bytes(), digest_size=8).hexdigest()
    return value
