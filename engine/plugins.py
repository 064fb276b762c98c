"""Loading users' own recipes and filters."""

import importlib
import inspect
import sys
import traceback
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from ..schemas.errors import BadInput
from .hashing import digest
from .submitted_paths import on_this_node

_USERS_FILES: set[str | None] = set()
_INSTALL_FOLDERS = {"site-packages", "dist-packages"}
_SOURCE_BY_MODULE: dict[ModuleType, bytes] = {}
"""The code that each of the user's modules had when it was last run."""


def load_function(reference: str, folder: Path) -> Callable[..., Any]:
    """Load `package.module:function`, or `file.py:function` with the file under `folder`."""
    module_name, _, name = reference.rpartition(":")
    if not module_name or not name.isidentifier():
        raise BadInput(f"'{reference}': write package.module:function or file.py:function")
    try:
        if module_name.endswith(".py"):
            path = on_this_node(folder / module_name)
            module = _import_file(path, path.read_bytes())
        else:
            module = _import_module(module_name)
    except Exception as error:
        raise BadInput(f"'{reference}' cannot be loaded: {type(error).__name__}: {error}") from None
    function = getattr(module, name, None)
    if not callable(function):
        raise BadInput(f"'{reference}': {module_name} has no function '{name}'")
    _USERS_FILES.add(getattr(module, "__file__", None))
    return function


def source_digest(reference: str, folder: Path) -> str:
    """Hash the name of a function that `load_function` loads, and the file that defines it."""
    return digest(reference.rpartition(":")[2], read_source(reference, folder).hex())


def read_source(reference: str, folder: Path) -> bytes:
    """Return the file that defines a function which `load_function` loads."""
    function = inspect.unwrap(load_function(reference, folder))
    file = getattr(inspect.getmodule(function), "__file__", None)
    return Path(file).read_bytes().replace(b"\r\n", b"\n") if file else b""


def check_parameters(function: Callable[..., Any], reference: str, *names: str) -> None:
    """Raise `BadInput` unless the function can be called with these positional arguments."""
    try:
        inspect.signature(function).bind(*names)
    except TypeError:
        raise BadInput(f"'{reference}' must take the arguments ({', '.join(names)})") from None


def is_installed(file: Path) -> bool:
    """Whether a module's file came from a package manager, and so is not the user's own."""
    return not _INSTALL_FOLDERS.isdisjoint(file.parts)


def user_code_error(error: Exception) -> BadInput | None:
    """Return the error with its file and line, if it came through a user's own code."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.filename in _USERS_FILES:
            where = f"{frame.filename}:{frame.lineno}: in {frame.name}"
            return BadInput(f"{where}: {type(error).__name__}: {error}")
    return None


def _import_module(name: str) -> ModuleType:
    """Import a module. If it is the user's and has been edited since, run it again."""
    module = importlib.import_module(name)
    path = Path(getattr(module, "__file__", None) or "")
    if name == "__main__" or path.suffix != ".py" or is_installed(path):
        return module
    source = path.read_bytes()
    if _SOURCE_BY_MODULE.setdefault(module, source) != source:
        # `importlib.reload` trusts its bytecode after an edit of the same size in the same second.
        exec(compile(source, path, "exec"), vars(module))
        _SOURCE_BY_MODULE[module] = source
    return module


@cache
def _import_file(path: Path, source: bytes) -> ModuleType:
    """Run a file as a module, once for each content that it has, so that an edit takes effect."""
    module = ModuleType(f"rolecast_plugin_{digest(str(path))}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    exec(compile(source, path, "exec"), vars(module))
    return module
