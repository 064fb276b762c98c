"""Each student's worst replies and interviews, beside those of the model it is compared with."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl

from ...schemas.records import Message
from ..judging.judge_results import CandidateInfo
from ..judging.judge_summary import JudgeSummary
from ..store.output import Output
from .queries import scan_or_empty
from .truncate import MAX_NAME_BYTES, TruncatedChat, truncate, truncate_chat
from .withheld import Withheld

_MAX_CANDIDATES = 6
_TRANSCRIPTS_PER_GROUP = 6
_CONTEXT_MESSAGES = 3
_MAX_CHAT_BYTES = 3000
_MAX_NOTE_BYTES = 800
_INTERVIEW_METRICS = ("interview", "conversation")


@dataclass(frozen=True)
class ScoredChat:
    """One candidate's side of a transcript, with its score in words."""

    candidate: str
    score: str
    chat: TruncatedChat


@dataclass(frozen=True)
class Transcript:
    """One question or interview, as a candidate and its opponent answered it."""

    character: str
    split: str
    sides: list[ScoredChat]
    note: str
    """The reference reply, or the rater's reason for the lowest rating."""


@dataclass(frozen=True)
class TranscriptGroup:
    """One candidate's worst transcripts of a kind, with a sentence on how they were chosen."""

    title: str
    chosen_by: str
    transcripts: list[Transcript]


def worst_transcripts(
    output: Output, summary: JudgeSummary, withheld: Withheld
) -> Iterator[TranscriptGroup]:
    """Yield the students' worst transcripts, or the other candidates' if there is no student."""
    scores = scan_or_empty(output, "scores")
    samples = withheld.drop_samples(scan_or_empty(output, "samples"))
    students = [candidate for candidate in summary.candidates if candidate.role == "student"]
    compared = [candidate for candidate in summary.candidates if candidate.opponent]
    candidates = students or compared or summary.candidates
    for candidate in candidates[:_MAX_CANDIDATES]:
        if replies := _worst_replies(scores, samples, summary, candidate):
            yield _without_withheld(replies, withheld)
        if interviews := _worst_interviews(scores, summary, candidate):
            yield _without_withheld(interviews, withheld)


def _without_withheld(group: TranscriptGroup, withheld: Withheld) -> TranscriptGroup:
    shown = [
        transcript
        for transcript in group.transcripts
        if not withheld.is_in_text(transcript.note)
        and not any(withheld.is_in_chat(side.chat.turns) for side in transcript.sides)
    ]
    return replace(group, transcripts=shown)


def _worst_replies(
    scores: pl.LazyFrame, samples: pl.LazyFrame, summary: JudgeSummary, candidate: CandidateInfo
) -> TranscriptGroup | None:
    worst = _rank_replies(scores, samples, candidate.name, _judge_passed_checks(summary))
    sample_ids = worst["sample_id"].to_list()
    if not sample_ids:
        return None
    answers = scores.filter(pl.col("sample_id").is_in(sample_ids), metric="rouge_l").collect()
    questions = samples.filter(pl.col("id").is_in(sample_ids)).collect()
    transcripts = []
    for sample_id in sample_ids:
        sample = questions.filter(id=sample_id).row(0, named=True)
        *prompt, reference = sample["messages"]
        context = prompt[-_CONTEXT_MESSAGES:]
        sides = _rows_by_side(answers.filter(sample_id=sample_id), candidate)
        transcript = Transcript(
            character=truncate(sample["character"], MAX_NAME_BYTES),
            split=sample["split"],
            sides=[_scored_reply(name, context, rows) for name, rows in sides],
            note="Reference: " + truncate(reference["content"], _MAX_NOTE_BYTES),
        )
        transcripts.append(transcript)
    if worst["lost"].any():
        chosen_by = (
            "Those that the judge preferred the other reply to in both orders, then the lowest by "
            "ROUGE-L."
        )
    else:
        chosen_by = "The lowest by ROUGE-L."
    return TranscriptGroup(f"Worst replies of {candidate.name}", chosen_by, transcripts)


def _rank_replies(
    scores: pl.LazyFrame, samples: pl.LazyFrame, name: str, use_verdicts: bool
) -> pl.DataFrame:
    """Return the `sample_id` of the worst replies, and whether each `lost` in both orders.

    `use_verdicts` is off for a judge that has not passed its checks, whose verdicts would pick
    replies at random.
    """
    rouge = scores.filter(pl.col("value").is_not_null(), metric="rouge_l", candidate=name)
    verdicts = scores.filter(metric="win", candidate=name)
    losses = verdicts.group_by("sample_id").agg(lost=(pl.col("value") == 0).sum() == 2)
    return (
        rouge.group_by("sample_id")
        .agg(pl.mean("value"))
        .join(samples.select(sample_id="id"), on="sample_id", how="semi")
        .join(losses, on="sample_id", how="left")
        .with_columns(pl.col("lost").fill_null(False) & use_verdicts)
        .sort("lost", "value", "sample_id", descending=[True, False, False])
        .head(_TRANSCRIPTS_PER_GROUP)
        .collect()
    )


def _scored_reply(name: str, context: list[Message], rows: pl.DataFrame) -> ScoredChat:
    row = rows.row(0, named=True)
    mean = rows.select(pl.mean("value")).item()
    if mean is None:
        return ScoredChat(
            name, f"no reply: {row['error']}", truncate_chat(context, _MAX_CHAT_BYTES)
        )
    score = f"ROUGE-L {100 * mean:.1f}"
    if not row["reply"]:
        score += ", empty"
    if row["truncated"]:
        score += ", cut off"
    messages = [*context, Message(role="assistant", content=row["reply"])]
    return ScoredChat(name, score, truncate_chat(messages, _MAX_CHAT_BYTES))


def _worst_interviews(
    scores: pl.LazyFrame, summary: JudgeSummary, candidate: CandidateInfo
) -> TranscriptGroup | None:
    worst = (
        scores.filter(pl.col("metric").is_in(_INTERVIEW_METRICS), candidate=candidate.name)
        .drop_nulls("value")
        .group_by("sample_id")
        .agg(pl.mean("value"))
        .sort("value", "sample_id")
        .head(_TRANSCRIPTS_PER_GROUP)
        .collect()
    )
    sample_ids = worst["sample_id"].to_list()
    if not sample_ids or summary.rater_standing("interviews") == "chance":
        return None
    interviews = scores.filter(pl.col("sample_id").is_in(sample_ids)).collect()
    transcripts = []
    for sample_id in sample_ids:
        interview = interviews.filter(sample_id=sample_id)
        ratings = interview.filter(candidate=candidate.name).drop_nulls("value")
        lowest = ratings.sort("value", "dimension").row(0, named=True)
        reason = truncate(lowest["explanation"] or "no reason was asked for.", _MAX_NOTE_BYTES)
        sides = _rows_by_side(interview, candidate)
        transcript = Transcript(
            character=truncate(summary.characters.get(lowest["character_id"]), MAX_NAME_BYTES),
            split=lowest["split"],
            sides=[_scored_interview(name, rows) for name, rows in sides],
            note=f"The rater, giving {lowest['value']:g} for {lowest['dimension']}: {reason}",
        )
        transcripts.append(transcript)
    chosen_by = "The lowest by mean rating."
    if summary.rater_standing("interviews") == "unchecked":
        chosen_by += " The rater has not been shown to beat chance."
    return TranscriptGroup(f"Worst interviews of {candidate.name}", chosen_by, transcripts)


def _scored_interview(name: str, rows: pl.DataFrame) -> ScoredChat:
    turns = rows.filter(metric="turn").drop_nulls("reply").sort("order")
    messages = []
    # A `turn` row keeps the interviewer's question in `explanation`.
    for question, reply in turns.select("explanation", "reply").iter_rows():
        messages.append(Message(role="user", content=question))
        messages.append(Message(role="assistant", content=reply))
    ratings = rows.filter(pl.col("metric").is_in(_INTERVIEW_METRICS))
    mean = ratings.select(pl.mean("value")).item()
    score = "not rated" if mean is None else f"rated {mean:.1f} of 7"
    return ScoredChat(name, score, truncate_chat(messages, _MAX_CHAT_BYTES))


def _rows_by_side(
    scores: pl.DataFrame, candidate: CandidateInfo
) -> Iterator[tuple[str, pl.DataFrame]]:
    """Yield the candidate's name and rows and then its opponent's, skipping one that has none."""
    names = [candidate.name, candidate.opponent] if candidate.opponent else [candidate.name]
    for name in names:
        rows = scores.filter(candidate=name)
        if len(rows):
            yield name, rows


def _judge_passed_checks(summary: JudgeSummary) -> bool:
    return summary.judge is not None and summary.judge.standing == "passed"
