"""The two Chinese scripts, and a character who speaks another language than their source."""

import json

import pytest

from rolecast.engine.filters.blocklist import Blocklist
from rolecast.engine.filters.draft import Draft
from rolecast.engine.filters.duplicates import NearDuplicates, reply_hash
from rolecast.engine.recipes.instruction_pool import starter_instructions
from rolecast.engine.text import chinese
from rolecast.schemas.records import Character
from tests.support.recipes import (
    CHINESE,
    ENGLISH,
    TRADITIONAL,
    ScriptedRecipe,
    contents,
    kind_of,
    last_turn,
)

RECIPES = ["role_gpt", "context_instruct", "plot_questions", "experiences", "protective"]
PROFILE = {
    "description": "你看守灯塔，谁的话也不听。",
    "catchphrases": ["你这蠢牛", "you calf"],
    "machine": False,
}


def edda(**keys):
    return {"cast": {"names": ["Edda"], "characters": {"Edda": keys}}}


def test_starter_instructions_come_in_the_characters_script_with_one_split(tmp_path):
    simple, old = (
        ScriptedRecipe(tmp_path / "a", CHINESE),
        ScriptedRecipe(tmp_path / "b", TRADITIONAL),
    )
    for scripted in simple, old:
        scripted.run("role_gpt", samples=10)
    for one, other in zip(simple.samples(), old.samples(), strict=True):
        assert one["group"] == other["group"]
        assert not chinese.is_traditional("zh", contents(one)[1] + one["plain_answer"])
        assert chinese.is_traditional("zh", contents(other)[1] + other["plain_answer"])
    assert {last_turn(request) for request in old.requests} == {
        contents(s)[1] for s in old.samples()
    }


@pytest.mark.parametrize(
    ("story", "said", "kept"),
    [
        (TRADITIONAL, "这灯我点了三十年，头发都白了。", "這燈我點了三十年，頭髮都白了。"),
        (TRADITIONAL, "古人云：這燈不能滅。", "古人云：這燈不能滅。"),
        (CHINESE, "這燈我點了三十年。", "这灯我点了三十年。"),
    ],
)
@pytest.mark.slow
def test_a_reply_in_the_other_script_is_converted_and_not_bought_again(tmp_path, story, said, kept):
    scripted = ScriptedRecipe(tmp_path, story, text=said)
    assert scripted.run("role_gpt", samples=1).requests == 1
    assert contents(scripted.samples()[0])[-1] == kept


def test_retrieval_finds_lines_in_the_other_script(tmp_path):
    scripted = ScriptedRecipe(tmp_path, TRADITIONAL)
    (tmp_path / "mine.jsonl").write_text(json.dumps({"instruction": "绳条"}))
    own = {"description": CHINESE.description, "catchphrases": [], "machine": False}
    cast = {"names": ["老葛"], "characters": {"老葛": own | {"language": "zh-Hans"}}}
    scripted.run("role_gpt", {"cast": cast}, samples=1, examples=1, instructions="mine.jsonl")
    assert scripted.requests[0].messages[2]["content"] == TRADITIONAL.exchanges[2][1]


@pytest.mark.slow
def test_conversion_uses_the_dictionaries_that_the_output_pinned(tmp_path):
    scripted = ScriptedRecipe(tmp_path, TRADITIONAL)
    scripted.run("role_gpt", samples=3)
    assert scripted.run("role_gpt", samples=3).requests == 0
    pins = scripted.output.pins / "opencc" / "s2tw"
    (pins / "STCharacters.ocd2").write_bytes((pins / "TWVariants.ocd2").read_bytes())
    chinese._load_opencc.cache_clear()
    scripted.output.kept.remove_tree()
    assert scripted.run("role_gpt", samples=3).requests == 3


def test_the_filters_see_through_the_script():
    asked = NearDuplicates(0.65)
    asked.add("你最喜欢哪种鱼？")
    assert asked.match("你最喜歡哪種魚？") == "你最喜欢哪种鱼？"
    draft = Draft(Character("x", "老葛", "Lamp", "zh"), "role_gpt", "", "海裡有龍王。")
    assert Blocklist(["龙王"])(draft).detail == "龙王"
    assert reply_hash("這燈我點了三十年。") == reply_hash("这灯，我点了三十年！") is not None
    assert reply_hash("I do not know.") is None


def test_a_character_in_two_languages_has_a_profile_in_each(tmp_path):
    scripted = ScriptedRecipe(tmp_path, description=PROFILE)
    own = {"description": ENGLISH.description, "catchphrases": ["you calf"], "machine": False}
    job = edda(**own, language=["en", "zh"])
    scripted.run("role_gpt", job, samples=1)
    cast = scripted.table("characters").select("language", "description", "catchphrases")
    assert cast.rows() == [
        ("en", ENGLISH.description, ["you calf"]),
        ("zh", PROFILE["description"], ["你这蠢牛"]),
    ]
    (drafted,) = scripted.calls("description")
    assert ENGLISH.description in last_turn(drafted) and "用中文" in last_turn(drafted)
    english, chinese = sorted(scripted.calls("text"), key=lambda request: -len(request.messages))
    assert (len(english.messages), len(chinese.messages)) == (8, 2)
    assert ENGLISH.exchanges[0][1] in chinese.messages[0]["content"]
    assert scripted.run("role_gpt", job, samples=1).requests == 0
    job["cast"]["characters"]["Edda"]["description"] = "You have left the lighthouse for the town."
    scripted.run("role_gpt", job, samples=1)
    assert len(scripted.calls("description")) == 1


def test_a_reply_in_the_sources_language_is_rejected_and_the_script_is_no_material(tmp_path):
    said = "I will not tell you, and that is the end of it."
    scripted = ScriptedRecipe(tmp_path, description=PROFILE, text=said)
    assert scripted.run("role_gpt", edda(language="zh"), samples=1, tries=1).kept == 0
    assert set(scripted.reasons()) == {"wrong_language"}
    (short,) = scripted.run("script", edda(language="zh")).shortfalls
    assert short.cause == "the recipe has no material"


@pytest.mark.parametrize("recipe", [*RECIPES, "personality"])
@pytest.mark.slow
def test_english_is_asked_for_by_name_when_the_source_is_chinese(tmp_path, recipe):
    scripted = ScriptedRecipe(tmp_path, CHINESE)
    cast = {"names": ["老葛"], "characters": {"老葛": {"language": "en"}}}
    assert scripted.run(recipe, {"cast": cast}, samples=1).kept == 1
    for request in scripted.requests:
        if kind_of(request) not in ("authentic", "character_lives", "unknown_thing"):
            assert "in English" in request.messages[0]["content"]


def test_another_language_is_named_to_the_teacher(tmp_path):
    scripted = ScriptedRecipe(tmp_path)
    scripted.run("role_gpt", edda(language="fr"), samples=1)
    assert [kind_of(request) for request in scripted.requests] == [
        "description",
        "text",
        "analysis",
    ]
    assert all("in French" in request.messages[0]["content"] for request in scripted.requests[:2])


def test_a_biography_gets_a_drafted_profile(tmp_path):
    told = "Edda Roos (1801 – 1880) was a Dutch lighthouse keeper. She kept the lamp lit for years."
    drafted = {"description": "You are a Dutch lighthouse keeper.", "catchphrases": ["Row!"]}
    scripted = ScriptedRecipe(tmp_path, description=drafted | {"machine": False})
    (tmp_path / "life.txt").write_text(f"# Edda Roos\n\n{told}\n")
    scripted.run("experiences", {"sources": ["life.txt"], "cast": {}}, samples=1)
    assert told in last_turn(scripted.calls("description")[0])
    cast = scripted.table("characters").select("description", "catchphrases")
    assert cast.rows() == [(drafted["description"], [])]


def test_a_starter_instruction_and_its_translation_have_one_split(tmp_path):
    scripted = ScriptedRecipe(tmp_path, description=PROFILE)
    scripted.run("role_gpt", edda(language=["en", "zh"]), samples=3)
    groups = scripted.table("samples").group_by("group").agg("language")
    assert groups["language"].to_list() == [["en", "zh"]] * 3
    english, chinese = (starter_instructions(scripted.output, each) for each in ("en", "ZH"))
    assert {each.translation_of for each in chinese} - {each.text for each in english} == {None}


def test_a_language_keeps_its_own_profile_and_replies_whatever_stands_beside_it(tmp_path):
    scripted = ScriptedRecipe(tmp_path, description=PROFILE)
    scripted.run("role_gpt", edda(), samples=2)
    assert scripted.run("role_gpt", edda(language="zh"), samples=2).requests == 3
    assert scripted.run("role_gpt", edda(language=["zh", "en"]), samples=2).requests == 0


def test_a_character_in_both_scripts_shares_no_reply_with_themselves(tmp_path):
    scripted = ScriptedRecipe(
        tmp_path, CHINESE, description=PROFILE, text="这灯我点了三十年，头发都白了。"
    )
    cast = {"names": ["老葛"], "characters": {"老葛": {"language": ["zh-Hans", "zh-Hant"]}}}
    assert scripted.run("role_gpt", {"cast": cast}, samples=1).kept == 2
