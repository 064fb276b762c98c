"""A recipe's `helper`, which writes the questions and plays the players."""

from collections import Counter

import pytest

from rolecast.jobs import load_job
from rolecast.schemas import BadInput
from tests.support.generation import ScriptedJob, write_job
from tests.support.slowest import only_if_slow

HELPER = {"model": "cheap"}
ONE_CHARACTER = {"cast": {"top": 1}}


class HelpedJob(ScriptedJob):
    """Also counts the requests of the latest run by model."""

    def generate(self, **keys):
        self.by_model = Counter()
        return super().generate(**ONE_CHARACTER | keys)

    async def _complete(self, model, request):
        self.by_model[model.model] += 1
        return await super()._complete(model, request)


def helper_of(folder, teacher, helper):
    recipes = {"mine": {"use": "chats", "helper": helper}}
    job = load_job(write_job(folder, teacher={"model": "big"} | teacher, recipes=recipes))
    return job.recipes.chosen()["mine"].helper


@pytest.mark.parametrize(
    "recipe", ["chats", "context_instruct", pytest.param("plot_questions", marks=only_if_slow)]
)
def test_the_helper_asks_and_the_teacher_answers(tmp_path, recipe):
    job = HelpedJob(tmp_path)
    job.generate(recipes={recipe: {"samples": 4, "helper": HELPER}})
    samples, calls = job.table("samples"), job.table("calls")
    assert samples["teacher"].to_list() == ["fake"] * 4
    by_helper = "".join(calls.filter(teacher="cheap")["reply"])
    by_teacher = "".join(calls.filter(teacher="fake")["reply"])
    turns = [turn for messages in samples["messages"] for turn in messages]
    assert any(turn["content"] in by_helper for turn in turns if turn["role"] == "user")
    assert all(turn["content"] in by_teacher for turn in turns if turn["role"] == "assistant")
    assert not any(turn["content"] in by_teacher for turn in turns if turn["role"] == "user")


@only_if_slow
def test_the_helper_writes_the_pool(tmp_path):
    job = HelpedJob(tmp_path)
    job.generate(recipes={"role_gpt": {"samples": 205, "references": 1, "helper": HELPER}})
    calls = job.table("calls")
    assert set(calls.filter(recipe="instructions")["teacher"]) == {"cheap"}
    assert set(job.table("samples")["teacher"]) == {"fake"}


def test_plan_prices_the_helper_apart(tmp_path):
    job = HelpedJob(tmp_path)
    helper = HELPER | {"price": {"input": 0, "output": 0}}
    keys = {
        "teacher": {"model": "fake", "price": {"input": 1, "output": 1}},
        "recipes": {"chats": {"samples": 4, "helper": helper}},
    }
    job.load(**ONE_CHARACTER | keys)
    steps = job.plan().steps
    job.generate(**keys)
    bought = job.table("calls").filter(recipe="chats", teacher="fake")
    assert (steps["chats.helper"].requests, steps["chats.helper"].usd) == (job.by_model["cheap"], 0)
    assert steps["chats"].requests == len(bought)


def test_how_a_helper_is_reached_replaces_no_sample(tmp_path):
    job = HelpedJob(tmp_path)
    job.generate(recipes={"chats": {"samples": 2, "helper": HELPER}})
    helper = HELPER | {"rpm": 100, "fallback": [{"model": "spare"}]}
    job.generate(recipes={"chats": {"samples": 2, "helper": helper}})
    assert len(list(job.output.kept.glob("*/chats.*"))) == 1 and not job.by_model


def test_a_helper_gets_no_address_or_key_that_the_job_did_not_give(tmp_path):
    teacher = {"base_url": "http://localhost:1/v1", "api_key_env": "KEY_A"}
    beside = helper_of(tmp_path, teacher, HELPER)
    assert (beside.base_url, beside.api_key_env) == (teacher["base_url"], "KEY_A")
    elsewhere = helper_of(tmp_path, teacher, HELPER | {"base_url": "http://localhost:2/v1"})
    assert elsewhere.api_key_env is None
    for teacher_keys, helper_keys in (teacher, {"api_key_env": "KEY_B"}), ({"kind": "local"}, {}):
        with pytest.raises(BadInput, match="give cheap a `base_url`"):
            helper_of(tmp_path, teacher_keys, HELPER | helper_keys)


def test_a_batch_teachers_helper_is_in_its_rounds_or_is_refused(tmp_path):
    assert helper_of(tmp_path, {"batch": {"rounds": 3}}, HELPER).batch.rounds == 3
    with pytest.raises(BadInput, match="the helper cheap needs `batch`"):
        helper_of(tmp_path, {"batch": True}, HELPER | {"base_url": "http://localhost:2/v1"})


def test_a_recipe_with_no_work_for_a_helper_refuses_one(tmp_path):
    with pytest.raises(BadInput, match="no questions or players for a `helper`"):
        load_job(write_job(tmp_path, recipes={"experiences": {"helper": HELPER}}))
