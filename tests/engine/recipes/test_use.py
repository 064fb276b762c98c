"""`use`, which wins over the name that a recipe is listed under."""

import warnings

import pytest

from rolecast.engine.recipes.catalog import PublishedTraits
from rolecast.schemas import BadInput
from rolecast.schemas.recipes import Recipes
from tests.support.recipes import ScriptedRecipe, contents

MINE = """
from itertools import count
from rolecast.engine.recipes.interface import Candidate

async def toasts(role, options, teacher):
    for number in count():
        yield Candidate(str(number), f"Toast {number}?", options.words, distinct=True)
"""


@pytest.mark.parametrize("name", ["scenes", "chats", "personality"])
@pytest.mark.slow
def test_your_recipe_under_a_built_in_name_keeps_its_own_keys_target_and_traits(tmp_path, name):
    scripted = ScriptedRecipe(tmp_path)
    (tmp_path / "mine.py").write_text(MINE)
    assert scripted.run(name, use="mine.py:toasts", words="To the lamp!").kept == 20
    assert {contents(sample)[-1] for sample in scripted.samples()} == {"To the lamp!"}
    assert PublishedTraits(scripted.output).of(name).evidence is None


@pytest.mark.slow
def test_a_built_in_recipe_runs_a_second_time_under_another_name(tmp_path):
    scripted = ScriptedRecipe(tmp_path)
    second = {"use": "role_gpt", "samples": 3, "examples": 1, "teacher": {"model": "other"}}
    scripted.generate(
        sources=["story.jsonl"],
        cast={"names": ["Edda"]},
        recipes={"role_gpt": {"samples": 2}, "second": second},
    )
    made = sorted((sample["recipe"], sample["teacher"]) for sample in scripted.samples())
    assert made == [("role_gpt", "fake")] * 2 + [("second", "other")] * 3
    assert PublishedTraits(scripted.output).of("second").score == "cus"


def test_recipes_are_written_out_as_they_were_given():
    given = {
        "chats": {"use": "mine.py:toasts", "words": "To the lamp!"},
        "second": {"use": "chats", "turns": 2},
    }
    with warnings.catch_warnings(action="error"):
        assert Recipes.model_validate(given).model_dump(mode="json", exclude_unset=True) == given


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"use": "chat"}, r"recipes\.second: `use` is a built-in recipe .*not 'chat'"),
        ({"use": "chats", "turn": 2}, r"recipes\.second: unknown key 'turn'; did you mean 'turns'"),
    ],
)
def test_a_mistake_in_use_or_its_keys_is_named(tmp_path, keys, message):
    with pytest.raises(BadInput, match=message):
        ScriptedRecipe(tmp_path).run("second", **keys)
