"""An output that a release left unfinished opens, and nothing is bought again."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from rolecast.jobs import generate, load_job, report, status, train
from tests.support.fake_batches import FakeBatches

FIXTURES = Path(__file__).parent / "fixtures"
STORED = FIXTURES / "format-1-unfinished"
STORED_URL = "http://127.0.0.1:8471/v1"
# The four jobs differ only in how far they came. Unbroken, each takes these replies.
ALL_REPLIES = {"profile": 2, "role_gpt": 12, "context_instruct": 4}
LIVE_USD = 0.010379
CHECKPOINT_STEP = 3


@pytest.fixture
def provider():
    with FakeBatches() as provider:
        yield provider


@pytest.fixture
def copy_fixture(tmp_path):
    """Copy a stored job, and the model that it names by a relative path."""
    shutil.copytree(FIXTURES / "format-1" / "tiny", tmp_path / "format-1" / "tiny")
    return lambda name: shutil.copytree(STORED / name, tmp_path / STORED.name / name)


def job_at(folder, provider):
    return load_job(folder / "job.yaml", [f"teacher.base_url={provider.url}"])


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def published_samples(folder):
    """Return the samples, having checked that they are as many as the release would have made."""
    samples = pl.read_parquet(folder / "out" / "samples")
    assert len(samples) == len(read_json(folder / "expected.json")["samples"])
    return samples


def test_a_killed_run_opens_with_its_replies_and_its_unsettled_money(copy_fixture):
    state = status(copy_fixture("killed") / "job.yaml")
    assert not state.running
    assert state.replies == {"profile": 2, "role_gpt": 6, "context_instruct": 1}
    assert state.rows == {}
    assert state.usd == pytest.approx(0.003567)
    assert state.counted_usd == pytest.approx(0.037053)


def test_a_killed_run_goes_on_from_its_replies_and_its_money(copy_fixture, provider):
    folder = copy_fixture("killed")
    job = job_at(folder, provider)
    generate(job, same_model=True)

    published_samples(folder)
    state = status(job)
    assert state.replies == ALL_REPLIES
    assert len(provider.requests) == 9
    # The requests in flight at the kill may have been billed, so their reservation still counts.
    assert state.counted_usd == pytest.approx(0.037053 + provider.usd(job.teacher.price))


def test_a_preview_opens_with_its_replies_and_its_samples(copy_fixture):
    job = copy_fixture("preview") / "job.yaml"
    state = status(job)
    assert state.replies == {"profile": 2, "role_gpt": 4, "context_instruct": 2}
    assert state.rows == {}
    assert state.usd == pytest.approx(0.004058)
    assert state.counted_usd == pytest.approx(0.004058)

    sample_ids = pl.read_parquet(STORED / "preview" / "out" / "preview" / "samples")["id"]
    page = report(job).read_text(encoding="utf-8")
    assert len(sample_ids) == 8
    assert all(sample_id in page for sample_id in sample_ids)


def test_the_full_run_keeps_the_previews_samples(copy_fixture, provider):
    folder = copy_fixture("preview")
    job = job_at(folder, provider)
    result = generate(job, same_model=True)

    previewed = pl.read_parquet(STORED / "preview" / "out" / "preview" / "samples")
    samples = published_samples(folder)
    assert all(chat in samples["messages"].to_list() for chat in previewed["messages"].to_list())
    assert result.requests == len(provider.requests) == 10
    assert status(job).replies == ALL_REPLIES
    assert status(job).counted_usd == pytest.approx(0.004058 + provider.usd(job.teacher.price))


def test_an_open_batch_is_listed_with_its_reservation(copy_fixture):
    state = status(copy_fixture("open-batch") / "job.yaml")
    [batch] = state.batches
    assert batch.batch_id == "batch_1"
    assert batch.requests == 16
    assert batch.reserved_usd == pytest.approx(0.0199095)
    assert state.replies == {"profile": 2}
    assert state.counted_usd == pytest.approx(state.usd + batch.reserved_usd)


def test_an_open_batch_is_collected_and_used(copy_fixture, provider):
    folder = copy_fixture("open-batch")
    provider_state = read_json(folder / "provider.json")
    provider.files.update(provider_state["files"])
    provider.batches.update(provider_state["batches"])
    # A batch is collected only from the URL in its record, and this provider has a port of its own.
    [record] = folder.glob("out/batches/*/order.json")
    record.write_text(record.read_text().replace(STORED_URL, provider.url))
    job = job_at(folder, provider)
    generate(job, same_model=True)

    assert provider.batches["batch_1"]["status"] == "completed"
    assert provider.batches.keys() == provider_state["batches"].keys()
    assert len(provider.requests) == 16
    samples = read_json(folder / "expected.json")["samples"]
    assert published_samples(folder).select(list(samples[0])).to_dicts() == samples
    calls = pl.read_parquet(folder / "out" / "calls")
    assert len(calls) == 2 + len(provider.requests)
    assert status(job).batches == []


def test_interrupted_training_opens_with_its_samples_and_no_student(copy_fixture):
    state = status(copy_fixture("checkpoint") / "job.yaml")
    assert state.replies == ALL_REPLIES
    assert state.rows["samples"] == 20
    assert state.students == {"small": False}
    assert state.counted_usd == pytest.approx(LIVE_USD)


def test_interrupted_training_goes_on_from_its_step(copy_fixture, provider, ray_cluster):
    folder = copy_fixture("checkpoint")
    [checkpoint] = folder.glob("out/students/.checkpoints/*/*.safetensors")
    # Training from the start would give the same losses, so the stored ones are told by a mark.
    mark_logged_losses(checkpoint, -1.0)
    job = job_at(folder, provider)
    generate(job)
    [student] = train(job).trained

    assert provider.requests == []
    samples = read_json(folder / "expected.json")["samples"]
    assert published_samples(folder).select(list(samples[0])).to_dicts() == samples
    losses = [step["loss"] for step in read_json(student.folder / "training.json")["steps"]]
    expected = read_json(folder / "expected.json")["losses"]
    assert losses[:CHECKPOINT_STEP] == [-1.0] * CHECKPOINT_STEP
    assert losses[CHECKPOINT_STEP:] == pytest.approx(expected[CHECKPOINT_STEP:], abs=1e-3)
    assert status(job).students == {"small": True}
    assert not checkpoint.exists()


def mark_logged_losses(checkpoint, loss):
    """Overwrite each step's loss in a checkpoint's log, and leave its tensors as they are."""
    with safe_open(checkpoint, "numpy") as file:
        header = file.metadata()
    log = json.loads(header["log"])
    for step in log["steps"]:
        step["loss"] = loss
    save_file(load_file(checkpoint), checkpoint, header | {"log": json.dumps(log)})
