"""The arguments and help of `rolecast sheets` and `rolecast ratings`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ..job_file import load_job
from ..sheets import ratings, sheets
from .options import AsJson, JobFile, Overrides


def sheets_command(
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

    Raters must sort whole rows, because a column that was sorted alone cannot be told from honest
    answers.
    """
    loaded_job = load_job(job, overrides)
    paths = sheets(loaded_job, output, raters=raters, questions=questions, audit=audit)
    print(*paths, sep="\n")


def ratings_command(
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
