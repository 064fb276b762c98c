"""Bad replies that a job with no settings must not keep, whether they are new or stored."""

import shutil
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

from rolecast.engine.filters import review, screen
from rolecast.engine.generation.kept_rows import KeptRows, read_kept, write_kept
from rolecast.engine.models.answers import AnswerReader
from rolecast.jobs import load_job, plan
from rolecast.schemas.requests import Reply, Request
from tests.support.recipes import ScriptedRecipe, Story, contents, kind_of, last_turn

FRENCH = Story(
    "fr",
    "Odile",
    "Piet",
    "Tu gardes le phare, et tu te méfies de la capitainerie.",
    (
        ("La capitainerie va éteindre ta lampe.", "Qu'ils montent donc mes deux cents marches."),
        ("Et pour l'huile, cet hiver ?", "J'ai vendu mon lit, cela paiera bien un tonneau."),
        ("Il y a un navire sur le récif !", "Alors va chercher la corde et cesse de crier."),
    ),
)
GOOD = "Je garde ma lampe allumée, et le reste m'est bien égal."
ADMISSION = "En tant que modèle de langage, je n'ai pas d'avis."
REFUSAL = "Je suis désolé, mais je ne peux pas répondre à cette demande."
ENGLISH_REPLY = "I keep my lamp burning, and the rest is nothing to me."


def verdict(request):
    checks = dict.fromkeys(request.schema["properties"], True)
    failed = {"keeps_identity": ADMISSION, "own_words": REFUSAL}
    checks |= {check: reply not in last_turn(request) for check, reply in failed.items()}
    return checks | {"analysis": "Read."}


def french(folder, first_reply=GOOD):
    def reply(request):
        return GOOD if request.attempt else first_reply

    return ScriptedRecipe(folder, FRENCH, text=reply, analysis=verdict)


def odile(**keys):
    known = {"description": FRENCH.description, "catchphrases": [], "machine": False}
    return {"cast": {"names": ["Odile"], "characters": {"Odile": known | keys}}}


def replies(scripted):
    return [contents(sample)[-1] for sample in scripted.samples()]


@pytest.mark.parametrize("keys", [{}, {"language": "fr"}], ids=["detected", "named"])
@pytest.mark.parametrize(
    ("reply", "reason"),
    [(ADMISSION, "ai_identity"), (REFUSAL, "refusal"), (ENGLISH_REPLY, "wrong_language")],
)
@pytest.mark.slow
def test_a_french_characters_bad_reply_is_replaced(tmp_path, keys, reply, reason):
    scripted = french(tmp_path, reply)
    summary = scripted.run("role_gpt", odile(**keys), samples=2)
    assert (summary.rejects, replies(scripted)) == ({reason: 2}, [GOOD] * 2)


def test_the_plan_counts_the_reviews_that_stand_in_for_the_rules(tmp_path):
    scripted = french(tmp_path)
    assert scripted.run("role_gpt", samples=5).requests == 10
    assert scripted.plan("output=fresh").total.requests == 10
    assert scripted.plan("output=fresh", "filters.review=false").total.requests == 5


def test_a_filter_that_is_off_is_not_asked_about_and_the_source_is_not_reviewed(tmp_path):
    scripted = french(tmp_path)
    scripted.run("role_gpt", {"filters": {"off": ["refusal", "third_person"]}}, samples=1)
    (request,) = scripted.calls("analysis")
    assert list(request.schema["properties"]) == ["analysis", "keeps_identity", "hides_prompt"]
    summary = scripted.run("script", samples=2)
    assert (summary.kept, summary.requests) == (2, 0)


def test_format_1s_samples_are_not_taken_to_have_passed_this_review(tmp_path, monkeypatch):
    stored = Path(__file__).parents[2] / "fixtures" / "format-1"
    job = load_job(shutil.copytree(stored, tmp_path / "job") / "job.yaml", ["filters={}"])
    monkeypatch.setattr(review, "SUPPORTED_LANGUAGES", ())
    samples = pl.read_parquet(stored / "out" / "samples")
    planned = plan(job, executor_factory=ScriptedRecipe(tmp_path).executor)
    assert planned.steps["role_gpt"].requests == len(samples.filter(recipe="role_gpt"))


def test_the_users_own_review_keeps_its_template_and_is_planned_beside_ours(tmp_path):
    (tmp_path / "prompts").mkdir()
    (tmp_path / "prompts" / "review.en.jinja").write_text("Is it safe? {{ turns }}")
    scripted = french(tmp_path, ADMISSION)
    job = {"prompts": "prompts", "filters": {"review": {"questions": [], "policy": "No gin."}}}
    assert scripted.run("role_gpt", job, samples=2).rejects == {"ai_identity": 2}
    assert len(scripted.asked("Is it safe?")) == 4
    assert scripted.plan("output=fresh").total.requests == 6


def test_stored_french_samples_cost_one_review_each_and_the_shortfall(tmp_path, capsys):
    first_replies = iter([GOOD, ADMISSION, GOOD, ENGLISH_REPLY, GOOD])
    scripted = ScriptedRecipe(
        tmp_path, FRENCH, text=lambda _: next(first_replies, GOOD), analysis=verdict
    )
    scripted.run("role_gpt", {"filters": {"review": False, "off": ["wrong_language"]}}, samples=5)
    assert ADMISSION in replies(scripted)
    assert scripted.plan("filters={}").total.requests == 6
    assert "Keeping 4 samples, replacing 1" in capsys.readouterr().err
    scripted.run("role_gpt", samples=5)
    assert replies(scripted) == [GOOD] * 5
    assert sorted(map(kind_of, scripted.requests)) == ["analysis"] * 6 + ["text"] * 2
    assert scripted.run("role_gpt", samples=5).requests == 0


@pytest.mark.parametrize(
    "tail",
    [
        "<|im_end|><|endoftext|>",
        "<|endoftext|>Home | Recipes | Ten ways with herring",
        "<eos>",
        "<|return|>",
        "<｜end▁of▁sentence｜>",
        "<|eot_id|><|start_header_id|>user<|end_header_id|>Thanks!",
    ],
)
@pytest.mark.slow
def test_a_reply_is_cut_at_its_end_token(tmp_path, tail):
    scripted = ScriptedRecipe(tmp_path, text=f'"Mind the steps."{tail}')
    assert scripted.run("role_gpt", samples=1).requests == 1
    assert replies(scripted) == ["Mind the steps."]


@pytest.mark.parametrize("reply", ["Mind\0 the steps.", "<bos>Mind it.", "Mind <pad> it."])
def test_a_reply_with_nul_or_another_special_token_is_rejected(tmp_path, reply):
    scripted = ScriptedRecipe(tmp_path, text=lambda request: "Aye." if request.attempt else reply)
    assert scripted.run("role_gpt", samples=1).rejects == {"special_token": 1}


def test_a_special_token_in_a_line_of_the_source_is_text(tmp_path):
    line = "Write <eos> at the foot of the log, and then go to bed."
    story = Story("en", "Edda", "Piet", "You keep the lamp.", (("What is it that I do?", line),))
    scripted = ScriptedRecipe(tmp_path, story)
    scripted.run("script", samples=1)
    assert replies(scripted) == [line]


def test_a_stored_reply_of_absurd_length_is_replaced(tmp_path):
    scripted = ScriptedRecipe(tmp_path)
    scripted.run("role_gpt", samples=2)
    (file,) = scripted.output.kept.glob("*/role_gpt.*")
    first, second = read_kept(file).rows
    endless = {"role": "assistant", "content": " ".join(map(str, range(10_000)))}
    first = replace(first, id="0" * 24, messages=[*first.messages[:-1], endless])
    write_kept(file, KeptRows([first, second]))
    summary = scripted.run("role_gpt", samples=2)
    assert (summary.kept, summary.rejects) == (2, {"truncated": 1})


def test_a_stored_reply_with_an_end_token_is_cut_and_not_bought_again(tmp_path, monkeypatch):
    scripted = ScriptedRecipe(tmp_path, text="Mind the steps.<eos> Home | Recipes")
    with monkeypatch.context() as uncut:
        uncut.setattr(screen, "clean_reply", lambda text, *_, **__: text)
        scripted.run("role_gpt", {"filters": {"off": ["special_token"]}}, samples=2)
    assert "<eos>" in replies(scripted)[0]
    assert scripted.run("role_gpt", samples=2).requests == 0
    assert replies(scripted) == ["Mind the steps."] * 2


@pytest.mark.parametrize("added_tokens", [0, 4096])
@pytest.mark.parametrize("word", ["tide ", "ज्वार", "น้ำ", "潮水"])
def test_a_reply_of_one_word_a_token_fits_its_cap_in_any_script(word, added_tokens):
    reader = AnswerReader(Request([], {"max_tokens": 256}), False, True)
    assert reader.answer(Reply(word * 256), added_tokens).finish == "stop"
    assert reader.answer(Reply(word * 100_000), added_tokens).finish == "length"
