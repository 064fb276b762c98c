"""What holds for all the recipes, in each language."""

import re
from pathlib import Path

import pytest

import rolecast.engine
from rolecast.engine.text.chinese import is_traditional
from tests.support.recipes import CHINESE, ENGLISH, TRADITIONAL, ScriptedRecipe, contents, kind_of

NEW = ["plot_questions", "experiences", "protective", "personality"]
REVIEWS = "analysis", "authentic", "character_lives", "unknown_thing"


@pytest.mark.parametrize("recipe", NEW)
@pytest.mark.slow
def test_a_larger_target_keeps_what_was_bought_whatever_the_order_of_arrival(tmp_path, recipe):
    grown, outright = ScriptedRecipe(tmp_path / "a"), ScriptedRecipe(tmp_path / "b", arrival=1)
    bought = grown.run(recipe, samples=7).requests + grown.run(recipe, samples=45).requests
    assert outright.run(recipe, samples=45).requests == bought
    assert grown.samples() == outright.samples()
    assert len({sample["id"] for sample in grown.samples()}) == 45
    assert grown.run(recipe, samples=45).requests == 0


@pytest.mark.parametrize("recipe", NEW)
@pytest.mark.slow
def test_the_plan_counts_the_requests_that_wait_on_other_replies(tmp_path, recipe):
    scripted = ScriptedRecipe(tmp_path)
    bought = scripted.run(recipe, samples=15).requests
    assert scripted.plan("output=fresh").steps[recipe].requests == pytest.approx(bought, rel=0.2)


@pytest.mark.parametrize("recipe", [*NEW, "role_gpt", "context_instruct"])
@pytest.mark.parametrize("story", [CHINESE, TRADITIONAL], ids=["simplified", "traditional"])
@pytest.mark.slow
def test_a_chinese_character_is_prompted_in_chinese_and_in_their_script(tmp_path, story, recipe):
    scripted = ScriptedRecipe(tmp_path, story)
    cast = {"names": [story.name]}
    assert scripted.run(recipe, {"cast": cast}, samples=6).kept == 6
    assert scripted.calls("description")
    for request in scripted.requests:
        system = request.messages[0]["content"]
        assert system.startswith("你") and not re.search(r"\b(?:You|the)\b", system)
        if kind_of(request) not in REVIEWS:
            assert ("繁體字" in str(request.messages)) == (story is TRADITIONAL)
        assert is_traditional("zh", system) == (story is TRADITIONAL)
    assert all(
        contents(sample)[0].startswith("你是《Lamp》中的老葛") for sample in scripted.samples()
    )


@pytest.mark.parametrize("recipe", NEW)
def test_for_another_language_the_teacher_is_told_to_write_in_it(tmp_path, recipe):
    scripted = ScriptedRecipe(tmp_path)
    known = {"description": ENGLISH.description, "catchphrases": [], "machine": False}
    cast = {"names": ["Edda"], "characters": {"Edda": known | {"language": "fr"}}}
    scripted.run(recipe, {"cast": cast}, samples=1)
    writing = [request for request in scripted.requests if kind_of(request) not in REVIEWS]
    assert writing and all("in French" in request.messages[0]["content"] for request in writing)


def test_every_template_has_a_chinese_version():
    engine = Path(rolecast.engine.__file__).parent
    english = [*engine.glob("recipes/prompts/*.en.jinja"), *engine.glob("c*/prompts/*.en.jinja")]
    assert english
    assert [p.name for p in english if not Path(str(p).replace(".en.j", ".zh.j")).exists()] == []
