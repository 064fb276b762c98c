"""`cast`: its report, and the tables that it publishes."""

import json
import queue

import polars as pl
import pytest

from rolecast.engine.sources import reading_progress
from rolecast.engine.sources.formats import parse_file
from rolecast.jobs.cast import cast
from rolecast.schemas.errors import BadInput
from tests.support.command_line import rolecast

PLAY = "ODILE: Up.\n\nTARN: No.\n\nODILE: Yes.\n\nTARN: Why?\n\nODILE MARSH: Because.\n"
JOB = "output: out\nsources: [.]\nteacher: {kind: api, model: any}\n"


@pytest.fixture
def play(tmp_path):
    (tmp_path / "roof.txt").write_text(PLAY)
    return tmp_path / "roof.txt"


def test_suggested_aliases_can_be_pasted_into_the_job(play, tmp_path):
    report = str(cast([play]))
    assert report.splitlines()[1].split()[1:3] == ["play", "utf-8"]
    (tmp_path / "job.yaml").write_text(JOB + report[report.index("cast:\n") :])
    assert json.loads(cast([tmp_path / "job.yaml"]).json()) == [
        {"work": "roof", "name": "Odile", "aliases": ["Odile Marsh"], "speeches": 3},
        {"work": "roof", "name": "Tarn", "aliases": [], "speeches": 2},
    ]


def test_published_tables_are_not_read_back_as_sources(play, tmp_path):
    for _ in range(2):
        cast([tmp_path], tmp_path / "out")
    assert pl.read_parquet(tmp_path / "out/characters")["speeches"].to_list() == [2, 2, 1]
    assert pl.read_parquet(tmp_path / "out/lines")["file_line"].to_list() == [1, 3, 5, 7, 9]


@pytest.mark.parametrize("kept", ["pins/profiles.json", "characters/odile.png"])
def test_neither_a_run_nor_the_users_files_are_overwritten(play, tmp_path, kept):
    path = tmp_path / "out" / kept
    path.parent.mkdir(parents=True)
    path.touch()
    with pytest.raises(BadInput, match="another folder"):
        cast([play], tmp_path / "out")
    assert path.exists()


def test_speakers_who_are_taken_for_narration_are_named(tmp_path):
    (tmp_path / "t.csv").write_text("speaker,text\nAnn,Up.\nNone,No.\nAction,Go.\nNone,Yes.\n")
    assert "narration: 'None' 2, 'Action' 1" in rolecast("cast", tmp_path / "t.csv").stdout


def test_a_slow_source_is_named_while_it_is_read(tmp_path, monkeypatch):
    logged = queue.Queue()
    lines = []

    def parse_after_a_line(*arguments):
        while "slow.txt" not in "".join(lines):
            lines.append(logged.get(timeout=30))
        return parse_file(*arguments)

    monkeypatch.setattr(reading_progress, "_SECONDS_BEFORE_FIRST_LINE", 0.01)
    monkeypatch.setattr(reading_progress, "_SECONDS_BETWEEN_LINES", 0.01)
    monkeypatch.setattr(reading_progress, "log", logged.put)
    monkeypatch.setattr("rolecast.engine.sources.read_file.parse_file", parse_after_a_line)
    (tmp_path / "slow.txt").write_text("ANN: Who is there?\nBEN: Only me.\n" * 6)
    assert rolecast("cast", tmp_path / "slow.txt").code == 0
    assert "slow.txt: file 1 of 1, 0:00:" in lines[-1]
