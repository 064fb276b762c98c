"""The command line. Each command imports what it needs, so that `--help` is instant."""

import errno
import json
import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ..schemas.errors import BadInput, StoppedEarly
from .loading import load_job

app = typer.Typer(
    help="Teach language models to play characters, from one job file.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    # A traceback with local variables could show an API key.
    pretty_exceptions_enable=False,
)

JobFile = Annotated[Path, typer.Argument(metavar="JOB", help="The job file.")]
Sources = Annotated[list[str], typer.Argument(metavar="SOURCE...", help="Files, folders or globs.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY.PATH=VALUE", help="Override a key of the job file."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def main() -> None:
    try:
        app(prog_name="rolecast")
    except BadInput as error:
        _leave(2, f"Error: {error}")
    except StoppedEarly as stop:
        if stop.result:
            print(stop.result)
        _leave(3, f"Stopped early: {stop}")
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        _leave(
            3, f"Stopped early: {error.strerror}. Stored replies are safe; make room and run again."
        )


@app.command()
def init(
    sources: Sources,
    job: Annotated[Path, typer.Option(help="Where to write the job file.")] = Path("job.yaml"),
) -> None:
    """Write a commented job file for some sources."""
    from .init import init

    print(f"Wrote {init(sources, job)}. Name your teacher in it, then: rolecast generate {job}")


@app.command()
def cast(
    sources: Sources,
    as_json: AsJson = False,
    output: Annotated[Path | None, typer.Option(help="Write characters/ and lines/ here.")] = None,
    overrides: Overrides = None,
) -> None:
    """Show who speaks and how much, in some sources or a job's."""
    from .cast import cast, cast_json, cast_text

    casting = cast(sources, output, overrides or ())
    print(cast_json(casting) if as_json else cast_text(casting))


@app.command()
def plan(job: JobFile, as_json: AsJson = False, overrides: Overrides = None) -> None:
    """Estimate what generating has still to cost. Spends nothing."""
    from .plan import plan

    planned = plan(load_job(job, overrides or ()))
    print(planned.json() if as_json else planned)


@app.command()
def generate(
    job: JobFile,
    preview: Annotated[
        int | None, typer.Option(metavar="N", help="Only N samples a shard, under OUT/preview.")
    ] = None,
    redraft: Annotated[
        bool, typer.Option("--redraft", help="Unpin profiles and templates; may buy all anew.")
    ] = False,
    overrides: Overrides = None,
) -> None:
    """Make the data set, buying only what the journal lacks."""
    from .generate import generate

    print(generate(load_job(job, overrides or ()), preview=preview, redraft=redraft))


@app.command()
def train(
    job: JobFile,
    student: Annotated[list[str] | None, typer.Option(help="Only this student.")] = None,
    overrides: Overrides = None,
) -> None:
    """Fit the students to the samples."""
    from .train import render_training, train

    print(render_training(train(load_job(job, overrides or ()), students=student or ())))


@app.command()
def status(job: JobFile, as_json: AsJson = False, overrides: Overrides = None) -> None:
    """Show progress and spending, from the output's files."""
    from .status import status

    found = status(load_job(job, overrides or ()))
    print(json.dumps(asdict(found), indent=2, default=os.fspath) if as_json else found)


def _leave(code: int, message: str) -> None:
    print(message, file=sys.stderr)
    sys.exit(code)
