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
    """Estimate the remaining cost of generating and judging, without spending anything.

    It counts four bytes of a prompt as a token. Until a recipe has 30 stored replies, it assumes no
    rejects and replies of 35% of the output cap, plus any reasoning that the model has shown. It
    uses stand-ins for undrafted profiles, and the rules' cast for a novel that is not yet
    attributed. The `judge` row assumes typical lengths, and omits students' answers.

    The time is what `rpm`, `tpm` and `concurrency` allow at three seconds a request, a rough guess
    for a local model, and a day for each step in batch mode.
    """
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
    """Train the students on the samples.

    Retraining replaces only the files that `training.json` lists. Your own files stay, as does an
    edited `README.md`, but other weights belong in a subfolder. If another of rolecast's files is
    missing, damaged or edited, the student is unusable until this command redoes it, keeping the
    changed file as `FILE.kept-1`.

    Checkpoints lie in `OUT/students/.checkpoints` until training ends. Each is named by a hash of
    the samples, tokens, model, seed and settings, so a changed run never finds an old one. A model
    folder counts by its contents, and a Hugging Face model by its name and `revision`. A date that
    the chat template writes into the prompt is not a change.
    """
    print(train(load_job(job, overrides), students=student))


@app.command("judge")
def _judge(job: JobFile, same_model: SameModel = False, overrides: Overrides = []) -> None:
    """Score students and other candidates, and give a verdict on each.

    A second run loads no model, and local models are loaded one after another. Students with the
    same base and `retrieval` share the first one's base. A student that is out of date gets a
    warning, and one whose `model` or `revision` has changed is refused.

    Before anything is bought, it checks your files and labels. In playtests and further
    evaluations, a character who is kept out of training is reported under `unseen`, and the rest
    under `test`.
    """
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
    """Write blind spreadsheets, on which people rate replies and audit samples.

    The rating sheets need a run of `judge`, and take the questions that the LLM judge sees first.
    Rows show the `profile` and, as `facts`, any reference, source lines or plain answer to check
    against. `note` is for the rater, and is not read. Raters get the same items in different
    orders, and every candidate is A in half of its rows.
    """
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
    """Read filled sheets, and show win rates, the audit and agreement with the LLM judge.

    It reads `.xlsx`, and CSV with commas, semicolons or tabs in UTF-8, UTF-16 or a common Windows
    code page. Save `.xls`, `.ods` and `.numbers` as one of those. A workbook marks a reply that
    begins with `=` or `-` as text, but CSV cannot, so do not reopen a saved CSV in a spreadsheet.

    Raters may add a title, change columns, and sort or delete whole rows, as long as `item` and the
    answers remain. Letter case does not matter. Yes and no may also be `y` and `n`, `true` and
    `false`, `1` and `0`, or `是` and `否`, and a tie may be `draw`, `same` or `平`. Empty cells are
    left out. Any other answer, an unknown `item`, or two different answers of one rater are
    refused.

    A rater is a file's path without its suffix, so `ann.xlsx` and `ann.csv` are one person, and a
    renamed copy is a second. If you merge sheets, add a `rater` column. If replies have changed
    since a sheet was written, a student's wins are withdrawn, and others' get a warning.

    The JSON is also stored as `OUT/ratings.json`. Each share is a fraction of 1, and has an
    interval. `wins` is each candidate's share by split, where a tie is half a win, and an item
    counts once, as its raters' mean. `audit` is the share of yes, overall and by recipe;
    `all three` uses the rows that have every answer. `weights` identifies the students that were
    rated.

    `agreement` is how often two people, or a person and an LLM judge, answered alike. It is also
    given without ties, where chance is 50%. Identical replies are left out, and a verdict that
    flipped with the order is a tie. Krippendorff's nominal alpha stands beside it, with no
    interval: 1 is full agreement and 0 is chance, but it is near 0 whenever almost all answers are
    the same.
    """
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
    """Write OUT/report.html, which shows the samples, costs and scores.

    Targets are those of the present job file, and imported samples have none. Each reason for
    rejects has up to five examples. Costs are by step, over all runs; a kept sample's includes
    rejects and unused replies, but not judging. Losses are drawn for at most eight adapters a
    student.

    Characters get samples in turn, chosen by id, up to about 10,000 in all or 300 each. A large
    cast gets shortened text, and beyond about 5,000 characters some get no sample or are not
    listed.

    Overused phrases, up to five a character, have three words or more, and stand in at least three
    replies and 5% of them. They are sought in a reply's first 600 letters, or 200 in Chinese.
    Lengths are the median and the middle 80%. Both ignore thoughts, and come from about 30,000
    replies, 12 to 1,000 a character.

    A student's six worst replies are first those that lost in both orders, if the judge passed its
    checks, and then the lowest by ROUGE-L. The six worst interviews have the lowest mean rating.
    The page warns if a student learnt from samples that are no longer in `train`, or if scores rest
    on questions that are no longer held out.
    """
    print(report(load_job(job, overrides), preview=preview, unfinished=unfinished))


@app.command("run")
def _run(job: JobFile, same_model: SameModel = False, overrides: Overrides = []) -> None:
    """Generate, train, judge and report.

    It trains only if the job has students, and judges only if it has students, candidates,
    playtests or further evaluations. Before it spends, it checks the keys and URLs for judging, and
    that each student can be found.
    """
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
    """Run a stage on a Ray cluster.

    Ctrl-C stops a job that the same command started, as it would a local run, though Ray kills one
    that is still stopping after 30 minutes.

    A path that your machine lacks is sought on the head, and a relative `output` means the same
    absolute path as on your machine. The tables equal a local run's, except that a model folder is
    recorded by its absolute path.
    """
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
    """Talk to a character, as a student plays them.

    Each line is a turn, so input can be piped. `/new` forgets the conversation, and the oldest
    exchanges are dropped when the context fills.
    """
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

    It names the keys, sources and profiles behind the changes. Each run keeps its cost and job file
    in `OUT/runs/ID`, with secrets hidden, but no text of samples or sources.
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
    """Write the samples, cards or a merged model for other programs.

    An export replaces an earlier one only if it succeeds and `.rolecast-export.json` shows that no
    file was added or edited. It names works and models, but no path, address or key.

    Rows for trainers keep thoughts, and also carry `id`, `character`, `work`, `language`, `recipe`
    and `group`. `hf` adds `character_id`, `split`, `references`, `plain_answer`, `teacher` and
    `meta`.

    `preference` pairs a kept reply with each reply to the same prompt that was rejected as
    `ai_identity`, `refusal`, `third_person`, `speaks_for_user`, `prompt_leak`, `contradicts_label`
    or `out_of_style`. A good teacher gives few pairs.

    Each of the `cards` has the description, the exact system prompt, a catchphrase that can stand
    alone as its greeting, and up to five short `train` examples without thoughts or card markup.
    `extensions.rolecast` has the work, language, aliases and catchphrases.

    `merged` also holds the tokenizer and chat template of training, a model card,
    `system_prompts.json`, and a `Modelfile.CHARACTER_ID` for each character. A Modelfile has a
    `TEMPLATE` only if the chat template just puts fixed text between turns.
    """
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
    """Apply the filters to any chat file.

    Three optional fields of a row help. `character` enables label cleaning, `third_person` and
    `shared_reply`; duplicates are sought within a character, or else within a system prompt.
    `language` or `lang` is the expected language, which is otherwise taken from the questions and
    system prompt. `machine: true` lets the speaker be an AI. Alpaca's `history` is not checked, and
    a row in no known layout is rejected as `unreadable`.

    Rows are written whole, with a field of mixed types as JSON text. Rejects gain `reason` and
    `detail`, or `filter_reason` and `filter_detail` if those are taken. JSON Lines and Parquet are
    streamed, with only the questions kept in memory, but a JSON array is read whole.

    A review, the job's or its teacher's for another language, starts Ray, holds the passing rows in
    memory, and buys live. Its journal and budget belong to the `--output` folder. Style is judged
    only for rows with a system prompt or `character`. After an early stop, the remaining rows are
    rejected as `unreviewed`, and the exit code is 3.
    """
    print(filter_file(file, output, job=job, same_model=same_model))


def _run_and_print(job: Job, *, same_model: bool = False) -> None:
    """Run all stages, and print each one's result as soon as it ends."""
    for result in run_stages(job, same_model=same_model):
        if result.report:
            latest = f"Report: {result.report}"
        else:
            latest = result.summary or result.training or result.generated
        print(latest, end="\n\n", flush=True)
