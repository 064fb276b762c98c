"""The arguments and help of `rolecast report`."""

from typing import Annotated

import typer

from ..job_file import load_job
from ..report import report
from .options import JobFile, Overrides


def report_command(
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

    Targets are those of the present job file, and imported samples have none. Costs are by step,
    over all runs; a kept sample's includes rejects and unused replies, but not judging. Losses are
    drawn for at most eight adapters a student.

    Characters get samples in turn, chosen by id, and reasons get rejects, until the page is full.
    A large cast gets shortened text, and beyond about 5,000 characters some get no sample or are
    not listed.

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
