"""`rolecast judge`: score the students, their bases and other candidates on held-out samples."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow.parquet as pq

from ..cluster.connect import connected
from ..engine.judging.answering import AnswerShard
from ..engine.judging.candidates import Candidate, gather_candidates
from ..engine.judging.contests import ContestShard
from ..engine.judging.questions import choose_questions
from ..engine.judging.schedule import answer_rounds, contest_shards
from ..engine.judging.summary import Summary, summarise
from ..engine.judging.table import render_summary
from ..engine.progress import say
from ..engine.shards import Outcome
from ..engine.store.hold import held
from ..engine.store.output import Output
from ..engine.store.tables import publish_table, table_files
from ..engine.tally import Tally
from ..schemas.errors import StoppedEarly
from ..schemas.job import Job
from .loading import JobLike, load_job

if TYPE_CHECKING:
    from ..actors.crew import Crew

__all__ = ["Summary", "judge", "render_summary"]


def judge(job: JobLike) -> Summary:
    """Publish `scores` and `summary.json`. Stored replies and verdicts are not bought again.

    After a budget stop or Ctrl-C it publishes what is finished and raises `StoppedEarly`.
    """
    job = load_job(job)
    output = Output.at(job.output)
    table_files(output, "samples")
    with held(output):
        folder = output.scratch / "judging"
        shutil.rmtree(folder, ignore_errors=True)
        try:
            return _judge(job, output, folder)
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _judge(job: Job, output: Output, folder: Path) -> Summary:
    from ..actors.crew import hired

    questions = choose_questions(output, job.seed, job.judge.questions)
    candidates = gather_candidates(job, output, questions)
    rounds = list(answer_rounds(job, candidates, questions, folder))
    answers = [shard for shards in rounds for shard in shards]
    opponents = {one.name: one.opponent for one in candidates}
    contests = contest_shards(job, output, answers, opponents, questions, folder)
    for warning in (warning for one in candidates for warning in one.warnings):
        say(f"Warning: {warning}")

    with connected(), hired(output, job.workers, job.budget_usd) as crew:
        answered = _answer(crew, rounds, contests)
        judged = crew.run(contests, "Verdicts")
        parts = (pq.read_table(shard.part) for shard in [*answers, *contests])
        publish_table(output, "scores", parts)
        partial = not all(outcome.finished for outcome in [*answered, *judged])
        warnings = [*_reuse([*answered, *judged]), *_doubts(candidates, contests, judged)]
        summary = summarise(
            output, job.judge, candidates, len(questions), partial=partial, warnings=warnings
        )
    if partial:
        raise StoppedEarly(
            f"{crew.stopped}\nThe scores so far are in {output.root / 'summary.json'}, "
            "marked partial.",
            result=summary,
        )
    return summary


def _answer(
    crew: "Crew", rounds: Sequence[list[AnswerShard]], contests: Sequence[ContestShard]
) -> list[Outcome[None]]:
    shards = [shard for turn in rounds for shard in turn]
    outcomes = dict(zip((shard.part for shard in shards), crew.replay(shards), strict=True))
    due = [[shard for shard in turn if not outcomes[shard.part].finished] for turn in rounds]
    if any(due) and not crew.stopped:
        # A wrong key for the judge should not come to light after an hour of answering.
        crew.check([model for turn in [*due, contests] for shard in turn for model in shard.models])
    for turn in filter(None, due):
        bought = crew.buy(turn, f"Answers of {turn[0].candidate}")
        outcomes.update(zip((shard.part for shard in turn), bought, strict=True))
    return list(outcomes.values())


def _reuse(outcomes: Sequence[Outcome[Any]]) -> Iterator[str]:
    for source, count in Tally.of(outcome.tally for outcome in outcomes).other_sources.items():
        yield (
            f"{count} stored replies came from {source}, which the job no longer names for that "
            "model. If it is now a different model, give it a new `revision`."
        )


def _doubts(
    candidates: Sequence[Candidate],
    contests: Sequence[ContestShard],
    judged: Sequence[Outcome[int]],
) -> Iterator[str]:
    if not contests:
        return
    model = contests[0].panel.model.model
    if own := [one.name for one in candidates if one.source == model and one.role != "student"]:
        yield f"the judge is the same model as {', '.join(own)}, and may favour its own replies."
    if unlisted := sum(outcome.value or 0 for outcome in judged):
        yield (
            f"{unlisted} questions were not put to the judge, since a list needs a reply from "
            "every candidate. `judge.mode: pairwise` needs only two."
        )
