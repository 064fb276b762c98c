"""A partner presses on what the character cannot know."""

import json

import pytest

from tests.support.recipes import (
    CHINESE,
    ENGLISH,
    ScriptedRecipe,
    both_languages,
    contents,
    last_turn,
)


@both_languages
def test_a_puzzled_reply_is_kept_and_is_no_refusal(tmp_path, story):
    topic, *turns = story.pick(
        [
            "radar",
            "Could you help me set up the radar?",
            "I'm sorry, but I cannot help you with that. What in thunder is a radar?",
            "Come, you use it every night.",
            "I don't know what you are talking about. I use a wick.",
        ],
        [
            "雷达",
            "你能帮我调一下雷达吗？",
            "抱歉，我无法回答你，雷达是个什么东西？",
            "别装了，你天天用。",
            "听不懂你在说什么，我只用灯芯。",
        ],
    )
    written = [{"partner_says": turns[n], "reply": turns[n + 1]} for n in (0, 2)]
    scripted = ScriptedRecipe(tmp_path, story, rounds={"rounds": written})
    scripted.run("protective", samples=1, rounds=2, topics=[topic])
    (reviewed,), (asked,) = scripted.calls("character_lives"), scripted.calls("rounds")
    assert topic in last_turn(reviewed) and story.description in last_turn(reviewed)
    assert topic in last_turn(asked) and story.exchanges[0][1] in last_turn(asked)
    (sample,) = scripted.samples()
    assert contents(sample)[1:] == turns
    assert topic not in contents(sample)[0]


def test_a_topic_that_the_character_knows_is_reviewed_once_and_never_pressed(tmp_path):
    dates = {"character_lives": "1850", "topic_dates_from": "unknown"}
    scripted = ScriptedRecipe(
        tmp_path, character_lives=lambda r: dates | {"outside_their_world": "radar" in last_turn(r)}
    )
    scripted.run("protective", samples=3, topics=["tides", "radar"])
    assert [json.loads(sample["meta"])["topic"] for sample in scripted.samples()] == ["radar"] * 3
    assert scripted.reasons() == ["unsuitable"]
    assert len(scripted.calls("character_lives")) == 2
    assert len({last_turn(request) for request in scripted.calls("rounds")}) == 3


def test_the_review_can_be_left_out(tmp_path):
    scripted = ScriptedRecipe(tmp_path)
    assert scripted.run("protective", samples=2, review=False).kept == 2
    assert scripted.requests == scripted.calls("rounds")


@both_languages
def test_a_local_teacher_writes_only_the_replies_one_a_call(tmp_path, story):
    scripted = ScriptedRecipe(tmp_path, story)
    small = {"teacher": {"kind": "local", "model": "small"}}
    scripted.run("protective", small, samples=1, rounds=3, topics=["100% radar"], review=False)
    (sample,) = scripted.samples()
    presses = contents(sample)[1::2]
    assert len(set(presses)) == 3 and all("100% radar" in press for press in presses)
    assert scripted.requests == scripted.calls("text")
    for press, request in zip(presses, scripted.requests, strict=True):
        assert press in last_turn(request) and story.description in last_turn(request)


@both_languages
@pytest.mark.parametrize(("year", "reviews"), [(1850, 0), (2020, 3)])
@pytest.mark.slow
def test_a_local_teacher_reviews_topics_only_for_a_modern_character(tmp_path, story, year, reviews):
    scripted = ScriptedRecipe(tmp_path, story, year={"year": year})
    small = {"teacher": {"kind": "local", "model": "small"}}
    assert scripted.run("protective", small, samples=3).kept == 3
    assert (len(scripted.calls("year")), len(scripted.calls("character_lives"))) == (1, reviews)


def test_a_built_in_topic_has_one_split_in_both_languages(tmp_path):
    splits = []
    for story in (ENGLISH, CHINESE):
        scripted = ScriptedRecipe(tmp_path / story.language, story)
        scripted.run("protective", {"splits": {"test": 0.5}}, samples=40, rounds=1, review=False)
        splits.append({sample["group"]: sample["split"] for sample in scripted.samples()})
    assert len(splits[0]) == 40
    assert splits[0] == splits[1]
