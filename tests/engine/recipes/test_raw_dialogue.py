"""The raw dialogue, and the other comparisons of RoleLLM."""

import json

import pytest

from tests.support.recipes import ScriptedRecipe, both_languages, contents, last_turn


@both_languages
def test_the_script_recipe_buys_nothing_and_ends_with_the_script(tmp_path, story):
    scripted = ScriptedRecipe(tmp_path, story)
    (short,) = scripted.run("script", samples=10).shortfalls
    assert {tuple(contents(sample)[1:]) for sample in scripted.samples()} == set(story.exchanges)
    assert {sample["teacher"] for sample in scripted.samples()} == {""}
    assert (short.cause, scripted.requests) == ("the recipe has no more material", [])


def test_a_cue_from_several_speakers_names_each(tmp_path):
    scripted = ScriptedRecipe(tmp_path)
    said = [("Piet", "What now, Mies?"), ("Mies", "I do not know."), ("Edda", "Then I do. Row!")]
    rows = [{"work": "Lamp", "speaker": speaker, "text": text} for speaker, text in said]
    (tmp_path / "story.jsonl").write_text("\n".join(map(json.dumps, rows)))
    scripted.run("script", samples=1)
    (sample,) = scripted.samples()
    assert contents(sample)[1:] == [
        "Piet: What now, Mies?\nMies: I do not know.",
        "Then I do. Row!",
    ]


def asked(folder, story, **options):
    question, plain = story.pick(
        ("Does winter oil cost much?", "Yes, very."), ("灯油贵吗？", "很贵。")
    )
    scripted = ScriptedRecipe(folder, story)
    (folder / "mine.jsonl").write_text(json.dumps({"instruction": question, "output": plain}))
    scripted.run("role_gpt", samples=1, instructions="mine.jsonl", examples=1, **options)
    assert contents(scripted.samples()[0])[1] == question
    (request,) = scripted.requests
    return request, question, plain


@both_languages
@pytest.mark.parametrize(
    ("prompting", "turns", "shown"),
    [("dialogue", 4, True), ("few_shot", 2, True), ("zero_shot", 2, False)],
)
@pytest.mark.slow
def test_examples_come_as_turns_in_one_prompt_or_not(tmp_path, story, prompting, turns, shown):
    request, question, plain = asked(tmp_path, story, prompting=prompting)
    assert len(request.messages) == turns
    assert (story.exchanges[1][1] in str(request.messages)) == shown
    assert last_turn(request).endswith(question)
    assert plain not in str(request.messages)


@both_languages
def test_the_plain_answer_is_shown_to_the_teacher_alone(tmp_path, story):
    request, question, plain = asked(tmp_path, story, show_plain_answer=True)
    assert question in last_turn(request) and plain in last_turn(request)
