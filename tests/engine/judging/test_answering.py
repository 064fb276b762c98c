"""The candidates' replies and their ROUGE-L scores, from a scripted provider."""

import json

import polars as pl
import pytest

from rolecast.schemas.requests import Reply
from tests.support.judging import (
    RecordingProvider,
    find,
    make_job,
    printed,
    publish,
    sample,
)


def test_rouge_is_split_into_cus_raw_and_spe_and_averaged_unweighted(tmp_path):
    others = [sample("Ada", 0, "context_instruct"), sample("Ada", 0, "letters", references=[])]
    unseen = sample("Bo", 0, split="unseen", plain_answer=None)
    publish(tmp_path, [*(sample("Ada", n) for n in range(5)), *others, unseen])
    provider = RecordingProvider()
    summary = provider.judge(make_job(tmp_path))
    means = {m: find(summary.figures, "teacher", m).mean for m in ("cus", "raw", "spe", "other")}
    assert means == pytest.approx({"cus": 2 / 3, "raw": 1, "spe": 2 / 3, "other": 2 / 3})
    average = find(summary.figures, "teacher", "avg")
    assert (average.mean, average.n) == (pytest.approx(7 / 9), 6)
    assert find(summary.figures, "teacher", "avg", split="unseen").of == ("cus",)
    assert find(summary.figures, "teacher", "avg", recipe="role_gpt").of == ("cus", "raw")
    assert all(request.messages[-1]["role"] == "user" for request in provider.of("teacher"))
    assert summary.judge is None
    assert "of CUS" in printed(summary)
    assert "interval is unreliable" in printed(summary)


def test_failed_replies_are_counted_and_differences_use_shared_questions(tmp_path, output):
    def override(model, request):
        asked = request.messages[-1]["content"]
        if (model, asked) == ("good", "role_gpt 0?"):
            return Reply("Too long.", "error", error="too_long")
        if (model, asked) == ("teacher", "role_gpt 0?"):
            return Reply("nothing shared")
        if (model, asked) == ("good", "context_instruct 0?"):
            return Reply("tide", "length")

    summary = RecordingProvider(override).judge(make_job(tmp_path, candidates=["good"]))
    [good] = [stats for stats in summary.answers if stats.candidate == "good"]
    assert (good.answered, good.truncated, good.failed) == (46, 2, {"too_long": 2})
    assert good.mean_words == pytest.approx((44 * 4 + 2) / 46)
    gain = find(summary.differences, "good", "cus")
    assert (gain.mean, gain.n, gain.groups) == (pytest.approx(1 / 3), 22, 11)
    assert find(summary.figures, "good", "spe").mean == pytest.approx((22 + 2 * 0.4) / 24)
    assert find(summary.figures, "good", "win_rate").n == 46
    failed = pl.read_parquet(output.table("scores")).filter(error="too_long")
    assert failed["value"].to_list() == [None] * 4
    assert "good gave no reply to 2 of 48 test questions (2 too_long)" in printed(summary)


def test_rouge_scores_what_is_said_and_not_what_is_thought(tmp_path):
    with_thought = "<thought>Rain again, I fear.</thought>\nindeed the tide turns"
    publish(tmp_path, [sample("Ada", 0, "experiences", references=[with_thought])])
    provider = RecordingProvider(
        lambda model, _: model == "teacher" and Reply("<thought>Hm.</thought>Go.")
    )
    summary = provider.judge(make_job(tmp_path, candidates=["good"], judge={"sample": 0}))
    assert [find(summary.figures, name, "other").mean for name in ("good", "teacher")] == [1, 0]


def test_means_over_different_questions_are_said_not_to_compare(tmp_path, output):
    spec = {"sample": 0, "candidates": {"mine": {"answers": "mine.jsonl"}}}
    row = {"sample_id": sample("Ada", 0).id, "reply": "indeed the tide turns"}
    (tmp_path / "mine.jsonl").write_text(json.dumps(row))
    assert "different questions" in printed(
        RecordingProvider().judge(make_job(tmp_path, judge=spec))
    )
    even = make_job(tmp_path, candidates=["good"], judge={"sample": 0})
    assert "different questions" not in printed(RecordingProvider().judge(even))


@pytest.mark.parametrize(
    "nothing",
    [Reply(" "), Reply("<thought>Hm.</thought>"), Reply("indeed", "filtered")],
    ids=["blank", "thought", "filtered"],
)
@pytest.mark.slow
def test_an_empty_reply_scores_nothing_and_loses(tmp_path, output, nothing):
    def override(model, request):
        number = request.messages[-1]["content"].split()[-1]
        return model == "good" and number not in ("0?", "1?", "2?") and nothing

    provider = RecordingProvider(override)
    summary = provider.judge(make_job(tmp_path, candidates=["good"], judge={"checks": 0}))
    for metric in ("cus", "win_rate"):
        assert find(summary.figures, "good", metric).mean == 0.25
    assert find(summary.differences, "good", "avg").below(0)
    [good] = [stats for stats in summary.answers if stats.candidate == "good"]
    assert (good.answered, good.empty, good.failed, summary.warnings) == (48, 36, {}, [])
    # The judge is neither asked about them, nor given credit for them in its checks.
    assert (len(provider.of("judge")), summary.judge.agreement.n) == (24, 12)


def test_an_empty_line_of_an_answer_file_scores_nothing(tmp_path, output):
    rows = [{"sample_id": sample("Ada", n).id, "reply": "no idea" * n} for n in range(2)]
    (tmp_path / "mine.jsonl").write_text("\n".join(map(json.dumps, rows)))
    spec = {"sample": 0, "candidates": {"mine": {"answers": "mine.jsonl"}}}
    summary = RecordingProvider().judge(make_job(tmp_path, judge=spec))
    assert find(summary.figures, "mine", "cus").mean == 0.5
