"""Describing a function by what it does, so that only an edit changes its digest.

A notebook's function has no file to hash, and its cell's name and number differ from run to run. So
it counts by its compiled code, and by the values and the user's other functions that it refers to.
"""

import dis
import inspect
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import fields, is_dataclass
from datetime import date
from enum import Enum
from functools import partial
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, cast

import numpy as np
from pydantic import BaseModel

_INSTALL_FOLDERS = {"site-packages", "dist-packages"}
_KNOWN_BY_REPR = (int, float, complex, bytes, range, date, Enum, PurePath, type(None))
# These follow the layout of the source's lines.
_LAYOUT_INSTRUCTIONS = {"NOP", "EXTENDED_ARG"}


def describe_function(function: object) -> list[str]:
    """Return texts that are equal for two definitions of one function, in any process.

    Of a library's object, such as a client or a model, only the type counts.
    """
    return list(_describe(function, {}))


def is_installed(file: Path) -> bool:
    """Whether a module's file came from a package manager, and so is not the user's own."""
    return not _INSTALL_FOLDERS.isdisjoint(file.parts)


def is_users_module(name: str | None) -> bool:
    """Whether a module is the user's: a notebook, a script, or a file that is not installed."""
    package = (name or "").partition(".")[0]
    if package == "rolecast" or package in sys.stdlib_module_names:
        return False
    file = getattr(sys.modules.get(name or ""), "__file__", None)
    return name == "__main__" or file is None or not is_installed(Path(file))


def _describe(value: object, seen: dict[int, object]) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, _KNOWN_BY_REPR):
        yield repr(value)
    elif id(value) in seen:
        yield "as above"
    else:
        # Whether two equal constants are one object is up to the compiler.
        if not isinstance(value, tuple | frozenset):
            seen[id(value)] = value
        yield "("
        for part in _parts(value, seen):
            yield from _describe(part, seen)
        yield ")"


def _parts(value: object, seen: dict[int, object]) -> list[object]:
    """Return the values by which this one counts."""
    match value:
        case list() | tuple():
            return list(value)
        case set() | frozenset():
            return [*sorted(list(_describe(item, dict(seen))) for item in value)]
        case dict():
            return list(value.items())
        case re.Pattern():
            return [value.pattern, value.flags]
        case ModuleType():
            return [value.__name__]
        case partial():
            return [value.func, value.args, value.keywords]
        case MethodType():
            return [value.__func__, value.__self__]
        case staticmethod() | classmethod():
            return [value.__func__]
        case property():
            return [value.fget]
        case CodeType():
            return _instructions(value)
        case FunctionType() if is_users_module(value.__globals__.get("__name__")):
            return _function_parts(value)
        case type():
            return _class_parts(value)
        case np.ndarray():
            return [value.tolist()]
    return _object_parts(value)


def _function_parts(function: FunctionType) -> list[object]:
    code = function.__code__
    names = [name for name in dict.fromkeys(_global_names(code)) if name in function.__globals__]
    enclosed = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The variable has no value yet.
            enclosed.append(cell.cell_contents)
    return [
        _instructions(code),
        [function.__globals__[name] for name in names],
        enclosed,
        function.__defaults__,
        function.__kwdefaults__,
        vars(function),
    ]


def _instructions(code: CodeType) -> list[object]:
    parts: list[object] = []
    for instruction in dis.get_instructions(code):
        if instruction.opname not in _LAYOUT_INSTRUCTIONS:
            parts += [instruction.opname, instruction.argval]
    return parts


def _global_names(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield instruction.argval
        elif isinstance(instruction.argval, CodeType):
            yield from _global_names(instruction.argval)


def _class_parts(cls: type) -> list[object]:
    if not is_users_module(cls.__module__):
        return [cls.__qualname__]
    if issubclass(cls, BaseModel):
        return [cls.model_json_schema()]
    members = {
        name: member
        for name, member in vars(cls).items()
        if isinstance(member, FunctionType) or not name.startswith(("__", "_abc_"))
    }
    return [cls.__bases__, members]


def _object_parts(value: object) -> list[object]:
    if hasattr(type(value), "__arrow_c_stream__"):
        import polars as pl  # `status` must start quickly, and needs none of it.

        with suppress(TypeError, ValueError, pl.exceptions.PolarsError):
            return [pl.DataFrame(cast(Any, value)).rows()]
    if wrapped := inspect.getattr_static(value, "__wrapped__", None):
        return [wrapped]
    if inspect.isroutine(value):
        return [getattr(value, "__qualname__", "")]
    if is_dataclass(value):
        # A field that a later release adds to `Traits` is no edit of the user's.
        given = [(field, getattr(value, field.name, None)) for field in fields(value)]
        return [type(value), {field.name: it for field, it in given if it is not field.default}]
    if isinstance(value, BaseModel) or is_users_module(type(value).__module__):
        return [type(value), getattr(value, "__dict__", None)]
    return [type(value)]
