"""`best_of` keeps the best of several replies, and costs what `plan` says."""

import json

from tests.support.recipes import ScriptedRecipe, contents

CLERK = "Numerous significant factors deserve consideration regarding this."
KEEPER = "I have my rope and my steps, and that will do."
REFUSAL = "I'm sorry, but I can't help with that request."


def by_attempt(*replies):
    return lambda request: replies[request.attempt]


def test_it_keeps_the_reply_that_is_nearest_to_the_characters_own_words(tmp_path):
    job = ScriptedRecipe(tmp_path, text=by_attempt(CLERK, REFUSAL, KEEPER))
    job.run("role_gpt", samples=1, best_of=3)
    [sample] = job.samples()
    assert (contents(sample)[-1], sample["attempt"]) == (KEEPER, 2)
    assert job.reasons() == ["refusal"]
    assert len(sample["call_ids"]) == 2


def test_a_tie_goes_to_the_first_reply_in_whatever_order_they_arrive(tmp_path):
    for arrival in range(3):
        job = ScriptedRecipe(tmp_path / str(arrival), arrival=arrival, text="Fetch the rope.")
        job.run("role_gpt", samples=2, best_of=4)
        assert [sample["attempt"] for sample in job.samples()] == [0, 0]


def test_raising_it_buys_only_the_added_replies_and_plan_says_so(tmp_path):
    job = ScriptedRecipe(tmp_path)
    job.run("role_gpt", samples=4)
    assert job.plan("recipes.role_gpt.best_of=3").total.requests == 8
    job.run("role_gpt", samples=4, best_of=3)
    assert sorted(request.attempt for request in job.requests) == [1] * 4 + [2] * 4
    job.run("role_gpt", samples=4, best_of=2)
    assert job.requests == []


def test_plan_prices_the_answers_to_questions_that_are_not_written_yet(tmp_path):
    job = ScriptedRecipe(tmp_path)
    job.run("role_gpt", samples=1)
    once, twice = (
        job.plan(f"recipes={{plot_questions: {{samples: 3, best_of: {count}}}}}").total.requests
        for count in (1, 2)
    )
    assert twice - once == 3


def test_a_held_out_questions_references_count_among_its_replies(tmp_path):
    job = ScriptedRecipe(tmp_path, text=by_attempt(CLERK, KEEPER, "Fetch paperwork."))
    job.run("role_gpt", {"splits": {"unseen": ["Edda"]}}, samples=1, best_of=3, references=2)
    assert len(job.requests) == 3
    assert job.samples()[0]["references"] == [KEEPER, "Fetch paperwork."]


def test_only_the_best_is_reviewed_and_the_next_best_if_it_fails(tmp_path):
    def verdict(request):
        passes = KEEPER not in request.messages[-1]["content"]
        return json.dumps({"analysis": "So.", "answers": passes})

    replies = by_attempt(CLERK, KEEPER, "Fetch paperwork.")
    job = ScriptedRecipe(tmp_path, text=replies, analysis=verdict)
    job.run("role_gpt", {"filters": {"review": {"questions": ["answers"]}}}, samples=1, best_of=3)
    assert len(job.calls("analysis")) == 2
    assert contents(job.samples()[0])[-1] == "Fetch paperwork."
    assert job.plan("recipes.role_gpt.samples=2").total.requests == 3 + 1
