"""The address and keys of a recipe's own teacher and helper, where the job file leaves them out."""

import re

from .models import ModelSpec
from .recipe_options import RecipeOptions

_OPENAI_URL = ModelSpec.model_fields["base_url"].default
_OPENAI_KEY = "OPENAI_API_KEY"
_OPENAI_NAME = re.compile(r"(?:chat)?gpt-|o\d|ft:")


def with_placed_models(options: RecipeOptions, jobs_teacher: ModelSpec | None) -> RecipeOptions:
    """Return the options with the addresses filled in. An unclear one raises `ValueError`."""
    placed = {}
    teacher = options.teacher or jobs_teacher
    if options.teacher and jobs_teacher:
        teacher = placed["teacher"] = _placed_teacher(options.teacher, jobs_teacher)
    if options.helper and teacher:
        placed["helper"] = _in_teachers_rounds(options.helper.beside(teacher), teacher)
    return options.model_copy(update=placed)


def _placed_teacher(own: ModelSpec, jobs_teacher: ModelSpec) -> ModelSpec:
    """Put it where the job has a model of its name, or else where the job's teacher is."""
    if own.kind != "api" or "base_url" in own.model_fields_set:
        return own
    namesakes = (model for model in jobs_teacher.with_fallbacks() if model.model == own.model)
    host = next(namesakes, jobs_teacher)
    if host.kind == "api" and host.base_url == _OPENAI_URL:
        return own.beside(host) if host.api_key_env and not own.api_key_env else own
    has_openais_name = _OPENAI_NAME.match(own.model) and own.model != host.model
    hosts_keys = host.api_key_env if isinstance(host.api_key_env, list) else [host.api_key_env]
    has_openais_key = own.api_key_env == _OPENAI_KEY and _OPENAI_KEY not in hosts_keys
    if has_openais_key or (has_openais_name and host.kind != "api"):
        return own
    if has_openais_name:
        # Some servers answer to any name, so a wrong guess would not even fail.
        raise ValueError(
            f"give {own.model} a `base_url`: {_OPENAI_URL} for OpenAI, "
            f"or {host.base_url} for the server of the job's teacher"
        )
    return own.beside(host)


def _in_teachers_rounds(helper: ModelSpec, teacher: ModelSpec) -> ModelSpec:
    """Live requests follow the last batch, so answers to live questions would cost full price."""
    if helper.batch or not teacher.batch:
        return helper
    is_at_teachers = helper.kind == "api" and helper.base_url == teacher.base_url
    if not is_at_teachers or "batch" in helper.model_fields_set:
        raise ValueError(f"the helper {helper.model} needs `batch`, since its teacher has it")
    return helper.model_copy(update={"batch": teacher.batch})
