"""Pools of keys, fallbacks, and recipes on different providers, through `generate`."""

from contextlib import suppress

import polars as pl
import pytest

from rolecast.actors.executor import RayExecutor
from rolecast.engine.judging.schedule import judge_model
from rolecast.engine.store.ledger import spent_usd
from rolecast.engine.store.output import Output
from rolecast.jobs import generate, load_job, plan
from rolecast.jobs.executors import open_inline_executor
from rolecast.jobs.job_bundle import JobBundle
from rolecast.schemas import BadInput, Job, StoppedEarly
from rolecast.schemas.api import Price
from rolecast.schemas.errors import OutOfBudget
from tests.support.fake_batches import FakeBatches
from tests.support.fake_provider import error, output_cap, unused_url
from tests.support.generation import read_table, write_job
from tests.support.keyed_provider import KeyedProvider, set_keys
from tests.support.slowest import only_if_slow

CAST = {"characters": {"Ada": {"description": "You are Ada, who keeps a lighthouse."}}}
CHEAP = {"input": 1, "output": 2}
DEAR = {"input": 10, "output": 40}


@pytest.fixture
def first():
    with KeyedProvider() as provider:
        yield provider


@pytest.fixture
def second():
    with KeyedProvider() as provider:
        yield provider


@pytest.fixture
def run(tmp_path):
    """Run `generate` for one character. The teacher is `main`, with these further keys."""

    def run(teacher, samples=12, command=generate, executor_factory=open_inline_executor, **keys):
        recipes = {"role_gpt": {"samples": samples, "references": 1}}
        usual = {"sources": [], "cast": CAST, "recipes": recipes}
        job = write_job(tmp_path, teacher={"model": "main"} | teacher, **usual | keys)
        return command(job, executor_factory=executor_factory)

    return run


def spare_at(provider, **keys):
    return {"model": "spare", "base_url": provider.url} | keys


def two_recipes(url):
    other = {"use": "role_gpt", "samples": 12, "teacher": {"model": "other", "base_url": url}}
    return {"role_gpt": {"samples": 12}, "second": other}


def teachers_of(table):
    return dict(table["teacher"].value_counts().iter_rows())


def test_one_recipe_runs_under_two_teachers(run, first, second, tmp_path):
    run({"base_url": first.url}, recipes=two_recipes(second.url))
    samples = read_table(tmp_path, "samples")
    counts = set(samples.group_by("recipe", "teacher").len().iter_rows())
    assert counts == {("role_gpt", "main", 12), ("second", "other", 12)}


def test_a_provider_with_no_credit_stops_only_its_own_recipe(run, first, second):
    second.credit = 3
    first.latency = 0.1
    with pytest.raises(StoppedEarly, match=r"other at .* no credit") as raised:
        run({"base_url": first.url, "concurrency": 4}, recipes=two_recipes(second.url))
    assert "Unfinished: second." in str(raised.value)
    result = raised.value.result
    assert result.by_recipe["role_gpt"] == 12 and not result.unfinished
    assert [short.recipe for short in result.shortfalls] == ["second"]


def test_a_provider_that_is_down_from_the_start_stops_only_its_own_recipe(run, first):
    with pytest.raises(StoppedEarly, match="cannot reach") as raised:
        run({"base_url": first.url}, recipes=two_recipes(unused_url()))
    assert raised.value.result.by_recipe == {"role_gpt": 12}


@pytest.mark.parametrize("remedy", ["fallback", "key"])
def test_adding_a_fallback_or_a_key_keeps_all_40_paid_samples(
    run, first, second, tmp_path, monkeypatch, remedy
):
    empty, _ = set_keys(monkeypatch, "KEY_A", "KEY_B")
    teacher = {"base_url": first.url, "api_key_env": "KEY_A"}
    run(teacher, samples=40)
    first.credits[empty] = len(first.requests)
    with pytest.raises(StoppedEarly, match="no credit"):
        run(teacher, samples=50)
    paid = set(read_table(tmp_path, "samples")["id"])
    remedies = {
        "fallback": {"fallback": [spare_at(second)]},
        "key": {"api_key_env": ["KEY_A", "KEY_B"]},
    }
    result = run(teacher | remedies[remedy], samples=50)
    assert (len(paid), result.kept, result.requests) == (40, 50, 10)
    assert paid < set(read_table(tmp_path, "samples")["id"])


def test_rows_name_the_teacher_that_answered_and_nothing_is_bought_again(
    run, first, second, tmp_path, capsys
):
    first.credit = 5
    teacher = {"base_url": first.url, "fallback": [spare_at(second)]}
    run(teacher)
    assert f"main at {first.url} ran out of credit" in capsys.readouterr().err
    samples, calls = read_table(tmp_path, "samples"), read_table(tmp_path, "calls")
    assert teachers_of(calls) == {"main": 5, "spare": len(second.requests)}
    assert set(calls.filter(teacher="spare")["endpoint"]) == {second.url}
    answers = samples.select("teacher", call_id=pl.col("call_ids").list.last())
    assert len(answers.join(calls, on=["teacher", "call_id"])) == 12

    # Without the kept rows, the journal alone has to give the same table.
    first.credit = None
    Output.at(tmp_path / "out").kept.remove_tree()
    assert run({"base_url": first.url}).requests == 0
    assert read_table(tmp_path, "samples").equals(samples)


def test_a_fallback_answers_for_a_teacher_that_is_down_from_the_start(run, second, tmp_path):
    run({"base_url": unused_url(), "timeout": 1, "fallback": [spare_at(second)]})
    assert teachers_of(read_table(tmp_path, "samples")) == {"spare": 12}


@only_if_slow
def test_the_run_stops_with_every_reason_when_no_teacher_is_left(run, first, second):
    first.credit = second.credit = 3
    with pytest.raises(StoppedEarly, match=r"(?s)main at .* no credit.*spare at .* no credit"):
        run({"base_url": first.url, "fallback": [spare_at(second)]})


def test_a_fallback_does_not_hide_a_wrong_model(run, first, second):
    first.models = ["mane"]
    with pytest.raises(BadInput, match="no model 'main'"):
        run({"base_url": first.url, "fallback": [spare_at(second)]})
    assert second.requests == []


def test_keys_that_are_refused_or_out_of_credit_drop_out(run, first, tmp_path, monkeypatch, capsys):
    keys = refused, empty, good = set_keys(monkeypatch, "KEY_A", "KEY_B", "KEY_C")
    first.refused = {refused}
    first.credits = {empty: 0}
    result = run({"base_url": first.url, "api_key_env": ["KEY_A", "KEY_B", "KEY_C"]})
    assert result.kept == 12 and first.paid_by_key[good] == result.requests
    said = capsys.readouterr().err
    assert "refuses the API key in KEY_A" in said and "KEY_B ran out of credit" in said
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    written = said.encode() + b"".join(path.read_bytes() for path in files)
    assert not any(key.encode() in written for key in keys)


def test_one_cap_covers_all_teachers_at_their_own_prices(run, first, second, tmp_path):
    first.credit = 4
    teacher = {"base_url": first.url, "price": CHEAP, "fallback": [spare_at(second, price=DEAR)]}
    with pytest.raises(OutOfBudget):
        run(teacher, samples=60, budget_usd=0.05)
    billed = first.usd(Price(**CHEAP)) + second.usd(Price(**DEAR))
    assert len(second.requests) > 4 and billed <= 0.05
    assert spent_usd(Output.at(tmp_path / "out")) == pytest.approx(billed)


def test_a_fallback_with_no_price_is_refused_under_a_cap(run, first, second):
    teacher = {"base_url": first.url, "price": CHEAP, "fallback": [spare_at(second)]}
    with pytest.raises(BadInput, match="needs a price for the fallback spare"):
        run(teacher, budget_usd=1)
    assert first.requests == []


def test_a_fallback_elsewhere_gets_none_of_the_teachers_secrets(run, first, second, monkeypatch):
    key, _ = set_keys(monkeypatch, "KEY_A", "OPENAI_API_KEY")
    first.credit = 2
    sampling = {"temperature": 0.9, "top_p": 0.5, "extra_body": {"account": "private"}}
    fallback = spare_at(second, sampling={"top_p": 0.8})
    run({"base_url": first.url, "api_key_env": "KEY_A", "sampling": sampling, "fallback": fallback})
    assert (first.keys_seen, second.keys_seen) == ({key}, {""})
    body = second.requests[-1]
    assert (body["temperature"], body["top_p"], "account" in body) == (0.9, 0.8, False)


def test_a_fallback_with_no_address_is_at_its_teachers(run, first, tmp_path, monkeypatch):
    [key] = set_keys(monkeypatch, "KEY_A")
    first.fault = lambda body: error(402, "Pay up.") if body["model"] == "main" else None
    run({"base_url": first.url, "api_key_env": "KEY_A", "fallback": [{"model": "spare"}]})
    assert teachers_of(read_table(tmp_path, "samples")) == {"spare": 12}
    assert first.keys_seen == {key}


@only_if_slow
def test_only_the_fallback_that_reasons_gets_room_for_it(run, first, second):
    first.credit = 3
    second.reasoning = 2000
    teacher = {"base_url": first.url, "fallback": [spare_at(second)]}
    assert run(teacher, samples=6).kept == 6
    first.credit = None
    assert run(teacher, samples=7).requests == 1
    assert output_cap(first.requests[-1]) < 2000 < output_cap(second.requests[-1])


@only_if_slow
@pytest.mark.parametrize(("then", "kept"), [("stop", {"second"}), ("live", {"role_gpt", "second"})])
def test_a_batch_account_with_no_credit_falls_back_only_if_live_is_allowed(
    run, second, tmp_path, then, kept
):
    with FakeBatches(credit=0) as empty, suppress(StoppedEarly):
        teacher = {"base_url": empty.url, "batch": {"then": then}, "fallback": [spare_at(second)]}
        run(teacher, recipes=two_recipes(second.url))
    assert set(read_table(tmp_path, "samples")["recipe"]) == kept


@only_if_slow
def test_on_ray_a_fallback_answers_and_a_stopped_provider_stops_one_recipe(
    ray_cluster, run, first, second, monkeypatch
):
    first.credits = dict.fromkeys(set_keys(monkeypatch, "KEY_A", "KEY_B"), 2)
    pool = {"base_url": first.url, "api_key_env": ["KEY_A", "KEY_B"]}
    with KeyedProvider(credit=0) as empty, pytest.raises(StoppedEarly, match="second") as raised:
        teacher = pool | {"fallback": [spare_at(second)]}
        run(teacher, executor_factory=RayExecutor, recipes=two_recipes(empty.url), workers=2)
    assert raised.value.result.by_recipe == {"role_gpt": 12}
    assert len(first.requests) == 4


def test_a_submitted_job_names_every_key_and_holds_none(tmp_path, monkeypatch):
    keys = set_keys(monkeypatch, "KEY_A", "KEY_B", "KEY_C")
    fallback = {"model": "spare", "base_url": unused_url("spare"), "api_key_env": "KEY_C"}
    pool = {"model": "main", "base_url": unused_url(), "api_key_env": ["KEY_A", "KEY_B"]}
    recipes = {"chats": {"helper": {"model": "cheap"}}}
    job = load_job(write_job(tmp_path, teacher=pool | {"fallback": [fallback]}, recipes=recipes))
    bundle = JobBundle(job)
    uploaded = bundle.contents[bundle.job_file].decode()
    assert not any(key in uploaded for key in keys)
    (tmp_path / "uploaded.yaml").write_text(uploaded)
    assert load_job(tmp_path / "uploaded.yaml").models("generate") == job.models("generate")


def test_plan_counts_the_limits_of_every_key(run, first):
    teacher = {"base_url": first.url, "rpm": 1}
    one = run(teacher | {"api_key_env": "KEY_A"}, command=plan)
    three = run(teacher | {"api_key_env": ["KEY_A", "KEY_B", "KEY_C"]}, command=plan)
    assert one.total.seconds == pytest.approx(3 * three.total.seconds)


@pytest.mark.parametrize(
    ("teacher", "message"),
    [
        ({"api_key_env": []}, "at least one"),
        ({"api_key_env": ["KEY_A", "sk-abc123secret"]}, "not a key"),
        ({"fallback": [{"model": "b", "api_key_env": "KEY_B"}]}, "give b a `base_url`"),
        ({"fallback": [{"model": "b", "kind": "local"}]}, "need kind: api"),
        ({"fallback": [{"model": "b", "batch": True}]}, "takes no `batch`"),
    ],
)
def test_an_unclear_pool_or_fallback_is_refused(tmp_path, teacher, message):
    with pytest.raises(BadInput, match=message) as raised:
        load_job(write_job(tmp_path, teacher={"model": "a"} | teacher))
    assert "abc123" not in str(raised.value)


def test_nothing_is_scored_with_a_fallback(tmp_path):
    model = {"model": "a", "fallback": [{"model": "b"}]}
    assert judge_model(load_job(write_job(tmp_path, teacher=model))).fallback == []
    with pytest.raises(BadInput, match="would mix two models"):
        load_job(write_job(tmp_path, judge={"candidates": {"rival": model}}))


OPENAI = "https://api.openai.com/v1"
MINE = "http://127.0.0.1:1/v1"
SPARE = "http://127.0.0.1:2/v1"
ELSEWHERE = {
    "base_url": MINE,
    "api_key_env": ["KEY_A", "KEY_B"],
    "fallback": [{"model": "spare", "base_url": SPARE, "api_key_env": "KEY_C"}],
}
PLACES = [
    "recipes.role_gpt.teacher",
    "filters.review.model",
    "judge.model",
    "judge.candidates.rival",
    "judge.interviews.interviewer",
    "judge.playtest.player_model",
]


def loaded_model(folder, place, jobs_teacher, own):
    """Put a model at a place of a job file, and return it as the loaded job has it."""
    keys = own
    for key in reversed(place.split(".")):
        keys = {key: keys}
    found = load_job(write_job(folder, teacher={"model": "main"} | jobs_teacher, **keys))
    for key in place.split("."):
        found = found[key] if isinstance(found, dict) else getattr(found, key)
    return found


@pytest.mark.parametrize("place", PLACES)
def test_no_model_goes_to_openai_beside_a_teacher_that_is_elsewhere(tmp_path, place):
    model = loaded_model(tmp_path, place, ELSEWHERE, {"model": "other"})
    assert (model.base_url, model.api_key_env) == (MINE, ["KEY_A", "KEY_B"])
    with pytest.raises(BadInput, match="give other a `base_url`"):
        loaded_model(tmp_path, place, ELSEWHERE, {"model": "other", "api_key_env": "KEY_B"})


def test_without_a_teacher_a_candidate_is_where_the_judge_is():
    judge = {"model": {"model": "a", "base_url": MINE}, "candidates": {"rival": {"model": "b"}}}
    job = Job.model_validate({"output": "out", "datasets": ["chats.jsonl"], "judge": judge})
    assert [model.base_url for model in job.models("judge")] == [MINE, MINE]


@pytest.mark.parametrize(
    ("jobs_teacher", "own", "url", "keys"),
    [
        (ELSEWHERE, {"model": "other"}, MINE, ["KEY_A", "KEY_B"]),
        (ELSEWHERE, {"model": "spare"}, SPARE, "KEY_C"),
        (ELSEWHERE, {"model": "other", "base_url": SPARE}, SPARE, None),
        (ELSEWHERE, {"model": "gpt-4o", "api_key_env": "OPENAI_API_KEY"}, OPENAI, "OPENAI_API_KEY"),
        ({"kind": "local"}, {"model": "gpt-4o"}, OPENAI, None),
        ({"api_key_env": "KEY_A"}, {"model": "gpt-4o"}, OPENAI, "KEY_A"),
        ({}, {"model": "gpt-4o", "api_key_env": "KEY_B"}, OPENAI, "KEY_B"),
    ],
)
def test_a_recipes_teacher_is_where_the_job_says(tmp_path, jobs_teacher, own, url, keys):
    teacher = loaded_model(tmp_path, "recipes.role_gpt.teacher", jobs_teacher, own)
    assert (teacher.base_url, teacher.api_key_env) == (url, keys)


@pytest.mark.parametrize(
    ("jobs_teacher", "own"),
    [
        (ELSEWHERE, {"model": "gpt-4o"}),
        (ELSEWHERE, {"model": "other", "api_key_env": "KEY_B"}),
        ({"kind": "local"}, {"model": "other"}),
        (
            {"base_url": MINE, "api_key_env": "OPENAI_API_KEY"},
            {"model": "other", "api_key_env": "OPENAI_API_KEY"},
        ),
    ],
)
def test_a_recipes_teacher_whose_address_is_unclear_is_refused(tmp_path, jobs_teacher, own):
    with pytest.raises(BadInput, match=f"give {own['model']} a `base_url`"):
        loaded_model(tmp_path, "recipes.role_gpt.teacher", jobs_teacher, own)
