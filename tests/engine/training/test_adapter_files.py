"""Training replaces only what it wrote, and a damaged student is never taken for a whole one."""

import json
import os
import shutil
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import pytest

from rolecast.engine.migration.students import migrate_students
from rolecast.engine.store.output import Output
from rolecast.engine.store.storage.local_path import LocalPath
from rolecast.engine.store.storage.s3_path import S3Path
from rolecast.engine.training import adapter_files, file_hashes
from rolecast.engine.training.adapter_files import (
    check_adapter_replaceable,
    describe_files,
    install_adapter,
)
from rolecast.engine.training.record import read_record
from rolecast.engine.training.run import plan_training_runs
from rolecast.engine.training.students import stale_reason, training_records, tuned_model
from rolecast.jobs import load_job
from rolecast.schemas import BadInput
from tests.support.s3_server import BUCKET
from tests.support.training import cast_samples, publish

pytestmark = pytest.mark.slow

FORMAT_1 = Path(__file__).parents[2] / "fixtures" / "format-1" / "out" / "students" / "small"
USERS_FILES = ("my-model.gguf", "notes.txt", "README.md", "old/training.json", "old/a.safetensors")


class Killed(BaseException):
    pass


def in_a_bucket(*values):
    """A case whose `output` is on S3. It is for what S3 does in its own way, since it is slow."""
    return pytest.param("bucket", *values, marks=pytest.mark.s3)


@pytest.fixture(params=["disk", in_a_bucket()])
def output(request, tmp_path):
    if request.param == "disk":
        return publish(Output.at(tmp_path / "out"), cast_samples())
    request.getfixturevalue("s3")
    return publish(Output.at(f"s3://{BUCKET}/{tmp_path.name}"), cast_samples())


def contents(folder):
    with folder.as_local() as local:
        files = (path for path in local.rglob("*") if path.is_file())
        return {path.relative_to(local).as_posix(): path.read_bytes() for path in files}


def add_users_files(folder):
    for name in USERS_FILES:
        (folder / name).write_atomic(b"mine")


def make_format_1(folder):
    record = json.loads((folder / "training.json").read_bytes())
    for key in ("files", "defaults", "samples_run"):
        del record[key]
    (folder / "training.json").write_atomic(json.dumps(record | {"format": 1}).encode())
    (folder / ".rolecast-files.json").unlink()


@pytest.mark.parametrize(
    ("output", "format_1"),
    [("disk", False), ("disk", True), in_a_bucket(True)],
    indirect=["output"],
)
def test_the_users_files_outlive_every_retraining(fit, output, student, format_1):
    folder = output.student("small")
    fit(student(epochs=1))
    if format_1:
        make_format_1(folder)
    add_users_files(folder)
    migrate_students(output)
    assert stale_reason(output, "small", student(epochs=1), 0) is None
    for keys in ({"method": "full"}, {"per_character": True}, {"rank": 2}):
        small = student(epochs=1, **keys)
        for run in plan_training_runs(output, "small", small, 0):
            check_adapter_replaceable(run)
        records = fit(small)
        if small.per_character:
            (folder / "ada" / "notes.txt").write_atomic(b"mine")
        assert stale_reason(output, "small", small, 0) is None
        assert tuned_model(output, "small", small, "ada")
    files = contents(folder)
    mine = {name for name, content in files.items() if content == b"mine"}
    assert mine == {*USERS_FILES, "ada/notes.txt"}
    sizes = {name: len(files[name]) for name in files.keys() - mine}
    del sizes["training.json"], sizes[".rolecast-files.json"]
    assert sizes == {name: file.size for name, file in records[0].files.items()}


def test_a_copy_of_an_adapter_is_neither_used_nor_removed(fit, output, student):
    folder = output.student("small")
    per_character = student(epochs=1, per_character=True)
    fit(per_character)
    copied = contents(folder / "ada")
    for name, content in copied.items():
        (folder / "ada-before" / name).write_atomic(content)
    assert len(training_records(output, "small", per_character)) == 2
    fit(student(epochs=1))
    assert contents(folder / "ada-before") == copied
    assert not (folder / "ada").exists()


@contextmanager
def killed_at_write(number):
    """Let so many writes and deletions through, and no later one."""
    writes = count()

    def guard(function):
        def guarded(*arguments, **options):
            if next(writes) >= number:
                raise Killed
            return function(*arguments, **options)

        return guarded

    with pytest.MonkeyPatch.context() as patch, suppress(Killed):
        patch.setattr(adapter_files, "_move", guard(adapter_files._move))
        for storage in (LocalPath, S3Path):
            for name in ("write_atomic", "unlink"):
                patch.setattr(storage, name, guard(getattr(storage, name)))
        yield


@pytest.mark.parametrize(
    ("output", "per_character"),
    [("disk", False), ("disk", True), in_a_bucket(False)],
    indirect=["output"],
)
def test_a_kill_at_any_point_loses_no_file_and_leaves_none(
    output, student, tmp_path, per_character
):
    template = read_record(LocalPath(FORMAT_1)).model_copy(update={"format": 2})
    folder = output.student("small")

    def install(version, per_character=False):
        small = student(per_character=per_character)
        run = plan_training_runs(output, "small", small, 0)[0]
        with LocalPath(tmp_path / "finished").temp_dir() as finished:
            for name in ("README.md", "adapter_model.safetensors", f"{version}.json"):
                (finished / name).write_text(version)
            update = {"files": describe_files(finished), "character_id": run.character_id}
            install_adapter(run, finished, template.model_copy(update=update))

    for number in count():
        folder.remove_tree()
        install("first")
        (folder / "my-model.gguf").write_atomic(b"mine")
        finished = False
        with killed_at_write(number):
            install("second", per_character)
            finished = True
        for adapter in (folder, folder / "ada"):
            record = read_record(adapter)
            assert not (record and adapter_files.find_damage(output, adapter, record))
        install("third")
        files = contents(folder)
        del files["training.json"], files[".rolecast-files.json"]
        ours = dict.fromkeys(("README.md", "adapter_model.safetensors", "third.json"), b"third")
        assert files == ours | {"my-model.gguf": b"mine"}
        if finished:
            break
    assert number > 8


def cut_short(content):
    return content[: len(content) // 2]


def flip_a_bit(content):
    return content[:-9] + bytes([content[-9] ^ 1]) + content[-8:]


@pytest.mark.parametrize("format_1", [False, True])
@pytest.mark.parametrize(
    ("output", "method", "name", "damage"),
    [
        ("disk", "lora", "adapter_model.safetensors", cut_short),
        ("disk", "lora", "adapter_model.safetensors", flip_a_bit),
        ("disk", "lora", "adapter_config.json", None),
        ("disk", "lora", "tokenizer.json", cut_short),
        ("disk", "lora", "trained_on.parquet", cut_short),
        ("disk", "lora", "training.json", cut_short),
        ("disk", "full", "model.safetensors", flip_a_bit),
        ("disk", "full", "chat_template.jinja", None),
        in_a_bucket("lora", "adapter_model.safetensors", flip_a_bit),
        in_a_bucket("lora", "adapter_config.json", None),
        in_a_bucket("lora", "training.json", cut_short),
    ],
    indirect=["output"],
)
def test_a_damaged_student_is_refused_and_trained_again(
    fit, output, student, method, name, damage, format_1
):
    small = student(epochs=1, method=method)
    path = output.student("small") / name
    fit(small)
    if format_1:
        make_format_1(path.parent)
    changed = damage and damage(path.read_bytes())
    if changed:
        path.write_bytes(changed)
    else:
        path.unlink()
    migrate_students(output)

    assert ("damaged" if damage else "missing") in stale_reason(output, "small", small, 0)
    with pytest.raises(BadInput, match="; run `rolecast train`"):
        tuned_model(output, "small", small, "ada")
    fit(small)
    assert stale_reason(output, "small", small, 0) is None
    assert contents(path.parent).get(f"{name}.kept-1") == changed


def test_checking_reads_no_weights_unless_they_were_touched(fit, output, student, monkeypatch):
    small = student(epochs=1)
    fit(small)
    hashed = []
    hash_files = file_hashes.hash_files
    monkeypatch.setattr(
        file_hashes, "hash_files", lambda paths: hashed.extend(paths) or hash_files(paths)
    )
    assert (stale_reason(output, "small", small, 0), hashed) == (None, [])

    output.student(".hashes").remove_tree()
    assert stale_reason(output, "small", small, 0) is None
    assert hashed
    hashed.clear()
    file_hashes._hash_stored_file.cache_clear()
    assert (stale_reason(output, "small", small, 0), hashed) == (None, [])


def test_other_weights_beside_a_student_are_named_and_make_nothing_stale(fit, output, student):
    small = student(epochs=1)
    fit(small)
    (output.student("small") / "merged.safetensors").write_bytes(b"mine")
    assert stale_reason(output, "small", small, 0) is None
    with pytest.raises(BadInput, match=r"merged\.safetensors: .* Move it into a subfolder"):
        tuned_model(output, "small", small, "ada")


def test_the_releases_student_gets_the_list_of_all_its_files(tmp_path):
    output = Output.at(tmp_path)
    folder = shutil.copytree(FORMAT_1, output.student("small"))
    expected = describe_files(folder)
    del expected["training.json"]
    for name in ("config.json", "merged.safetensors"):
        (folder / name).write_text("{}")
    migrate_students(output)
    migrated = contents(folder)
    assert read_record(folder).files == expected
    migrate_students(output)
    assert contents(folder) == migrated


def test_an_edit_to_a_format_1_students_file_is_kept(tmp_path):
    output = Output.at(tmp_path)
    folder = shutil.copytree(FORMAT_1, output.student("small"))
    (folder / "chat_template.jinja").write_text("mine")
    next_day = (folder / "training.json").stat().st_mtime + 86400
    os.utime(folder / "chat_template.jinja", (next_day, next_day))
    migrate_students(output)
    assert adapter_files.find_damage(output, folder, read_record(folder)) is None
    assert [path.read_text() for path in folder.glob("*.kept-1")] == ["mine"]


@pytest.mark.parametrize("whole", [True, False])
def test_a_format_1_model_in_shards_is_checked_by_its_digest(tmp_path, whole):
    output = Output.at(tmp_path)
    folder = shutil.copytree(FORMAT_1, output.student("small"))
    weights = (folder / "adapter_model.safetensors").read_bytes()
    (folder / "model-00001-of-00002.safetensors").write_bytes(weights[:100])
    if whole:
        (folder / "model-00002-of-00002.safetensors").write_bytes(weights[100:])
    for name in ("config.json", "model.safetensors.index.json"):
        (folder / name).write_text("{}")
    record = folder / "training.json"
    record.write_text(record.read_text().replace('"lora"', '"full"'))
    migrate_students(output)
    assert (adapter_files.find_damage(output, folder, read_record(folder)) is None) == whole


@pytest.mark.parametrize(
    ("ending", "is_wrong"), [("<think>\n", True), ("<think>\n\n</think>", False), ("", False)]
)
def test_a_format_1_student_is_trained_again_only_if_it_answers_inside_think(
    tmp_path, ending, is_wrong
):
    job = load_job(shutil.copytree(FORMAT_1.parents[2], tmp_path / "job") / "job.yaml")
    output = Output.at(job.output)
    template = "{% if add_generation_prompt %}assistant" + ending + "{% endif %}"
    (output.student("small") / "chat_template.jinja").write_text(template)
    migrate_students(output)
    reason = stale_reason(output, "small", job.students["small"], job.seed)
    assert reason == ("it was taught to answer inside <think>" if is_wrong else None)
