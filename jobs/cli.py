"""The command line: each command calls the function of its name, and prints the result."""

import io
import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ..engine.progress import ignore_stderr_errors
from ..engine.stopping import default_signals, finish_before_stopping, stop_at_once
from ..schemas.job import Job
from .cast import cast
from .chat import chat
from .demo import DEFAULT_FOLDER, NEXT_STEPS, closing_words, set_up_demo
from .diff import diff
from .exit_codes import exit_on_failure
from .export import DTYPES, FORMATS, export
from .filter import filter_file
from .generate import generate
from .init import init
from .job_file import load_job
from .judge import judge
from .plan import plan
from .report import report
from .run import run_stages
from .sheets import ratings, sheets
from .status import status
from .submit import STAGES, submit
from .train import train

app = typer.Typer(
    help="Teach language models to play characters, from one job file.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    # A traceback with local variables could show an API key.
    pretty_exceptions_enable=False,
)

JobFile = Annotated[Path, typer.Argument(metavar="JOB", help="The job file.")]
Sources = Annotated[
    list[str], typer.Argument(metavar="SOURCE...", help="Source files, folders or globs.")
]
Overrides = Annotated[
    list[str],
    typer.Option(
        "--set",
        metavar="KEY.PATH=VALUE",
        help="Override a key of the job file with a YAML value. May be repeated.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
SameModel = Annotated[
    bool,
    typer.Option(
        "--same-model",
        help="Where it cannot be told which model a server has, take it for the one whose replies "
        "are stored under that name. This is remembered.",
    ),
]


def main() -> None:
    """Run the command that the arguments name."""
    # A name that the console cannot show must not end a command.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    ignore_stderr_errors()
    with finish_before_stopping(), exit_on_failure(), stop_at_once():
        app(prog_name="rolecast")


def _print_version(requested: bool) -> None:
    if requested:
        from importlib.metadata import version

        print(f"rolecast {version('rolecast')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", help="Print the version.", callback=_print_version),
    ] = False,
) -> None:
    pass


@app.command("demo")
def _demo(
    folder: Annotated[
        Path,
        typer.Argument(
            metavar="[OUT]", help="The folder for the play, its job file and the output."
        ),
    ] = DEFAULT_FOLDER,
    overrides: Overrides = [],
) -> None:
    """Run the whole pipeline on a bundled play, with small local models and no key."""
    job = set_up_demo(folder, overrides)
    _run_and_print(job)
    print(closing_words(job), end="\n\n")
    print(NEXT_STEPS.format(job=folder / "job.yaml"))


@app.command("init")
def _init(
    sources: Sources,
    job: Annotated[Path, typer.Option(help="Where to write the job file.")] = Path("job.yaml"),
) -> None:
    """Write a commented job file for some sources."""
    path = init(sources, job)
    print(f"Wrote {path}. Name your teacher in it, then: rolecast plan {job}")


@app.command("cast")
def _cast(
    sources: Sources,
    as_json: AsJson = False,
    output: Annotated[
        str | None,
        typer.Option(
            help="Also write the tables characters/ and lines/ in this folder, which must not be "
            "one that generate writes to."
        ),
    ] = None,
    overrides: Overrides = [],
) -> None:
    """Show how sources are read, and who speaks how much.

    Give a job file in place of the sources to apply its aliases. The JSON is a list of every
    speaker's work, name, aliases and speeches.
    """
    result = cast(sources, output, overrides)
    print(result.json() if as_json else result)


@app.command("plan")
def _plan(
    job: JobFile, as_json: AsJson = False, same_model: SameModel = False, overrides: Overrides = []
) -> None:
    """Estimate the remaining cost of generating and judging, without spending anything."""
    result = plan(load_job(job, overrides), same_model=same_model)
    print(result.json() if as_json else result)


@app.command("generate")
def _generate(
    job: JobFile,
    preview: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Make only N samples for each character and recipe, under OUT/preview. The full "
            "run reuses their replies.",
        ),
    ] = None,
    redraft: Annotated[
        bool,
        typer.Option(
            "--redraft",
            help="Draft the profiles again, and take up the current built-in templates. This may "
            "buy every sample again.",
        ),
    ] = False,
    same_model: SameModel = False,
    overrides: Overrides = [],
) -> None:
    """Generate the samples, buying only the replies that are not yet stored."""
    print(
        generate(load_job(job, overrides), preview=preview, redraft=redraft, same_model=same_model)
    )


@app.command("train")
def _train(
    job: JobFile,
    student: Annotated[
        list[str], typer.Option(help="Train only this student. May be repeated.")
    ] = [],
    overrides: Overrides = [],
) -> None:
    """Train the students on the samples."""
    print(train(load_job(job, overrides), students=student))


@app.command("judge")
def _judge(job: JobFile, same_model: SameModel = False, overrides: Overrides = []) -> None:
    """Score students and other candidates on held-out samples."""
    print(judge(load_job(job, overrides), same_model=same_model))


@app.command("sheets")
def _sheets(
    job: JobFile,
    output: Annotated[
        Path,
        typer.Option(
            help="The folder for the sheets. Nothing is overwritten: running again adds files "
            "with the next numbers."
        ),
    ],
    raters: Annotated[
        int, typer.Option(help="The number of people, each of whom gets their own sheets.")
    ] = 1,
    questions: Annotated[
        int,
        typer.Option(
            help="The questions to rate for each pair of candidates. 0 leaves the rating sheets "
            "out."
        ),
    ] = 100,
    audit: Annotated[
        int,
        typer.Option(
            help="The samples to audit, drawn from all splits. 0 leaves the audit sheets out."
        ),
    ] = 100,
    overrides: Overrides = [],
) -> None:
    """Write blind spreadsheets, on which people rate replies and audit samples."""
    loaded_job = load_job(job, overrides)
    paths = sheets(loaded_job, output, raters=raters, questions=questions, audit=audit)
    print(*paths, sep="\n")


@app.command("ratings")
def _ratings(
    job: JobFile,
    files: Annotated[
        list[Path],
        typer.Argument(metavar="SHEET...", help="The filled sheets, or folders of them."),
    ],
    as_json: AsJson = False,
    overrides: Overrides = [],
) -> None:
    """Read filled sheets, and show win rates, the audit and agreement with the LLM judge."""
    result = ratings(load_job(job, overrides), files)
    print(json.dumps(asdict(result), indent=2) if as_json else result)


@app.command("report")
def _report(
    job: JobFile,
    preview: Annotated[
        bool,
        typer.Option(
            "--preview",
            help="Show the preview even if the output has a full run. Its cost for a kept sample "
            "is then not shown.",
        ),
    ] = False,
    unfinished: Annotated[
        bool,
        typer.Option(
            "--unfinished",
            help="Show what a stopped run left in OUT/unfinished, and write it there.",
        ),
    ] = False,
    overrides: Overrides = [],
) -> None:
    """Write OUT/report.html, which shows the samples, costs and scores."""
    print(report(load_job(job, overrides), preview=preview, unfinished=unfinished))


@app.command("run")
def _run(job: JobFile, same_model: SameModel = False, overrides: Overrides = []) -> None:
    """Generate, train, judge and report."""
    _run_and_print(load_job(job, overrides), same_model=same_model)


@app.command("submit")
def _submit(
    address: Annotated[
        str, typer.Option(metavar="URL", help="The address of the head node's dashboard.")
    ],
    job: Annotated[
        Path | None,
        typer.Argument(metavar="[JOB]", help="The job file, unless you attach or stop."),
    ] = None,
    stage: Annotated[
        str, typer.Argument(metavar="[STAGE]", help=f"The stage to run: {', '.join(STAGES)}.")
    ] = "run",
    options: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- OPTION...]", help="Options to pass to the stage."),
    ] = None,
    shared: Annotated[
        list[Path],
        typer.Option(
            metavar="FOLDER",
            help="Upload nothing under this folder, which the head has at the same path. May be "
            "repeated.",
        ),
    ] = [],
    detach: Annotated[
        bool, typer.Option("--detach", help="Print the job's id and return without waiting.")
    ] = False,
    attach: Annotated[
        str | None,
        typer.Option(
            metavar="ID",
            help="Show a job's log from its start, and follow it. Ctrl-C leaves it running.",
        ),
    ] = None,
    stop: Annotated[
        str | None,
        typer.Option(
            metavar="ID",
            help="Stop a job as Ctrl-C stops a local run: replies in flight are stored, finished "
            "work is published, and the exit code is 3.",
        ),
    ] = None,
    overrides: Overrides = [],
) -> None:
    """Run a stage on a Ray cluster."""
    # A dropped connection ends this command, and leaves the job running.
    with default_signals():
        submission = submit(
            load_job(job, overrides) if job else None,
            stage,
            address=address,
            options=options or (),
            shared=shared,
            detach=detach,
            attach=attach,
            stop=stop,
        )
    if submission.exit_code is None:
        print(submission.id)
    sys.exit(submission.exit_code)


@app.command("chat")
def _chat(
    job: JobFile,
    character: Annotated[
        str | None,
        typer.Option(
            help="Whom to talk to, as Name or Work/Name, or as a character_id for one in several "
            "languages. The default is the first of the student's characters key, or else "
            "its character with the most speeches."
        ),
    ] = None,
    student: Annotated[
        str | None,
        typer.Option(
            help="The student that answers, or NAME-base for its base model. The default is the "
            "first student."
        ),
    ] = None,
    dtype: Annotated[
        str, typer.Option(help="The precision, as for a local model. int8 is for CPUs.")
    ] = "auto",
    overrides: Overrides = [],
) -> None:
    """Talk to a character, as a student plays them."""
    with default_signals():
        chat(load_job(job, overrides), character, student, dtype=dtype)


@app.command("status")
def _status(job: JobFile, as_json: AsJson = False, overrides: Overrides = []) -> None:
    """Show stored replies, spending, published rows and open batches.

    It reads only the output's files, so it works during a run and asks no provider.
    """
    result = status(load_job(job, overrides))
    print(json.dumps(asdict(result), indent=2, default=str) if as_json else result)


@app.command("diff")
def _diff(
    job: JobFile,
    before: Annotated[
        str | None,
        typer.Argument(metavar="RUN", help="The run to compare from, by the start of its id."),
    ] = None,
    after: Annotated[
        str | None,
        typer.Argument(metavar="RUN", help="The run to compare to. The default is the latest."),
    ] = None,
    as_json: AsJson = False,
    overrides: Overrides = [],
) -> None:
    """Show which samples were added, removed and changed between two runs, and why.

    By default these are the last two runs of generate that differ, leaving out previews and
    unfinished work. The JSON has the samples' ids.
    """
    result = diff(load_job(job, overrides), before, after)
    print(result.json() if as_json else result)


@app.command("export")
def _export(
    job: JobFile,
    format: Annotated[str, typer.Option(help=f"The format to write: {', '.join(FORMATS)}.")],
    output: Annotated[
        str,
        typer.Option(
            metavar="PATH", help="A local folder that is new, empty or an earlier export."
        ),
    ],
    student: Annotated[
        str | None, typer.Option(help="For merged: the student, if the job has several.")
    ] = None,
    character: Annotated[
        str | None,
        typer.Option(
            help="For merged: whom the Modelfile plays, as Name or Work/Name. A per_character "
            "student needs this to choose the adapter."
        ),
    ] = None,
    dtype: Annotated[
        str | None,
        typer.Option(
            help=f"For merged: the weights' type, one of {', '.join(DTYPES)}. The default is "
            "float32. 16 bits halve memory and disk, and round away some of the adapter's "
            "change."
        ),
    ] = None,
    overrides: Overrides = [],
) -> None:
    """Write the samples, cards or a merged model for other programs."""
    loaded_job = load_job(job, overrides)
    result = export(loaded_job, format, output, student=student, character=character, dtype=dtype)
    print(result)


@app.command("filter")
def _filter(
    file: Annotated[Path, typer.Argument(help="A chat file in JSON Lines, JSON or Parquet.")],
    output: Annotated[
        str,
        typer.Option(
            help="The folder for the tables samples/ and rejects/. Only tables that this command "
            "wrote are replaced."
        ),
    ],
    job: Annotated[
        Path | None, typer.Option(help="Use the filter settings of this job file.")
    ] = None,
    same_model: SameModel = False,
) -> None:
    """Apply the filters to any chat file."""
    print(filter_file(file, output, job=job, same_model=same_model))


def _run_and_print(job: Job, *, same_model: bool = False) -> None:
    """Run all stages, and print each one's result as soon as it ends."""
    for result in run_stages(job, same_model=same_model):
        if result.report:
            latest = f"Report: {result.report}"
        else:
            latest = result.summary or result.training or result.generated
        print(latest, end="\n\n", flush=True)
