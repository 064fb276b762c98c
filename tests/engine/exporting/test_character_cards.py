"""Character cards, as rolecast's own reader sees them."""

import json

from rolecast.engine.exporting.character_cards import _build_card
from rolecast.engine.sources.card_fields import card_of
from rolecast.engine.sources.cards import read_card
from rolecast.jobs import cast, export
from rolecast.schemas.tables import CHARACTERS
from tests.support.training import sample, turns


def test_our_reader_loads_cards_which_hold_nothing_held_out(make_job, tmp_path):
    samples = [
        sample("Ada", 0, messages=turns("Be Ada.", "Tea?", "<thought>Ugh.</thought> Gladly.")),
        sample("Ada", 1, messages=turns("Be Ada.", "Say {{user}}.", "No.")),
        sample("Ada", 2, messages=turns("Be Ada.", "A secret?", "Never."), split="test"),
        sample("Cy", 0, split="unseen"),
    ]
    assert export(make_job(samples), "cards", tmp_path / "x").written == {"cards": 2}
    card = json.loads((tmp_path / "x/ada.json").read_text())
    assert (card["spec"], card["data"]["system_prompt"]) == ("chara_card_v2", "Be Ada.")
    lines = [(line.speaker, line.text) for line in read_card(card_of(card)).lines]
    assert lines == [(None, "You fish."), ("Someone", "Tea?"), ("Ada", "Gladly.")]
    speakers = json.loads(cast([str(tmp_path / "x")]).json())
    speeches = [(speaker["name"], speaker["speeches"]) for speaker in speakers]
    assert speeches == [("Ada", 1), ("Cy", 0)]


def test_a_cards_system_prompt_holds_no_scene(make_job, tmp_path):
    scenes = [turns(f"You are Bo.\nPlace: {place}", "Well?", "Aye.") for place in ("quay", "inn")]
    rows = [sample("Bo", number, messages=scene) for number, scene in enumerate(scenes)]
    export(make_job(rows), "cards", tmp_path / "x")
    card = json.loads((tmp_path / "x/bo.json").read_text())
    assert card["data"]["system_prompt"] == "You are Bo."


def test_a_piece_of_a_sentence_is_no_greeting():
    phrases = ["I suppose", "by the way", "Good heavens"]
    row = dict.fromkeys(CHARACTERS.names) | {"catchphrases": phrases}
    assert _build_card(row, "", [])["data"]["first_mes"] == "Good heavens"
