"""Reading a user's YAML file into a section, with mistakes reported by line."""

import codecs
import re
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from ...schemas.errors import BadInput
from .yaml_loader import JobLoader, PastLimit, resolve_scalars

Shape = TypeVar("Shape", bound=BaseModel)

_MAX_ERRORS_SHOWN = 5
_UTF16_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
# Text copied from a web page has no-break spaces here. Those inside a value are the user's own.
_INDENT_OR_SPACE_AFTER_COLON = re.compile(r"^[ \xa0-]+|:\xa0+", re.MULTILINE)
_HINTS_BY_YAML_PROBLEM = {
    "character '\\t'": "indent with spaces",
    "but got '?'": "inside { } or [ ], put text that has a ? in quotes",
    "undefined alias": "put text that begins with * in quotes",
    "alphabetic or numeric": "put text that begins with * or & in quotes",
    "character '`'": "remove the code fence",
}


class YamlFile:
    """A parsed YAML or JSON file. In errors, `kind` says what it is, and `remedy` what to do."""

    def __init__(self, path: Path, kind: str, remedy: str) -> None:
        self._path = path
        try:
            loader = JobLoader(_read_text(path, kind))
            self._root = loader.get_single_node()
            self.data: Any = loader.construct_document(self._root) if self._root else None
        except OSError as error:
            raise BadInput(f"{path}: cannot read the {kind} ({error.strerror}). {remedy}") from None
        except yaml.MarkedYAMLError as error:
            raise _syntax_error(path, error) from None
        except (yaml.YAMLError, ValueError, OverflowError):
            raise BadInput(f"{path}: not a YAML {kind}. {remedy}") from None

    def validate(self, shape: type[Shape], context: dict[str, Any] | None = None) -> Shape:
        """Return `data` as a section, or raise `BadInput` with the lines of its first mistakes."""
        try:
            return shape.model_validate(resolve_scalars(self.data, shape), context=context)
        except ValidationError as error:
            messages = [
                _format_error(details, self._path, self._root) for details in error.errors()
            ]
            distinct_messages = list(dict.fromkeys(messages))
            raise BadInput("\n".join(distinct_messages[:_MAX_ERRORS_SHOWN])) from None


def _read_text(path: Path, kind: str) -> str:
    """Decode the file, and make ordinary spaces of the no-break ones that YAML's syntax needs."""
    content = path.read_bytes()
    try:
        text = content.decode("utf-16" if content.startswith(_UTF16_BOMS) else "utf-8-sig")
    except UnicodeDecodeError:
        import chardet

        # A wrong guess would put garbled descriptions into paid prompts, so it is only a hint.
        guess = chardet.detect(content, compat_names=False)["encoding"]
        hint = f" (it looks like {guess})" if guess else ""
        raise BadInput(f"{path}: not UTF-8{hint}; save the {kind} as UTF-8") from None
    return _INDENT_OR_SPACE_AFTER_COLON.sub(lambda match: match[0].replace("\xa0", " "), text)


def _syntax_error(path: Path, error: yaml.MarkedYAMLError) -> BadInput:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    problem = str(error.problem)
    if isinstance(error, PastLimit):
        return BadInput(f"{path}:{line}: {problem}; simplify the file")
    hints = [hint for text, hint in _HINTS_BY_YAML_PROBLEM.items() if text in problem]
    return BadInput(f"{path}:{line}: not valid YAML: {'; '.join([problem, *hints])}")


def _format_error(details: ErrorDetails, path: Path, root: yaml.Node | None) -> str:
    """Word one of pydantic's errors as `file:line: key.path: message`."""
    location = list(details["loc"])
    if details["type"] == "missing":
        location.pop()
    elif details["type"] == "unknown_key":
        # The error belongs to the section, but the line to show is the key's own.
        location.append(details.get("ctx", {})["key"])
    return f"{path}:{_line_number(root, location) if root else 1}: {describe_error(details)}"


def describe_error(details: ErrorDetails) -> str:
    """Word one of pydantic's errors as `key.path: message`."""
    location = list(details["loc"])
    if details["type"] == "missing":
        missing_key = location.pop()
        message = f"add the key '{missing_key}'"
    elif details["type"] == "model_type":
        message = "expected keys and values here"
    else:
        message = details["msg"].removeprefix("Value error, ")

    key_path = ".".join(str(step) for step in location if not _is_union_branch(step))
    return f"{key_path}: {message}" if key_path else message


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
