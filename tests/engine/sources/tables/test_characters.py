"""Tables with one character a row."""

import io
import json

import polars as pl
import pytest
from openpyxl import Workbook

from rolecast.engine.cast.roster import list_speakers
from rolecast.engine.sources.read import read_sources
from rolecast.schemas.errors import BadInput
from rolecast.schemas.sources import CastSpec, Source

ROWS = [
    {
        "id": 7,
        "name": "Luna",
        "persona": "{{char}} bakes; she is up at four, and says so.",
        "greeting": "Fresh buns, {{user}}!",
        "examples": ["Mind the flour.", "Rye, or nothing."],
        "tags": ["food", "town"],
        "age": 34,
    },
    {
        "id": 8,
        "name": "Luna",
        "persona": "Gloomy vampire",
        "greeting": None,
        "examples": [],
        "tags": [],
        "age": 400,
    },
]
FRAME = pl.DataFrame(ROWS)
FLAT = FRAME.with_columns(pl.col("examples").list.join("\n"), pl.col("tags").list.join(", "))


def workbook():
    book = Workbook()
    for row in [["Our cast"], [], FLAT.columns, *FLAT.rows()]:
        book.active.append(row)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def parquet():
    file = io.BytesIO()
    FRAME.write_parquet(file)
    return file.getvalue()


def python_lists():
    lists = {name: [str(row[name]) for row in ROWS] for name in ("examples", "tags")}
    return FLAT.with_columns(pl.DataFrame(lists)).write_csv()


OTHER_NAMES = {"name": "Character Name", "persona": "Bio", "greeting": "first_mes"}
FILES = {
    "semicolons.csv": "Our cast\n\n" + FLAT.write_csv(separator=";"),
    "other_names.tsv": FLAT.rename(OTHER_NAMES).write_csv(separator="\t"),
    "lists.csv": python_lists(),
    "cast.jsonl": FRAME.write_ndjson(),
    "cast.json": json.dumps({"characters": ROWS}),
    "columns.json": json.dumps(FRAME.to_dict(as_series=False)),
    "cast.parquet": parquet(),
    "cast.xlsx": workbook(),
}


def test_each_row_is_a_character_with_the_users_id_tags_and_columns(read):
    result = read(FLAT.write_csv(), "cast.csv")
    baker, vampire = result.roster.chosen
    assert (baker.source_id, baker.tags, baker.meta) == ("7", ("food", "town"), {"age": "34"})
    assert baker.description == "Luna bakes; she is up at four, and says so."
    assert (vampire.name, vampire.speeches, vampire.language) == ("Luna", 0, "en")
    said = [text for _, text in result.speeches]
    assert said == ["Fresh buns!", "Mind the flour.", "Rye, or nothing."]
    assert result.roster.find("8") == [vampire]


@pytest.mark.parametrize("name", FILES)
def test_the_table_reads_the_same_however_it_is_saved(read, name):
    expected = read(FLAT.write_csv(), "cast.csv")
    result = read(FILES[name], name)
    assert result.file.format == "characters"
    assert result.roster.chosen == expected.roster.chosen
    assert [line.line_id for line in result.lines] == [line.line_id for line in expected.lines]


def test_a_data_frame_is_a_source(read, tmp_path):
    parsed = read_sources([Source.model_validate(FRAME)], tmp_path)
    expected = read(FLAT.write_csv(), "cast.csv").roster.chosen
    assert list_speakers(parsed, CastSpec()).chosen == expected


def test_a_row_is_the_same_as_a_card(read):
    card = {"name": "Ida", "description": "She is a smith.", "first_mes": "Stand back."}
    row = read(pl.DataFrame([card]).write_csv(), "a.csv")
    assert row.roster.chosen == read(json.dumps(card), "a.json").roster.chosen


def test_every_bad_row_is_named_by_its_line(read):
    rows = ["1,Ida,A smith.,", '2,,"Two\nlines",', "3,Bo,,", "1,Cy,A cook.,", "5,Di,A cook.,Elvish"]
    with pytest.raises(BadInput) as error:
        read("\n".join(["id,name,description,language", *rows]), "a.csv")
    assert str(error.value).splitlines() == [
        "a.csv:3: mend or delete 4 rows:",
        "  line 3: no name",
        "  line 5: Bo has no description",
        "  line 6: the id '1' is also on line 2",
        "  line 7: 'Elvish' is no language; write a code such as en or fr",
    ]


def test_two_tables_may_not_give_one_id_to_two_people(tmp_path):
    for file, name in ("a", "Ida"), ("b", "Bo"):
        (tmp_path / f"{file}.csv").write_text(f"id,name,bio\n1,{name},A smith.")
    with pytest.raises(BadInput, match=r"b\.csv:2: the id '1' is also that of Ida in a\.csv:2"):
        read_sources([Source(path=str(tmp_path))], tmp_path)


def test_a_stated_language_is_the_characters(read):
    result = read("name,bio,language\nIda,She is the smith.,French\nBo,A cook.,zh_hant", "a.csv")
    assert {each.name: each.language for each in result.roster.chosen} == {
        "Ida": "fr",
        "Bo": "zh-Hant",
    }


def test_speeches_with_a_description_stay_a_script(read):
    table = "name,text,description\n" + "Ida,Up.,On the roof\nBo,Down.,On the roof\n" * 3
    assert read(table, "a.csv").speech_counts == {"Ida": 3, "Bo": 3}
    lines = [{"speaker": name, "text": "Up."} for name in ("Ida", "Bo")]
    script = {"name": "Roofs", "description": "A comedy.", "scenes": [lines]}
    assert read(json.dumps(script), "a.json").speech_counts == {"Ida": 1, "Bo": 1}
