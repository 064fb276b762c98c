"""The LLM judge's comparisons, in pairs and in lists, from a scripted provider."""

import json

import pytest

from rolecast.schemas.requests import Reply
from tests.support.judging import (
    RecordingProvider,
    find,
    held_out,
    make_job,
    printed,
    publish,
    rating,
    respond,
    shown_replies,
)


def test_a_verdict_that_fails_in_one_order_is_counted_and_scores_nothing(tmp_path, output):
    def override(model, request):
        if model == "judge" and shown_replies(request.messages)["A"] == "the tide":
            return "role_gpt" in str(request.messages) and Reply("Both are lovely.")

    job = make_job(tmp_path, candidates=["good"], judge={"checks": 0})
    summary = RecordingProvider(override).judge(job)
    assert find(summary.figures, "good", "win_rate").n == 24
    assert (summary.judge.failed, summary.judge.standing) == ({"malformed": 24}, "unchecked")
    assert "24 malformed" in printed(summary)


def test_identical_replies_tie_without_a_request(tmp_path, output):
    provider = RecordingProvider()
    summary = provider.judge(make_job(tmp_path, candidates=["twin"], judge={"checks": 0}))
    assert find(summary.figures, "twin", "win_rate").mean == 0.5
    assert (provider.of("judge"), summary.judge.agreement) == ([], None)


def test_a_list_is_shuffled_and_gives_mean_ranks(tmp_path, output):
    provider = RecordingProvider()
    spec = {"mode": "list", "checks": 20, "criteria": "prompt_framework"}
    summary = provider.judge(make_job(tmp_path, candidates=["good", "long", "twin"], judge=spec))
    names = ("good", "long", "teacher", "twin")
    assert [find(summary.figures, name, "mean_rank").mean for name in names] == [1, 2, 3.5, 3.5]
    assert [find(summary.figures, name, "win_rate").mean for name in names] == [1, 0, 0, 0]
    assert find(summary.differences, "good", "mean_rank").mean == -2.5
    lists = [shown_replies(request.messages) for request in provider.of("judge")]
    lists = [list(shown.values()) for shown in lists if len(shown) == 3]
    assert len(lists) == 48 + 20
    assert {shown.index("the tide") for shown in lists} == {0, 1, 2}
    assert (summary.judge.agreement.mean, summary.judge.agreement.n) == (1, 20)
    assert "pet phrases" in provider.of("judge")[0].messages[0]["content"]
    assert "worse" not in printed(summary).partition("judged by")[2]


def test_a_list_that_ranks_a_reply_twice_is_a_failure(tmp_path, output):
    provider = RecordingProvider(
        lambda model, _: model == "judge" and Reply('{"ranking":["A","A","B"]}')
    )
    spec = {"mode": "list", "checks": 0, "sample": 5}
    summary = provider.judge(make_job(tmp_path, candidates=["good", "long"], judge=spec))
    assert (summary.judge.verdicts, summary.judge.failed) == (0, {"malformed": 5})


def test_a_local_judge_is_asked_for_a_bare_verdict_in_the_characters_language(tmp_path):
    publish(tmp_path, held_out(1), language="zh")
    provider = RecordingProvider(
        lambda model, _: model == "small" and Reply('{"ranking": "C, A, B"}')
    )
    spec = {"model": {"kind": "local", "model": "small"}, "mode": "list", "checks": 0}
    summary = provider.judge(make_job(tmp_path, candidates=["good", "long"], judge=spec))
    request = provider.of("small")[0]
    assert list(request.schema["properties"]) == ["ranking"]
    assert len(request.schema["properties"]["ranking"]["enum"]) == 6
    assert "评委" in request.messages[0]["content"]
    assert (summary.judge.verdicts, summary.judge.failed) == (4, {})


def test_larger_caps_buy_only_what_is_new_and_other_options_nothing(tmp_path, output):
    provider = RecordingProvider()
    for cap, rouge in ((2, {}), (10, {}), (10, {"measure": "recall"})):
        spec = {"questions": cap, "sample": cap // 2, "checks": cap, "rouge": rouge}
        summary = provider.judge(make_job(tmp_path, candidates=["good"], judge=spec))
        assert find(summary.figures, "good", "avg").of == ("cus", "raw", "spe")
        assert (len(provider.of("good")), len(provider.of("judge"))) == (cap, cap + 2 * cap)


def test_empty_replies_share_the_last_place_in_a_list(tmp_path, output):
    provider = RecordingProvider(lambda model, _: model in ("mute", "shy") and Reply(""))
    spec = {"mode": "list", "checks": 0}
    summary = provider.judge(make_job(tmp_path, candidates=["good", "mute", "shy"], judge=spec))
    names = ("good", "teacher", "mute", "shy")
    assert [find(summary.figures, name, "mean_rank").mean for name in names] == [1, 2, 3.5, 3.5]
    assert {len(shown_replies(request.messages)) for request in provider.of("judge")} == {2}
    assert summary.warnings == []


@pytest.mark.parametrize("mode", ["pairwise", "list"])
@pytest.mark.slow
def test_the_default_judge_never_sees_its_own_replies(tmp_path, output, mode):
    def override(model, request):
        if not request.schema:
            return model == "teacher" and Reply("my own words")
        if "score" in request.schema["properties"]:
            return Reply(json.dumps(rating(4)))
        return Reply(respond("judge", request.messages))

    provider = RecordingProvider(override)
    spec = {"model": None, "mode": mode, "interviews": {"questions": 1, "conversations": 0}}
    summary = provider.judge(make_job(tmp_path, candidates=["long", "good"], judge=spec))
    assert "my own words" not in str(provider.asked)
    metrics = {figure.metric for figure in summary.figures if figure.candidate == "teacher"}
    assert metrics == {"cus", "raw", "spe", "avg"}
    assert find(summary.figures, "good", "win_rate").mean == 1
    assert find(summary.figures, "good", "interview.values").mean == 4
    assert summary.warnings == []
    assert "Note: teacher is the judge's own model" in printed(summary)


def test_a_judge_with_only_its_own_contests_is_asked_nothing(tmp_path, output):
    provider = RecordingProvider()
    summary = provider.judge(make_job(tmp_path, candidates=["good"], judge={"model": None}))
    assert (summary.judge, len(provider.asked)) == (None, 2 * 48)
    assert find(summary.differences, "good", "cus").opponent == "teacher"
