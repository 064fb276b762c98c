import os
import signal
from contextlib import contextmanager
from dataclasses import replace
from itertools import count

import polars as pl
import pyarrow.parquet as pq
import pytest
from botocore.client import BaseClient

from rolecast.engine.store import parquet_files
from rolecast.engine.store.lock import lock_output
from rolecast.engine.store.manifest import read_one_version, read_published_file
from rolecast.engine.store.output import Output
from rolecast.engine.store.publication import open_publication
from rolecast.engine.store.table_files import is_intact, is_published, published_run
from rolecast.engine.store.tables import read_part, scan_table, to_arrow
from rolecast.schemas import BadInput
from rolecast.schemas.tables import TABLES
from tests.support.training import cast_samples

pytestmark = pytest.mark.slow

NAMES = ("lines", "samples")
ROWS = {"old": 3, "new": 2}


class Killed(BaseException):
    pass


@pytest.fixture(params=["disk", "s3"])
def new_location(request, tmp_path, monkeypatch):
    """A function that returns a fresh location, where a table has a file for each row."""
    monkeypatch.setattr(parquet_files, "ROWS_PER_GROUP", 1)
    monkeypatch.setattr(parquet_files, "GROUPS_PER_FILE", 1)
    root = request.getfixturevalue("s3").url() if request.param == "s3" else tmp_path
    numbers = count()
    return lambda: f"{root}/{next(numbers)}"


def publish(location, run, unfinished=False):
    output = Output(Output.at(location).root, run_id=run, unfinished=unfinished)
    samples = [replace(sample, character=run) for sample in cast_samples(ROWS[run], names=["Ada"])]
    with open_publication(output) as publication:
        publication.add_table("lines", [TABLES["lines"].empty_table()])
        publication.add_table("samples", [to_arrow("samples", [sample]) for sample in samples])
        if not unfinished:
            publication.add_file("runs/latest.txt", run.encode())
            publication.remove_unfinished(NAMES)
    return output


def whole_version(output):
    """The run whose version rolecast's readers see, after checking that it is all there."""
    run = read_published_file(output, "runs/latest.txt").decode()
    assert {published_run(output, name) for name in NAMES} == {run}
    assert scan_table(output, "samples").collect()["character"].to_list() == [run] * ROWS[run]
    return run


def runs_in_place(output):
    """The runs whose files a program that knows no manifest finds."""
    files = [file for name in NAMES for file in output.table(name).glob("*")]
    return {parquet_files.stamped_run(parquet_files.read_footer(file)) for file in files}


@contextmanager
def killed_at(step, output):
    """Make the storage operation of this number fail, and all after it, as if the process died."""
    steps = count()

    def failing(real, counts=lambda *_: True):
        def call(*args, **kwargs):
            if counts(*args) and next(steps) >= step:
                raise Killed
            return real(*args, **kwargs)

        return call

    def is_write(_client, operation, *_):
        return operation.startswith(("Put", "Copy", "Delete"))

    with pytest.MonkeyPatch.context() as patch:
        if output.root.can_rename:
            for name in ("rename", "replace", "unlink", "rmdir", "mkdir", "fsync"):
                patch.setattr(os, name, failing(getattr(os, name)))
        else:
            patch.setattr(
                BaseClient, "_make_api_call", failing(BaseClient._make_api_call, is_write)
            )
        yield


def test_a_kill_at_any_storage_operation_leaves_one_whole_version(new_location):
    versions = []
    for step in count():
        location = new_location()
        output = publish(location, "old")
        unfinished = publish(location, "new", unfinished=True)
        try:
            with killed_at(step, output):
                publish(location, "new")
            break
        except Killed:
            pass
        run = whole_version(output)
        versions.append(run)
        assert len(runs_in_place(output)) <= 1
        assert is_published(unfinished, "samples") == (run == "old")

        with lock_output(output):
            assert runs_in_place(output) == {whole_version(output)} == {run}
            assert len(list(output.table("samples").glob("*"))) == ROWS[run]
            assert all(is_intact(output, name) for name in NAMES)
            assert (output.root / "unfinished").exists() == (run == "old")
            assert not output.staging.exists()
            assert not (output.root / "set-aside").exists()
    assert versions == sorted(versions, reverse=True)
    assert set(versions) == {"old", "new"}


def publish_until_committed(location):
    output = Output.at(location)

    def die(*_, **__):
        raise Killed

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):
        patch.setattr(type(output.root), "swap_in", die)
        publish(location, "new")
    return output


def test_completing_a_swap_can_be_killed_too(new_location):
    location = new_location()
    publish(location, "old")
    output = publish_until_committed(location)
    for step in count():
        try:
            with killed_at(step, output), open_publication(output):
                pass
            break
        except Killed:
            assert whole_version(output) == "new"
            assert len(runs_in_place(output)) <= 1
    assert runs_in_place(output) == {"new"}


def test_a_file_put_in_the_way_of_a_cut_off_swap_is_saved(new_location):
    location = new_location()
    publish(location, "old")
    output = publish_until_committed(location)
    (output.table("samples") / "notes.txt").write_atomic(b"mine")
    with lock_output(output):
        [saved] = output.root.glob("set-aside/*/*/*")
    assert saved.read_bytes() == b"mine"


def test_everything_is_synced_before_the_commit_and_that_before_the_swap(tmp_path, monkeypatch):
    output = publish(tmp_path, "old")
    events = []
    real_fsync, real_replace, real_rename = os.fsync, os.replace, os.rename

    def fsync(descriptor):
        events.append(os.fstat(descriptor).st_ino)
        real_fsync(descriptor)

    def commit(source, target):
        staged = [output.staging, *output.staging.rglob("*"), source]
        if "commit" not in events:
            assert {path.stat().st_ino for path in staged} <= set(events)
        events.append("commit")
        real_replace(source, target)

    def rename(source, target):
        if source == output.table("samples"):
            assert output.manifest.parent.stat().st_ino in events[events.index("commit") :]
            events.append("swap")
        real_rename(source, target)

    monkeypatch.setattr(os, "fsync", fsync)
    monkeypatch.setattr(os, "replace", commit)
    monkeypatch.setattr(os, "rename", rename)
    publish(tmp_path, "new")
    assert tmp_path.stat().st_ino in events[events.index("swap") :]


def test_ctrl_c_waits_for_the_end_of_a_swap_on_a_disk(tmp_path, monkeypatch):
    output = publish(tmp_path, "old")
    real_rename = os.rename

    def rename(source, target):
        real_rename(source, target)
        if source == output.table("samples"):
            signal.raise_signal(signal.SIGINT)
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(os, "rename", rename)
    with pytest.raises(KeyboardInterrupt):
        publish(tmp_path, "new")
    assert pl.read_parquet(tmp_path / "samples")["character"].to_list() == ["new"] * 2
    assert runs_in_place(output) == {"new"}


def test_a_reader_starts_again_if_a_run_publishes_meanwhile(new_location):
    location = new_location()
    output = publish(location, "old")

    def read(_):
        lines_run = published_run(output, "lines")
        if lines_run == "old":
            publish(location, "new")
        return lines_run, published_run(output, "samples")

    assert read_one_version(output, read) == ("new", "new")


def flip_a_byte(content):
    return content[:40] + bytes([content[40] ^ 1]) + content[41:]


@pytest.mark.parametrize(
    "damage", [lambda content: content[:-20], lambda _: b"", lambda _: b"mine", flip_a_byte, None]
)
def test_a_damaged_table_gets_one_message_and_is_rebuilt(new_location, damage):
    location = new_location()
    output = publish(location, "old")
    part = output.table("samples") / "part-00001.parquet"
    damaged = damage(part.read_bytes()) if damage else None
    if damaged is None:
        part.unlink()
    else:
        part.write_bytes(damaged)
    assert not is_intact(output, "samples")
    with pytest.raises(BadInput, match=f"{part}: this file is damaged.*`rolecast generate` again"):
        scan_table(output, "samples")

    publish(location, "new")
    assert whole_version(output) == "new"
    saved = [file.read_bytes() for file in output.root.glob("set-aside/*/samples/*")]
    assert saved == ([damaged] if damage else [])


def test_a_table_that_the_user_edited_is_read_and_then_set_aside(tmp_path):
    output = publish(tmp_path, "old")
    part = output.table("samples") / "part-00000.parquet"
    pq.write_table(pq.read_table(part).slice(0, 1), part)
    assert scan_table(output, "samples").collect().height == 1
    publish(tmp_path, "new")
    [saved] = tmp_path.glob("set-aside/*/samples/*")
    assert pl.read_parquet(saved).height == 1


def test_the_users_parquet_file_under_our_name_stays(tmp_path):
    output = publish(tmp_path, "old")
    output.journal.mkdir()
    part = output.table("samples") / "part-00000.parquet"
    pl.DataFrame({"mine": [1]}).write_parquet(part)
    with pytest.raises(BadInput, match=r"did not write this.*Move it\.$"):
        publish(tmp_path, "new")
    assert read_part(part).columns == ["mine"]
    assert published_run(output, "lines") == "old"


def test_removing_unfinished_tables_leaves_the_users_files(new_location):
    location = new_location()
    unfinished = publish(location, "old", unfinished=True)
    users_files = ["notes.txt", "samples/notes.txt"]
    for name in users_files:
        (unfinished.root / "unfinished" / name).write_atomic(b"mine")
    publish(location, "new")
    assert list((unfinished.root / "unfinished").tree_sizes()) == users_files
