"""Loading users' own recipes and filters, and sending those of a notebook to the workers."""

import importlib
import inspect
import pickle
import sys
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

from ..schemas.errors import BadInput
from ..schemas.section import function_name
from .function_digest import describe_function, is_installed, is_users_module
from .hashing import digest
from .submitted_paths import on_this_node

_USERS_FILES: set[str | None] = set()
# Code from `python -c` or `exec` has the same file name as the methods that dataclasses write.
_DATACLASS_INIT = ("<string>", "__init__")
_SOURCE_BY_MODULE: dict[ModuleType, bytes] = {}
"""The code that each of the user's modules had when it was last run."""


Reference = str | Callable[..., Any]
"""`package.module:function`, `file.py:function`, or the function itself."""


@dataclass(frozen=True)
class _PortableFunction:
    """A function that is pickled with its code, so that a worker need not import it."""

    func: Callable[..., Any]
    """Named as in a `partial`, so that `function_name` looks inside both."""

    def __call__(self, *arguments: Any) -> Any:
        return self.func(*arguments)

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[bytes]]:
        return _unpickle, (self._pickled,)

    @cached_property
    def _pickled(self) -> bytes:
        import cloudpickle

        module = inspect.getmodule(getattr(self.func, "func", self.func))
        with ExitStack() as stack:
            if module and is_users_module(module.__name__):
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
            try:
                return cloudpickle.dumps(self.func)
            except Exception as error:
                raise BadInput(
                    f"'{function_name(self.func)}' cannot be sent to Ray's workers ({error}). "
                    "Create that object inside the function, or set ROLECAST_EXECUTOR=inline."
                ) from None


def portable(reference: Reference, folder: Path) -> Reference:
    """Return a reference in a form that a worker can load. Its `__main__` is not the user's."""
    if isinstance(reference, str) and not reference.startswith("__main__:"):
        return reference
    return _PortableFunction(load_function(reference, folder))


def load_function(reference: Reference, folder: Path) -> Callable[..., Any]:
    """Return the function that a reference names. A `file.py` is sought under `folder`."""
    if isinstance(reference, _PortableFunction):
        return reference.func
    if not isinstance(reference, str):
        _USERS_FILES.add(_file_of(reference))
        return reference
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
    _USERS_FILES.add(getattr(module, "__file__", None) or _file_of(function))
    return function


def source_digest(reference: Reference, folder: Path) -> str:
    """Hash a function's `read_source`, and the name by which a job file refers to it."""
    name = reference.rpartition(":")[2] if isinstance(reference, str) else ""
    return digest(name, read_source(reference, folder).hex())


def read_source(reference: Reference, folder: Path) -> bytes:
    """Return the file that defines a named function, or else a description of what it does.

    The rest of a script or a notebook is no part of a function that is given as itself.
    """
    function = load_function(reference, folder)
    file = getattr(inspect.getmodule(inspect.unwrap(function)), "__file__", None)
    if file and isinstance(reference, str):
        return Path(file).read_bytes().replace(b"\r\n", b"\n")
    return "\n".join(describe_function(function)).encode(errors="backslashreplace")


def check_parameters(function: Callable[..., Any], reference: str, *names: str) -> None:
    """Raise `BadInput` unless the function can be called with these positional arguments."""
    try:
        inspect.signature(function).bind(*names)
    except TypeError:
        raise BadInput(f"'{reference}' must take the arguments ({', '.join(names)})") from None


def user_code_error(error: Exception) -> BadInput | None:
    """Return the error with its file and line, if it came through a user's own code."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.filename in _USERS_FILES and (frame.filename, frame.name) != _DATACLASS_INIT:
            where = f"{frame.filename}:{frame.lineno}: in {frame.name}"
            return BadInput(f"{where}: {type(error).__name__}: {error}")
    return None


def _file_of(function: Callable[..., Any]) -> str | None:
    """Return the name that a traceback gives a function's file, or its cell of a notebook."""
    function = inspect.unwrap(getattr(function, "func", function))
    code = getattr(function if inspect.isroutine(function) else function.__call__, "__code__", None)
    return code.co_filename if code else None


@lru_cache(maxsize=32)
def _unpickle(pickled: bytes) -> Callable[..., Any]:
    """Every shard carries the function, and a worker's shards share one copy of it."""
    return pickle.loads(pickled)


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
