"""Reasoning models as teachers, candidates and judges, through the commands."""

import polars as pl
import pytest

from rolecast.engine.generation import inputs
from rolecast.engine.models import answers
from rolecast.engine.models.journal_key import request_key
from rolecast.jobs import generate, init, judge, load_job
from rolecast.jobs.executors import open_inline_executor
from rolecast.schemas import BadInput, StoppedEarly
from rolecast.schemas.models import ModelSpec
from rolecast.schemas.requests import Reply, Request
from tests.support import judging
from tests.support.fake_provider import REASONING_TOKEN, FakeProvider, error, output_cap
from tests.support.generation import PLAY, ScriptedJob, read_table, write_job

SMALL = {"cast": {"top": 1}, "recipes": {"role_gpt": {"samples": 3}}, "splits": {"test": 0}}


def run(folder, provider, teacher=None, **keys):
    teacher = {"model": "thinker", "base_url": provider.url} | (teacher or {})
    job = write_job(folder, teacher=teacher, **SMALL | keys)
    return generate(job, executor_factory=open_inline_executor)


def holds_reasoning(rows):
    return REASONING_TOKEN in str(rows.to_dicts())


@pytest.mark.slow
def test_the_job_file_of_init_meets_every_target_with_a_reasoning_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    (tmp_path / "play.txt").write_text(PLAY)
    with FakeProvider(reasoning=1500) as provider:
        overrides = ["teacher.model=thinker", f"teacher.base_url={provider.url}"]
        job = load_job(init(["play.txt"]), overrides)
        made = generate(job, executor_factory=open_inline_executor)
        assert (made.by_recipe.keys(), made.shortfalls) == (job.recipes.chosen().keys(), [])
        assert "truncated" not in made.rejects
        # Only the profiles, which come first, were sent without room.
        assert sum(output_cap(body) < 1500 for body in provider.requests) <= made.characters
        assert generate(job, executor_factory=open_inline_executor).requests == 0


@pytest.mark.parametrize(
    "options",
    [
        {"reasoning": 1500, "usage": "missing"},
        {"reasoning": 395, "usage": "no_details"},
        {"reasoning": 395, "usage": "missing"},
        {"reasoning": 6000, "reasoning_in": "reasoning_content"},
        {"reasoning": 1500, "reasoning_in": ("<thought>", "</thought>")},
        {"reasoning": 1500, "reasoning_in": ("", "</think>")},
        {"reasoning": 1500, "reasoning_in": ("", "</think>"), "usage": "no_details"},
        {"reasoning": 20, "reasoning_in": ("<|channel>thought\n", "<channel|>")},
    ],
    ids=str,
)
@pytest.mark.slow
def test_no_reasoning_reaches_a_sample_or_a_profile(tmp_path, options):
    with FakeProvider(**options) as provider:
        made = run(tmp_path, provider)
    assert (made.kept, made.rejects) == (3, {})
    assert not holds_reasoning(read_table(tmp_path, "samples"))
    assert not holds_reasoning(read_table(tmp_path, "characters"))


def test_a_model_that_does_not_reason_gets_no_room_though_it_is_cut_off(tmp_path):
    rambling = Reply("So the tide turns, " * 54, "length", output_tokens=256)
    scripted = ScriptedJob(tmp_path, lambda r: None if r.schema or r.attempt else rambling)
    assert scripted.generate(**SMALL).rejects == {"truncated": 3}
    assert {request.added_tokens for request in scripted.requests} == {0}


def test_the_room_is_no_part_of_the_key():
    with_room = Request([], {"max_tokens": 4352}, added_tokens=4096)
    assert request_key("m", with_room) == request_key("m", Request([], {"max_tokens": 256}))


def test_endless_reasoning_raises_the_alarm_and_more_room_mends_it(tmp_path):
    recipes = {"role_gpt": {"samples": 6}}
    with FakeProvider(
        reasoning=lambda body: 0 if "response_format" in body else 20_000
    ) as provider:
        with pytest.raises(BadInput, match=r"16,640 tokens on reasoning.*`reasoning_tokens`"):
            run(tmp_path, provider, recipes=recipes)
        assert len(provider.requests) <= 1 + 3 * 10
        made = run(tmp_path, provider, {"reasoning_tokens": 30_000}, recipes=recipes)
    assert (made.kept, made.requests) == (6, 6)


def test_the_room_stays_within_a_context_that_is_given(tmp_path):
    with FakeProvider(reasoning=500) as provider:
        assert run(tmp_path, provider, {"context": 4096}).kept == 3
    totals = [
        prompt + output_cap(body)
        for body, (prompt, _) in zip(provider.requests, provider.bill, strict=True)
    ]
    assert 3000 < max(totals) <= 4096


def test_the_room_does_not_lengthen_the_answer(tmp_path):
    with FakeProvider(reasoning=1500) as provider:
        floods = iter(["The tide turns. " * 300])
        provider.respond = lambda body: (
            next(floods, None)
            if output_cap(body) > 1500 and "response_format" not in body
            else None
        )
        made = run(tmp_path, provider)
    assert (made.kept, made.rejects) == (3, {"truncated": 1})


def test_a_reply_far_past_its_cap_is_rejected(tmp_path):
    flood = "The tide turns. " * 10_000
    scripted = ScriptedJob(tmp_path, lambda r: None if r.schema or r.attempt else flood)
    assert scripted.generate(**SMALL).rejects == {"truncated": 3}
    assert len(str(scripted.table("rejects").to_dicts())) < 10_000


@pytest.mark.parametrize("max_tokens", [8000, 16000])
@pytest.mark.slow
def test_a_high_cap_starves_no_prompt(tmp_path, max_tokens):
    job = SMALL | {"recipes": {"role_gpt": {"samples": 2}, "context_instruct": {"samples": 2}}}
    prompts = []
    for sampling in ({}, {"max_tokens": max_tokens}):
        scripted = ScriptedJob(tmp_path / str(len(sampling)))
        assert scripted.generate(teacher={"model": "m", "sampling": sampling}, **job).kept == 4
        prompts.append(sorted(str(request.messages) for request in scripted.requests))
    assert prompts[0] == prompts[1]


def test_no_samples_is_not_a_success(tmp_path):
    with FakeProvider(fault=lambda body: "filtered") as provider, pytest.raises(StoppedEarly):
        run(tmp_path, provider)
    failure = Reply("Blocked.", "error", error="filtered")
    scripted = ScriptedJob(tmp_path / "one", lambda request: failure)
    assert scripted.generate(**SMALL).kept == 0
    assert "no sample was made" in scripted.failure


@pytest.mark.slow
@pytest.mark.parametrize("reasoning_in", [None, ("<thought>", "</thought>")], ids=str)
def test_candidates_and_judges_that_reason_get_the_scores_of_those_that_do_not(
    tmp_path, reasoning_in
):
    scores = []
    for reasoning in (0, 253):
        folder = tmp_path / str(reasoning)
        output = judging.publish(folder, judging.held_out(each=2))
        with FakeProvider(reasoning=reasoning, reasoning_in=reasoning_in) as provider:
            provider.respond = lambda body: judging.respond(body["model"], body["messages"])
            job = judging.make_job(folder, provider.url, ["good", "long"])
            judge(job, executor_factory=open_inline_executor)
        rows = pl.read_parquet(output.table("scores"))
        scores.append(rows.select("candidate", "metric", "value", "reply", "error", "truncated"))
    assert scores[0]["value"].drop_nulls().len() > 0
    assert scores[0].equals(scores[1])


def test_a_provider_that_refuses_the_largest_room_loses_only_that_request(tmp_path):
    too_large = error(400, "max_tokens must be at most 8192.", headers={"retry-after-ms": "1"})
    endless = []

    def reasoning(body):
        if not endless and "response_format" not in body:
            endless.append(body["messages"])
        return 20_000 if body["messages"] in endless else 500

    with FakeProvider(reasoning=reasoning) as provider:
        provider.fault = lambda body: too_large if output_cap(body) > 8192 else None
        made = run(tmp_path, provider)
        paid = len(provider.bill)
        # The failure is tried again, but with no room that has run out before.
        more = run(tmp_path, provider, recipes={"role_gpt": {"samples": 4}})
    assert (made.kept, made.rejects) == (3, {"too_long": 1})
    assert (more.kept, len(provider.bill)) == (4, paid + 1)


@pytest.mark.parametrize(
    ("limit", "refusal"),
    [
        (4096, error(400, "The valid range of max_tokens is [1, 4096].")),
        (3000, error(400, "This model's maximum context length is 4096 tokens.")),
        (3000, error(413, "Request too large on tokens per minute (TPM): Limit 6000.")),
    ],
    ids=["cap", "context", "tier"],
)
def test_the_room_shrinks_to_what_the_provider_takes(tmp_path, limit, refusal):
    with FakeProvider(reasoning=1500) as provider:
        provider.fault = lambda body: refusal if output_cap(body) > limit else None
        made = run(tmp_path, provider)
        assert run(tmp_path, provider).requests == 0
    assert (made.kept, made.rejects) == (3, {})
    # The profile is the one reply that was bought twice.
    assert len(provider.bill) == 2 + 3


@pytest.mark.slow
def test_reasoning_may_take_longer_than_the_default_timeout(tmp_path):
    job = load_job(write_job(tmp_path, **SMALL))
    with FakeProvider(reasoning=500, latency=0.3) as provider:
        teacher = ModelSpec(model="thinker", base_url=provider.url, reasoning_tokens=1000)
        vars(teacher)["timeout"] = 0.2
        job = job.model_copy(update={"teacher": teacher})
        assert generate(job, executor_factory=open_inline_executor).kept == 3


def test_a_stored_sample_with_reasoning_is_made_again_for_nothing(tmp_path, monkeypatch):
    with FakeProvider(reasoning=20, reasoning_in=("<thought>", "</thought>")) as provider:
        with monkeypatch.context() as patch:
            patch.setattr(answers, "may_hold_reasoning", lambda text: False)
            patch.setattr(inputs, "code_digest", lambda: "earlier")
            run(tmp_path, provider, filters={"off": ["repetition"]})
        assert holds_reasoning(read_table(tmp_path, "samples"))
        made = run(tmp_path, provider, filters={"off": ["repetition"]})
    assert (made.kept, made.requests, made.rejects) == (3, 0, {"reasoning": 3})
    assert not holds_reasoning(read_table(tmp_path, "samples"))
