"""A model's review of the samples, and the user's own exclusions."""

import json

import pytest

from rolecast.engine.recipes.catalog import BUILT_IN
from rolecast.schemas import BadInput
from tests.support.recipes import ScriptedRecipe, both_languages, contents, last_turn

GOOD = {"analysis": "Fine.", "safe": True, "answers": True, "in_style": True, "correct": True}
REVIEWED = {"filters": {"review": {"policy": "No talk of gin."}}}


@both_languages
@pytest.mark.parametrize("recipe", [name for name in BUILT_IN if name not in ("lore", "secrets")])
@pytest.mark.slow
def test_every_kept_sample_was_reviewed_once_with_its_source(tmp_path, story, recipe):
    scripted = ScriptedRecipe(tmp_path, story, analysis=GOOD)
    assert scripted.run(recipe, REVIEWED, samples=1).kept == 1
    (review,), (sample,) = scripted.calls("analysis"), scripted.samples()
    assert all(
        json.dumps(turn, ensure_ascii=False) in last_turn(review) for turn in contents(sample)[1:]
    )
    assert (
        story.description in last_turn(review)
        and "No talk of gin." in review.messages[0]["content"]
    )
    assert any(reply in last_turn(review) for _, reply in story.exchanges)
    assert review.sampling["temperature"] == 0
    assert scripted.run(recipe, REVIEWED, samples=1).requests == 0


@pytest.mark.parametrize(
    ("check", "reason"),
    [
        ("safe", "unsafe"),
        ("answers", "no_answer"),
        ("in_style", "out_of_style"),
        ("correct", "incorrect"),
    ],
)
@pytest.mark.slow
def test_a_reply_that_fails_is_a_reject_and_another_is_bought(tmp_path, check, reason):
    scripted = ScriptedRecipe(
        tmp_path,
        text=lambda request: ["Gin, my lad.", "Tea, my lad."][request.attempt],
        analysis=lambda request: (
            GOOD | {check: "Gin" not in last_turn(request), "analysis": "Why."}
        ),
    )
    scripted.run("role_gpt", REVIEWED, samples=1)
    assert scripted.table("rejects").select("reason", "detail").rows() == [(reason, "Why.")]
    assert contents(scripted.samples()[0])[-1] == "Tea, my lad."


def test_a_review_that_cannot_be_read_is_asked_again_and_then_rejects_in_the_open(tmp_path):
    scripted = ScriptedRecipe(
        tmp_path, analysis=lambda request: GOOD if request.attempt else "Looks fine!"
    )
    assert scripted.run("role_gpt", REVIEWED, samples=1).kept == 1
    scripted = ScriptedRecipe(
        tmp_path / "never", analysis={"analysis": "Looks fine!", "answers": True}
    )
    summary = scripted.run("role_gpt", REVIEWED, samples=1)
    assert (summary.kept, summary.rejects) == (0, {"unreviewed": 20})
    assert len(scripted.calls("text")) == 20
    assert "Looks fine!" in scripted.failure


def test_turning_the_review_on_buys_only_reviews_and_only_the_questions_chosen(tmp_path):
    scripted = ScriptedRecipe(tmp_path)
    scripted.run("role_gpt", samples=3)
    scripted.run("role_gpt", {"filters": {"review": {"questions": ["in_style"]}}}, samples=3)
    assert [list(r.schema["properties"]) for r in scripted.requests] == [
        ["analysis", "in_style"]
    ] * 3
    with pytest.raises(BadInput, match="needs `questions` or a `policy`"):
        scripted.run("role_gpt", {"filters": {"review": {"questions": []}}})


@pytest.mark.parametrize("recipe", ["role_gpt", "context_instruct", "experiences"])
@pytest.mark.parametrize("review", [True, {"model": {"model": "critic"}}], ids=["same", "own"])
@pytest.mark.slow
def test_the_plan_counts_the_reviews_under_the_model_that_makes_them(tmp_path, recipe, review):
    scripted = ScriptedRecipe(tmp_path)
    scripted.run(recipe, {"filters": {"review": review}}, samples=15)
    reviews, bought = len(scripted.calls("analysis")), len(scripted.requests)
    pipeline = scripted.replay("output=fresh")
    ((shard, outcome),) = pipeline.runs.values()
    steps = {model.model: stats.missing for _, model, stats in shard.steps(outcome)}
    wanted = {"fake": bought} if review is True else {"fake": bought - reviews, "critic": reviews}
    assert steps == pytest.approx(wanted, abs=2)
    assert scripted.plan("output=fresh").total.requests == sum(steps.values())


def test_excluded_samples_become_rejects_and_are_replaced_whatever_the_patience(tmp_path):
    scripted = ScriptedRecipe(tmp_path)
    scripted.run("role_gpt", samples=30, patience=1)
    before = scripted.samples()
    struck = [sample["id"] for sample in before[:25]]
    summary = scripted.run("role_gpt", {"exclude": struck}, samples=30, patience=1)
    assert (summary.kept, summary.rejects, summary.requests) == (30, {"excluded": 25}, 25)
    assert scripted.table("rejects")["id"].to_list() == struck
    assert scripted.samples()[:5] == before[25:]
    assert scripted.run("role_gpt", samples=30, patience=1).requests == 0
    assert scripted.samples() == before


def test_an_excluded_sample_that_keeps_coming_back_uses_up_the_patience(tmp_path):
    rounds = [{"partner_says": "What of radar?", "reply": "Never heard of it."}]
    scripted = ScriptedRecipe(
        tmp_path, rounds=lambda _: {"rounds": rounds} if len(scripted.requests) < 99 else ""
    )
    options = {"samples": 1, "topics": ["radar"], "review": False, "rounds": 1, "patience": 1}
    scripted.run("protective", **options)
    summary = scripted.run("protective", {"exclude": [scripted.samples()[0]["id"]]}, **options)
    assert (summary.kept, summary.requests) == (0, 21)


def test_the_plan_allows_for_the_questions_that_it_has_seen_turned_down(tmp_path):
    def triplet(request):
        number = int(request.slot.removeprefix("topic."))
        rating = "high" if number % 2 else "low"
        return {"question": f"What of year {number}?", "answer": "Storms.", "confidence": rating}

    scripted, options = (
        ScriptedRecipe(tmp_path, question=triplet),
        {"questions": 1, "script_share": 0},
    )
    scripted.run("context_instruct", samples=20, **options)
    planned = (
        scripted.plan("recipes.context_instruct.samples=40").steps["context_instruct"].requests
    )
    bought = scripted.run("context_instruct", samples=40, **options).requests
    assert (planned, bought) == (pytest.approx(40, abs=1), 40)
