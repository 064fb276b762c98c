"""Interviews, from their questions to their ratings."""

import json

import polars as pl
import pytest

from rolecast.schemas.requests import Reply
from tests.support.judging import (
    find,
    for_training,
    held_out,
    is_chinese,
    publish,
    rating,
    sample,
)

both_languages = pytest.mark.parametrize("language", ["en", "zh"])


def interviewed(model, text, request):
    if model != "judge":
        return f"<thought>hidden</thought> said by {model[0]}"
    if not request.schema:
        return f"Question {text.count('said by') + 1}?"
    if "said by t" in text and ("values" in text or "所追求" in text):
        return rating(9)
    return rating(6 if "said by g" in text else 3)


def test_a_job_that_names_no_evaluation_gets_none(judging):
    publish(judging.folder, held_out(1))
    judging.judge(interviewed)
    assert len(judging.asked) == 8
    assert (
        judging.scores(metric="rouge_l").height
        == pl.read_parquet(judging.output.table("scores")).height
    )
    assert json.loads((judging.output.root / "summary.json").read_text())["evaluations"] == []


@both_languages
@pytest.mark.slow
def test_interviews_are_led_rated_and_compared(judging, language):
    publish(judging.folder, held_out(1), language)
    keys = {"checks": 0, "interviews": {"questions": 10, "conversations": 1, "rounds": 3}}
    summary = judging.judge(interviewed, **keys)
    assert all(is_chinese(text) == (language == "zh") for text in judging.of("judge"))
    interviewer_prompts = [text for text in judging.of("judge") if "<interview>" not in text]
    assert len(interviewer_prompts) == 2 * (1 + 2 * 2)
    assert not any("hidden" in text for text in interviewer_prompts)
    assert not any({"good", "teacher"} <= models for models in judging.turns)
    turns = judging.scores(dimension="conversation", candidate="good", character_id="ada")
    assert turns["explanation"].to_list() == ["Question 1?", "Question 2?", "Question 3?"]
    assert judging.scores(metric="interview", dimension="stability").is_empty()
    assert find(summary.figures, "good", "conversation.stability").mean == 6
    gain = find(summary.differences, "good", "interview.memorisation")
    assert (gain.mean, gain.n, gain.groups) == (3, 20, 10)
    assert 0 < gain.low < 3
    stored = json.loads((judging.output.root / "summary.json").read_text())
    counts = {(stats["candidate"], stats["metric"]): stats for stats in stored["evaluations"]}
    assert counts["teacher", "interview"]["failed"] == {"rating_malformed": 20}
    assert not [
        estimate for estimate in summary.differences if estimate.metric == "interview.values"
    ]
    assert summary.judge is None
    assert "6.00  n=20" in str(summary)
    assert "20 rating_malformed" in str(summary)
    assert judging.judge(interviewed, **keys) == summary
    assert not judging.asked


def test_a_character_without_held_out_questions_is_interviewed_too(judging):
    publish(judging.folder, [*for_training(), sample("Ada", 0)])
    summary = judging.judge(interviewed, interviews={"questions": 2, "conversations": 0})
    assert find(summary.figures, "good", "interview.values", character_id="bo").n == 2
    assert summary.warnings == []


def test_a_character_in_traditional_script_is_interviewed_in_it(judging):
    publish(judging.folder, held_out(1), "zh-Hant")
    keys = {"interviews": {"conversations": 1, "rounds": 2}, "motivation": None}
    judging.judge(interviewed, checks=0, **keys)
    asked = "".join(text for _, text in judging.asked)
    assert "麼" in asked
    assert not set("么们这说") & set(asked)


def test_a_broken_interview_is_counted_and_not_rated(judging):
    publish(judging.folder, held_out(1))

    def respond(model, text, request):
        if model == "good" and "Question 2" in text:
            return Reply("Too long.", "error", error="too_long")
        return interviewed(model, text, request)

    file = judging.write({"topic": "knots", "character": "harbour/ada"})
    summary = judging.judge(respond, interviews={"file": file, "rounds": 2})
    assert "knots" in judging.of("judge")[0]
    [good] = [stats for stats in summary.evaluations if stats.candidate == "good"]
    assert (good.scored, good.failed) == (0, {"reply_too_long": 5})
    assert not [text for text in judging.of("judge") if "<interview>" in text and "by g" in text]


@pytest.mark.slow
def test_an_empty_reply_gets_the_worst_score_in_every_evaluation(judging):
    publish(judging.folder, held_out(1))

    def respond(model, text, request):
        if model == "good":
            return ""
        if model == "judge":
            return rating(4) if request.schema else "And then?"
        return "A." if request.schema else "the tide"

    choice = {"character": "Ada", "question": "Why?", "options": ["love", "fear"], "answer": "A"}
    labels = {"Ada": {"bfi": {"extraversion": "high", "neuroticism": "low"}}}
    summary = judging.judge(
        respond,
        interviews={"questions": 20, "conversations": 1, "rounds": 3},
        personality={"labels": labels},
        motivation={"file": judging.write(choice)},
    )
    worst = {"interview.values": 1, "conversation.stability": 1, "consistency": 0.5}
    worst |= dict.fromkeys(["fidelity", "full_fidelity", "motivation"], 0)
    assert {metric: find(summary.figures, "good", metric).mean for metric in worst} == worst
    assert find(summary.differences, "good", "interview.values").mean == -3
    assert not any(stats.failed for stats in summary.evaluations)
