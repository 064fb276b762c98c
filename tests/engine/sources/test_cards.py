import base64
import io
import json
import struct
import zipfile
import zlib

import pytest

from rolecast.engine.cast.roster import list_speakers
from rolecast.engine.sources import markup
from rolecast.engine.sources.card_files import card_picture
from rolecast.engine.sources.cards import is_greeting, lorebook
from rolecast.engine.sources.read import read_sources
from rolecast.schemas.errors import BadInput
from rolecast.schemas.sources import CastSpec, Source

V1 = {
    "name": "Odile",
    "description": "{{Char}} mends the roofs of the town.",
    "personality": "Curt.{{// not shown}}",
    "first_mes": "*waves* Mind the slates, <USER>.",
    "mes_example": "<START>\n{{user}}: Is it high?\n{{char}}: Very.\nDo not look {{down}}.",
}
LORE = [{"content": "@@depth 2\nThe spire leans."}, {"content": "Unused.", "enabled": False}]
V3 = {
    "spec": "chara_card_v3",
    "data": {**V1, "creator_notes": "Follow me!", "character_book": {"entries": LORE}},
}


def png(kind=b"tEXt", **cards):
    chunks = [(b"IHDR", bytes(13)), (b"IDAT", b"")]
    for key, card in cards.items():
        text = base64.b64encode(json.dumps(card).encode())
        if kind == b"iTXt":
            text = b"\1\0en\0\0" + zlib.compress(text)
        chunks.append((kind, key.encode() + b"\0" + text))
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        for kind, data in [*chunks, (b"IEND", b"")]
    )


def charx():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("card.json", json.dumps(V3))
    return file.getvalue()


CARDS = {
    "v1.json": json.dumps(V1),
    "v3.json": json.dumps(V3),
    "list.json": json.dumps([{"data": V3["data"]}]),
    "v2.png": png(chara={**V3, "spec": "chara_card_v2"}),
    "v3.png": png(chara={**V1, "name": "Old"}, ccv3=V3),
    "itxt.png": png(b"iTXt", ccv3=V3),
    "v3.charx": charx(),
    "charx.jpeg": b"\xff\xd8\xff\xe0" + bytes(60) + charx(),
}


@pytest.mark.parametrize("name", CARDS)
def test_a_card_is_one_character_however_few_its_speeches(read, name):
    result = read(CARDS[name], name)
    (odile,) = result.roster.speakers
    assert result.roster.chosen == [odile]
    assert odile.description == "Odile mends the roofs of the town.\n\nCurt."
    assert result.speeches == [
        ("Odile", "*waves* Mind the slates."),
        ("Someone", "Is it high?"),
        ("Odile", "Very.\nDo not look {{down}}."),
    ]
    assert result.narration[2:] == ([] if name == "v1.json" else ["The spire leans."])


def test_a_picture_without_a_card_is_refused(read):
    with pytest.raises(BadInput, match="holds no character card"):
        read(png(), "a.png")


def test_an_archive_that_expands_too_far_is_refused(read, monkeypatch):
    monkeypatch.setattr(markup, "MAX_EXPANDED_BYTES", 100)
    with pytest.raises(BadInput, match="the archive expands"):
        read(charx(), "a.charx")


def test_another_kind_of_picture_gets_advice(read):
    with pytest.raises(BadInput, match="export it as PNG or JSON"):
        read(b"RIFF\0\0\0\0WEBPVP8 ", "a.webp")


def test_the_card_stays_reachable_as_it_came(read):
    roster = read(CARDS["v3.png"], "a.png").roster
    card = roster.card(roster.chosen[0])
    assert card.raw == V3
    assert card_picture(card) == CARDS["v3.png"]
    assert lorebook(card) == [("The spire leans.", LORE[0])]
    assert card.meta == {}


def test_a_greeting_is_one_in_a_work_of_several_files(read):
    lines = read(CARDS["v1.json"], "a.json", work="Roofs").lines
    assert [line.text for line in lines if is_greeting(line)] == ["*waves* Mind the slates."]


def test_a_copy_is_read_once_and_a_namesake_is_another_person(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(V1))
    (tmp_path / "a.png").write_bytes(png(chara=V1))
    alone = list_speakers(read_sources([Source(path=str(tmp_path))], tmp_path), CastSpec())
    baker = {"name": "Odile", "description": "A baker.", "first_mes": "Fresh buns!"}
    (tmp_path / "b.json").write_text(json.dumps(baker))
    parsed = read_sources([Source(path=str(tmp_path))], tmp_path)
    assert "the same as in a.json" in parsed.files[1].notes[0]
    slater, baker = list_speakers(parsed, CastSpec()).chosen
    assert [slater] == alone.chosen
    assert (baker.name, baker.description, baker.speeches) == ("Odile", "A baker.", 1)
    assert baker.character_id != slater.character_id


@pytest.mark.parametrize(
    ("fields", "speeches"),
    [
        (
            {"mes_example": "{{user}}: Far?\n{{char}}: No.\nTarn: Yes.\nOdile: Hush.\nNote: x"},
            [
                ("Someone", "Far?"),
                ("Odile", "No."),
                ("Tarn", "Yes."),
                ("Odile", "Hush.\nNote: x"),
            ],
        ),
        (
            {"mes_example": "<START>\nListen: up.\nNow.\n<START>\nDown."},
            [("Odile", "Listen: up.\nNow."), ("Odile", "Down.")],
        ),
        (
            {"description": "A slater.\n<START>\n{{user}}: Far?\n{{char}}: No."},
            [("Someone", "Far?"), ("Odile", "No.")],
        ),
        (
            {"description": "{{user}}: Far?\n{{char}}: No.\n\nA slater."},
            [("Someone", "Far?"), ("Odile", "No.")],
        ),
    ],
)
def test_example_dialogue_is_found_and_given_to_its_speakers(read, fields, speeches):
    card = {"name": "Odile", "description": "A slater.", "scenario": ""} | fields
    result = read(json.dumps(card), "a.json")
    assert result.speeches == speeches
    assert [each.description for each in result.roster.speakers] == ["A slater."]


def test_a_pygmalion_card_is_read(read):
    card = {"char_name": "Odile", "char_persona": "A slater.", "char_greeting": "Up."}
    result = read(json.dumps(card | {"example_dialogue": "You: Far?\nOdile: No."}), "a.json")
    assert result.speech_counts == {"Odile": 2}


@pytest.mark.parametrize(
    ("written", "read_as"),
    [
        ("Fresh buns, {{user}}!", "Fresh buns!"),
        ("Well, {{user}}, come in.", "Well, come in."),
        ("Hello {{user}}. Sit.", "Hello. Sit."),
        ('*She nods.* "{{user}}! you came."', '*She nods.* "You came."'),
        ("*She takes {{user}}'s coat.* Sit.", "*She takes the visitor's coat.* Sit."),
        ("{{user}}，你来了。坐吧，{{user}}！", "你来了。坐吧！"),
    ],
)
def test_the_user_is_called_by_no_name(read, written, read_as):
    card = {"name": "Odile", "description": "{{user}} is her niece.", "first_mes": written}
    result = read(json.dumps(card), "a.json")
    assert result.speeches == [("Odile", read_as)]
    assert result.roster.chosen[0].description == "The visitor is her niece."


def test_where_the_user_needs_a_name_it_varies(read):
    card = {"description": "A slater.", "first_mes": "So you are {{user}}."}
    cards = [card | {"name": f"Odile {letter}"} for letter in "ABCDEFGHIJ"]
    speeches = {text for _, text in read(json.dumps(cards), "a.json").speeches}
    assert len(speeches) > 5
    assert not any("user" in text.lower() for text in speeches)
