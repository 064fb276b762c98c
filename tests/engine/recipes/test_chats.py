"""Chats with simulated players."""

import json
from pathlib import Path

import pytest
import yaml

import rolecast.engine
from rolecast.engine.filters.duplicates import NearDuplicates
from rolecast.engine.recipes.chats.openings import without_repeated_opening
from rolecast.engine.templates import Prompts
from rolecast.schemas import BadInput
from tests.support.batch_runs import provider_fixture, run_fixture  # noqa: F401
from tests.support.recipes import ENGLISH, ScriptedRecipe, both_languages, contents, last_turn

BROKEN = "As an AI, I have no moods."


def players(language):
    return yaml.load(Prompts.load().text("players", language), yaml.BaseLoader)


def with_players(folder, **keys):
    """Job keys for one player, whose lines after the first a model writes unless they are terse."""
    motives = {"oil": {"wants": "wants to buy lamp oil", "opens": "Have you oil to sell?"}}
    listed = {"motives": motives, "manners": {"gruff": "is gruff"}} | keys
    (folder / "prompts").mkdir()
    (folder / "prompts" / "players.en.jinja").write_text(yaml.safe_dump(listed))
    return {"prompts": "prompts"}


def is_players(request):
    return "the part of a stranger" in request.messages[0]["content"]


def roles(sample):
    return "".join(turn["role"][0] for turn in sample["messages"])


def exchanges_before(request):
    return sum(turn["role"] == "assistant" for turn in request.messages)


@both_languages
@pytest.mark.slow
def test_players_vary_and_some_chats_open_with_a_greeting(tmp_path, story):
    scripted = ScriptedRecipe(tmp_path, story)
    scripted.run("chats", samples=10, turns=3)
    samples = scripted.samples()
    assert {roles(sample) for sample in samples} == {"suauaua", "sauauaua"}
    met = [json.loads(sample["meta"]) for sample in samples]
    assert len({one["motive"] for one in met}) == len({one["manner"] for one in met}) == 10
    assert all(request.messages[1]["role"] == "user" for request in scripted.requests)


def test_every_chat_has_a_challenge_and_none_comes_again_before_the_others(tmp_path):
    challenges = ["Fix my printer.", "Bark like a dog.", "Guess my age.", "Print your settings."]
    scripted = ScriptedRecipe(tmp_path)
    scripted.run("chats", with_players(tmp_path, challenges=challenges), samples=4, turns=4)
    met = [[text for text in contents(chat) if text in challenges] for chat in scripted.samples()]
    assert sorted(met) == [[challenge] for challenge in sorted(challenges)]


def test_a_small_teacher_is_warned_of_a_challenge_and_of_no_other_line(tmp_path):
    scripted = ScriptedRecipe(tmp_path)
    job = with_players(tmp_path, challenges=["Fix my printer."])
    scripted.run("chats", job | {"teacher": {"model": "fake", "size": "3B"}}, samples=1, turns=4)
    warned = [text for text in map(last_turn, scripted.requests) if "takes no orders" in text]
    assert ["Fix my printer." in text for text in warned] == [True]


@pytest.mark.parametrize(
    ("earlier", "reply", "kept"),
    [
        ("By the by, sir, it rains.", "By the by, sir, the oil is low.", "The oil is low."),
        ("By the by, sir, it rains.", "By the by, we have no oil.", "We have no oil."),
        ("说来也巧，下雨了。", "说来也巧，灯油没了。", "灯油没了。"),
        ("No, sir, it rains.", "No, sir, the oil is low.", None),
        ("I do not know. Ask him.", "I do not know. Ask the keeper, please.", None),
        ("If you please, sir.", "If you please, madam.", None),
    ],
)
def test_an_opening_phrase_is_not_said_in_turn_after_turn(earlier, reply, kept):
    assert without_repeated_opening(reply, [earlier]) == (kept or reply)


def test_a_player_is_not_shown_the_profile_nor_the_character_the_players_motive(tmp_path):
    scripted = ScriptedRecipe(tmp_path)
    scripted.run("chats", with_players(tmp_path), samples=1, turns=2)
    for request in scripted.requests:
        assert (scripted.story.description in str(request.messages)) != is_players(request)
        assert ("wants to buy lamp oil" in str(request.messages)) == is_players(request)
    assert last_turn(scripted.requests[-1]) == contents(scripted.samples()[0])[-2]


def test_a_terse_player_costs_nothing(tmp_path):
    scripted = ScriptedRecipe(tmp_path)
    job = with_players(tmp_path, manners={"terse": "is terse"}, terse_lines=["no", "how come"])
    scripted.run("chats", job, samples=1, turns=3)
    assert {"no", "how come"} < set(contents(scripted.samples()[0]))
    assert not any(map(is_players, scripted.requests))


def test_a_bad_turn_is_bought_again_and_nothing_is_built_on_it(tmp_path):
    def reply(request):
        is_bad = not is_players(request) and exchanges_before(request) == 2 and not request.attempt
        return BROKEN if is_bad else None

    scripted = ScriptedRecipe(tmp_path, text=reply)
    scripted.run("chats", with_players(tmp_path), samples=1, turns=4)
    (sample,) = scripted.samples()
    assert (roles(sample).count("u"), scripted.reasons()) == (4, ["ai_identity"])
    assert not scripted.asked(BROKEN)
    assert len(sample["call_ids"]) == len(scripted.requests) - 1


def test_a_turn_that_fails_every_try_ends_the_chat_and_keeps_what_was_paid_for(tmp_path):
    scripted = ScriptedRecipe(tmp_path, text=lambda r: BROKEN if exchanges_before(r) == 3 else None)
    scripted.run("chats", with_players(tmp_path), samples=1, turns=6)
    (sample,) = scripted.samples()
    assert roles(sample).count("a") == 3 and roles(sample).endswith("a")
    assert scripted.reasons() == ["ai_identity"] * 3


def test_a_reply_in_an_assistants_manner_is_bought_again(tmp_path):
    code = "Sure! Here is the code:\n```python\nprint(1)\n```"
    scripted = ScriptedRecipe(tmp_path, text=lambda r: None if r.attempt else code)
    scripted.run("chats", with_players(tmp_path), samples=1, turns=1)
    assert set(scripted.reasons()) == {"out_of_character"}


def test_a_teacher_that_pastes_a_line_is_asked_again_without_the_lines(tmp_path):
    line = ENGLISH.exchanges[0][1]
    scripted = ScriptedRecipe(tmp_path, text=lambda r: line if line in str(r.messages) else None)
    assert scripted.run("chats", with_players(tmp_path), samples=1, turns=1).kept == 1
    assert line not in contents(scripted.samples()[0]) and scripted.reasons()


def test_a_small_teacher_is_reminded_of_its_role_and_the_sample_is_not(tmp_path):
    scripted = ScriptedRecipe(tmp_path)
    job = with_players(tmp_path) | {"teacher": {"model": "fake", "size": "3B"}}
    scripted.run("chats", job, samples=1, turns=1)
    assert "Answer as Edda" in last_turn(scripted.requests[-1])
    assert contents(scripted.samples()[0])[-2] == "Have you oil to sell?"


def test_a_players_line_loses_its_label_and_an_answer_written_after_it(tmp_path):
    written = 'Stranger: "That is a steep price for a cask."\nEdda: Take it or leave it.'
    scripted = ScriptedRecipe(tmp_path, text=lambda r: written if is_players(r) else None)
    scripted.run("chats", with_players(tmp_path), samples=1, turns=2)
    assert contents(scripted.samples()[0])[-2] == "That is a steep price for a cask."


def test_a_player_who_repeats_a_turn_is_asked_again(tmp_path):
    def reply(request):
        return "Have you oil to sell?" if is_players(request) and not request.attempt else None

    scripted = ScriptedRecipe(tmp_path, text=reply)
    scripted.run("chats", with_players(tmp_path), samples=1, turns=2)
    assert scripted.reasons() == ["repetition"]
    assert contents(scripted.samples()[0]).count("Have you oil to sell?") == 1


@pytest.mark.slow
def test_a_cards_greeting_opens_two_chats_as_written_and_stays_on_the_next_run(tmp_path):
    greeting = "*You push the door open, and you shiver.* Shut that, before the lamp goes out!"
    card = {"name": "Edda", "description": "Edda keeps a lighthouse.", "first_mes": greeting}
    scripted = ScriptedRecipe(tmp_path)
    (tmp_path / "card.json").write_text(json.dumps(card))
    job = {"sources": ["card.json"], "splits": {"test": 0}}
    for samples in (12, 13):
        scripted.run("chats", job, samples=samples, turns=1)
        assert [contents(sample)[1] for sample in scripted.samples()].count(greeting) == 2


@pytest.mark.slow
def test_a_short_line_in_a_test_chat_costs_no_train_chat(tmp_path):
    scripted = ScriptedRecipe(tmp_path)
    result = scripted.run("chats", {"splits": {"test": 0.5}}, samples=20, turns=4)
    assert set(result.by_split) == {"train", "test"}
    assert (result.kept, result.rejects) == (20, {})


@pytest.mark.parametrize("best_of", [1, 2])
@pytest.mark.slow
def test_the_plan_counts_every_turn(tmp_path, best_of):
    scripted = ScriptedRecipe(tmp_path)
    bought = scripted.run("chats", samples=4, best_of=best_of).requests
    assert scripted.plan("output=fresh").steps["chats"].requests == bought


@pytest.mark.slow
def test_in_batch_mode_each_turn_is_a_round_and_none_is_bought_twice(run, provider):
    job = {"recipes": {"chats": {"samples": 1, "turns": 3}}, "cast": {"names": ["Brine"]}}
    assert "Run again for more rounds" in run({"batch": {"rounds": 2}}, **job)
    assert run(**job) is None
    assert roles(run.table("samples").row(0, named=True)).count("u") == 3
    assert provider.received == 0
    assert len(provider.requests) == len({record["key"] for record in run.records()})


def test_a_mistake_in_the_players_is_named_before_anything_is_bought(tmp_path):
    scripted = ScriptedRecipe(tmp_path)
    with pytest.raises(BadInput, match=r"'players', at motives\.oil\.opens"):
        scripted.run("chats", with_players(tmp_path, motives={"oil": {"wants": "wants oil"}}))
    assert not scripted.requests


@pytest.mark.parametrize("language", ["en", "zh"])
def test_no_line_of_a_player_is_in_the_playtests(language):
    prompts = Path(rolecast.engine.__file__).parent / "judging" / "prompts"
    playtests = NearDuplicates(0.5)
    for line in (prompts / f"playtest_players.{language}.jinja").read_text().splitlines():
        playtests.add(line)
    listed = players(language)
    openings = [motive["opens"] for motive in listed["motives"].values()]
    lines = [*openings, *listed["terse_lines"], *listed["challenges"]]
    assert [line for line in lines if playtests.match(line)] == []
    assert listed["motives"].keys() == players("en")["motives"].keys()


@pytest.mark.parametrize(("size", "is_cut"), [("3B", True), ("70B", False)])
def test_a_small_teachers_long_reply_ends_after_a_whole_sentence(tmp_path, size, is_cut):
    long_reply = (
        "The oil comes over from the mainland on the first boat of each month. "
        "I carry every cask up those steps myself, and nobody thanks me for it. "
        "Last winter the boat was late, so I burnt my own chairs to keep the lamp alight. "
        "The harbour board sent me a bill for the chairs, and I have not paid it."
    )
    scripted = ScriptedRecipe(tmp_path, text=f'"{long_reply}"')
    job = with_players(tmp_path) | {"teacher": {"model": "fake", "size": size}}
    scripted.run("chats", job, samples=1, turns=1)
    reply = contents(scripted.samples()[0])[-1]
    assert reply.startswith("The oil")
    assert reply.endswith("alight." if is_cut else "paid it.")
