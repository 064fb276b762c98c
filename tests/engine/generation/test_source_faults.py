"""What a job does with replies that paste, misaddress or overuse, whatever their order."""

import pytest

from tests.support.fake_provider import default_reply
from tests.support.recipes import CHINESE, ENGLISH, ScriptedRecipe, both_languages, contents

HABIT = {ENGLISH: "It is a matter of taste.", CHINESE: "这可真是一个好问题。"}
OFF = {"filters": {"off": ["overused_phrase"]}}


def with_habit(habit, every=2):
    def reply(request):
        words = default_reply({"messages": request.messages})
        return f"{habit} {words}" if sum(words.encode()) % every == 0 else words

    return reply


def ids(job):
    return [sample["id"] for sample in job.samples()]


@both_languages
def test_a_pasted_line_and_a_wrong_addressee_are_bought_again(tmp_path, story):
    replies = [
        story.pick(
            "Porridge is best for a cold and hungry body. ", "天冷肚子饿的时候还是喝粥最好。"
        )
        + story.exchanges[0][1],
        story.pick("Eat porridge, Piet.", "小满，你该喝粥。"),
        story.pick("Eat porridge.", "喝粥吧。"),
    ]
    job = ScriptedRecipe(tmp_path, story, text=lambda request: replies[request.attempt])
    job.run("role_gpt", samples=1)
    assert job.reasons() == ["pasted_line", "wrong_addressee"]
    assert contents(job.samples()[0])[-1] == replies[2]


def test_the_sources_own_lines_are_not_pasted_in_script_or_in_a_users_recipe(tmp_path):
    job = ScriptedRecipe(tmp_path)
    assert job.run("script", samples=3).kept == 3
    (tmp_path / "mine.py").write_text(
        "from rolecast.engine.recipes.interface import Candidate\n"
        "async def real(role, options, teacher):\n"
        "    yield Candidate('one', 'And the board?', role.script[1].text)\n"
    )
    assert job.run("real", use="mine.py:real", samples=1).kept == 1


@both_languages
def test_a_phrase_in_reply_after_reply_is_rejected_and_its_sample_replaced(tmp_path, story):
    job = ScriptedRecipe(tmp_path, story, text=with_habit(HABIT[story]))
    job.run("role_gpt", {"filters": {"off": ["wrong_language"]}}, samples=20)
    assert len(job.samples()) == 20
    assert set(job.reasons()) == {"overused_phrase"}
    assert all(HABIT[story] in contents(row)[-1] for row in job.table("rejects").to_dicts())


def test_a_teacher_that_cannot_drop_a_phrase_costs_at_most_a_quarter_more(tmp_path):
    job = ScriptedRecipe(tmp_path, text=with_habit(HABIT[ENGLISH], every=1))
    assert job.run("role_gpt", samples=20).kept == 20
    assert 20 < len(job.requests) <= 25


@pytest.mark.parametrize("phrase", ["Stop that shouting, you calf.", "Mind how you go, my lamb."])
def test_the_characters_own_phrases_and_catchphrases_are_not_overused(tmp_path, phrase):
    edda = {"description": "You keep a lamp.", "catchphrases": ["Mind how you go, my lamb"]}
    cast = {"names": ["Edda"], "characters": {"Edda": edda | {"machine": False}}}
    job = ScriptedRecipe(tmp_path, text=with_habit(phrase))
    job.run("role_gpt", {"cast": cast}, samples=20)
    assert job.reasons() == []


def test_a_phrase_that_the_style_asks_for_is_not_overused(tmp_path):
    edda = {"description": "You keep a lamp.", "style": f"Often open with: {HABIT[ENGLISH]}"}
    job = ScriptedRecipe(tmp_path, text=with_habit(HABIT[ENGLISH]))
    job.run("role_gpt", {"cast": {"names": ["Edda"], "characters": {"Edda": edda}}}, samples=20)
    assert job.reasons() == []


def test_overuse_depends_on_neither_arrival_order_nor_the_target(tmp_path):
    reply = with_habit(HABIT[ENGLISH])
    at_once = ScriptedRecipe(tmp_path / "at_once", text=reply)
    at_once.run("role_gpt", samples=30)
    in_steps = ScriptedRecipe(tmp_path / "in_steps", arrival=1, text=reply)
    bought = 0
    for samples in 13, 30:
        in_steps.run("role_gpt", samples=samples)
        bought += len(in_steps.requests)
    assert "overused_phrase" in at_once.reasons()
    assert in_steps.table("samples").equals(at_once.table("samples"))
    assert in_steps.table("rejects").equals(at_once.table("rejects"))
    assert bought == len(at_once.requests)


def test_turning_overuse_off_and_on_again_buys_nothing(tmp_path):
    job = ScriptedRecipe(tmp_path, text=with_habit(HABIT[ENGLISH]))
    job.run("role_gpt", samples=20)
    filtered = ids(job)
    job.run("role_gpt", OFF, samples=20)
    assert (job.requests, job.reasons()) == ([], [])
    job.run("role_gpt", samples=20)
    assert (job.requests, ids(job)) == ([], filtered)


def test_grounded_is_asked_and_priced_only_for_samples_on_a_passage(tmp_path):
    review = {"filters": {"review": {"questions": ["grounded"]}}}
    verdicts = iter([False, True])
    job = ScriptedRecipe(
        tmp_path, analysis=lambda _: {"analysis": "No such fair.", "grounded": next(verdicts)}
    )
    job.run("role_gpt", review, samples=2)
    assert job.calls("analysis") == []
    assert job.plan("recipes.role_gpt.samples=3").total.requests == 1
    job.run("plot_questions", review, samples=1, review=False)
    assert job.reasons() == ["invented_event"]
    assert ENGLISH.exchanges[0][1] in job.calls("analysis")[0].messages[-1]["content"]
