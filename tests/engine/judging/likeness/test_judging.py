import json
import math
from dataclasses import replace

import polars as pl
import pytest

from rolecast.engine.store.output import Output
from rolecast.jobs import export
from rolecast.schemas.errors import BadInput
from rolecast.schemas.requests import Reply
from tests.support.judging import (
    RecordingProvider,
    find,
    for_training,
    held_out,
    make_job,
    printed,
    sample,
    student,
    train_here,
)
from tests.support.likeness import play, publish_lines, publish_play
from tests.support.tiny_model import save_tiny_model

NO_JUDGE = {"sample": 0, "include_teacher": False}


def job_of(folder, **keys):
    return make_job(folder, candidates=["good"], judge=NO_JUDGE | keys)


def scores(job, **where):
    return pl.read_parquet(Output.at(job.output).table("scores")).filter(**where)


def reasons(summary):
    return {
        (each.candidate, each.character_id, each.metric): each.reason for each in summary.unmeasured
    }


def test_held_out_lines_are_judged_without_test_samples_and_bought_once(tmp_path):
    lines = play()
    publish_play(tmp_path, for_training(), lines)
    job, provider = job_of(tmp_path), RecordingProvider()
    summary = provider.judge(job)

    first_chat = [("system", "You are Ada."), ("assistant", lines[0].text), ("user", lines[1].text)]
    chats = [[tuple(turn.values()) for turn in each.messages] for each in provider.of("good")]
    assert len(chats) == 60 and first_chat in chats
    replies = scores(job, metric="likeness_reply", explanation=lines[1].text)
    assert dict(replies["candidate", "reply"].rows()) == {
        "good": "indeed the tide turns",
        "canon": lines[2].text,
    }
    assert find(summary.figures, "good", "tell_apart").low > 0.8
    assert find(summary.figures, "canon", "voice_match", character_id="bo").mean == 1
    assert list(reasons(summary)) == [("good", None, "line_loss")]
    assert "No line_loss for good: it needs logits" in printed(summary)

    again = RecordingProvider()
    assert again.judge(job) == summary and not again.asked


def test_a_limit_gives_the_largest_parts_an_interval_and_a_higher_one_only_adds(tmp_path):
    publish_play(tmp_path, for_training())
    provider = RecordingProvider()
    summary = provider.judge(job_of(tmp_path, likeness={"cues": 10}))
    assert len(provider.asked) == 10
    assert find(summary.figures, "good", "copied", character_id="ada").low is not None
    assert "judge.likeness.cues" in reasons(summary)[None, "bo", None]
    provider.judge(job_of(tmp_path, likeness={"per_character": 12}))
    assert len(provider.asked) == 24


def test_likeness_can_be_turned_off(tmp_path):
    publish_play(tmp_path, held_out(1))
    provider = RecordingProvider()
    assert not provider.judge(job_of(tmp_path, likeness=False)).unmeasured
    assert len(provider.asked) == 4


def test_a_line_that_also_stands_in_visible_text_is_context_and_never_a_target(tmp_path):
    lines = play(stretches=6)
    lines[2] = replace(lines[2], held_out=False)
    publish_play(tmp_path, for_training(), lines)
    RecordingProvider().judge(job := job_of(tmp_path))
    real = scores(job, metric="likeness_reply", candidate="canon")
    assert lines[2].text not in real["reply"] and lines[2].text in real["explanation"]


def test_a_file_answers_the_exported_cues_which_do_not_hold_their_own_answers(tmp_path):
    lines = play()
    publish_play(tmp_path, [*for_training(), *held_out(1)], lines)
    job = make_job(tmp_path, judge=NO_JUDGE | {"candidates": {"mine": {"answers": "mine.jsonl"}}})
    assert export(job, "questions", tmp_path / "asked").written == {"questions": 4, "cues": 60}
    asked = pl.read_ndjson(tmp_path / "asked/questions.jsonl").to_dicts()
    assert {row["messages"][-1]["role"] for row in asked} == {"user"}
    answers = [row | {"reply": "Aye, if you say so."} for row in asked[:-1]]
    (tmp_path / "mine.jsonl").write_text("\n".join(map(json.dumps, answers)))

    summary = RecordingProvider().judge(job)
    assert find(summary.figures, "mine", "on_topic").n == 59
    assert summary.warnings == [
        "mine has no reply to 1 of 60 cues (1 missing). Its likeness leaves them out."
    ]


def test_a_failed_request_is_left_out_and_an_empty_reply_loses(tmp_path):
    publish_play(tmp_path, for_training())

    def override(model, request):
        is_ada = "Ada" in request.messages[0]["content"]
        return Reply("") if is_ada else Reply("no room", "error", error="too_long")

    summary = RecordingProvider(override).judge(job_of(tmp_path))
    figure = find(summary.figures, "good", "tell_apart")
    assert (figure.mean, figure.n) == (1, 30)
    assert "good has no reply to 30 of 60 cues (30 too_long)" in printed(summary)


@pytest.mark.parametrize(
    ("canon_share", "keys", "reason"),
    [
        (0, {}, "generate --redraft"),
        (0, {"splits": {"canon": 0}}, "`splits.canon` is 0"),
        (0.15, {}, "too few real lines"),
    ],
)
def test_an_output_with_no_held_out_lines_says_why(tmp_path, canon_share, keys, reason):
    output = publish_play(tmp_path, held_out(1))
    publish_lines(output, play(held_out=lambda number: False), canon_share)
    job = make_job(tmp_path, candidates=["good"], judge=NO_JUDGE, **keys)
    assert reason in reasons(RecordingProvider().judge(job))[None, None, None]


def test_real_lines_in_another_language_are_no_standard(tmp_path):
    publish_play(tmp_path, held_out(1), play("zh"))
    summary = RecordingProvider().judge(job_of(tmp_path))
    assert "No likeness for Ada, Bo: the real lines are in another language" in printed(summary)


def test_an_unseen_characters_likeness_stands_apart(tmp_path):
    publish_play(tmp_path, [sample("Ada", 1, split="train"), sample("Bo", 2, split="unseen")])
    RecordingProvider().judge(job := job_of(tmp_path))
    splits = scores(job, metric="on_topic")["character_id", "split"].unique().rows()
    assert sorted(splits) == [("ada", "test"), ("bo", "unseen")]


def test_no_candidate_may_take_the_name_of_the_real_lines(tmp_path):
    publish_play(tmp_path, for_training())
    with pytest.raises(BadInput, match="rename that candidate"):
        RecordingProvider().judge(make_job(tmp_path, candidates=["canon"]))


@pytest.mark.slow
def test_a_student_is_scored_only_on_lines_that_were_held_out_from_it(tmp_path):
    publish_play(tmp_path, for_training())
    students = {"small": student(save_tiny_model(tmp_path / "tiny"))}
    job = make_job(tmp_path, judge=NO_JUDGE, students=students)
    train_here(job)

    def judged():
        provider = RecordingProvider(
            lambda _, request: Reply("8.0" if request.wants_loss else "Aye.")
        )
        return provider.judge(job), provider.asked

    summary, _ = judged()
    assert not summary.unmeasured and not summary.warnings
    assert find(summary.differences, "small", "line_loss").n == 60
    rows = scores(job, candidate="canon", metric="likeness_reply").join(
        scores(job, candidate="small", metric="line_loss"), on="sample_id"
    )
    bits = rows["value_right"] * rows["reply"].str.len_bytes()
    assert bits.to_list() == pytest.approx([8 / math.log(2)] * 60)
    assert judged() == (summary, [])

    more_samples = [*for_training(), sample("Ada", 200, split="train")]
    publish_play(tmp_path, more_samples)
    assert find(judged()[0].differences, "small", "copied").n == 60

    moved = play(held_out=lambda number: number % 3 == 1)
    publish_play(tmp_path, more_samples, moved)
    summary, _ = judged()
    assert scores(job, candidate="small").is_empty()
    assert "No likeness for small as Ada, Bo: the student may have been" in printed(summary)
    assert find(summary.figures, "small-base", "line_loss").n == 60

    train_here(job)
    assert find(judged()[0].differences, "small", "copied").n == 60
