"""Reading a job file, with mistakes reported by line."""

import codecs
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from ..schemas.errors import BadInput
from ..schemas.job import Job
from .job_yaml import JobLoader, PastLimit, Scalar, resolve_scalars

JobLike = Job | str | Path
"""A job, or the path of its file."""

_MAX_ERRORS_SHOWN = 5
_UTF16_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
# Text copied from a web page has no-break spaces here. Those inside a value are the user's own.
_INDENT_OR_SPACE_AFTER_COLON = re.compile(r"^[ \xa0-]+|:\xa0+", re.MULTILINE)
_HINTS_BY_YAML_PROBLEM = {
    "character '\\t'": "indent with spaces",
    "character '`'": "remove the code fence",
}


def load_job(job: JobLike, overrides: Sequence[str] = ()) -> Job:
    """Read and check the job in a YAML or JSON file. A `Job` is returned as it is.

    Each override is `key.path=value`, with a YAML value. Mistakes raise `BadInput`, which names
    their lines.
    """
    if isinstance(job, Job):
        if overrides:
            raise BadInput("overrides apply to a job file; change a Job with model_copy")
        return job
    path = Path(job)
    data, root = _parse_yaml(path)
    for override in overrides:
        _apply_override(data, override)
    context = {"folder": path.absolute().parent, "file": path.absolute()}
    try:
        return Job.model_validate(resolve_scalars(data, Job), context=context)
    except ValidationError as error:
        messages = [_format_error(details, path, root) for details in error.errors()]
        distinct_messages = list(dict.fromkeys(messages))
        raise BadInput("\n".join(distinct_messages[:_MAX_ERRORS_SHOWN])) from None


def _parse_yaml(path: Path) -> tuple[dict[str, Any], yaml.Node]:
    """Return the file's data, and its tree of nodes, which know their lines."""
    try:
        loader = JobLoader(_read_text(path))
        root = loader.get_single_node()
        data = loader.construct_document(root) if root else None
    except OSError as error:
        raise BadInput(
            f"{path}: cannot read the job file ({error.strerror}). `rolecast init` writes one."
        ) from None
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(path, error) from None
    except (yaml.YAMLError, ValueError, OverflowError):
        raise BadInput(f"{path}: not a YAML job file. `rolecast init` writes one.") from None
    if root is None or not isinstance(data, dict):
        raise BadInput(f"{path}: a job file needs the keys output, sources and teacher")
    return data, root


def _read_text(path: Path) -> str:
    """Decode the file, and make ordinary spaces of the no-break ones that YAML's syntax needs."""
    content = path.read_bytes()
    try:
        text = content.decode("utf-16" if content.startswith(_UTF16_BOMS) else "utf-8-sig")
    except UnicodeDecodeError:
        import chardet

        # A wrong guess would put garbled descriptions into paid prompts, so it is only a hint.
        guess = chardet.detect(content, compat_names=False)["encoding"]
        hint = f" (it looks like {guess})" if guess else ""
        raise BadInput(f"{path}: not UTF-8{hint}; save the job file as UTF-8") from None
    return _INDENT_OR_SPACE_AFTER_COLON.sub(lambda match: match[0].replace("\xa0", " "), text)


def _syntax_error(path: Path, error: yaml.MarkedYAMLError) -> BadInput:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    problem = str(error.problem)
    if isinstance(error, PastLimit):
        return BadInput(f"{path}:{line}: {problem}; simplify the file")
    hints = [hint for text, hint in _HINTS_BY_YAML_PROBLEM.items() if text in problem]
    return BadInput(f"{path}:{line}: not valid YAML: {'; '.join([problem, *hints])}")


def _apply_override(data: dict[str, Any], override: str) -> None:
    """Set the key that `key.path=value` names, and add any missing sections above it."""
    key_path, equals, value_text = override.partition("=")
    if not equals or not key_path:
        raise BadInput(f"--set {override}: write key.path=value")
    *parent_keys, last_key = key_path.split(".")
    if parent_keys[:1] == ["recipes"] and "recipes" not in data:
        # Changing one default recipe must not drop the other.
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


def _format_error(details: ErrorDetails, path: Path, root: yaml.Node) -> str:
    """Word one of pydantic's errors as `file:line: key.path: message`."""
    location = list(details["loc"])
    if details["type"] == "missing":
        missing_key = location.pop()
        message = f"add the key '{missing_key}'"
    elif details["type"] == "model_type":
        message = "expected keys and values here"
    else:
        message = details["msg"].removeprefix("Value error, ")

    key_path = ".".join(str(step) for step in location if not _is_union_branch(step))
    if details["type"] == "unknown_key":
        # The error belongs to the section, but the line to show is the key's own.
        location.append(details.get("ctx", {})["key"])
    prefix = f"{key_path}: " if key_path else ""
    return f"{path}:{_line_number(root, location)}: {prefix}{message}"


def _is_union_branch(step: int | str) -> bool:
    """Return whether a step of a location is no key, but pydantic's name for a type it tried."""
    return "[" in str(step) or "constrained-" in str(step)


def _line_number(node: yaml.Node, location: list[Any]) -> int:
    """Return the line of the deepest step of a location that the file has."""
    line = node.start_mark.line
    for step in location:
        if isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if key.value == str(step):
                    line = key.start_mark.line
                    node = value
                    break
        elif isinstance(node, yaml.SequenceNode) and step in range(len(node.value)):
            node = node.value[step]
            line = node.start_mark.line
    return line + 1
