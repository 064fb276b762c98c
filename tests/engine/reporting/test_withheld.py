"""What the user has struck out is not in the report."""

from dataclasses import replace

from rolecast.schemas.records import Character, Line
from tests.support.command_line import rolecast
from tests.support.generation import write_job
from tests.support.judging import sample
from tests.support.reports import chat_messages, publish_rows, report_data

ADDRESS = "12 Harbour Row"


def test_blocklisted_and_excluded_text_is_only_counted(tmp_path):
    def row(id, reply, **fields):
        messages = chat_messages("Where?", reply)
        return replace(sample("Ada", 0), id=id, messages=messages, **fields)

    shown = row("shown", "By the sea.", evidence=["line"])
    profile = {"description": f"You live at {ADDRESS}.", "catchphrases": (ADDRESS, "Ahoy")}
    publish_rows(
        tmp_path,
        characters=[Character(shown.character_id, "Ada", "Saga", "en", **profile)],
        lines=[Line("line", "Saga", "I", 0, "Ada", f"Write to {ADDRESS}.", "play.txt", 1)],
        samples=[
            shown,
            row("ticked", "Private."),
            row("mine", "Private."),
            *(row(f"u{n}", ADDRESS) for n in range(5)),
        ],
        rejects=[
            row("blocked", ADDRESS, reason="blocklist", detail=ADDRESS),
            row("struck", "Private.", reason="excluded"),
            row("cut", f"At {ADDRESS}, and", reason="truncated"),
            row("plain", "And then", reason="truncated"),
        ],
    )
    job = write_job(tmp_path, filters={"blocklist": [ADDRESS]}, exclude=["struck", "ticked"])
    (tmp_path / "review.jsonl").write_text('{"id": "mine", "action": "reject"}')
    assert rolecast("report", job).code == 0
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "Harbour" not in page
    assert "Private." not in page
    data = report_data(job)
    groups = {each["reason"]: each["count"] for each in data["reasons"]}
    assert groups == {"blocklist": 1, "excluded": 1, "truncated": 2}
    assert sorted(each["id"] for each in data["rows"]) == ["plain", "shown"]
    assert data["cast"][0]["catchphrases"] == ["Ahoy"]
