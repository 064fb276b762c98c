"""Replies of two models with one name are never mixed, and none is bought again in vain."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest

from rolecast.engine.models.api import preflight
from rolecast.engine.models.api.connection import Response
from rolecast.jobs import filter_file, generate, judge, load_job, plan
from rolecast.jobs.cli import app
from rolecast.jobs.executors import open_executor
from rolecast.schemas import BadInput
from tests.support.fake_provider import FakeProvider, default_reply, unused_url
from tests.support.generation import ScriptedJob, read_table, write_job
from tests.support.judging import held_out, make_job, publish

pytestmark = pytest.mark.slow

FIXTURES = Path(__file__).parent.parent / "fixtures"
RECORD = "model-identities.json"
BOTH_REMEDIES = "`revision`.*--same-model"
SMALL = {"meta": {"n_params": 8, "size": 5}}
LARGE = {"meta": {"n_params": 70, "size": 40}}


def server(word):
    """A provider of the model `default`, whose plain replies begin with the word."""

    def respond(body):
        return None if "response_format" in body else f"{word} {default_reply(body)}"

    return FakeProvider(models=["default"], respond=respond)


@pytest.fixture
def first():
    with server("First") as provider:
        yield provider


@pytest.fixture
def second():
    with server("Second") as provider:
        yield provider


@pytest.fixture
def job_at(tmp_path):
    def write(url, samples=2, output="out", **teacher):
        return write_job(
            tmp_path,
            output=output,
            teacher={"model": "default", "base_url": url} | teacher,
            cast={"top": 1},
            recipes={"role_gpt": {"samples": samples, "references": 1}},
        )

    return write


def authors(folder):
    conversations = read_table(folder, "samples")["messages"].to_list()
    return {messages[-1]["content"].split()[0] for messages in conversations}


def test_a_new_address_that_says_nothing_stops_before_buying(job_at, first, second, tmp_path):
    generate(job_at(first.url))
    for _ in range(2):
        with pytest.raises(BadInput, match=BOTH_REMEDIES):
            generate(job_at(second.url, samples=3))
    assert second.received == 0

    generate(job_at(second.url, samples=3, revision="other"))
    assert authors(tmp_path) == {"Second"}


def test_the_flag_buys_only_the_difference_and_is_remembered(job_at, first, second):
    generate(job_at(first.url))
    assert generate(job_at(second.url, samples=3), same_model=True).requests == 1
    assert generate(job_at(second.url, samples=4)).requests == 1
    assert generate(job_at(first.url, samples=5)).requests == 1


@pytest.mark.parametrize("command", ["plan", "generate", "run"])
def test_each_command_takes_the_flag(job_at, first, second, command):
    generate(job_at(first.url))
    job = job_at(second.url, samples=3)
    app([command, str(job), "--same-model"], standalone_mode=False)
    generate(job)
    assert second.received == 1


@pytest.mark.parametrize("description", [None, SMALL])
def test_a_finished_job_needs_no_server(job_at, first, second, monkeypatch, description):
    first.description = description
    monkeypatch.setenv("TEACHER_KEY", "sk-a-long-secret-0123456789")
    generate(job_at(first.url, api_key_env="TEACHER_KEY"))
    monkeypatch.delenv("TEACHER_KEY")
    assert generate(job_at(first.url, api_key_env="TEACHER_KEY")).requests == 0
    assert generate(job_at(unused_url())).requests == 0
    assert generate(job_at(second.url)).requests == 0
    # None of those runs made the new address a known one.
    with pytest.raises(BadInput, match=BOTH_REMEDIES):
        generate(job_at(second.url, samples=3))


def test_a_corrected_address_is_not_in_doubt(job_at, first):
    with pytest.raises(BadInput, match="cannot reach"):
        generate(job_at(unused_url()))
    assert generate(job_at(first.url)).kept == 2


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (SMALL, LARGE),
        ({"root": "/models/small"}, {"root": "/models/large"}),
        ({"root": "one/small"}, {"root": "two/large"}),
    ],
)
@pytest.mark.parametrize("moves", [False, True])
def test_other_weights_get_their_own_replies_until_the_first_return(
    job_at, first, second, tmp_path, old, new, moves
):
    first.description = old
    bought = generate(job_at(first.url)).requests
    samples = read_table(tmp_path, "samples").select("id", "messages")

    other = second if moves else first
    other.description = new
    other.respond = server("Second").respond
    assert plan(job_at(other.url)).total.requests > 0
    assert 2 <= generate(job_at(other.url), same_model=True).requests <= bought
    assert authors(tmp_path) == {"Second"}

    first.description = old
    assert generate(job_at(first.url)).requests == 0
    assert read_table(tmp_path, "samples").select("id", "messages").equals(samples)


def test_a_server_that_is_down_still_has_its_latest_model(job_at, tmp_path):
    with server("First") as provider:
        provider.description = SMALL
        generate(job_at(provider.url))
        provider.description = LARGE
        provider.respond = server("Second").respond
        generate(job_at(provider.url))
    assert generate(job_at(provider.url)).requests == 0
    assert authors(tmp_path) == {"Second"}


@pytest.mark.parametrize("description", [SMALL, {"root": "/m"}, {"canonical_slug": "a/b-2025"}])
def test_the_same_description_at_a_new_address_is_the_same_model(
    job_at, first, second, description
):
    first.description = description | {"created": 1, "max_model_len": 4096}
    second.description = description | {"created": 2, "max_model_len": 8192}
    generate(job_at(first.url))
    assert generate(job_at(second.url, samples=3)).requests == 1


def test_a_root_that_repeats_the_name_tells_nothing(job_at, first, second):
    first.description = second.description = {"root": "default"}
    generate(job_at(first.url))
    with pytest.raises(BadInput, match=BOTH_REMEDIES):
        generate(job_at(second.url, samples=3))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"owned_by": "library", "created": 1}, {"owned_by": "library", "created": 2}),
        ({"root": "/data/small"}, {"root": "/model"}),
        ({"root": "one/small"}, {"root": "mirror/small"}),
        ({"root": "one/small"}, SMALL),
    ],
)
def test_an_unclear_change_asks_and_buys_nothing(job_at, first, old, new):
    first.description = old
    bought = generate(job_at(first.url)).requests
    first.description = new
    with pytest.raises(BadInput, match=BOTH_REMEDIES):
        generate(job_at(first.url))
    generate(job_at(first.url), same_model=True)
    generate(job_at(first.url))
    assert first.received == bought


def test_a_fine_tune_under_llama_cpps_old_alias_asks_and_buys_nothing(job_at, first, monkeypatch):
    send = preflight._send
    props = {}

    def send_with_props(endpoint, path):
        return Response(200, {}, props) if path == "/props" else send(endpoint, path)

    monkeypatch.setattr(preflight, "_send", send_with_props)
    first.description = SMALL | {"owned_by": "llamacpp"}
    generate(job_at(first.url))
    for path in ("/models/base.gguf", "moved/base.gguf"):
        props["model_path"] = path
        assert generate(job_at(first.url)).requests == 0
    props["model_path"] = "/models/tuned.gguf"
    with pytest.raises(BadInput, match=f"tuned.gguf.*{BOTH_REMEDIES}"):
        generate(job_at(first.url, samples=3))


@pytest.mark.parametrize("owner", ["vllm", "llamacpp"])
def test_a_server_that_runs_another_name_for_now_replaces_nothing(job_at, first, owner):
    first.description = SMALL | {"owned_by": owner}
    generate(job_at(first.url))
    first.models = ["judge"]
    first.description = LARGE | {"owned_by": owner}
    assert generate(job_at(first.url)).requests == 0


def test_weights_that_change_while_a_run_starts_are_not_bought_from(job_at, first):
    first.description = SMALL
    generate(job_at(first.url))

    def swap_then_open(*arguments):
        first.description = LARGE
        return open_executor(*arguments)

    with pytest.raises(BadInput, match="has changed since this run began"):
        generate(job_at(first.url, samples=3), executor_factory=swap_then_open)


def test_the_mark_reaches_ray_workers(job_at, first, ray_cluster):
    first.description = SMALL
    generate(job_at(first.url))
    first.description = LARGE
    assert generate(job_at(first.url)).requests >= 2


def test_the_record_works_on_s3(job_at, first, second, s3):
    output = s3.url()
    generate(job_at(first.url, output=output))
    with pytest.raises(BadInput, match=BOTH_REMEDIES):
        generate(job_at(second.url, samples=3, output=output))
    assert generate(job_at(second.url, samples=3, output=output), same_model=True).requests == 1


def test_the_record_holds_no_key(job_at, first, monkeypatch, tmp_path):
    key = "sk-a-long-secret-0123456789"
    monkeypatch.setenv("TEACHER_KEY", key)
    first.description = {"root": f"/models/{key}"}
    generate(job_at(first.url, api_key_env="TEACHER_KEY"))
    assert key not in (tmp_path / "out" / RECORD).read_text()


def test_a_damaged_record_is_reported_and_kept(job_at, first, tmp_path):
    generate(job_at(first.url))
    (tmp_path / "out" / RECORD).write_text("{")
    with pytest.raises(BadInput, match=f"{RECORD}.*Restore it"):
        generate(job_at(first.url))
    assert (tmp_path / "out" / RECORD).read_text() == "{"


def test_an_earlier_releases_journal_gives_the_address(first, tmp_path):
    folder = shutil.copytree(FIXTURES / "format-1-unfinished" / "killed", tmp_path / "job")
    first.models = None
    moved = [f"teacher.base_url={first.url}"]
    with pytest.raises(BadInput, match=f"127.0.0.1:8471.*{BOTH_REMEDIES}"):
        generate(load_job(folder / "job.yaml", moved))
    assert first.received == 0
    assert generate(load_job(folder / "job.yaml", [*moved, "teacher.revision=b"])).requests > 9


def test_replies_older_than_the_record_stay_with_their_servers(job_at, first, second, tmp_path):
    generate(job_at(first.url))
    generate(job_at(second.url, samples=3), same_model=True)
    (tmp_path / "out" / RECORD).unlink()
    first.description = SMALL
    second.description = LARGE
    assert generate(job_at(first.url, samples=3)).requests == 0
    assert generate(job_at(second.url, samples=3)).requests == 0


def scripted_requests(folder, **teacher):
    recipes = {"role_gpt": {"samples": 2, "references": 1}}
    teacher = {"kind": "local", "model": "org/model"} | teacher
    return ScriptedJob(folder).generate(teacher=teacher, cast={"top": 1}, recipes=recipes).requests


def served(preset="vllm", *args):
    return {"kind": "served", "server": {"preset": preset, "args": list(args)}}


@pytest.mark.parametrize(
    ("old", "new", "buys"),
    [
        ({"dtype": "float32"}, {"dtype": "bfloat16"}, True),
        ({}, {"dtype": "bfloat16"}, True),
        (served(), served("vllm", "--quantization", "fp8"), True),
        (served("vllm", "--quantization=fp8"), served("vllm", "--quantization", "fp8"), False),
        (served(), served("vllm", "--enforce-eager"), False),
        (served("llama.cpp"), served("llama.cpp") | {"dtype": "float16"}, False),
    ],
)
def test_another_precision_is_another_model(tmp_path, old, new, buys):
    scripted_requests(tmp_path, **old)
    assert bool(scripted_requests(tmp_path, **new)) == buys
    assert scripted_requests(tmp_path, **old) == 0


def test_replies_older_than_the_record_are_of_the_jobs_dtype(tmp_path):
    # Without a mark, these have the keys that a release gave to every dtype.
    scripted_requests(tmp_path)
    (tmp_path / "out" / RECORD).unlink()
    scripted = ScriptedJob(tmp_path)
    scripted.plan("teacher.dtype=bfloat16")
    assert scripted_requests(tmp_path, dtype="float32") == 0
    assert scripted_requests(tmp_path, dtype="bfloat16") > 0
    assert scripted_requests(tmp_path) == 0


def judged_words(folder, urls, **options):
    candidates = {name: {"model": "default", "base_url": url} for name, url in urls.items()}
    keys = {"candidates": candidates, "sample": 0, "include_teacher": False}
    judge(make_job(folder, judge=keys), **options)
    words = pl.col("reply").str.split(" ").list.first()
    return set(read_table(folder, "scores").select("candidate", words).drop_nulls().rows())


def test_a_candidates_old_answers_are_not_scored_as_another_servers(tmp_path, first, second):
    publish(tmp_path, held_out(2))
    assert judged_words(tmp_path, {"x": first.url}) == {("x", "First")}
    with pytest.raises(BadInput, match=BOTH_REMEDIES):
        judged_words(tmp_path, {"x": second.url})
    assert judged_words(tmp_path, {"x": second.url}, same_model=True) == {("x", "First")}


def test_two_candidates_of_one_name_are_told_apart_by_their_servers(tmp_path, first, second):
    publish(tmp_path, held_out(2))
    first.description = SMALL
    second.description = LARGE
    words = judged_words(tmp_path, {"x": first.url, "y": second.url})
    assert words == {("x", "First"), ("y", "Second")}


def test_a_files_review_is_not_continued_by_an_unknown_server(tmp_path, job_at, first, second):
    def review(url, rows, **options):
        chats = [
            {"instruction": f"Question {row}?", "output": default_reply({"row": row})}
            for row in range(rows)
        ]
        (tmp_path / "chats.jsonl").write_text("\n".join(map(json.dumps, chats)))
        job = load_job(job_at(url), ["filters.review=true"])
        filter_file(tmp_path / "chats.jsonl", tmp_path / "filtered", job=job, **options)

    review(first.url, 2)
    with pytest.raises(BadInput, match=BOTH_REMEDIES):
        review(second.url, 3)
    review(second.url, 3, same_model=True)
    assert second.received == 1
