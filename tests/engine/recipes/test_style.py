"""A character's `style`, and what the teacher is told beside the stored question."""

from dataclasses import replace

import pytest

from tests.support.recipes import ENGLISH, ScriptedRecipe, both_languages, contents, last_turn

STYLE = "One sentence. Actions in *asterisks*."
SMALL = {"teacher": {"model": "fake-3b"}}


def styled(story, **keys):
    known = {"description": story.description, "catchphrases": [], "machine": False} | keys
    return {"cast": {"names": [story.name], "characters": {story.name: known}}}


@both_languages
@pytest.mark.parametrize("teacher", [{}, SMALL], ids=["large", "small"])
@pytest.mark.parametrize(
    "recipe", ["role_gpt", "context_instruct", "plot_questions", "experiences", "protective"]
)
def test_the_teacher_and_the_student_are_both_given_the_style(tmp_path, story, teacher, recipe):
    scripted = ScriptedRecipe(tmp_path, story)
    scripted.run(recipe, styled(story, style=STYLE) | teacher, samples=1)
    (sample,) = scripted.samples()
    assert STYLE in contents(sample)[0]
    assert STYLE in str(scripted.requests[-1].messages)
    assert scripted.table("characters")["style"].to_list() == [STYLE]


def test_a_new_style_replaces_the_samples_and_undoing_it_is_free(tmp_path):
    scripted = ScriptedRecipe(tmp_path)
    scripted.run("role_gpt", samples=2)
    plain = scripted.samples()
    assert scripted.run("role_gpt", styled(ENGLISH, style=STYLE), samples=2).requests == 2
    assert scripted.run("role_gpt", samples=2).requests == 0
    assert scripted.samples() == plain


def test_the_style_follows_a_template_that_does_not_place_it(tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/student.en.jinja").write_text("Be {{ character.name }}.")
    scripted = ScriptedRecipe(tmp_path)
    scripted.run("script", styled(ENGLISH, style=STYLE) | {"prompts": "own"}, samples=1)
    assert contents(scripted.samples()[0])[0] == f"Be Edda.\n{STYLE}"


@both_languages
def test_a_small_teacher_is_never_told_to_use_a_catchphrase(tmp_path, story):
    scripted = ScriptedRecipe(tmp_path, story)
    scripted.run("role_gpt", styled(story, catchphrases=["Barnacles"]) | SMALL, samples=12)
    assert len(scripted.requests) >= 12
    assert not any("Barnacles" in last_turn(request) for request in scripted.requests)


def test_no_example_calls_the_listener_by_name(tmp_path):
    exchange = "The lamp is out, Edda.", "Then fetch the oil, Piet, and stop that shouting."
    scripted = ScriptedRecipe(tmp_path, replace(ENGLISH, exchanges=(exchange,)))
    scripted.run("role_gpt", samples=1)
    shown = [turn["content"] for turn in scripted.requests[0].messages[1:-1]]
    assert shown == ["The lamp is out.", "Then fetch the oil, and stop that shouting."]
