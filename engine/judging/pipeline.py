"""The judging pipeline: write questions, collect answers, compare and rate them, then publish."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import polars as pl

from ...schemas.errors import StoppedEarly
from ...schemas.job import Job
from ..execution.executor import Executor
from ..execution.shard import RunShards, Shard, ShardResult
from ..history.recorder import RunRecorder
from ..models.spending import reconcile_ledger
from ..progress import log
from ..shard_stats import ShardStats
from ..store.calls import update_calls
from ..store.output import Output
from ..store.tables import read_part
from .candidates import gather_candidates
from .evaluations.eval_answers import EvalAnswerShard
from .evaluations.eval_plan import EvalPlan
from .leakage import choose_fair_questions
from .likeness.plan import LikenessPlan
from .playtest.plan import PlaytestPlan
from .publish_scores import check_publishable, publish_scores
from .questions import published_cues
from .schedule import answer_shards, comparison_shards
from .summarise import SUMMARY_FILE, JudgeSummary, summarise


class _Step(NamedTuple):
    """Shards that run together, under one progress bar."""

    label: str
    shards: Sequence[Shard[Any]]


class Judged(NamedTuple):
    """What the steps have left to publish."""

    shards: Sequence[Any]
    """Those that have written a `part` of the scores."""
    warnings: list[str]
    partial: bool


class JudgingPipeline:
    """One judging of an output. Creating it reads and checks everything, and spends nothing."""

    def __init__(self, job: Job, output: Output) -> None:
        self._job = job
        self._output = output
        check_publishable(output, has_playtests=bool(job.judge.playtest))
        folder = output.scratch / "judging"
        cues = published_cues(job, output)
        questions, question_notes = choose_fair_questions(job, output, has_cues=bool(cues))
        self._question_count = len(questions)
        self._candidates = gather_candidates(job, output, questions, cues)
        self._answers = list(answer_shards(job, self._candidates, questions, folder))
        self._comparisons = comparison_shards(
            job, output, self._answers, self._candidates, questions, folder
        )
        self._evaluations = EvalPlan(job, output, self._candidates, folder)
        self._likeness = LikenessPlan(job, output, self._candidates, cues, folder)
        self._playtests = PlaytestPlan(job, output, self._candidates, folder)
        self.notes = [*question_notes, *self._own_model_notes()]
        """What is left out so that the scores are fair."""

    def warnings(self) -> Iterator[str]:
        """Yield what the user should know before anything is spent."""
        for candidate in self._candidates:
            yield from candidate.warnings
        yield from self._evaluations.warnings
        yield from self._playtests.warnings

    def unfinished_share(self, replay: RunShards) -> float:
        """Return the share of the work for which the journal lacks a reply. Nothing is bought."""
        evaluations = self._evaluations
        results = replay(evaluations.motivation_shards, "")
        evaluations.add_motivation_items(results)
        answers = [*self._answers, *self._likeness.reply_shards, *evaluations.answer_shards()]
        verdicts = [*self._comparisons, *evaluations.rating_shards()]
        results = [*results, *replay(answers, "")]
        if not all(result.finished for result in results):
            return 1.0  # Verdicts on answers that are missing cannot be counted.
        stats = ShardStats.of(result.stats for result in [*results, *replay(verdicts, "")])
        chats = ShardStats.of(result.stats for result in replay(self._playtests.shards, ""))
        # A chat stops at its first missing reply, so the turns that are left are counted instead.
        missing = stats.missing + sum(shard.size for shard in self._playtests.shards) - chats.done
        return missing / max(missing + stats.replayed + chats.done, 1)

    def run(self, executor: Executor, recorder: RunRecorder) -> Judged:
        """Run every step, as far as the executor goes."""
        recorder.write_started()
        reconcile_ledger(self._job, self._output)
        written = self._write_questions(executor)
        eval_answers = self._evaluations.answer_shards()
        ratings = self._evaluations.rating_shards()
        answer_steps = self._answer_steps(eval_answers)
        answered = _run_steps(executor, answer_steps, later=[*self._comparisons, *ratings])
        executor.replay(self._likeness.scoring_shards)
        compared = executor.run(self._comparisons, "Verdicts")
        rated = executor.run(ratings, "Ratings")
        results = [*written, *answered, *compared, *rated]

        warnings = [
            *self._evaluations.warnings,
            *self._playtests.warnings,
            *_skipped_list_warnings(compared),
        ]
        partial = not all(result.finished for result in results)
        shards = [
            *self._answers,
            *self._comparisons,
            *eval_answers,
            *ratings,
            *self._likeness.reply_shards,
            *self._likeness.scoring_shards,
            *self._playtests.shards,
        ]
        return Judged(shards, warnings, partial)

    def publish(self, judged: Judged, executor: Executor, recorder: RunRecorder) -> JudgeSummary:
        """Publish `scores` and `summary.json`, and raise `StoppedEarly` if they are partial.

        The executor may be closed.
        """
        shards, warnings, partial = judged

        def summarise_rows(rows: pl.LazyFrame) -> JudgeSummary:
            return summarise(
                rows,
                self._output,
                self._job.judge,
                self._candidates,
                self._question_count,
                partial=partial,
                warnings=warnings,
                notes=self.notes,
                not_evaluated=self._evaluations.not_evaluated(),
                unmeasured=self._likeness.unmeasured,
            )

        parts = (read_part(shard.part) for shard in shards)
        transcripts = [shard.transcript_part for shard in self._playtests.shards]
        update_calls(self._output)
        summary, path = publish_scores(
            self._output, parts, transcripts, summarise_rows, recorder, executor
        )
        if partial:
            message = f"{executor.stopped}\nThe scores so far are in {path}, marked partial."
            if path.parent != self._output.root:
                message += " The earlier scores still stand."
            raise StoppedEarly(message, result=summary)
        if path.name != SUMMARY_FILE.name:
            log(f"The summary is in {path}, since {SUMMARY_FILE.name} there is not rolecast's.")
        return summary

    def _write_questions(self, executor: Executor) -> list[ShardResult[Any]]:
        evaluations = self._evaluations
        later = [
            *self._answers,
            *self._comparisons,
            *evaluations.answer_shards(),
            *evaluations.rating_shards(),
            *self._likeness.reply_shards,
            *self._playtests.shards,
        ]
        results = _run_steps(
            executor, [_Step("Motivation questions", evaluations.motivation_shards)], later
        )
        evaluations.add_motivation_items(results)
        return results

    def _answer_steps(self, eval_answers: Sequence[EvalAnswerShard]) -> list[_Step]:
        """Return one step for each model, which answers the evaluations while it is loaded."""
        by_model: dict[tuple[str, str], list[Shard[Any]]] = defaultdict(list)
        replies = self._likeness.reply_shards
        for shard in [*self._answers, *replies, *eval_answers, *self._playtests.shards]:
            model_key = shard.models[0].key if shard.models else ""
            by_model[shard.candidate, model_key].append(shard)
        return [_Step(f"Answers of {name}", shards) for (name, _), shards in by_model.items()]

    def _own_model_notes(self) -> Iterator[str]:
        spec = self._job.judge
        compares = spec.sample and len(self._candidates) > 1
        if not (compares or spec.interviews or spec.personality):
            return
        for candidate in self._candidates:
            if candidate.is_judge:
                yield (
                    f"{candidate.name} is the judge's own model, so the judge neither rates it nor "
                    "compares another with it. For that, name another `judge.model`."
                )


def _skipped_list_warnings(compared: Sequence[ShardResult[int]]) -> Iterator[str]:
    skipped = sum(result.value or 0 for result in compared)
    if skipped:
        yield (
            f"{skipped} questions were not put to the judge, since a list needs a reply from "
            "every candidate. `judge.mode: pairwise` needs only two."
        )


def _run_steps(
    executor: Executor, steps: Sequence[_Step], later: Sequence[Shard[Any]]
) -> list[ShardResult[Any]]:
    """Run the steps in order, after checking every model that they or `later` shards need."""
    shards = [shard for step in steps for shard in step.shards]
    replayed = executor.replay(shards)
    unfinished = [
        shard for shard, result in zip(shards, replayed, strict=True) if not result.finished
    ]
    if executor.stopped or not unfinished:
        return replayed
    # A wrong key for the judge should not come to light after an hour of answering.
    executor.check_models([model for shard in [*unfinished, *later] for model in shard.models])
    return [result for step in steps for result in executor.run(step.shards, step.label)]
