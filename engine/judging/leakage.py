"""Keeping what was trained on out of the questions, even if the splits have changed since."""

from typing import NamedTuple

import polars as pl

from ...schemas.errors import BadInput
from ...schemas.job import Job
from ..store.output import Output
from ..store.tables import scan_table
from ..training.students import leaked_samples, stale_warning, trained_groups
from .candidates import student_questions
from .paraphrases import paraphrased_ids
from .questions import choose_questions

_PARAPHRASE_REASON = "they paraphrase a question in training (see `judge.paraphrases`)"


class FairQuestions(NamedTuple):
    """The questions to score, and notes on those left out.

    They are as `choose_questions` gives them, and have a `place` that limits are counted by.
    """

    questions: pl.DataFrame
    notes: list[str]


def choose_fair_questions(job: Job, output: Output, *, has_cues: bool) -> FairQuestions:
    """Choose the job's questions among those that share nothing with any student's training.

    One that is unfair for one student is left out for every candidate, so that means compare.
    """
    questions = choose_questions(output, job.seed)
    total = len(questions)
    needs_questions = not (has_cues or job.judge.playtest)
    if needs_questions and not total:
        raise BadInput(
            f"{output.table('samples')}: nothing is held out, so there is nothing to judge on; "
            "generate more samples or raise splits.test, then train again"
        )
    divided = _ids_in_divided_groups(output)
    ids_by_reason = {"their group is in `train` too: `datasets` must give it one split": divided}
    for name, student in job.students.items():
        asked = student_questions(output, name, student, questions)["id"]
        leaked = leaked_samples(output, name, student).intersection(asked)
        reason = f"{name} was trained on their question, group or character"
        if leaked and stale_warning(job, output, name):
            reason += ": run `rolecast train` to have them scored"
        ids_by_reason[reason] = leaked

    notes = []

    def leave_out(questions: pl.DataFrame, ids: set[str], reason: str) -> pl.DataFrame:
        fair = questions.filter(~pl.col("id").is_in(list(ids)))
        if left_out := len(questions) - len(fair):
            notes.append(
                f"{left_out} of the {total} held-out questions are left out for every candidate, "
                f"since {reason}."
            )
        return fair

    for reason, ids in ids_by_reason.items():
        questions = leave_out(questions, ids, reason)
    # No question takes a paraphrase's place, or an output that was judged with it would buy more.
    questions = questions.slice(0, job.judge.questions).with_row_index("place")
    if job.judge.paraphrases:
        ids = paraphrased_ids(output, questions["id"].to_list(), former_train_groups(job, output))
        questions = leave_out(questions, ids, _PARAPHRASE_REASON)
    if needs_questions and questions.is_empty():
        raise BadInput(f"there is no fair question to judge on. {' '.join(notes)}")
    return FairQuestions(questions, notes)


def former_train_groups(job: Job, output: Output) -> set[str]:
    """Return the groups that a student was trained on, and that have since left `train`."""
    groups: set[str] = set()
    for name, student in job.students.items():
        groups |= trained_groups(output, name, student)
    return groups.difference(_train_groups(output).collect()["group"])


def _ids_in_divided_groups(output: Output) -> set[str]:
    """Find the `test` samples whose group is in `train` too, which imported rows can cause."""
    test = scan_table(output, "samples").filter(split="test").select("id", "group")
    return set(test.join(_train_groups(output), on="group", how="semi").collect()["id"])


def _train_groups(output: Output) -> pl.LazyFrame:
    return scan_table(output, "samples").filter(split="train").select("group").unique()
