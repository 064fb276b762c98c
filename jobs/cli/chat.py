"""The arguments and help of `rolecast chat`."""

from typing import Annotated

import typer

from ...engine.stopping import default_signals
from ..chat import chat
from ..job_file import load_job
from .options import JobFile, Overrides

AnsweringStudent = Annotated[
    str | None,
    typer.Option(
        help="The student that answers, or NAME-base for its base model. The default is the "
        "first student."
    ),
]
Precision = Annotated[
    str, typer.Option(help="The precision, as for a local model. int8 is for CPUs.")
]
ShowThoughts = Annotated[
    bool,
    typer.Option(
        "--thoughts",
        help="Show the character's `<thought>` passages, which may hold what they would not say.",
    ),
]


def chat_command(
    job: JobFile,
    character: Annotated[
        str | None,
        typer.Option(
            help="Whom to talk to, as Name or Work/Name, or as a character_id for one in several "
            "languages. The default is the first of the student's characters key, or else "
            "its character with the most speeches."
        ),
    ] = None,
    student: AnsweringStudent = None,
    dtype: Precision = "auto",
    thoughts: ShowThoughts = False,
    overrides: Overrides = [],
) -> None:
    """Talk to a character, as a student plays them.

    Each line is a turn, so input can be piped; the greeting then goes to stderr. The oldest
    exchanges are dropped when the context fills. `/retry` draws the last reply again, `/undo` takes
    back a turn, `/new` starts again, `/character NAME` does so with someone else, and `/compare`
    shows the base model's reply under each of the student's.
    """
    with default_signals():
        chat(load_job(job, overrides), character, student, dtype=dtype, thoughts=thoughts)
