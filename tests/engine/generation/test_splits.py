import json

import polars as pl

from tests.support.generation import ScriptedJob

BOTH = {"role_gpt": {"samples": 40}, "context_instruct": {"samples": 30, "segment_words": 100}}


def test_a_group_has_one_split_for_every_character(tmp_path):
    scripted = ScriptedJob(tmp_path)
    scripted.generate(recipes=BOTH, splits={"test": 0.3})
    samples = scripted.table("samples")
    groups = samples.group_by("recipe", "group").agg(pl.n_unique("split", "character"))
    assert groups["split"].max() == 1
    assert set(groups.filter(pl.col("character") > 1)["recipe"]) == set(BOTH)
    assert 0.15 < (samples["split"] == "test").mean() < 0.45


def test_a_held_out_character_appears_only_in_unseen(tmp_path):
    scripted = ScriptedJob(tmp_path)
    scripted.generate(splits={"unseen": ["Tex"]})
    samples = scripted.table("samples")
    assert set(samples.filter(character="Tex")["split"]) == {"unseen"}
    assert set(samples.filter(split="unseen")["character"]) == {"Tex"}


def test_a_train_question_that_repeats_a_test_question_of_another_recipe_is_dropped(tmp_path):
    job = {"splits": {"test": 0.3}, "cast": {"names": ["Tex"]}}
    scripted = ScriptedJob(tmp_path)
    scripted.generate(**job, recipes={"role_gpt": {"samples": 40}})
    tested = [
        turns[1]["content"] for turns in scripted.table("samples").filter(split="test")["messages"]
    ]
    questions = iter(tested)

    def respond(request):
        triplet = {"question": next(questions).upper(), "answer": "Shucks.", "confidence": "high"}
        return json.dumps(triplet)

    scripted.respond = respond
    on_script = {"samples": 6, "script_share": 1, "questions": 1, "segment_words": 60}
    summary = scripted.generate(**job, recipes=BOTH | {"context_instruct": on_script})
    assert scripted.table("samples").filter(recipe="context_instruct", split="train").is_empty()
    leaks = scripted.table("rejects").filter(reason="test_leak")
    assert len(leaks) >= 1
    assert set(leaks["detail"]) <= set(tested)
    assert "test_leak" in summary.shortfalls[0].cause


def test_a_reply_that_several_characters_give_is_kept_once(tmp_path):
    stock = "The best thing is to be kind and to listen well."
    scripted = ScriptedJob(tmp_path, lambda request: None if request.schema else stock)
    recipes = {"role_gpt": {"samples": 2, "references": 1}}
    assert scripted.generate(recipes=recipes).rejects == {"shared_reply": 4}
    assert set(scripted.table("rejects")["detail"]) == {"also said by Brine"}
    assert scripted.generate(recipes=recipes, filters={"off": ["shared_reply"]}).kept == 6
