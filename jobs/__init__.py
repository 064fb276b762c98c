"""The Python API, with one function for each command.

Those that take a job accept a `Job` or a job file's path.
"""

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
    "run",
    "serve",
    "sheets",
    "status",
    "submit",
    "train",
]
