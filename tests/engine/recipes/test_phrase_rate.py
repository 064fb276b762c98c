"""How often a teacher is told a character's phrases."""

import pytest

from tests.support.recipes import ENGLISH, ScriptedRecipe


def share_of_prompts_with(phrase, folder, recipe, size):
    known = {"description": ENGLISH.description, "catchphrases": [phrase], "machine": False}
    job = {
        "cast": {"names": ["Edda"], "characters": {"Edda": known}},
        "teacher": {"model": "fake", "size": size},
    }
    scripted = ScriptedRecipe(folder)
    scripted.run(recipe, job, samples=20, **({"turns": 1} if recipe == "chats" else {}))
    assert all(phrase in sample["messages"][0]["content"] for sample in scripted.samples())
    prompts = [request.messages[0]["content"] for request in scripted.requests]
    return sum(f'"{phrase}"' in prompt for prompt in prompts) / len(prompts)


@pytest.mark.parametrize("recipe", ["chats", "role_gpt"])
def test_a_small_teacher_is_seldom_told_a_phrase_that_is_seldom_said(tmp_path, recipe):
    assert 0 < share_of_prompts_with("By the way", tmp_path, recipe, "3B") < 0.4


def test_a_large_teacher_is_always_told(tmp_path):
    assert share_of_prompts_with("By the way", tmp_path, "role_gpt", "70B") == 1
