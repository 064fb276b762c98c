"""The report as a whole: what it holds, its size, and where it is written."""

import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from rolecast.engine.store.output import Output
from rolecast.engine.store.tables import scan_table
from rolecast.jobs import report
from rolecast.schemas.records import Character, Line
from rolecast.schemas.requests import Reply
from tests.support.generation import ScriptedJob
from tests.support.judging import ScriptedJudging, held_out, make_job, publish, sample
from tests.support.reports import chat_messages, publish_rows, report_data
from tests.support.tables import publish_table

TEN_SAMPLES = {"role_gpt": {"samples": 10}}


@pytest.mark.slow
def test_a_generated_output_is_shown_whole_without_its_sources_ray_or_torch(tmp_path):
    def respond(request):
        return Reply("Cut", "length") if not request.schema and request.attempt == 0 else None

    scripted = ScriptedJob(tmp_path, respond)
    summary = scripted.generate(recipes=TEN_SAMPLES)
    (tmp_path / "play.txt").unlink()
    script = (
        "import sys; from rolecast.jobs.cli import app;"
        "app(['report', sys.argv[1]], standalone_mode=False);"
        "print({'ray', 'torch'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, tmp_path / "job.yaml"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed == f"{tmp_path / 'out' / 'report.html'}\nset()\n"

    data = report_data(tmp_path / "job.yaml")
    assert {group["reason"]: group["count"] for group in data["reasons"]} == summary.rejects != {}
    assert sum(step["replies"] for step in data["spent"].values()) == len(scripted.requests)
    shown = {row["id"]: row for row in data["rows"]}
    lines = dict(scripted.table("lines").select("line_id", "text").rows())
    for row in scripted.table("samples").iter_rows(named=True):
        assert shown[row["id"]]["turns"] == row["messages"][1:]
        cited = [data["lines"][number]["text"] for number in shown[row["id"]]["lines"]]
        assert cited == [lines[line_id] for line_id in row["evidence"]] != []
    cited_ids = {
        line
        for table in ("samples", "rejects")
        for ids in scripted.table(table)["evidence"]
        for line in ids
    }
    assert len(data["lines"]) == len(cited_ids), "each line is stored once"


@pytest.mark.parametrize(
    ("characters", "letter"),
    [(10, "<"), (2000, "汉"), pytest.param(25_000, "a", marks=pytest.mark.slow)],
)
@pytest.mark.slow
def test_the_page_stays_under_ten_megabytes(tmp_path, characters, letter):
    long_text = letter * (50_000 // characters + 600)
    cast = [
        Character(f"c{n}", f"Name {n}", "Saga", "zh", (), 1, long_text, (long_text,) * 2)
        for n in range(characters)
    ]
    base = sample("Ada", 0, messages=chat_messages(*[long_text] * 4), evidence=["l"] * 20)
    rows = [
        replace(base, id=f"s{n}", character_id=f"c{n % characters}")
        for n in range(min(2000, characters * 30))
    ]
    lines = [Line("l", "Saga", "1", 0, "Ada", long_text, "/home/someone/saga.txt", 1)]
    output = publish_rows(tmp_path, characters=cast, samples=rows, lines=lines)
    data = report_data(make_job(tmp_path))
    assert 2_000_000 < (output.root / "report.html").stat().st_size < 10_000_000
    assert data["characters"] == characters
    if characters < 25_000:
        assert len(data["cast"]) == characters
        assert len({row["character"] for row in data["rows"] if row["lines"]}) == characters
        assert [line["at"] for line in data["lines"]] == ["saga.txt:1"]


def test_a_preview_is_shown_until_there_are_other_samples(tmp_path):
    output = publish(tmp_path, held_out(2))
    job = make_job(tmp_path)
    (output.root / "preview").mkdir()
    for name in ("characters", "samples"):
        shutil.move(output.table(name), output.root / "preview")
    data = report_data(job)
    assert (data["preview"], data["splits"], data["short"]) == (True, {"test": 8}, 0)
    publish(tmp_path, held_out(3))
    assert report_data(job)["splits"] == {"test": 12}
    preview = report_data(job, preview=True)
    assert preview["splits"] == {"test": 8}
    assert (data["made"], preview["made"]) == (8, 0), "the full run's cost is not the preview's"


def test_a_page_of_the_users_is_not_replaced(tmp_path):
    path = publish(tmp_path, held_out(1)).root / "report.html"
    path.write_text("<p>Mine</p>")
    assert report(make_job(tmp_path)).name == "rolecast-report.html"
    assert path.read_text() == "<p>Mine</p>"


def test_an_output_on_s3_gives_the_same_report(tmp_path, s3):
    local = publish(tmp_path, held_out(1))
    url = s3.url()
    remote = Output.at(url)
    ScriptedJudging(tmp_path).judge(lambda *_: "the tide")
    for path in local.root.rglob("*.json*"):
        if "journal" in path.parts or path.name == "summary.json":
            (remote.root / path.relative_to(local.root).as_posix()).write_atomic(path.read_bytes())
    for name in ("characters", "lines", "samples", "scores"):
        publish_table(remote, name, [scan_table(local, name).collect().to_arrow()])
    data = report_data(make_job(tmp_path, output=url))
    assert data == report_data(make_job(tmp_path))
    assert data["spent"]["judge.answers"]["replies"] == 8
