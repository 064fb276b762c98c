"""The checks of whether the LLM judge beats chance."""

import polars as pl

from rolecast.schemas.requests import Reply
from tests.support.judging import (
    RecordingProvider,
    find,
    make_job,
    printed,
    shown_replies,
)
from tests.support.tables import publish_table


def test_a_judge_that_knows_the_voice_passes_its_checks_without_seeing_names(tmp_path, output):
    provider = RecordingProvider()
    summary = provider.judge(make_job(tmp_path, candidates=["good"]))
    wins = find(summary.figures, "good", "win_rate")
    assert (wins.mean, wins.n, wins.opponent, wins.above(0.5)) == (1, 48, "teacher", True)
    judge = summary.judge
    assert (judge.standing, judge.verdicts) == ("passed", 2 * (48 + 40))
    assert (judge.agreement.mean, judge.own_line.mean, judge.own_line.n) == (1, 1, 40)
    for request in provider.of("judge"):
        text = str(request.messages)
        assert "good" not in text and "teacher" not in text
        assert ("For the facts" in text) == ("context_instruct" in text)
        assert request.sampling["temperature"] == 0
    assert "better" in printed(summary)


def test_check_lines_give_nothing_away_by_name_or_catchphrase(tmp_path, output):
    provider = RecordingProvider()
    provider.judge(make_job(tmp_path, candidates=["good"], judge={"checks": 100}))
    about_ada = [
        request.messages
        for request in provider.of("judge")
        if "Ada" in request.messages[0]["content"]
    ]
    shown = [line for messages in about_ada for line in shown_replies(messages).values()]
    assert sum("and so" in line for line in shown) == 20 * 4
    assert not [line for line in shown if "Ada" in line or "All hands" in line]


def test_a_judge_that_always_picks_the_first_is_set_aside(tmp_path, output):
    provider = RecordingProvider(lambda model, _: model == "judge" and Reply('{"winner": "A"}'))
    summary = provider.judge(make_job(tmp_path, candidates=["good"]))
    assert find(summary.figures, "good", "win_rate").mean == 0.5
    judge = summary.judge
    assert (judge.standing, judge.agreement.mean, judge.own_line.mean) == ("chance", 0, 0.5)
    assert "the judge is too weak" in printed(summary)
    assert "wins, %" not in printed(summary)
    assert find(summary.figures, "good", "win_rate").set_aside
    assert not find(summary.figures, "good", "cus").set_aside


def test_a_line_that_two_characters_both_say_is_no_check_of_the_judge(tmp_path, output):
    chorus = pl.read_parquet(output.table("lines")).with_columns(
        text=pl.format("{} " + "and so " * 6, pl.col("position") % 20)
    )
    publish_table(output, "lines", [chorus.to_arrow()])
    summary = RecordingProvider().judge(make_job(tmp_path, candidates=["good"]))
    assert summary.judge.own_line is None
