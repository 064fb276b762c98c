"""What all sections of the job file have in common."""

import ast
import inspect
import os
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainSerializer,
    PlainValidator,
    ValidationInfo,
    model_validator,
)
from pydantic_core import PydanticCustomError

CANDIDATE_NAME_PATTERN = r"^[A-Za-z0-9][\w.-]*$"
"""The names that a student or another candidate may have."""

_MIN_KEY_SIMILARITY = 0.5


def _describe_keys(schema: dict[str, Any], section: type[BaseModel]) -> None:
    """Put each key's docstring in a section's JSON Schema.

    Pydantic's `use_attribute_docstrings` would read the source each time that a process starts.
    """
    for base in section.__mro__:
        if not issubclass(base, Section):
            continue
        [definition] = ast.parse(inspect.getsource(base)).body
        for statements in pairwise(ast.iter_child_nodes(definition)):
            match statements:
                case ast.AnnAssign(target=ast.Name(id=key)), ast.Expr(ast.Constant(str(text))):
                    described = schema["properties"].get(key, {})
                    described.setdefault("description", inspect.cleandoc(text))


class Section(BaseModel):
    """A frozen group of job-file keys, which refuses an unknown key and names the nearest one."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        json_schema_extra=_describe_keys,
        hide_input_in_errors=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        if isinstance(data, dict) and cls.model_config.get("extra") == "forbid":
            for key in data:
                if key not in cls.model_fields:
                    raise unknown_key_error(str(key), list(cls.model_fields))
        return data


def unknown_key_error(key: str, known: list[str]) -> PydanticCustomError:
    """Build the error for an unknown key, which suggests the nearest known one."""
    nearest = nearest_name(key.lower(), known, min_similarity=_MIN_KEY_SIMILARITY)
    hint = f"did you mean '{nearest}'?" if nearest else f"known keys: {', '.join(known)}"
    return PydanticCustomError(
        "unknown_key", "unknown key '{key}'; {hint}", {"key": key, "hint": hint}
    )


def nearest_name(name: str, known: Iterable[str], *, min_similarity: float = 0) -> str | None:
    """Return the known name that is spelt most like this one. Similarity runs from 0 to 1."""
    matches = get_close_matches(name, known, n=1, cutoff=min_similarity)
    return matches[0] if matches else None


def true_means_defaults(section: type[Section], off: bool | None = None) -> BeforeValidator:
    """Let an optional section be written as `true`, for its defaults, or `false`, for `off`."""

    def expand(value: Any) -> Any:
        if value is True:
            return {}
        if value is False:
            return off
        return value

    return BeforeValidator(expand, json_schema_input_type=section | bool | None)


def string_means_key(key: str, *, accepts: Any) -> BeforeValidator:
    """Let a section be written as a bare string, which is then the value of this key.

    `accepts` is the type that the JSON Schema shows for both forms together.
    """

    def expand(value: Any) -> Any:
        return {key: value} if isinstance(value, str) else value

    return BeforeValidator(expand, json_schema_input_type=accepts)


def job_folder(info: ValidationInfo) -> Path:
    """Return the folder of the job file being read, which its relative paths start from."""
    context = info.context or {}
    return context.get("folder") or Path.cwd()


def _make_absolute(path: str, info: ValidationInfo) -> str:
    if not path.strip():
        raise ValueError("the path is empty")
    if "\0" in path:
        raise ValueError("the path holds a NUL; in double quotes, write a backslash twice")
    if "://" in path:
        return path
    return str(job_folder(info) / os.path.expanduser(path))


JobPath = Annotated[str, AfterValidator(_make_absolute)]
"""A path or glob as written in the job file, made absolute. A URL stays as it is."""


def function_name(function: str | Callable[..., Any]) -> str:
    """Return a user's function as `module:name`. A reference in that form stays as it is."""
    if isinstance(function, str):
        return function
    named = getattr(function, "func", function)
    name = getattr(named, "__qualname__", type(named).__qualname__)
    return f"{named.__module__}:{name}"


def _check_function(value: Any) -> Any:
    if not isinstance(value, str) and not callable(value):
        raise ValueError("write package.module:function or file.py:function")
    return value


UserFunction = Annotated[
    str | Callable[..., Any],
    PlainValidator(_check_function, json_schema_input_type=str),
    PlainSerializer(function_name, return_type=str, when_used="json"),
]
"""A function of the user's: by its name in a job file, or from Python the function itself."""
