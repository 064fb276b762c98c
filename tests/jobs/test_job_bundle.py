"""What `submit` uploads, and the mistakes that it meets before any cluster does."""

import json
import zipfile

import pytest

from rolecast.cluster.bundle import archive_name, write_bundle
from rolecast.engine.sources.read import read_sources
from rolecast.jobs import load_job, submit
from rolecast.jobs.job_bundle import JobBundle
from rolecast.schemas import BadInput
from tests.support.command_line import refusal
from tests.support.fake_provider import unused_url
from tests.support.generation import write_job

DIALOGUE = "ANN: Who is remote_job?\nBEN: Only me.\n" * 6
CHAT = json.dumps({"character": "Ann", "instruction": "Who is there?", "output": "Only me."})
ACCOUNT = json.dumps({"type": "service_account", "private_key": "not-a-real-key"})


def write(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(CHAT if name.endswith(".jsonl") else DIALOGUE)


def upload_and_unpack(tmp_path, path, shared=()):
    """Return the names that are uploaded, and the job as the cluster reads it."""
    bundle = JobBundle(load_job(path), shared)
    write_bundle(bundle.contents, tmp_path / "job.zip")
    with zipfile.ZipFile(tmp_path / "job.zip") as archive:
        archive.extractall(tmp_path / "node")
    names = {name.removeprefix(archive_name(tmp_path) + "/") for name in bundle.contents}
    return names, load_job(tmp_path / "node" / bundle.job_file)


def test_the_inputs_that_the_job_names_are_uploaded_and_nothing_else(tmp_path, monkeypatch):
    uploaded = ["job/play.txt", "job/more/deep/a.txt", "job/asks.jsonl", "job/answers.jsonl"]
    uploaded += ["job/role_gpt.en.jinja", "job/mine.py", "job/chats/a.jsonl", "far/check.py"]
    left_out = ["job/.env", "job/notes.md", "job/more/.key.txt", "job/more/film.mp4"]
    left_out += ["job/more/out/log.txt", "job/tiny/model.safetensors", "job/lora/a.json"]
    write(
        tmp_path, *uploaded, *left_out, "job/chats/keys.txt", "lib/own/rules.py", "lib/own/key.pem"
    )
    monkeypatch.syspath_prepend(tmp_path / "lib")
    local = {"kind": "local", "model": "tiny", "adapter": "lora"}
    path = write_job(
        tmp_path / "job",
        output="more/out",
        sources=["*.txt", "more"],
        datasets=["chats"],
        prompts=".",
        recipes={"role_gpt": {"instructions": "asks.jsonl"}, "own": {"use": "mine.py:f", "n": 1}},
        filters={"custom": [f"{tmp_path}/far/check.py:f", "own.rules:f", "yaml:load"]},
        students={"v1.0": {"model": "tiny"}},
        judge={"candidates": {"a.b": {"answers": "answers.jsonl"}, "c": local}, "motivation": None},
    )
    names, job = upload_and_unpack(tmp_path, path)
    assert names == {*uploaded, "job/job.yaml", "own/rules.py"}
    assert job.output == f"{tmp_path}/job/more/out"
    assert job.students["v1.0"].weights == f"{tmp_path}/job/tiny"
    assert job.judge.candidates["c"].adapter == f"{tmp_path}/job/lora"
    assert job.judge.candidates["a.b"].answers == f"{job.folder}/answers.jsonl"
    assert (job.folder / job.filters.custom[0].removesuffix(":f")).is_file()
    assert job.judge.motivation and not job.judge.interviews
    assert job.recipes.chosen()["own"].n == 1


@pytest.mark.parametrize("shared", [[], ["far"], ["job [old]"]])
def test_lines_are_those_of_a_local_run_wherever_the_sources_are(tmp_path, shared):
    write(tmp_path, "job [old]/talk.txt", "far/talk.txt", "near/talk.txt")
    sources = ["*.txt", str(tmp_path / "far"), {"path": "../near/*", "work": "W"}]
    path = write_job(tmp_path / "job [old]", sources=sources)
    names, remote_job = upload_and_unpack(tmp_path, path, [tmp_path / folder for folder in shared])
    local_job = load_job(path)
    assert not {f"{folder}/talk.txt" for folder in shared} & names
    assert read_sources(remote_job.sources, remote_job.folder) == read_sources(
        local_job.sources, local_job.folder
    )


def test_a_file_that_only_the_cluster_has_keeps_its_path(tmp_path):
    names, job = upload_and_unpack(tmp_path, write_job(tmp_path, sources=["/mnt/plays/*.txt"]))
    assert (names, job.sources[0].path) == ({"job.yaml"}, "/mnt/plays/*.txt")


@pytest.mark.parametrize(
    ("keys", "name", "content"),
    [
        ({"sources": ["."]}, "api_key.txt", "sk-" + "a1" * 20),
        ({"sources": ["."]}, "keys.txt", f"Ours: sk-{'a1' * 20}\nHub: hf_{'b2' * 15}\n" * 2),
        ({"sources": ["."]}, "service-account.json", ACCOUNT),
        ({"sources": ["*.txt"], "datasets": ["."]}, "service-account.json", ACCOUNT),
    ],
    ids=["key", "keys that read as a play", "among sources", "among data sets"],
)
def test_a_key_among_the_inputs_stops_the_upload(tmp_path, keys, name, content):
    job = write_job(tmp_path, **keys)
    (tmp_path / name).write_text(content)
    assert name in refusal("submit", job, "--address", unused_url())


def test_of_a_folder_with_rolebench_only_the_files_that_are_read_are_uploaded(tmp_path):
    row = {"role": "Ann", "question": "Who is there?", "generated": ["Only me."]}
    contents = {
        "data/rolebench-eng/instruction-generalization/general/test.jsonl": json.dumps(row),
        "data/profiles-eng/desc.json": '{"Ann": "A slater."}',
        "data/profiles-eng/profiles-eng-Ann.jsonl": '{"role": "Ann", "content": "Up."}',
    }
    for name, content in (contents | {"data/service-account.json": ACCOUNT}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    job = write_job(tmp_path, datasets=["data"], judge={"motivation": {"file": "data"}})
    names, _ = upload_and_unpack(tmp_path, job)
    assert names == {*contents, "job.yaml", "play.txt"}


def test_no_override_can_move_the_output_into_the_upload(tmp_path):
    with pytest.raises(BadInput, match="before the `--`"):
        submit(write_job(tmp_path), address="ray://never-asked", options=["--set", "output=out"])
