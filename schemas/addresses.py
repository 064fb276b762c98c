"""The addresses and keys that a job file leaves out of its further models.

They come from the job's teacher, so that no prompt or key goes to an address that the job did not
give for it. Where the address is unclear, each function raises `ValueError`.
"""

import re

from .filters import Filters
from .judge import JudgeSpec
from .models import ModelSpec
from .recipe_options import RecipeOptions

_OPENAI_URL = ModelSpec.model_fields["base_url"].default
_OPENAI_KEY = "OPENAI_API_KEY"
_OPENAI_NAME = re.compile(r"(?:chat)?gpt-|o\d|ft:")


def recipe_with_addresses(options: RecipeOptions, jobs_teacher: ModelSpec | None) -> RecipeOptions:
    """Fill in the addresses of a recipe's own teacher and helper."""
    placed = {}
    teacher = options.teacher or jobs_teacher
    if options.teacher and jobs_teacher:
        teacher = placed["teacher"] = _with_address(options.teacher, jobs_teacher)
    if options.helper and teacher:
        placed["helper"] = _in_teachers_rounds(options.helper.beside(teacher), teacher)
    return options.model_copy(update=placed)


def filters_with_addresses(filters: Filters, teacher: ModelSpec | None) -> Filters:
    """Fill in the reviewer's address."""
    if not (teacher and filters.review and filters.review.model):
        return filters
    review = filters.review.model_copy(
        update={"model": _with_address(filters.review.model, teacher)}
    )
    return filters.model_copy(update={"review": review})


def judge_with_addresses(judge: JudgeSpec, teacher: ModelSpec | None) -> JudgeSpec:
    """Fill in the addresses under `judge`, from the teacher or else from the LLM judge."""
    main = teacher or judge.model
    if main is None:
        return judge
    placed: dict[str, object] = {}
    if judge.model:
        placed["model"] = _with_address(judge.model, main)
    if judge.candidates:
        placed["candidates"] = {
            name: _with_address(candidate, main) if isinstance(candidate, ModelSpec) else candidate
            for name, candidate in judge.candidates.items()
        }
    if judge.interviews and judge.interviews.interviewer:
        interviewer = _with_address(judge.interviews.interviewer, main)
        placed["interviews"] = judge.interviews.model_copy(update={"interviewer": interviewer})
    if judge.playtest and judge.playtest.player_model:
        player = _with_address(judge.playtest.player_model, main)
        placed["playtest"] = judge.playtest.model_copy(update={"player_model": player})
    return judge.model_copy(update=placed)


def _with_address(own: ModelSpec, main: ModelSpec) -> ModelSpec:
    """Put a model where `main` or one of its fallbacks has that name, or else where `main` is."""
    if own.kind != "api" or "base_url" in own.model_fields_set:
        return own
    namesakes = (model for model in main.with_fallbacks() if model.model == own.model)
    host = next(namesakes, main)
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
            f"or {host.base_url} for the server of {host.model}"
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
