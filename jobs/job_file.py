"""Reading a job file, with mistakes reported by line."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from ..engine.text.yaml_file import YamlFile, describe_error
from ..engine.text.yaml_loader import JobLoader, PastLimit, Scalar
from ..schemas.errors import BadInput
from ..schemas.job import Job

JobLike = Job | Mapping[str, Any] | str | Path
"""A job, its keys, or the path of its file."""


def load_job(job: JobLike, overrides: Sequence[str] = ()) -> Job:
    """Read and check the job in a YAML or JSON file, or in a dict. A `Job` is returned as is.

    Each override is `key.path=value`, with a YAML value. Mistakes raise `BadInput`, which names
    their lines.
    """
    if isinstance(job, Job | Mapping):
        if overrides:
            raise BadInput("overrides apply to a job file; change a Job with model_copy")
        return job if isinstance(job, Job) else _from_keys(job)
    path = Path(job)
    file = YamlFile(path, "job file", "`rolecast init` writes one.")
    if not isinstance(file.data, dict):
        raise BadInput(f"{path}: a job file needs the keys output, sources and teacher")
    overridden_recipes = () if "recipes" in file.data else _recipes_named_in(overrides)
    for override in overrides:
        _apply_override(file.data, override)
    location = {"folder": path.absolute().parent, "file": path.absolute()}
    return file.validate(Job, location | {"overridden_recipes": overridden_recipes})


def _recipes_named_in(overrides: Sequence[str]) -> tuple[str, ...]:
    """Return the recipes that overrides reach into, or none if one gives the whole list."""
    key_paths = [override.partition("=")[0].split(".") for override in overrides]
    if ["recipes"] in key_paths:
        return ()
    return tuple(dict.fromkeys(keys[1] for keys in key_paths if keys[0] == "recipes"))


def _from_keys(keys: Mapping[str, Any]) -> Job:
    try:
        return Job.model_validate(_with_paths_as_text(dict(keys)))
    except ValidationError as error:
        raise BadInput("\n".join(dict.fromkeys(map(describe_error, error.errors())))) from None


def _with_paths_as_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_paths_as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_paths_as_text(item) for item in value]
    return str(value) if isinstance(value, Path) else value


def _apply_override(data: dict[str, Any], override: str) -> None:
    """Set the key that `key.path=value` names, and add any missing sections above it."""
    key_path, equals, value_text = override.partition("=")
    if not equals or not key_path:
        raise BadInput(f"--set {override}: write key.path=value")
    *parent_keys, last_key = key_path.split(".")
    if parent_keys[:1] == ["recipes"] and "recipes" not in data:
        # These stand in until the output's own default recipes are known.
        default_recipes = Job.model_fields["recipes"].default.chosen()
        data["recipes"] = {name: {} for name in default_recipes}
    try:
        parent: Any = data
        for key in parent_keys:
            if isinstance(parent, dict) and _is_unset(parent.get(key)):
                parent[key] = {}
            parent = parent[_subscript(parent, key)]
        value = yaml.load(value_text, JobLoader)
        parent[_subscript(parent, last_key)] = value
    except PastLimit as error:
        raise BadInput(f"--set {key_path}: {error.problem}") from None
    except (yaml.YAMLError, OverflowError):
        raise BadInput(f"--set {key_path}: the value is not valid YAML; put it in quotes") from None
    except (IndexError, TypeError, ValueError):
        raise BadInput(f"--set {key_path}: the job file has no such place") from None


def _is_unset(value: Any) -> bool:
    return value is None or (isinstance(value, Scalar) and value.value is None)


def _subscript(container: Any, key: str) -> int | str:
    return int(key) if isinstance(container, list) else key
