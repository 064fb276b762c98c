"""Whole commands on an output in a bucket, and on a disk that fills."""

import io
import json
import os
import shutil
import subprocess
import sys
from dataclasses import asdict

import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal

from rolecast.engine.models.journal_key import model_identity
from rolecast.engine.store.journal import read_records
from rolecast.engine.store.output import Output
from rolecast.engine.store.tables import scan_table
from rolecast.engine.training.dataset import tokenize_dataset
from rolecast.engine.training.loop import train_adapter
from rolecast.engine.training.record import read_record
from rolecast.engine.training.run import plan_training_runs
from rolecast.engine.training.students import reason_to_train, tuned_model
from rolecast.jobs import cast, chat, filter_file, status
from rolecast.schemas import BadInput
from tests.support.fake_provider import FakeProvider
from tests.support.generation import PLAY, ScriptedJob, write_job
from tests.support.judging import (
    ScriptedJudging,
    for_training,
    held_out,
    make_job,
    publish,
    student,
)
from tests.support.tables import publish_table
from tests.support.tiny_model import save_tiny_model
from tests.support.training import cast_samples

ROLECAST = [sys.executable, "-c", "from rolecast.jobs.cli import main; main()"]
RECIPES = {"role_gpt": {"samples": 8}, "context_instruct": {"samples": 6}}
TABLES = ("characters", "lines", "samples", "rejects")


@pytest.fixture
def bucket_output(s3):
    return Output.at(s3.url())


def read_table(output, name):
    return scan_table(output, name).drop("run", strict=False).collect()


def test_the_tables_equal_a_local_runs_and_a_second_run_buys_nothing(s3, tmp_path):
    url = s3.url()
    local = ScriptedJob(tmp_path / "local")
    remote = ScriptedJob(tmp_path / "remote")
    local.generate(recipes=RECIPES)
    summary = remote.generate(recipes=RECIPES, output=url)
    assert len(remote.requests) == len(local.requests) > 30
    assert f"{summary.kept} samples of 3 characters in {url}/samples" in str(summary)
    for name in TABLES:
        stored = pl.scan_parquet(f"{url}/{name}/").drop("run", strict=False)
        assert_frame_equal(stored.collect(), local.table(name))

    job_status = status(tmp_path / "remote/job.yaml")
    assert job_status.running is False
    assert sum(job_status.replies.values()) == len(local.requests)
    assert job_status.rows["samples"] == summary.kept
    assert json.loads(json.dumps(asdict(job_status), default=str))["output"] == url

    remote.generate(recipes=RECIPES, output=url, redraft=True)
    assert remote.requests == []
    root = remote.output.root
    stored_names = [str(path.relative_to(root)) for path in root.list_files()]
    folders = {name.partition("/")[0] for name in stored_names}
    stored = {"journal", "calls", "kept", "pins", "runs", "retired-kept", "retired-pins"}
    assert folders - {"model-identities.json"} == {*TABLES, ".rolecast", *stored}
    # A piece of a segment that was not joined would have two dots.
    segments = [name for name in stored_names if name.startswith("journal") and ".jsonl" in name]
    assert all(name.count(".") == 1 for name in segments)
    assert sorted(path.name for path in (tmp_path / "remote").iterdir()) == ["job.yaml", "play.txt"]


def test_an_output_copied_from_a_folder_is_read_and_buys_nothing(bucket_output, tmp_path):
    pipeline = ScriptedJob(tmp_path)
    pipeline.generate(recipes=RECIPES)
    bucket_output.root.replace_dir(tmp_path / "out")
    assert_frame_equal(read_table(bucket_output, "samples"), pipeline.table("samples"))
    pipeline.generate(recipes=RECIPES, output=str(bucket_output.root))
    assert pipeline.requests == []


def test_cast_and_filter_publish_and_spare_the_users_objects(bucket_output, tmp_path):
    url = str(bucket_output.root)
    (tmp_path / "play.txt").write_text(PLAY)
    cast(tmp_path / "play.txt", url)
    assert "Brine" in str(read_table(bucket_output, "characters")["name"].to_list())

    chats = [json.dumps({"messages": sample.messages}) for sample in cast_samples(2)]
    (tmp_path / "chats.jsonl").write_text("\n".join(chats))
    filter_file(tmp_path / "chats.jsonl", url)
    result = filter_file(tmp_path / "chats.jsonl", url)
    rejected = len(read_table(bucket_output, "rejects"))
    assert len(read_table(bucket_output, "samples")) == result.kept == 4 - rejected

    users_file = bucket_output.table("lines") / "notes" / "mine.txt"
    users_file.write_atomic(b"mine")
    with pytest.raises(BadInput, match="will not replace"):
        publish_table(bucket_output, "lines", [])
    assert users_file.read_bytes() == b"mine"


@pytest.mark.ray
@pytest.mark.skipif(
    not os.environ.get("ROLECAST_SLOW"), reason="starts Ray anew; set ROLECAST_SLOW=1"
)
def test_run_makes_every_stage_in_a_bucket_and_stores_no_secret(s3, tmp_path):
    def run_command(*arguments):
        # A cluster of its own: the session's was started without the AWS_* variables.
        env = os.environ | {"RAY_ADDRESS": "local"}
        process = subprocess.run(
            [*ROLECAST, *arguments, job], env=env, cwd=job.parent, capture_output=True, text=True
        )
        assert process.returncode == 0, process.stderr
        return process.stdout

    url = s3.url()
    with FakeProvider() as provider:
        price = {"input": 1, "output": 4}
        job = write_job(
            tmp_path / "job",
            output=url,
            teacher={"model": "fake", "base_url": provider.url, "price": price},
            budget_usd=5,
            workers=1,
            recipes={"role_gpt": {"samples": 8, "references": 1}},
            splits={"test": 0.3},
            students={"small": student(save_tiny_model(tmp_path / "tiny"), epochs=1)},
            judge={"include_teacher": False, "sampling": {"max_tokens": 4}},
        )
        assert f"{url}/students/small" in run_command("run")

    job_status = json.loads(run_command("status", "--json"))
    assert job_status["output"] == url
    assert job_status["students"] == {"small": True}
    assert job_status["running"] is False
    assert job_status["rows"]["samples"] == 24
    assert job_status["counted_usd"] == pytest.approx(job_status["usd"])

    output = Output.at(url)
    assert {"small", "small-base"} <= set(read_table(output, "scores")["candidate"])
    assert json.loads((output.root / "summary.json").read_text())["partial"] is False
    assert (output.root / "report.html").exists()
    stored_bytes = b"".join(path.read_bytes() for path in output.root.list_files())
    for name in ("AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        assert s3.env[name].encode() not in stored_bytes
    assert sorted(path.name for path in job.parent.iterdir()) == ["job.yaml", "play.txt"]


def test_judging_in_a_bucket_gives_a_folders_scores_and_buys_them_once(bucket_output, tmp_path):
    def respond(model, text, request):
        return {"reason": "It is first.", "winner": "A"} if model == "judge" else f"I am {model}."

    local_output = publish(tmp_path, held_out(2))
    bucket_output.root.replace_dir(local_output.root)
    judging = ScriptedJudging(tmp_path)
    summary = judging.judge(respond, sample=8)

    judging.output = bucket_output
    judging.keys = {"output": str(bucket_output.root)}
    assert judging.judge(respond, sample=8) == summary
    assert len(judging.of("judge")) == summary.judge.verdicts > 0
    local_scores = read_table(local_output, "scores")
    assert read_table(bucket_output, "scores").equals(local_scores)
    assert json.loads((bucket_output.root / "summary.json").read_text())["partial"] is False

    judging.judge(respond, sample=8)
    assert judging.asked == []


@pytest.mark.parametrize("method", ["lora", "full"])
def test_training_resumes_from_a_bucket_and_the_student_chats(
    bucket_output, tmp_path, method, monkeypatch, capsys
):
    def train(output, stop_at=None):
        """Return the training run, and the steps that it made."""
        [run] = plan_training_runs(output, "small", small, job.seed)
        dataset = tokenize_dataset(run, tmp_path / "examples")
        steps = []

        def should_stop(progress):
            steps.append(progress.step)
            return progress.step == stop_at

        train_adapter(run, dataset, torch.device("cpu"), should_stop)
        return run, steps

    def tuned_identity(output):
        return model_identity(tuned_model(output, "small", small, "ada"))

    def chat_reply(output):
        monkeypatch.setattr("sys.stdin", io.StringIO("Hello"))
        chat(job.model_copy(update={"output": str(output.root)}), "Ada")
        return capsys.readouterr().out

    local_output = publish(tmp_path, for_training())
    bucket_output.root.replace_dir(local_output.root)
    keys = student(save_tiny_model(tmp_path / "tiny"), batch_size=4, method=method)
    judge = {"sampling": {"max_tokens": 4, "temperature": 0}}
    job = make_job(tmp_path, output=str(bucket_output.root), students={"small": keys}, judge=judge)
    small = job.students["small"]

    unbroken, _ = train(local_output)
    run, _ = train(bucket_output, stop_at=2)
    assert reason_to_train(run)
    assert run.checkpoint_folder.exists()

    _, resumed_steps = train(bucket_output)
    assert resumed_steps == [3, 4]
    assert not reason_to_train(run)
    assert not run.checkpoint_folder.exists()
    assert read_record(run.folder).weights_digest == read_record(unbroken.folder).weights_digest
    assert sorted(os.listdir(run.folder.local_copy())) == sorted(os.listdir(unbroken.folder))

    # Moving an output into a bucket buys none of its student's replies again.
    assert tuned_identity(local_output) == tuned_identity(bucket_output)
    assert chat_reply(local_output) == chat_reply(bucket_output) != ""


# Generates in this process, behind the command line's handling of errors. The disk is filled
# once 20 replies are bought, and what it holds is copied out before it is unmounted.
_FULL_DISK_SCRIPT = """
import shutil, sys
from contextlib import suppress
from itertools import count
from pathlib import Path
from rolecast.jobs import cli
from tests.support.generation import ScriptedJob

def fill_disk(request):
    if next(request_numbers) == 20:
        with suppress(OSError):
            (disk / "filler").write_bytes(bytes(8 << 20))

folder = Path(sys.argv[1])
disk = folder / "disk"
request_numbers = count()
generation = ScriptedJob(folder, fill_disk)
cli.app = lambda **_: generation.generate(output="disk/out", recipes={"role_gpt": {"samples": 40}})
try:
    cli.main()
finally:
    shutil.copytree(disk / "out", folder / "out")
"""


@pytest.mark.slow
def test_a_full_disk_stops_the_run_and_its_journal_is_reused(tmp_path, pytestconfig):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = 'mount -t tmpfs -o size=4m tmpfs "$0" && exec "$@"'
    on_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, disk]
    if not shutil.which("unshare") or subprocess.run([*on_small_disk, "true"]).returncode:
        pytest.skip("cannot mount a small tmpfs here")
    command = [*on_small_disk, sys.executable, "-c", _FULL_DISK_SCRIPT, tmp_path]
    process = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert process.returncode == 3, process.stderr
    assert "No space left on device" in process.stderr
    assert "Traceback" not in process.stderr

    partitions = Output.at(tmp_path / "out").journal.glob("*/*")
    stored = [record for partition in partitions for record in read_records(partition)]
    resumed = ScriptedJob(tmp_path)
    unbroken = ScriptedJob(tmp_path / "whole")
    resumed.generate(recipes={"role_gpt": {"samples": 40}})
    unbroken.generate(recipes={"role_gpt": {"samples": 40}})
    assert len(stored) >= 20
    assert len(resumed.requests) == len(unbroken.requests) - len(stored) > 0
    assert resumed.table("samples").equals(unbroken.table("samples"))
