"""The report's cast list: its order, counts and targets."""

import pytest

from rolecast.jobs import cast, generate, load_job, report
from rolecast.schemas.errors import BadInput
from rolecast.schemas.records import Character
from tests.support.generation import write_job
from tests.support.judging import ScriptedJudging, held_out, make_job, publish, sample
from tests.support.reports import publish_rows, report_data

TEN_SAMPLES = {"role_gpt": {"samples": 10}}


def test_the_least_complete_come_first_against_their_weighted_targets(tmp_path):
    counts = {"Ada": 4, "Bo": 6}
    publish(tmp_path, [sample(name, n) for name, count in counts.items() for n in range(count)])
    weights = {"characters": {"Harbour/bo": {"weight": 2}}}
    data = report_data(make_job(tmp_path, recipes=TEN_SAMPLES, cast=weights))
    progress = [(entry["name"], entry["kept"], entry["target"]) for entry in data["cast"]]
    assert progress == [
        ("Bo", {"role_gpt": 6}, {"role_gpt": 20}),
        ("Ada", {"role_gpt": 4}, {"role_gpt": 10}),
    ]
    assert (data["made"], data["target"], data["short"]) == (10, 30, 2)


def test_the_languages_of_one_character_are_told_apart(tmp_path):
    publish(tmp_path, held_out(1))
    versions = [Character("ada", "Ada", "Harbour", "en"), Character("bo", "Ada", "Harbour", "zh")]
    publish_rows(tmp_path, characters=versions)
    summary = ScriptedJudging(tmp_path).judge(lambda *_: "the tide")
    assert summary.characters == {"ada": "Harbour/Ada (en)", "bo": "Harbour/Ada (zh)"}


def test_a_cast_alone_can_be_report_data(tmp_path):
    job = write_job(tmp_path)
    with pytest.raises(BadInput, match="nothing to report yet; run `rolecast generate` first"):
        report(job)
    cast([str(tmp_path / "play.txt")], tmp_path / "out")
    names = [entry["name"] for entry in report_data(job)["cast"]]
    assert names == ["Brine", "Plume", "Postman", "Tex"]


def test_imported_samples_have_no_target(tmp_path):
    row = '{"character": "Ada", "messages": [%s, {"role": "assistant", "content": "Aye."}]}'
    (tmp_path / "chats.jsonl").write_text(row % '{"role": "user", "content": "Well?"}')
    (tmp_path / "job.yaml").write_text("output: out\ndatasets: [chats.jsonl]")
    job = load_job(tmp_path / "job.yaml")
    generate(job)
    data = report_data(job)
    [ada] = data["cast"]
    assert (ada["kept"], ada["target"]) == ({"imported": 1}, {})
    [shown] = data["rows"]
    assert shown["turns"][1]["content"] == "Aye."
