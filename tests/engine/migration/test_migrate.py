"""The migration keeps format 1's samples though the recipes change, and can be cut off."""

import copy
import os
import shutil
import threading
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest

from rolecast.engine.migration.migrate import migrate
from rolecast.engine.migration.samples import hand_over_rows
from rolecast.engine.store.output import Output
from rolecast.engine.store.storage.local_path import LocalPath
from rolecast.jobs import generate, load_job, plan
from rolecast.jobs.generate import open_generation
from tests.engine.generation.test_kept_samples import upgrade
from tests.support.fake_provider import FakeProvider

STORED = Path(__file__).parents[2] / "fixtures" / "format-1"
UNFINISHED = STORED.with_name("format-1-unfinished")


@pytest.fixture
def provider():
    with FakeProvider() as provider:
        yield provider


def copy_job(folder, provider, *overrides):
    shutil.copytree(STORED, folder)
    return load_job(folder / "job.yaml", [f"teacher.base_url={provider.url}", *overrides])


def assert_whole(folder):
    for name in ("samples", "rejects"):
        stored = pl.read_parquet(STORED / "out" / name)
        assert pl.read_parquet(folder / "out" / name).select(stored.columns).equals(stored)


@pytest.mark.slow
def test_its_samples_stay_though_the_recipes_have_changed(tmp_path, provider, monkeypatch):
    job = copy_job(tmp_path / "job", provider)
    upgrade(monkeypatch, tmp_path / "later")
    generate(job, same_model=True)
    assert provider.requests == []
    assert_whole(tmp_path / "job")


@pytest.mark.slow
def test_another_teacher_does_not_get_its_samples_and_they_wait_for_their_own(tmp_path, provider):
    job = copy_job(tmp_path / "job", provider, "teacher.model=another")
    generate(job)
    assert set(pl.read_parquet(tmp_path / "job/out/samples")["teacher"]) <= {"another", ""}
    provider.requests.clear()
    generate(load_job(job.file, [f"teacher.base_url={provider.url}"]), same_model=True)
    assert provider.requests == []
    assert_whole(tmp_path / "job")


@pytest.mark.slow
def test_a_plan_with_other_settings_leaves_the_samples_to_their_job(
    tmp_path, provider, monkeypatch
):
    job = copy_job(tmp_path / "job", provider)
    upgrade(monkeypatch, tmp_path / "later")
    steps = plan(job, same_model=True).steps
    assert {step for step, cost in steps.items() if cost.requests} <= {"judge"}
    plan(load_job(job.file, [f"teacher.base_url={provider.url}", "seed=5"]))
    generate(job)
    assert provider.requests == []


def test_its_samples_stay_when_a_profile_loses_a_phrase(tmp_path, provider, monkeypatch):
    description = pl.read_parquet(STORED / "out/characters").filter(name="Edda")["description"][0]
    phrase = " ".join(description.split()[:3])
    job = copy_job(tmp_path / "job", provider, f"filters.blocklist=[{phrase}]")
    generate(job, same_model=True)
    samples = pl.read_parquet(tmp_path / "job/out/samples")
    assert samples["id"].equals(pl.read_parquet(STORED / "out/samples")["id"])
    assert phrase not in str(samples["messages"].to_list())


def copy_small_job(folder, provider):
    """Copy a job with few shards, and give it one of each thing that the migration handles."""
    shutil.copytree(UNFINISHED / "checkpoint", folder)
    out = folder / "out"
    shutil.copytree(UNFINISHED / "preview/out/preview", out / "preview")
    shutil.copytree(STORED / "out/students/small", out / "students/small")
    shutil.copytree(UNFINISHED / "killed/out/.scratch", out / ".scratch")
    (out / "manifests").mkdir()
    (out / "manifests/samples.json").write_text('{"rolecast_manifest": 1, "complete": true}')
    return load_job(folder / "job.yaml", [f"teacher.base_url={provider.url}"])


def contents(out):
    """Read an output, but for its cache of hashes and the hidden files of cut-off writes."""
    files = [path for path in out.rglob("[!.]*") if path.is_file()]
    names = {path.relative_to(out).as_posix(): path for path in files}
    return {name: path.read_bytes() for name, path in names.items() if "/.hashes/" not in name}


@contextmanager
def copies_before_each_change(out, monkeypatch):
    """Yield a list that gets a copy of the output as a kill would leave it at each point."""
    copies = []
    one_at_a_time = threading.Lock()

    def watched(change):
        def copy_and_change(path, *arguments, **options):
            with one_at_a_time:
                if ".rolecast/scratch" not in str(path):
                    # Files are replaced and never rewritten, so links are as good as copies.
                    copy = out.with_name(f"killed-{len(copies)}")
                    skip = shutil.ignore_patterns("scratch", ".*.????????????????????????????????")
                    copies.append(shutil.copytree(out, copy, ignore=skip, copy_function=os.link))
                return change(path, *arguments, **options)

        return copy_and_change

    with monkeypatch.context() as patch:
        for name in ("replace", "rename", "unlink"):
            patch.setattr(LocalPath, name, watched(getattr(LocalPath, name)))
        yield copies


def migrate_and_hand_over(job, out, shards):
    output = Output.at(out)
    migrate(job, output)
    inputs = copy.copy(shards.inputs)
    inputs.output = output
    hand_over_rows(inputs, shards.all)


@pytest.mark.slow
def test_a_kill_before_any_of_its_writes_leads_to_the_same_output(tmp_path, provider, monkeypatch):
    job = copy_small_job(tmp_path / "job", provider)
    out = tmp_path / "job/out"
    upgrade(monkeypatch, tmp_path / "later")
    # The job's shards are the same after any kill, so they are worked out once, by a plan.
    planned = copy_small_job(tmp_path / "planned", provider)
    with open_generation(planned, same_model=True) as (pipeline, _):
        pipeline.inputs.keeps_rows = True
        all_shards = [replace(run.shard, writes_to="kept") for run in pipeline.runs.values()]
        shards = SimpleNamespace(inputs=pipeline.inputs, all=all_shards)

    with copies_before_each_change(out, monkeypatch) as killed:
        migrate_and_hand_over(job, out, shards)
    assert len(killed) > 3 * len(all_shards)
    unbroken = contents(out)
    for folder in killed:
        migrate_and_hand_over(job, folder, shards)
        assert contents(folder) == unbroken, folder.name

    generate(job, same_model=True)
    assert provider.requests == []
    stored = pl.read_parquet(UNFINISHED / "checkpoint/out/samples")
    assert pl.read_parquet(out / "samples").select(stored.columns).equals(stored)
