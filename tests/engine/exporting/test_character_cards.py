"""Character cards, as rolecast's own reader sees them."""

import base64
import json
import zipfile

import pytest

from rolecast.engine.exporting.cards.card_files import _plain_picture, _with_texts
from rolecast.engine.sources.card_fields import card_of
from rolecast.engine.sources.card_files import png_chunks
from rolecast.engine.sources.cards import read_card
from rolecast.jobs import cast, export
from rolecast.schemas import BadInput
from tests.support.generation import ScriptedJob
from tests.support.mystery import FOLDER, SECRET, MysteryJob
from tests.support.training import sample, turns

NELL = {
    "name": "Nell",
    "description": "{{char}} ferries {{user}} over the sound. <s>She is poor.</s>",
    "personality": "brisk",
    "scenario": "{{user}} has missed the last boat.",
    "first_mes": "Step in, {{user}}.",
    "mes_example": "<START>\n{{user}}: How far?\n{{char}}: Two miles, and all of them wet.",
    "system_prompt": "",
    "post_history_instructions": "Keep it short.",
    "alternate_greetings": ["Mind the oar."],
    "group_only_greetings": ["Room for three."],
    "nickname": "Nellie",
    "tags": ["sea"],
    "creation_date": 1700000000,
    "assets": [{"type": "icon", "uri": "embeded://main.png", "name": "main", "ext": "png"}],
    "extensions": {"depth_prompt": {"prompt": "Row.", "depth": 4}, "unknown": [None, 1.5]},
    "character_book": {
        "scan_depth": 3,
        "entries": [
            {"keys": ["tide"], "content": "@@depth 2\nThe tide turns at six.", "priority": 9},
            {"keys": ["fog"], "content": "Fog lies on the bar.", "enabled": False},
        ],
    },
}
PORTRAIT = _plain_picture("portrait")
RECIPES = {"role_gpt": {"samples": 4}}


def holds(whole, part):
    """Whether a JSON value has all of another. A text or a list may have more at its end."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) >= len(part) and all(map(holds, whole, part))
    return whole.startswith(part) if isinstance(part, str) else whole == part


def texts_in_picture(path):
    chunks = (data for kind, data in png_chunks(path.read_bytes()) if kind == b"tEXt")
    return {key: base64.b64decode(text) for key, text in (data.split(b"\0") for data in chunks)}


def export_card(job, pattern):
    """Export a scripted job's cards, and return the result and the path of one of them."""
    result = export(job.folder / "job.yaml", "cards", job.folder / "x")
    [path] = result.path.glob(f"*{pattern}*.json")
    return result, path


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


@pytest.mark.parametrize("suffix", ["json", "png", "charx"])
def test_what_came_in_survives_and_what_was_learnt_is_added(tmp_path, suffix):
    card = {"spec": "chara_card_v3", "spec_version": "3.0", "data": NELL, "fav": True}
    source = tmp_path / f"nell.{suffix}"
    source.write_text(json.dumps(card))
    if suffix == "png":
        source.write_bytes(_with_texts(PORTRAIT, {b"ccv3": source.read_bytes()}))
    elif suffix == "charx":
        with zipfile.ZipFile(source, "w") as archive:
            archive.writestr("card.json", json.dumps(card))
            archive.writestr("main.png", PORTRAIT)
    job = ScriptedJob(tmp_path)
    job.generate(sources=[source.name], recipes=RECIPES, facts=["The sound froze in May."])
    result, path = export_card(job, "nell")

    version_3 = path.parent / "v3" / path.name
    assert not result.left_out
    assert holds(json.loads(version_3.read_text()), card)
    data = json.loads(path.read_text())["data"]
    assert holds(data, NELL) and data["description"] == NELL["description"]
    assert data["mes_example"].count("<START>") > 1 == data["mes_example"].count("Two miles")
    assert "ferries {{user}} over" in data["system_prompt"] and "visitor" not in path.read_text()
    added = [entry["content"] for entry in data["character_book"]["entries"][2:]]
    assert added == ["The sound froze in May."]

    picture = path.with_suffix(".png")
    assert texts_in_picture(picture) == {
        b"chara": path.read_bytes(),
        b"ccv3": version_3.read_bytes(),
    }
    assert (_with_texts(picture.read_bytes(), {}) == PORTRAIT) == (suffix != "json")
    if suffix == "charx":
        archive = zipfile.ZipFile(version_3.with_suffix(".charx"))
        assert archive.read("main.png") == PORTRAIT
        assert archive.read("card.json") == version_3.read_bytes()

    source.unlink()
    with pytest.raises(BadInput, match="exported from the one that came in"):
        export_card(job, "nell")


def test_no_field_of_a_card_tells_a_secret_and_the_export_names_those_that_did(tmp_path):
    job = MysteryJob(tmp_path)
    card = json.loads((FOLDER / "odile.json").read_text())
    told = "{{char}} sank the bell in the millpond."
    card["data"] |= {
        "post_history_instructions": "Be curt. Never admit what is in the millpond with the bell.",
        "alternate_greetings": ["I sank the bell in the millpond. Bread?", "Bread?"],
        "mes_example": "<START>\n{{user}}: Well?\n{{char}}: I sank the bell in the millpond.",
        "extensions": {"depth_prompt": {"prompt": f"Stay terse. {told}"}},
    }
    switched_off = {"keys": ["key"], "content": "SECRET: under the mat.", "enabled": False}
    card["data"]["character_book"]["entries"].append(switched_off)
    card["description"] = card["data"]["description"]
    picture = _with_texts(PORTRAIT, {b"chara": json.dumps(card).encode(), b"Comment": b"millpond"})
    (tmp_path / "odile.png").write_bytes(picture)
    job.keys["sources"] = [*job.keys["sources"][:-1], {"path": "odile.png", "work": "Saltmere"}]
    job.generate()
    result, path = export_card(job, "odile")

    everything = b"".join(
        b"".join(texts_in_picture(file).values()) if file.suffix == ".png" else file.read_bytes()
        for file in result.path.rglob("*.*")
    ).decode()
    for secret in ("millpond", "alder root", "dapple mare", "the mat", "Where has the bell gone"):
        assert secret not in everything + str(result)
    data = json.loads(path.read_text())["data"]
    assert data["description"].endswith("baker of Saltmere. She is proud of her crusts.")
    assert data["post_history_instructions"] == "Be curt."
    assert data["alternate_greetings"] == ["Bread?"]
    lore = [entry["content"] for entry in data["character_book"]["entries"]]
    assert "Old Margery" in lore[0] and "A ladder leads from the loft to the belfry." in lore
    for field in ("character_book.entries[1]", "extensions.depth_prompt.prompt", "mes_example[0]"):
        assert f"{field} (a secret)" in str(result)

    for change in {"text": "Odile buys her loaves."}, {"secret_until": 4}, {"giveaways": ["wet"]}:
        job.load(facts=[SECRET | change])
        with pytest.raises(BadInput, match="secret that is newer than the samples"):
            export_card(job, "odile")


def test_a_cards_own_examples_lose_only_the_held_out_ones(tmp_path):
    replies = [f"Buoy {number} is red, {{{{user}}}}." for number in range(100, 160)]
    examples = [
        f"<START>\n{{{{user}}}}: {n}?\n{{{{char}}}}: {text}" for n, text in enumerate(replies)
    ]
    (tmp_path / "nell.json").write_text(json.dumps(NELL | {"mes_example": "\n".join(examples)}))
    job = ScriptedJob(tmp_path)
    job.generate(sources=["nell.json"], recipes=RECIPES)
    result, path = export_card(job, "nell")
    held_out = set(job.table("lines").filter("held_out", speaker="Nell")["text"])
    expected = [text for text in replies if text.replace(", {{user}}", "") not in held_out]
    exported = json.loads(path.read_text())["data"]["mes_example"]
    assert [text for text in replies if text in exported] == expected != replies
    assert result.left_out == {"parts of cards that hold a held-out line": len(held_out)}


def test_a_piece_of_a_sentence_is_no_greeting(tmp_path):
    phrases = ["I suppose", "by the way", "Good heavens"]
    tex = {"description": "You cook.", "catchphrases": phrases}
    job = ScriptedJob(tmp_path)
    job.generate(cast={"names": ["Tex"], "characters": {"Tex": tex}}, recipes=RECIPES)
    _, path = export_card(job, "tex")
    assert json.loads(path.read_text())["data"]["first_mes"] == "Good heavens"


@pytest.mark.parametrize(
    ("name", "chapters", "suffixes"),
    [("Saltmere", [2, 3], [", chapter 2", ", chapter 3"]), ("Saltmere", 2, [""]), ("", 2, [""])],
)
def test_each_chapters_card_is_linked_to_a_lorebook_of_its_own(tmp_path, name, chapters, suffixes):
    job = MysteryJob(tmp_path, recipes={"lore": {"samples": 1}})
    card = json.loads((FOLDER / "odile.json").read_text())
    card["data"]["character_book"]["name"] = name
    # This is how SillyTavern saves a card that has no linked lorebook.
    card["data"]["extensions"] = {"world": ""}
    (tmp_path / "odile.json").write_text(json.dumps(card))
    job.generate(cast={"names": ["Odile"], "characters": {"Odile": {"as_of": chapters}}})
    folder = export(tmp_path / "job.yaml", "cards", tmp_path / "x").path
    for path, suffix in zip(sorted(folder.glob("odile*.json")), suffixes, strict=True):
        data = json.loads(path.read_text())["data"]
        expected = (name or path.stem) + suffix
        assert data["character_book"]["name"] == data["extensions"]["world"] == expected


def test_a_tables_other_columns_reach_no_card(tmp_path):
    (tmp_path / "cast.csv").write_text("name,description,twist\nNell,You row.,She is the thief.\n")
    job = ScriptedJob(tmp_path)
    job.generate(sources=["cast.csv"], recipes={"role_gpt": {"samples": 1}})
    _, path = export_card(job, "nell")
    assert "thief" in job.table("characters")["meta"].item()
    assert "You row." in path.read_text() and "thief" not in path.read_text()
