"""Personality, rated against the user's labels."""

import json
from itertools import cycle

import pytest

from rolecast.engine.text.words import question_group
from rolecast.schemas.errors import OutOfBudget, StoppedEarly
from tests.support.judging import (
    find,
    held_out,
    is_chinese,
    printed,
    publish,
    rating,
    sample,
)

both_languages = pytest.mark.parametrize("language", ["en", "zh"])


def personality(judging, language):
    items = [
        {
            "scale": "s",
            "dimension": name,
            "question": f"{name} {n}?",
            "question_zh": f"{name} {n}吗",
        }
        for name, count in {"bold": 3, "kind": 2, "neat": 1}.items()
        for n in range(count)
    ]
    meta = json.dumps({"items": [question_group("bold 2?"), question_group("neat 0?")]})
    publish(
        judging.folder,
        [*held_out(1), sample("Bo", 0, "personality", "train", meta=meta)],
        language,
    )
    labels = {"Ada": {"s": {"bold": "high", "kind": "low", "neat": "high"}}}
    return {"items": judging.write(*items), "labels": labels}


def in_character(model, text, request):
    """`good` is bold and unkind throughout. The teacher wavers about the midpoint on both."""
    last = request.messages[-1]["content"]
    if model == "judge":
        return rating(int(last[-1]))
    if model == "good":
        return f"I, Ada, am a {5 if 'bold' in last else 1}"
    return f"I am a {5 if '0' in last else 1}"


@both_languages
def test_personality_is_scored_on_held_out_items_against_labels(judging, language):
    summary = judging.judge(in_character, checks=0, personality=personality(judging, language))
    assert not [text for _, text in judging.asked if "bold 2" in text or "neat" in text]
    assert all(is_chinese(text) == (language == "zh") for text in judging.of("judge"))
    assert not any("Ada" in text for text in judging.of("judge"))
    assert any("bold 0" in text and "bold 1" in text for text in judging.of("good"))
    metrics = "fidelity", "full_fidelity", "consistency"
    assert [find(summary.figures, "good", metric).mean for metric in metrics] == [1, 1, 0]
    assert [find(summary.figures, "teacher", metric).mean for metric in metrics] == [0.5, 0, 0.5]
    assert [find(summary.differences, "good", metric).n for metric in metrics] == [2, 1, 2]
    assert summary.warnings == []
    assert "personality of Ada: no score on s.neat, since no item" in printed(summary)


def test_an_unrated_dimension_is_no_midpoint_and_a_stop_concludes_nothing(judging):
    spec = personality(judging, "en")

    def respond(model, text, request):
        if model == "judge" and "kind" in text:
            return "Who can say?"
        return in_character(model, text, request)

    def out_of_budget(model, text, request):
        if model == "judge" and "1?" in text:
            raise OutOfBudget("spent")
        return respond(model, text, request)

    with pytest.raises(StoppedEarly) as stop:
        judging.judge(out_of_budget, checks=0, personality=spec)
    assert stop.value.result.partial
    assert judging.scores(metric="fidelity").is_empty()
    summary = judging.judge(respond, checks=0, personality=spec)
    assert find(summary.figures, "good", "fidelity").n == 1
    assert judging.scores(metric="full_fidelity")["error"].to_list() == ["unrated"] * 2


def test_an_answer_that_two_candidates_give_is_rated_once_and_for_good(judging):
    spec = personality(judging, "en")
    scores = cycle(range(1, 6))

    def respond(model, text, request):
        return rating(next(scores)) if model == "judge" else "I am what I am"

    first = judging.judge(respond, checks=0, personality=spec)
    assert len(judging.of("judge")) == len(set(judging.of("judge"))) == 4
    again = judging.judge(respond, checks=0, personality=spec)
    assert not judging.asked
    assert again.figures == first.figures
    good, teacher = (judging.scores(metric="trait", candidate=name) for name in ("good", "teacher"))
    assert good["value"].to_list() == teacher["value"].to_list()
