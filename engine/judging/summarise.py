"""Computing `summary.json` from the scores, and reading it back."""

from collections.abc import Iterator, Sequence

import orjson
import polars as pl

from ...schemas.judge import JudgeSpec
from ..characters.published import read_characters
from ..store.manifest import Manifest, read_one_version
from ..store.output import Output
from ..store.own_files import OwnFile
from ..store.table_files import published_run
from ..store.tables import scan_table
from ..store.versioned import read_versioned
from .candidates import JudgedModel
from .display.summary_text import describe_failures
from .judge_results import (
    FORMAT_VERSION,
    AnswerStats,
    CandidateInfo,
    EvalStats,
    JudgeRecord,
)
from .judge_summary import JudgeSummary
from .likeness.estimates import estimate_likeness
from .likeness.unmeasured import Unmeasured, unmeasured_in
from .metrics import (
    EVAL_SCALES,
    candidate_means,
    order_agreement,
    own_line_accuracy,
    paired_differences,
)
from .playtest.counts import TurnCounts, count_by_turn, failures_by_candidate
from .scores import Evaluation
from .standing import mark_set_aside, rater_records, standing_of
from .verdict.verdicts import with_verdicts

SUMMARY_FILE = OwnFile("summary.json", rb'\{\s*"format":\s*\d+,\s*"partial":')


def summarise(
    rows: pl.LazyFrame,
    output: Output,
    spec: JudgeSpec,
    candidates: Sequence[JudgedModel],
    questions: int,
    *,
    partial: bool,
    warnings: Sequence[str] = (),
    notes: Sequence[str] = (),
    not_evaluated: dict[Evaluation, list[str]] | None = None,
    unmeasured: Sequence[Unmeasured] = (),
) -> JudgeSummary:
    """Compute the summary of these rows of `scores`."""
    scores = rows.with_columns(empty=pl.col("reply") == "").drop("reply", "explanation").collect()
    opponents = {
        candidate.name: candidate.opponent for candidate in candidates if candidate.opponent
    }
    answers = list(_answer_stats(scores))
    playtests = list(count_by_turn(scores))
    judge = _judge_record(scores, spec)
    raters = list(rater_records(scores, spec))
    likeness = estimate_likeness(scores, opponents)
    figures = [*likeness.figures, *candidate_means(scores)]
    differences = [*likeness.differences, *paired_differences(scores, opponents)]
    summary = JudgeSummary(
        partial=partial,
        run=output.run_id,
        samples_run=published_run(output, "samples"),
        questions=questions,
        rouge=spec.rouge.model_dump(),
        characters=_display_names(output),
        candidates=[_candidate_info(candidate) for candidate in candidates],
        answers=answers,
        judge=judge,
        warnings=[
            *(warning for candidate in candidates for warning in candidate.warnings),
            *_failure_warnings(answers),
            *_likeness_failure_warnings(scores),
            *_playtest_failure_warnings(playtests),
            *warnings,
        ],
        figures=mark_set_aside(figures, judge, raters),
        differences=mark_set_aside(differences, judge, raters),
        evaluations=list(_eval_stats(scores)),
        raters=raters,
        not_evaluated=not_evaluated or {},
        playtests=playtests,
        unmeasured=[*unmeasured, *unmeasured_in(scores)],
        notes=list(notes),
    )
    return with_verdicts(summary, rows, scan_table(output, "samples"), read_characters(output))


def encode_summary(summary: JudgeSummary) -> bytes:
    """Return the content of `summary.json`."""
    return orjson.dumps(summary, option=orjson.OPT_INDENT_2)


def read_summary(output: Output) -> JudgeSummary | None:
    """Return the last judging's summary, or None if the output has not been judged."""

    def read(manifest: Manifest) -> JudgeSummary | None:
        relative_path = SUMMARY_FILE.find(output)
        path = manifest.locate(output, relative_path) if relative_path else None
        if path is None:
            return None
        if_damaged = "the file is damaged; run `rolecast judge` again"
        return read_versioned(path, JudgeSummary, FORMAT_VERSION, if_damaged=if_damaged)

    return read_one_version(output, read)


def _display_names(output: Output) -> dict[str, str]:
    """Name each character. Namesakes get their works, and one's versions their languages too."""
    display_name = (
        pl.when(pl.struct("name", "work").is_duplicated())
        .then(pl.format("{}/{} ({})", "work", "name", "language"))
        .when(pl.col("name").is_duplicated())
        .then(pl.format("{}/{}", "work", "name"))
        .otherwise("name")
    )
    names = scan_table(output, "characters").select("character_id", display_name=display_name)
    return dict(names.collect().iter_rows())


def _candidate_info(candidate: JudgedModel) -> CandidateInfo:
    model = next(iter(candidate.models.values()), None)
    sampling = None
    if model:
        # An extra body can hold anything, and this file is made to be shared.
        sampling = model.sampling.model_dump(exclude_none=True, exclude={"extra_body"})
    return CandidateInfo(
        name=candidate.name,
        role=candidate.role,
        source=candidate.source,
        opponent=candidate.opponent,
        sampling=sampling,
        retrieval=candidate.retrieval.model_dump() if candidate.retrieval else None,
        weights=candidate.weights,
    )


def _answer_stats(scores: pl.DataFrame) -> Iterator[AnswerStats]:
    replies = scores.filter(metric="rouge_l").unique(["candidate", "sample_id"])
    columns = ("split", "candidate")
    for (split, candidate), rows in replies.sort(columns).group_by(columns, maintain_order=True):
        answered = rows.filter(pl.col("error").is_null())
        totals = answered.select(pl.sum("truncated"), pl.mean("words", "prompt_tokens"))
        yield AnswerStats(
            candidate=candidate,
            split=split,
            answered=len(answered),
            truncated=totals["truncated"].item(),
            empty=len(answered.filter("empty")),
            failed=_count_failures(rows),
            mean_words=totals["words"].item(),
            mean_prompt_tokens=totals["prompt_tokens"].item(),
        )


def _eval_stats(scores: pl.DataFrame) -> Iterator[EvalStats]:
    evaluated = scores.filter(pl.col("metric").is_in([*EVAL_SCALES, "trait", "trait_conversation"]))
    columns = ("split", "candidate", "metric")
    groups = evaluated.sort(columns).group_by(columns, maintain_order=True)
    for (split, candidate, metric), rows in groups:
        yield EvalStats(
            candidate=candidate,
            split=split,
            metric=metric,
            judge=rows["judge"][0],
            scored=rows["value"].count(),
            failed=_count_failures(rows),
        )


def _judge_record(scores: pl.DataFrame, spec: JudgeSpec) -> JudgeRecord | None:
    rows = scores.filter(pl.col("metric").is_in(["win", "rank", "own_line"]))
    if rows.is_empty():
        return None
    # One verdict on a list makes a row for each candidate, so there the candidate is ignored.
    candidate = pl.when(pl.col("metric") == "win").then("candidate")
    verdicts = rows.with_columns(candidate=candidate).unique(["sample_id", "candidate", "order"])
    agreement = order_agreement(_without_empty_replies(scores))
    own_line = own_line_accuracy(scores)
    return JudgeRecord(
        model=rows["judge"][0],
        criteria=spec.criteria,
        mode=spec.mode,
        verdicts=verdicts["value"].count(),
        failed=_count_failures(verdicts),
        agreement=agreement,
        own_line=own_line,
        standing=standing_of([agreement, own_line]),
    )


def _without_empty_replies(scores: pl.DataFrame) -> pl.DataFrame:
    """Drop the contests of empty replies, which lose in both orders whoever the judge is."""
    empty = scores.filter("empty").select("sample_id", name="candidate")
    for side in ("candidate", "opponent"):
        scores = scores.join(
            empty.rename({"name": side}), on=["sample_id", side], how="anti", maintain_order="left"
        )
    return scores


def _count_failures(rows: pl.DataFrame) -> dict[str, int]:
    return dict(rows["error"].drop_nulls().value_counts().sort("error").iter_rows())


def _failure_warnings(answers: Sequence[AnswerStats]) -> Iterator[str]:
    for stats in answers:
        failed = sum(stats.failed.values())
        if failed:
            yield (
                f"{stats.candidate} gave no reply to {failed} of {failed + stats.answered} "
                f"{stats.split} questions ({describe_failures(stats.failed)}). "
                "Its scores and comparisons leave them out."
            )


def _likeness_failure_warnings(scores: pl.DataFrame) -> Iterator[str]:
    for metric, what in {"likeness_reply": "reply to", "line_loss": "line_loss on"}.items():
        asked = scores.filter(metric=metric).sort("candidate")
        for (candidate,), rows in asked.group_by("candidate", maintain_order=True):
            if failed := _count_failures(rows):
                yield (
                    f"{candidate} has no {what} {sum(failed.values())} of {len(rows)} cues "
                    f"({describe_failures(failed)}). Its likeness leaves them out."
                )


def _playtest_failure_warnings(counts: Sequence[TurnCounts]) -> Iterator[str]:
    for candidate, failed in failures_by_candidate(counts).items():
        yield (
            f"{candidate} has no reply in {failed.total()} playtest turns "
            f"({describe_failures(failed)}). Its figures leave them out."
        )
