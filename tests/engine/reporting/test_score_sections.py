"""The report's worst transcripts, and what it does with stale scores."""

from dataclasses import replace
from functools import partial

import pytest
from openpyxl import load_workbook

from rolecast.engine.judging.candidates import JudgedModel
from rolecast.engine.judging.display.grids import estimate_cell
from rolecast.engine.judging.intervals import MeanEstimate
from rolecast.engine.judging.scores import Score
from rolecast.engine.judging.summarise import encode_summary, summarise
from rolecast.engine.judging.withdrawal import current_summary
from rolecast.engine.store.tables import scan_table
from rolecast.engine.training.record import Counts, Epoch, TrainingRecord
from rolecast.engine.training.students import weights_digest
from rolecast.jobs import ratings, sheets
from rolecast.schemas.errors import BadInput
from tests.support.judging import ScriptedJudging, held_out, make_job, publish, sample
from tests.support.reports import publish_rows, report_data


def test_the_worst_replies_and_interviews_stand_beside_the_opponents(tmp_path):
    def respond(model, text, request):
        if model == "judge":
            return {"analysis": "Flat.", "score": 2 if "no idea at all" in text else 6}
        is_bad = model == "good" and "Bo" in text
        return "no idea at all" if is_bad else "matey indeed the tide turns"

    rows = [sample(name, 0, "other") for name in ("Ada", "Bo")]
    publish(tmp_path, rows)
    ScriptedJudging(tmp_path).judge(
        respond, checks=0, interviews={"questions": 1, "conversations": 0}
    )
    groups = report_data(make_job(tmp_path))["scores"]["worst"]
    worst = {group["title"]: group for group in groups}
    for title, score in [("replies", "ROUGE-L 0.0"), ("interviews", "rated 2.0 of 7")]:
        first = worst[f"Worst {title} of good"]["transcripts"][0]
        replies = [
            (side["candidate"], side["chat"]["turns"][-1]["content"]) for side in first["sides"]
        ]
        assert replies == [("good", "no idea at all"), ("teacher", "matey indeed the tide turns")]
        assert (first["character"], first["sides"][0]["score"]) == ("Bo", score)

    publish(tmp_path, rows[:1])
    [warning, *_] = report_data(make_job(tmp_path))["scores"]["blocks"]
    assert "1 of the questions are no longer held out" in warning


def test_scores_and_ratings_of_a_students_earlier_weights_are_withdrawn(tmp_path):
    output = publish(tmp_path, held_out(1))
    job = make_job(tmp_path, students={"small": {"model": "any"}})

    def train(weights):
        record = TrainingRecord(
            **dict.fromkeys(("student", "model", "samples_digest"), "small"),
            **{key: {} for key in ("settings", "recipes", "languages")},
            **dict.fromkeys(("workers", "packed", "seconds"), 1),
            character_id=None,
            characters=[],
            weights_digest=weights,
            counts=Counts(trained=1, held_out=0, too_long=0, no_reply=0, cut=0),
            epochs=[Epoch(epoch=1, train_loss=1, held_out_loss=None)],
            steps=[],
        )
        (output.student("small") / "training.json").write_atomic(record.model_dump_json().encode())
        return weights_digest([record])

    question = held_out(1)[0]
    score = partial(
        Score,
        sample_id=question.id,
        character_id=question.character_id,
        recipe=question.recipe,
        group=question.group,
        split="test",
        metric="rouge_l",
        dimension="cus",
        value=1.0,
        truncated=False,
    )
    answers = [score(candidate=name, reply=name) for name in ("small", "other")]
    turns = [score(candidate=name, metric="faults", order=1) for name in ("small", "other")]
    publish_rows(tmp_path, scores=answers + turns)
    small = JudgedModel("small", "student", "any", opponent="other", weights=train("first"))
    candidates = [small, JudgedModel("other", "model", "any")]
    summary = summarise(
        scan_table(output, "scores"), output, job.judge, candidates, 1, partial=False
    )
    (output.root / "summary.json").write_bytes(encode_summary(summary))
    [sheet] = sheets(job, tmp_path / "sheets", audit=0)
    (tmp_path / "ann.csv").write_text(f"item,better\n{load_workbook(sheet).active['A2'].value},A")
    assert ratings(job, tmp_path / "ann.csv").wins
    assert "Worst replies of small" in str(report_data(job))
    assert "trained again" not in str(report_data(job))

    train("second")
    assert [counts.candidate for counts in current_summary(job, output).playtests] == ["other"]
    data = report_data(job)
    for note, *rest in (data["scores"]["blocks"], data["ratings"]):
        assert "small has been trained again" in note and "withdrawn" in note
        assert "small" not in str(rest)
    assert "'other'" in str(data["scores"]["blocks"])
    assert "small" not in str(data["scores"]["worst"])
    assert ratings(job, tmp_path / "ann.csv").wins == []
    with pytest.raises(BadInput, match="run `rolecast judge`"):
        sheets(job, tmp_path / "sheets", audit=0)

    # Nor does judging the new weights make the old sheet theirs.
    publish_rows(tmp_path, scores=[score(candidate=name, reply="") for name in ("small", "other")])
    candidates[0] = replace(small, weights=train("second"))
    summary = summarise(
        scan_table(output, "scores"), output, job.judge, candidates, 1, partial=False
    )
    (output.root / "summary.json").write_bytes(encode_summary(summary))
    assert ratings(job, tmp_path / "ann.csv").wins == []
    [sheet] = sheets(job, tmp_path / "sheets", audit=0)
    assert "(no reply)" in [cell.value for cell in load_workbook(sheet).active[2]]


def test_a_figure_is_never_minus_zero():
    estimate = MeanEstimate(-0.0001, -0.0004, 0.2, 20, 20)
    assert estimate_cell(estimate, "+.1f").text == "+0.0  n=20\n+0.0 to +20.0"
