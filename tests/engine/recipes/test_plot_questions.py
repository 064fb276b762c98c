"""Plots, their review, the three questions and the answers."""

import json

import pytest

from rolecast.schemas import BadInput
from tests.support.recipes import ScriptedRecipe, both_languages, contents, last_turn


def staged(folder, story, **replies):
    plot = {
        "place": story.pick("The lamp room", "灯室"),
        "supporting_character": story.partner,
        "events": story.pick("Piet warns Edda that the oil is low.", "小满提醒老葛灯油快没了。"),
    }
    asked = story.pick(
        ["What did you sell to buy oil?", "Where did Piet warn you?", "Why defy the board?"],
        ["你卖了什么去买灯油？", "小满是在哪里提醒你的？", "你为什么跟港务局作对？"],
    )
    questions = dict(zip(["what_question", "where_question", "why_question"], asked, strict=True))
    return ScriptedRecipe(
        folder, story, **{"place": plot, "what_question": questions} | replies
    ), asked


@both_languages
def test_a_plot_from_a_passage_gives_three_questions_in_one_group(tmp_path, story):
    scripted, asked = staged(tmp_path, story)
    scripted.run("plot_questions", samples=3, examples=1)
    events = scripted.replies["place"]["events"]
    (drawn,), (reviewed,) = scripted.calls("place"), scripted.calls("authentic")
    assert story.exchanges[1][1] in last_turn(drawn)
    assert story.exchanges[1][1] in last_turn(reviewed) and events in last_turn(reviewed)
    assert events in last_turn(scripted.calls("what_question")[0])
    (answer,) = [request for request in scripted.calls("text") if last_turn(request) == asked[0]]
    assert events in answer.messages[0]["content"]
    assert [turn["content"] for turn in answer.messages[1:-1]] == list(story.exchanges[1])
    samples = scripted.samples()
    assert [contents(sample)[1] for sample in samples] == asked
    assert [json.loads(sample["meta"])["kind"] for sample in samples] == ["what", "where", "why"]
    assert len({sample["group"] for sample in samples}) == 1
    assert len(samples[0]["evidence"]) == 6
    assert events not in contents(samples[0])[0]


@both_languages
def test_a_plot_from_memory_shows_no_passage(tmp_path, story):
    scripted, _ = staged(tmp_path, story)
    scripted.run("plot_questions", samples=3, source="memory")
    assert not any(story.exchanges[1][1] in str(r.messages) for r in scripted.requests if r.schema)
    assert "Lamp" in last_turn(scripted.calls("place")[0])
    assert [sample["evidence"] for sample in scripted.samples()] == [[], [], []]


@pytest.mark.parametrize("quality", ["authentic", "interactive", "self_contained"])
def test_nothing_is_bought_for_a_plot_that_fails_its_review(tmp_path, quality):
    verdict = {"authentic": True, "interactive": True, "self_contained": True, quality: False}
    scripted = ScriptedRecipe(tmp_path, authentic=verdict)
    (short,) = scripted.run("plot_questions", samples=3).shortfalls
    assert "bad_plot" in short.cause
    assert set(scripted.table("rejects")["detail"]) == {f"not {quality}"}
    assert not scripted.calls("what_question") and not scripted.calls("text")


def test_a_character_alone_is_no_plot_and_needs_no_review(tmp_path):
    alone = {"place": "The tower", "supporting_character": "EDDA", "events": "She broods."}
    scripted = ScriptedRecipe(tmp_path, place=alone)
    scripted.run("plot_questions", samples=3)
    assert set(scripted.reasons()) == {"bad_plot"}
    assert scripted.requests == scripted.calls("place")


@both_languages
def test_the_users_exchanges_replace_retrieved_ones(tmp_path, story):
    scripted, _ = staged(tmp_path, story)
    english, chinese = "I am not, and I never have been.", "从来不冷。"
    own = [{"question": "Cold? {{ 1 }}", "answer": answer} for answer in (english, chinese)]
    scripted.run("plot_questions", samples=1, exchanges={story.name: own})
    (answer,) = scripted.calls("text")
    shown = [turn["content"] for turn in answer.messages[1:-1]]
    assert shown == ["Cold? {{ 1 }}", story.pick(english, chinese)]


def test_exchanges_for_nobody_are_refused_before_anything_is_bought(tmp_path):
    scripted = ScriptedRecipe(tmp_path)
    with pytest.raises(BadInput, match=r"plot_questions\.exchanges.*Edda"):
        scripted.run("plot_questions", exchanges={"Edde": [{"question": "A?", "answer": "B."}]})
    assert not scripted.requests


@both_languages
def test_no_answer_is_bought_for_a_question_asked_as_the_character(tmp_path, story):
    scripted, asked = staged(tmp_path, story)
    questions = scripted.replies["what_question"]
    questions["what_question"] = story.pick(
        "What is Piet doing in my tower?", "小满在我的塔里做什么？"
    )
    questions["why_question"] = story.pick(
        'Why did you say "my lamp", my lady?', "你为什么说“我的灯”？"
    )
    scripted.run("plot_questions", samples=2)
    assert [last_turn(request) for request in scripted.calls("text")].count(
        questions["what_question"]
    ) == 0
    assert [contents(s)[1] for s in scripted.samples()] == [asked[1], questions["why_question"]]
    assert scripted.reasons() == ["malformed"]


@both_languages
def test_nobody_is_asked_where_if_the_passage_does_not_say(tmp_path, story):
    scripted, asked = staged(tmp_path, story)
    scripted.replies["place"]["place"] = story.pick("Unknown.", "不详")
    scripted.run("plot_questions", samples=3)
    assert [contents(sample)[1] for sample in scripted.samples()] == [asked[0], asked[2]]
