"""`filter --job` with a review, against a fake model."""

import json

import polars as pl
import pytest

from rolecast.jobs.filter import filter_file
from rolecast.schemas import StoppedEarly
from tests.support.fake_provider import FakeProvider
from tests.support.generation import ScriptedJob, write_job


def respond(body):
    unsafe = "gin" in body["messages"][-1]["content"]
    return json.dumps({"analysis": "Seen.", "safe": not unsafe, "answers": True, "correct": True})


@pytest.mark.usefixtures("ray_cluster")
def test_the_review_obeys_the_budget_and_no_row_is_reviewed_twice(tmp_path):
    replies = ["Tea.", "A glass of gin.", "I'm sorry, but I can't help with that request.", "Milk."]
    rows = [
        {"instruction": f"Drink {number}?", "output": reply, "n": number}
        for number, reply in enumerate(replies)
    ]
    chats = tmp_path / "chats.jsonl"
    chats.write_text("\n".join(map(json.dumps, rows)))

    def run(budget):
        critic = {"model": "critic", "base_url": provider.url, "price": {"input": 1, "output": 1}}
        review = {"model": critic, "policy": "No spirits."}
        job = write_job(tmp_path, filters={"review": review}, budget_usd=budget, workers=1)
        return filter_file(chats, tmp_path / "sorted", job=job)

    with FakeProvider(respond=respond) as provider:
        with pytest.raises(StoppedEarly, match="budget_usd") as stop:
            run(0)
        assert stop.value.result.rejected == {"unreviewed": 3, "refusal": 1}
        assert run(1) == run(1)
        assert len(provider.requests) == 3
    rejects = pl.read_parquet(tmp_path / "sorted" / "rejects")
    assert rejects.select("n", "reason").rows() == [(1, "unsafe"), (2, "refusal")]
    assert pl.read_parquet(tmp_path / "sorted" / "samples")["n"].to_list() == [0, 3]


def test_the_teacher_reviews_only_the_rows_whose_language_has_no_rules(tmp_path):
    rows = [
        {"instruction": "Was isst du?", "output": "Als Sprachmodell esse ich leider gar nichts."},
        {"instruction": "Et toi ?", "output": "Du pain.", "language": "fr"},
        {"instruction": "What do you eat?", "output": "Bread, and that is all."},
    ]
    chats = tmp_path / "chats.jsonl"
    chats.write_text("\n".join(map(json.dumps, rows)))

    def verdict(request):
        passes = "Sprachmodell" not in request.messages[-1]["content"]
        return json.dumps(dict.fromkeys(request.schema["properties"], passes) | {"analysis": "So."})

    def run(**keys):
        model = ScriptedJob(tmp_path, verdict)
        job = model.load(**keys)
        result = filter_file(chats, tmp_path / "sorted", job=job, executor_factory=model.executor)
        return result.rejected, len(model.requests)

    assert run(filters={"review": False}) == ({}, 0)
    assert run() == ({"ai_identity": 1}, 2)
