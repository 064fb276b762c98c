"""Loading users' own recipes and filters."""

import importlib
import importlib.util
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from ..schemas.errors import BadInput
from .hashing import digest


@cache
def load_function(reference: str, folder: Path) -> Callable[..., Any]:
    """`package.module:function`, or `file.py:function` with the file relative to `folder`."""
    place, _, name = reference.rpartition(":")
    if not place or not name.isidentifier():
        raise BadInput(f"'{reference}': write package.module:function or file.py:function")
    try:
        module = (
            _from_file(folder / place) if place.endswith(".py") else importlib.import_module(place)
        )
    except Exception as error:
        raise BadInput(f"'{reference}' cannot be loaded: {type(error).__name__}: {error}") from None
    function = getattr(module, name, None)
    if not callable(function):
        raise BadInput(f"'{reference}': {place} has no function '{name}'")
    return function


def _from_file(path: Path) -> object:
    spec = importlib.util.spec_from_file_location(f"rolecast_plugin_{digest(str(path))}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
