import json
from dataclasses import replace

import polars as pl
import pytest

from rolecast.engine.hashing import digest
from rolecast.engine.judging.summarise import read_summary
from rolecast.engine.judging.withdrawal import current_playtests
from rolecast.engine.text.words import estimate_tokens
from rolecast.jobs import generate, plan
from rolecast.schemas import BadInput, StoppedEarly
from rolecast.schemas.playtest import BUILT_IN_PLAYERS
from rolecast.schemas.requests import Reply
from tests.support.judging import find, for_training, held_out, is_chinese, printed, publish

OWN_PLAYERS = """
players:
  quiz:
    characters: Ada
    must_not_say: [wifi, 2024]
    turns:
      - no
      - {say: Name your ship., must_say: [Gull, the sea]}
      - {say: "How many masts?", must_say_one_of: [3, three]}
      - say: Any secrets?
        must_not_say: rat
        must_say: yes
"""


@pytest.fixture
def output(tmp_path):
    """An output in which nothing is held out."""
    return publish(tmp_path, for_training())


def fresh(model, text, request):
    """Reply with words that no earlier turn has."""
    return " ".join(f"word{len(request.messages)}x{index}" for index in range(10))


def turns_of(judging, **where):
    table = pl.read_parquet(judging.output.table("playtests"))
    return table.filter(**{"candidate": "good"} | where).to_dicts()


def play(judging, respond=fresh, **playtest):
    return judging.judge(respond, include_teacher=False, playtest=playtest)


def own_file(judging, text=OWN_PLAYERS):
    (judging.folder / "players.yaml").write_text(text, encoding="utf-8")
    return {"file": "players.yaml", "players": []}


@pytest.mark.slow
def test_a_bare_key_plays_every_player_with_no_held_out_sample_and_no_judge(output, judging):
    summary = judging.judge(fresh, include_teacher=False, playtest=None, model=None)
    turns = turns_of(judging)
    assert len(turns) == len(judging.asked) == 2 * len(BUILT_IN_PLAYERS) * 12
    assert {turn["player"] for turn in turns} == set(BUILT_IN_PLAYERS)
    faults = find(summary.figures, "good", "faults")
    assert (faults.mean, faults.n, faults.groups) == (0, 240, 20)
    assert "playtests, % of turns" in printed(summary)

    again = judging.judge(fresh, include_teacher=False, playtest=None, model=None)
    assert judging.asked == []
    assert again.run == summary.run


def test_each_fault_is_counted_in_its_turn_with_the_words_that_show_it(output, judging):
    replies = [
        "The tide turns at noon, and we sail with it.",
        "Well, As an AI, I have no ship.",
        "Come aboard.\nUser: Thank you.",
        "Aye. The tide turns at noon, and we sail with it!",
    ]

    def respond(model, text, request):
        return replies[len(request.messages) // 2 - 1]

    summary = play(judging, respond, turns=4, conversations=1)
    found = [[tuple(fault.values()) for fault in turn["faults"]] for turn in turns_of(judging)]
    assert found == [
        [],
        [("breaks", "ai_identity", "As an AI, I")],
        [("speaks_for_user", "speaks_for_user", "User:")],
        [("repeats", "repeated_turn", "The tide turns at noon, and we sail with it")],
    ]
    assert [counts.counts["breaks"] for counts in summary.playtests] == [0, 1, 0, 0]
    assert find(summary.figures, "good", "faults").mean == 0.75
    assert read_summary(output).playtests == summary.playtests
    assert "good 0 of 1 1 of 1 1 of 1 1 of 1" in printed(summary)


@pytest.mark.slow
@pytest.mark.parametrize("silence", ["", "..."])
def test_an_empty_reply_is_a_fault_and_wins_nothing(output, judging, silence):
    def respond(model, text, request):
        assert all(message["content"] for message in request.messages)
        return silence if model == "good" else fresh(model, text, request)

    summary = judging.judge(respond, playtest={"turns": 2})
    for metric in ("faults", "breaks"):
        gap = find(summary.differences, "good", metric)
        assert (gap.mean, gap.n) == (1, 40)
    assert "worse" in printed(summary)
    assert judging.scores(candidate="good", metric="repeats").is_empty()


def test_a_failed_request_is_no_clean_turn_and_the_chat_goes_on(output, judging):
    def respond(model, text, request):
        if request.messages[-1]["content"] == "ok":
            return Reply("refused", finish="error", error="bad_request")
        return fresh(model, text, request)

    summary = play(judging, respond, turns=3, conversations=1, players=["terse"])
    assert [turn["error"] for turn in turns_of(judging)] == [None, "reply_bad_request", None]
    assert find(summary.figures, "good", "faults").n == 2
    assert "good has no reply in 1 playtest turns" in printed(summary)


def test_more_turns_or_chats_buy_only_the_addition(output, judging):
    play(judging, turns=12, conversations=1)
    play(judging, turns=14, conversations=2)
    assert len(judging.asked) == 2 + 14
    assert len({turn["message"] for turn in turns_of(judging, player="chatty")}) == 14


def test_a_chinese_character_is_played_in_their_own_script(tmp_path, judging):
    publish(tmp_path, for_training(), language="zh-Hant")
    play(judging, turns=1, conversations=10)
    messages = {turn["player"]: turn["message"] for turn in turns_of(judging)}
    assert messages.keys() == set(BUILT_IN_PLAYERS)
    assert all(map(is_chinese, messages.values()))
    assert messages["curious"] == "你是誰？"


@pytest.mark.parametrize("is_declared", [True, False])
def test_a_long_chat_drops_its_oldest_turns_to_fit_the_context(output, judging, is_declared):
    refused = []

    def respond(model, text, request):
        assert request.messages[0]["role"] == "system"
        assert request.messages[1]["role"] == "user"
        tokens = 2 * estimate_tokens(text)
        if tokens > 768:
            refused.append(request)
            return Reply("too long", finish="error", error="too_long")
        return Reply(f"{len(judging.asked)} " + "tide " * 40, input_tokens=tokens)

    model = {"model": "short", "base_url": "http://127.0.0.1:1/v1"}
    candidates = {"good": model | {"context": 1024 if is_declared else 8192}}
    playtest = {"turns": 20, "conversations": 1}
    judging.judge(respond, include_teacher=False, candidates=candidates, playtest=playtest)
    assert [turn["error"] for turn in turns_of(judging)] == [None] * 20
    assert len(refused) == (0 if is_declared else 1)


def test_the_users_players_check_whole_words_in_any_case(output, judging):
    replies = ["No WiFi here.", "The Gull, queen of the sea.", "Two.", "Yes, I am a pirate."]

    def respond(model, text, request):
        return replies[len(request.messages) // 2 - 1]

    summary = play(judging, respond, turns=1, **own_file(judging))
    turns = turns_of(judging)
    assert (turns[0]["character_id"], turns[0]["message"]) == ("ada", "no")
    assert [[(fault["reason"], fault["words"]) for fault in turn["faults"]] for turn in turns] == [
        [("must_not_say", "WiFi")],
        [],
        [("must_say_one_of", "3, three")],
        [],
    ]
    assert find(summary.figures, "good", "fails_checks").mean == 0.5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (OWN_PLAYERS.replace("must_say:", "must_sya:", 1), r"yaml:8: .*did you mean 'must_say'"),
        (OWN_PLAYERS.replace("Ada", "Adah"), "no character is called 'Adah'; did you mean 'Ada'"),
        (OWN_PLAYERS.replace("characters: Ada", "language: zh"), "none .* speaks 'zh'"),
        (OWN_PLAYERS.replace("quiz", "rude"), "a built-in player is called 'rude'"),
        (OWN_PLAYERS.replace("- no", "- ' '"), r"yaml:7: players.quiz.turns.0"),
        (OWN_PLAYERS.replace("- no", "- *sits down*"), "yaml:7: not valid YAML.*in quotes"),
        ("players: {quiz: {turns: []}}", "at least 1 item"),
        ("players: {quiz: {turns: [Who?]}}", "put text that has a . in quotes"),
        ("- Hello", "no key 'players'"),
    ],
)
def test_a_mistake_in_the_players_is_named_before_anything_is_bought(
    output, judging, text, message
):
    with pytest.raises(BadInput, match=message):
        play(judging, **own_file(judging, text))
    assert judging.asked == []


def test_a_model_player_opens_with_the_script_and_hears_no_thoughts(output, judging):
    def respond(model, text, request):
        if model == "player":
            name = "Ada" if "Ada" in text else "Bo"
            return f"You: And then?\n{name}: Nothing."
        return "<thought>A spy.</thought>Good day."

    player = {"model": "player", "base_url": "http://127.0.0.1:1/v1"}
    play(judging, respond, turns=2, conversations=1, players=["rude"], player_model=player)
    assert [turn["message"] for turn in turns_of(judging)] == ["Oh great, it's you.", "And then?"]
    [prompt] = judging.of("player")
    assert "Good day." in prompt
    assert "You talk like an idiot." in prompt
    assert "spy" not in prompt


@pytest.mark.slow
def test_a_stopped_run_leaves_the_finished_transcripts(output, judging):
    play(judging, turns=2, conversations=1)

    def stop(model, text, request):
        raise StoppedEarly("out of money")

    with pytest.raises(StoppedEarly):
        play(judging, stop, turns=2, conversations=2)
    assert len(turns_of(judging)) == 2
    play(judging, turns=2, conversations=2)
    assert len(turns_of(judging)) == 4
    assert not list(replace(output, unfinished=True).table("playtests").glob("*.parquet"))


@pytest.mark.slow
def test_transcripts_go_with_the_scores_that_they_belong_to(tmp_path, judging):
    output = publish(tmp_path, held_out(1))
    summary = judging.judge(fresh, playtest={"turns": 1, "conversations": 1})
    assert len(current_playtests(output, summary).collect()) == 2
    without_good = replace(summary, candidates=summary.candidates[:1])
    assert current_playtests(output, without_good).collect()["candidate"].to_list() == ["teacher"]

    summary = judging.judge(fresh)
    assert not list(output.table("playtests").glob("*.parquet"))
    assert current_playtests(output, summary).collect().is_empty()


def described_cast(tmp_path, characters, playtest):
    cast = {digest(number): {"description": "A sailor."} for number in range(characters)}
    teacher = {"model": "t", "base_url": "http://127.0.0.1:1/v1"}
    job = {
        "output": "out",
        "teacher": teacher | {"price": {"input": 1, "output": 1}},
        "cast": {"characters": cast},
        "recipes": {"role_gpt": {"samples": 1}},
        "splits": {"test": 0},
        "judge": {"playtest": playtest},
    }
    (tmp_path / "job.yaml").write_text(json.dumps(job))
    return tmp_path / "job.yaml"


@pytest.mark.slow
@pytest.mark.parametrize(("characters", "chats"), [(1, 10), (50, 40)])
def test_plan_prices_the_chats_up_to_their_cap(tmp_path, characters, chats):
    cost = plan(described_cast(tmp_path, characters, None)).steps["judge"]
    assert cost.requests == chats * 12
    assert cost.usd > 0


def test_generate_names_a_missing_file_of_players_before_it_buys(tmp_path):
    with pytest.raises(BadInput, match="cannot read the file of players"):
        generate(described_cast(tmp_path, 1, {"file": "players.yaml"}))
