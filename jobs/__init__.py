"""The Python API, with one function for each command.

Those that take a job accept a `Job`, a dict of its keys, or a job file's path. Each is imported
when it is first used, since importing them all takes longer than `status` may.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .cast import cast
    from .chat import chat
    from .demo import demo
    from .diff import diff
    from .export import export
    from .filter import filter_file
    from .generate import generate
    from .init import init
    from .job_file import load_job
    from .judge import judge
    from .plan import plan
    from .report import report
    from .review import review
    from .run import run
    from .serve import serve
    from .sheets import ratings, sheets
    from .status import status
    from .submit import submit
    from .train import train

__all__ = [
    "cast",
    "chat",
    "demo",
    "diff",
    "export",
    "filter_file",
    "generate",
    "init",
    "judge",
    "load_job",
    "plan",
    "ratings",
    "report",
    "review",
    "run",
    "serve",
    "sheets",
    "status",
    "submit",
    "train",
]

# Each of the other functions is in the module of its own name.
_MODULES = {"filter_file": "filter", "load_job": "job_file", "ratings": "sheets"}


class _Package(ModuleType):
    """This package, in which a name stands for the function and never for its module."""

    def __getattr__(self, name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
        return getattr(import_module(f".{_MODULES.get(name, name)}", __name__), name)

    def __setattr__(self, name: str, value: Any) -> None:
        # Python sets each imported module on its package.
        if not (name in __all__ and isinstance(value, ModuleType)):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *__all__]


sys.modules[__name__].__class__ = _Package
