"""Which steps a judging takes, and the money that is set aside for them."""

import json

import pytest

from rolecast.engine.generation.judging_cost import evaluation_requests
from rolecast.schemas.errors import BadInput
from tests.support.judging import (
    find,
    make_job,
    publish,
    respond,
    sample,
)
from tests.support.tables import publish_table


def test_ready_made_data_is_judged_against_its_baseline_with_no_teacher(judging):
    meta = json.dumps({"baselines": {"rolegpt": "the tide"}})
    publish_table(publish(judging.folder, [sample("Ada", 0, meta=meta)]), "lines", [])
    judging.keys = {"sources": [], "datasets": ["ready.jsonl"], "teacher": None}

    def reply(model, text, request):
        return respond(model, request.messages)

    summary = judging.judge(reply, model=None, opponent="rolegpt")
    assert [(info.name, info.opponent) for info in summary.candidates] == [
        ("rolegpt", None),
        ("good", "rolegpt"),
    ]
    assert find(summary.differences, "good", "cus").mean == pytest.approx(1 / 3)
    assert (summary.judge, len(judging.asked)) == (None, 1)
    for needs_judge in ({"sample": 5}, {"interviews": None}):
        with pytest.raises(BadInput, match=r"name judge\.model"):
            judging.judge(reply, model=None, **needs_judge)
    summary = judging.judge(reply, sample=5)
    assert (find(summary.figures, "good", "win_rate").mean, summary.judge.own_line) == (1, None)


def test_money_is_set_aside_only_for_evaluations_that_are_named(tmp_path):
    def usd(**keys):
        job = make_job(tmp_path, judge=keys)
        requests = evaluation_requests(job, 2, [job.teacher])
        return sum(number * model.price.of(*tokens) for model, number, tokens in requests)

    assert usd() == usd(**make_job(tmp_path).judge.model_dump()) == 0
    interviews = 40 * 590 + 160 * 750
    assert usd(interviews={"conversations": 0}, checks=9) == pytest.approx(interviews / 1e6)
    assert usd(interviews={"conversations": 0}) == pytest.approx((interviews + 30 * 340) / 1e6)
    assert usd(motivation={}) == pytest.approx(40 * (590 + 1600 + 1410 + 340) / 1e6)
