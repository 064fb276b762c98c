"""Replies that were made elsewhere, as a candidate."""

import json

import pytest

from rolecast.schemas.errors import BadInput
from tests.support.judging import (
    RecordingProvider,
    find,
    make_job,
    printed,
    sample,
)


def test_an_answer_file_is_matched_by_id_or_by_question(tmp_path, output):
    rows = [
        {"sample_id": sample("Ada", 0).id, "reply": "indeed the tide turns"},
        {"character": "bo", "question": " role_gpt  1?", "reply": "no idea"},
        {"character": "Bo", "question": "Never asked?", "reply": "Aye."},
    ]
    (tmp_path / "mine.jsonl").write_text("\n".join(map(json.dumps, rows)), encoding="utf-8-sig")
    spec = {"candidates": {"mine": {"answers": "mine.jsonl"}}, "include_teacher": False}
    summary = RecordingProvider().judge(make_job(tmp_path, judge=spec))
    estimate = find(summary.figures, "mine", "cus")
    assert (estimate.mean, estimate.n, summary.answers[0].failed) == (1, 2, {"missing": 46})
    assert "1 of the lines in mine.jsonl answer no held-out question" in printed(summary)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot read the answers"),
        ("\n[1]", r"mine.jsonl:2: not a JSON object"),
        ('{"sample_id": "x", "answer": "y"}', r"mine.jsonl:1: no text under 'reply'"),
        ('{"sample_id": "x", "reply": "y"}', "no line answers a held-out question"),
        ('{"character": "Bo", "question": "role_gpt 1?", "reply": ""}\n' * 2, ":2: line 1 answers"),
    ],
)
def test_a_bad_answer_file_is_refused_by_line(tmp_path, output, content, message):
    if content:
        (tmp_path / "mine.jsonl").write_text(content)
    job = make_job(tmp_path, judge={"candidates": {"mine": {"answers": "mine.jsonl"}}})
    with pytest.raises(BadInput, match=message):
        RecordingProvider().judge(job)
