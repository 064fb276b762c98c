"""The arguments and help of `rolecast filter`."""

from pathlib import Path
from typing import Annotated

import typer

from ..filter import filter_file
from .options import SameModel


def filter_command(
    file: Annotated[
        Path, typer.Argument(help="A chat file in JSON Lines, JSON, CSV, Excel or Parquet.")
    ],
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
